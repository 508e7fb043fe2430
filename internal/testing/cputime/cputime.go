//go:build unix

// Package cputime measures the CPU time of the process, for benchmarks.
package cputime

import (
	"runtime"
	"syscall"
	"time"
)

// Used returns the time that all threads of the process have used, the collector's included.
func Used() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Of returns what the process uses during run. It first collects the garbage of what came before.
func Of(run func()) time.Duration {
	runtime.GC()
	before := Used()
	run()
	return Used() - before
}
