// Package budget holds the memory that the process may use, from which every large buffer takes its size.
// It is set once, before any work, and depends on nothing else in sqlberg.
package budget

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

const (
	// Default is what the sizes given to Scale are for.
	Default = 512 << 20
	// Least leaves a quarter of the default's buffers.
	Least = 256 << 20
	// fixed is the program itself, and what does not scale.
	fixed = 170 << 20
)

var limit atomic.Int64

// Set also makes the collector work harder before the process reaches the limit, unless GOMEMLIMIT says otherwise.
func Set(bytes int64) {
	if limit.Store(bytes); os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(bytes - bytes/8 - 64<<20) // The program's code is not the collector's.
	}
}

func current() int64 {
	if bytes := limit.Load(); bytes > 0 {
		return max(bytes, Least)
	}
	return Default
}

// Scale shrinks a buffer's size for a budget below the default.
func Scale(size int) int {
	return int(int64(size) * (min(current(), Default) - fixed) / (Default - fixed))
}

// Reads is how many reads may each fill a batch at once. Two keep four cores busy, and a larger budget allows more.
func Reads() int { return int(max(min(int64(runtime.GOMAXPROCS(0)), 3*current()/Default), 2)) }

// Encoders is how many cores may encode at once. Each keeps several mebibytes of pages and compression tables.
func Encoders() int { return min(runtime.GOMAXPROCS(0), 4*Reads()) }
