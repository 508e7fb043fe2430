//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds each command, so that a job that hangs ends the run with its name.
const patience = 15 * time.Minute

// cost is that of a command, in seconds and megabytes. cpu counts all its processes, and memory is the peak of the largest.
type cost struct{ cpu, clock, memory float64 }

// adoptOrphans makes this process the parent of each descendant that loses its own. Linux passes a process's
// CPU time on only to a parent that waits for it, so that of a JVM killed as its launcher exits would be lost.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// reapOrphans waits until this process has no children, and returns the CPU time of those that it had.
func reapOrphans() (cpu time.Duration) {
	for {
		var usage syscall.Rusage
		switch _, err := syscall.Wait4(-1, nil, 0, &usage); {
		case err == nil:
			cpu += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		case !errors.Is(err, syscall.EINTR):
			return cpu
		}
	}
}

// execute returns what a command has printed, and what it has cost. No other command may run meanwhile.
func execute(dir string, env []string, command ...string) ([]byte, cost, error) {
	reapOrphans() // These are of earlier commands.
	var stdout bytes.Buffer
	began := time.Now()
	state, err := stream(&stdout, dir, env, command...)
	if err != nil {
		return nil, cost{}, err
	}
	clock := time.Since(began)
	cpu := state.UserTime() + state.SystemTime() + reapOrphans()
	return stdout.Bytes(), cost{cpu.Seconds(), clock.Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6}, nil
}

// stream runs a command that prints to stdout.
func stream(stdout io.Writer, dir string, env []string, command ...string) (*os.ProcessState, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	// Both sides run as they come, whatever the shell has set for Go's collector.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GOGC=") || strings.HasPrefix(v, "GOMEMLIMIT=") })
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(cmd.Env, env...), stdout, &stderr
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("it has not ended in %v", patience)
		}
		return nil, fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, &stderr)
	}
	return cmd.ProcessState, nil
}
