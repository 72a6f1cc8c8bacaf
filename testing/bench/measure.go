package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/sqlberg/sqlberg/testing/services"
)

const measureRole = "measure"

// usage is what one process cost.
type usage struct {
	CPU, Wall time.Duration // CPU is user plus system
	PeakRSS   int64         // bytes
	Stdout    []byte
	traffic
}

// measure runs a command through a fresh copy of this program. Linux starts a child's peak RSS at its
// parent's, and this process holds the simulator's gigabytes. The copy's few tens of MiB are the floor
// that remains.
func measure(command ...string) (usage, error) { return measureUntil(context.Background(), command...) }

// measureUntil interrupts the command when ctx ends.
func measureUntil(ctx context.Context, command ...string) (usage, error) {
	var u usage
	self, err := os.Executable()
	if err != nil {
		return u, err
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, self, append([]string{measureRole}, command...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.Env, cmd.Stderr = services.Environ(), &output
	report, err := cmd.Output()
	if err != nil && !errors.Is(err, cmp.Or(ctx.Err(), context.Canceled)) {
		return u, fmt.Errorf("%s: %w\n%s", command[0], err, &output)
	}
	err = json.Unmarshal(report, &u)
	return u, err
}

// measureChild prints a command's usage to stdout, and all of the command's own output to stderr too.
func measureChild(command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	var stdout bytes.Buffer
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&stdout, os.Stderr), os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	state := cmd.ProcessState
	u := usage{state.UserTime() + state.SystemTime(), time.Since(start), state.SysUsage().(*syscall.Rusage).Maxrss, stdout.Bytes(), traffic{}}
	if runtime.GOOS != "darwin" { // which alone counts in bytes
		u.PeakRSS *= 1024
	}
	return json.NewEncoder(os.Stdout).Encode(u)
}
