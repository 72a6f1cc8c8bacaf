package services

import "syscall"

// signalWhenOrphaned stops a server whose test panicked or timed out before it could call Stop.
func signalWhenOrphaned(attr *syscall.SysProcAttr, signal syscall.Signal) {
	attr.Pdeathsig = signal
}
