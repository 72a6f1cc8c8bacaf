//go:build !linux

package services

import "syscall"

// signalWhenOrphaned has no counterpart outside Linux: there, only Stop ends a server.
func signalWhenOrphaned(*syscall.SysProcAttr, syscall.Signal) {}
