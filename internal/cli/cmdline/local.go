package cmdline

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/penstock-go/penstock/internal/cli/heapfloor"
	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/internal/cli/setaside"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/runners/monitor"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// localRunner is the direct runner, with what signals are to do to its job.
type localRunner struct {
	*direct.Runner
	savepointDir string
	drain        bool
	stopStatus   int
	// monitor is nil without --http.
	monitor *monitor.Monitor
}

func (line *commandLine) directFlags(flags *flag.FlagSet) func(Launch) (sdk.Runner, error) {
	r := new(localRunner)
	var drops, moves []string
	checkpointDir := flags.String("checkpoint_dir", "", "`folder` to save progress in, and to resume from")
	interval := flags.Duration("checkpoint_interval", 0, fmt.Sprintf("time between checkpoints (default %v)", direct.DefaultCheckpointInterval))
	flags.BoolVar(&r.drain, "drain", false, "on SIGTERM or Ctrl-C, close every window and end the job for good")
	flags.IntVar(&r.stopStatus, "stop_status", 0, "exit `status` of an endless job that a signal has stopped, for a supervisor that should start it again")
	flags.StringVar(&r.savepointDir, "savepoint_dir", "", "`folder` to write a savepoint to on SIGUSR1, and when the job is stopped")
	savepoint := flags.String("savepoint_path", "", "savepoint to start from, if the folder for checkpoints is empty")
	flags.Func("drop_state", "let go of the saved state of a `step` or scope; may be repeated", func(name string) error {
		drops = append(drops, name)
		return nil
	})
	flags.Func("move_state", "give the saved state of a step or scope to another, as `OLD=NEW`; may be repeated", func(text string) error {
		if !strings.Contains(text, "=") {
			return errors.New("it must be OLD=NEW")
		}
		moves = append(moves, text)
		return nil
	})
	flags.Func("memory_limit", "`size` to keep the process to, such as 512MB or 4GiB (default: three quarters of the memory)", func(text string) error {
		bytes, err := humanize.ParseBytes(text)
		if err != nil || int64(bytes) <= 0 {
			return errors.New("it must be a size such as 512MB or 4GiB")
		}
		line.memoryLimit = int64(bytes)
		return nil
	})
	tempDir := flags.String("temp_dir", "", "`folder` for state beyond the memory limit (default: the system's)")
	retryFor := flags.Duration("retry_for", driver.DefaultRetry().For, "how long transient failures may last before the job fails")
	return func(launch Launch) (sdk.Runner, error) {
		if err := errors.Join(makeFolder("--savepoint_dir", r.savepointDir, *checkpointDir), makeFolder("--temp_dir", *tempDir, *checkpointDir)); err != nil {
			return nil, err
		}
		dir := *checkpointDir
		if dir != "" {
			dir = filepath.Join(dir, line.subfolder)
		} else if r.savepointDir != "" {
			return nil, errors.New("--savepoint_dir needs --checkpoint_dir")
		}
		opts := []direct.Option{direct.MemoryLimit(line.memoryLimit)}
		for _, name := range ofJob(line.subfolder, drops) {
			opts = append(opts, direct.DropState(name))
		}
		for _, move := range ofJob(line.subfolder, moves) {
			from, to, _ := strings.Cut(move, "=")
			opts = append(opts, direct.MoveState(from, to))
		}
		r.Runner = direct.New(append(opts,
			direct.Parallelism(launch.Settings.Parallelism), direct.BatchInterval(launch.Settings.BatchInterval),
			direct.Checkpoints(dir, *interval), direct.FromSavepoint(*savepoint), direct.TempDir(*tempDir), direct.RetryFor(*retryFor))...)
		return r, nil
	}
}

// LimitMemory gives the runtime the memory limit of jobs, after Parse and until restore is called. It is for work before a job runs.
func (c *Command) LimitMemory() (restore func()) {
	before := debug.SetMemoryLimit(direct.New(direct.MemoryLimit(c.line.memoryLimit)).MemoryLimit())
	return func() { debug.SetMemoryLimit(before) }
}

var jobPrefix = regexp.MustCompile(`^job-\d+:`)

// ofJob leaves out the names that start with that of another job, as in "job-2:Totals".
func ofJob(job string, names []string) (own []string) {
	for _, name := range names {
		if name, mine := strings.CutPrefix(name, job+":"); mine || job == "" || !jobPrefix.MatchString(name) {
			own = append(own, name)
		}
	}
	return own
}

// makeFolder fails at the start, where the folder's first use may be months away.
func makeFolder(flagName, dir, checkpointDir string) error {
	if dir == "" {
		return nil
	}
	inner, innerErr := filepath.Abs(dir)
	outer, outerErr := filepath.Abs(checkpointDir)
	if within, err := filepath.Rel(outer, inner); err == nil && checkpointDir != "" && filepath.IsLocal(within) {
		return fmt.Errorf("%s must not be in --checkpoint_dir, which holds nothing else", flagName)
	}
	if err := errors.Join(innerErr, outerErr, os.MkdirAll(dir, 0o700)); err != nil {
		return fmt.Errorf("%s: %w", flagName, err)
	}
	return nil
}

var errStopped = errors.New("stopped at a checkpoint; the same command goes on from there")

// runLocally takes the end of interrupted as a signal. That cancels only a job that has no better way to end.
func (c *command) runLocally(interrupted context.Context, r *localRunner, line *commandLine, build func(*sdk.Pipeline)) (*sdk.Result, error) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(r.MemoryLimit()))
	defer heapfloor.Raise(r.MemoryLimit())()
	savepoints := make(chan os.Signal, 1)
	if r.savepointDir != "" {
		notifyOfSavepoints(savepoints)
		defer signal.Stop(savepoints)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(interrupted))
	defer cancel()
	// Until the job has started, it has done nothing that is worth keeping.
	spare := context.AfterFunc(interrupted, cancel)
	job, err := r.Start(ctx, build)
	spare()
	if err != nil {
		return nil, err
	}
	if r.monitor != nil {
		r.monitor.Show(job)
	}
	end := job.Stop
	if r.drain {
		end = job.Drain
	}
	defer context.AfterFunc(interrupted, end)()
	var progress sync.WaitGroup
	if line.progress && isTerminal(c.stderr) {
		progress.Go(func() { showProgress(job, c.stderr, isTerminal(c.stdout)) })
	}
	warned, warnings := new(setaside.Warner), time.Tick(warnEvery)
	for running := true; running; {
		select {
		case <-warnings:
			warned.Set(slog.Default(), job.Metrics())
		case <-savepoints:
			if err := c.writeSavepoint(ctx, job, r.savepointDir); err != nil {
				c.report(exitFailed, err)
			}
		case <-job.Done():
			running = false
		}
	}
	progress.Wait()
	result, err := job.Wait()
	if !result.Stopped {
		return result, err
	}
	if r.savepointDir != "" {
		if err := c.writeSavepoint(ctx, job, r.savepointDir); err != nil {
			return result, err
		}
	}
	// A stop is the one way for an endless job to end well. Any other job has not done its work.
	if slices.ContainsFunc(job.Graph().Steps, isEndless) {
		return result, exitError{errStopped, r.stopStatus}
	}
	return result, exitError{errStopped, exitInterrupted}
}

func isEndless(step *driver.Step) bool {
	return len(step.Inputs) == 0 && !step.Bounded() && !step.Needs.Finite
}

func (c *command) writeSavepoint(ctx context.Context, job *direct.Job, dir string) error {
	path := filepath.Join(dir, time.Now().UTC().Format("20060102T150405.000Z")+".savepoint")
	if err := job.Savepoint(ctx, path); err != nil {
		return fmt.Errorf("no savepoint was written: %w", err)
	}
	_, _ = fmt.Fprintf(c.stderr, "%s: wrote the savepoint %s\n", c.name, plaintext.Lines(path))
	return nil
}
