//go:build linux

// Package measure runs the commands of benchmarks, and tells what they have cost.
package measure

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds each command, so that a job that hangs ends the run with its name.
const patience = 15 * time.Minute

// Cost is that of a command, in seconds and megabytes. CPU counts all its processes, and Memory is the peak of the largest.
type Cost struct{ CPU, Clock, Memory float64 }

// AdoptOrphans makes this process the parent of each descendant that loses its own. Linux passes a process's
// CPU time on only to a parent that waits for it, so that of a JVM killed as its launcher exits would be lost.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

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

// Execute returns what a command has printed, and what it has cost. No other command may run meanwhile.
func Execute(dir string, env []string, command ...string) ([]byte, Cost, error) {
	reapOrphans() // These are of earlier commands.
	var stdout bytes.Buffer
	began := time.Now()
	state, err := Stream(&stdout, dir, env, command...)
	if err != nil {
		return nil, Cost{}, err
	}
	clock := time.Since(began)
	cpu := state.UserTime() + state.SystemTime() + reapOrphans()
	return stdout.Bytes(), Cost{cpu.Seconds(), clock.Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6}, nil
}

// Stream runs a command that prints to stdout.
func Stream(stdout io.Writer, dir string, env []string, command ...string) (*os.ProcessState, error) {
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

// Median is [Execute] for the run with the median CPU time among some.
func Median(runs int, dir string, env []string, command ...string) (printed []byte, _ Cost, err error) {
	costs := make([]Cost, runs)
	for i := 0; i < runs && err == nil; i++ {
		printed, costs[i], err = Execute(dir, env, command...)
	}
	slices.SortFunc(costs, func(a, b Cost) int { return cmp.Compare(a.CPU, b.CPU) })
	return printed, costs[runs/2], err
}

// ForgetPeakMemory is needed because Linux starts a child's peak at its parent's.
func ForgetPeakMemory() error {
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

// Penstock returns the path of the command penstock, which it builds in dir unless it is given one.
func Penstock(dir, binary string) (string, error) {
	if binary != "" {
		return filepath.Abs(binary)
	}
	binary = filepath.Join(dir, "penstock")
	_, _, err := Execute("", nil, "go", "build", "-o", binary, "github.com/penstock-go/penstock/cmd/penstock")
	return binary, err
}
