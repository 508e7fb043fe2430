package runners

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// localRunner is the direct runner, with what signals are to do to its job.
type localRunner struct {
	*direct.Runner
	savepointDir string
	drain        bool
}

func directChoice() Choice { return Choice{Name: "direct", Flags: directFlags} }

func directFlags(flags *flag.FlagSet) func(Launch) (sdk.Runner, error) {
	r := new(localRunner)
	var opts []direct.Option
	checkpointDir := flags.String("checkpoint_dir", "", "`folder` to save progress in, and to resume from")
	interval := flags.Duration("checkpoint_interval", 0, fmt.Sprintf("time between checkpoints (default %v)", direct.DefaultCheckpointInterval))
	flags.BoolVar(&r.drain, "drain", false, "on SIGTERM or Ctrl-C, close every window and end the job for good")
	flags.StringVar(&r.savepointDir, "savepoint_dir", "", "`folder` to write a savepoint to on SIGUSR1, and when the job is stopped")
	savepoint := flags.String("savepoint_path", "", "savepoint to start from, if the folder for checkpoints is empty")
	flags.Func("drop_state", "let go of the saved state of a `step` or scope; may be repeated", func(name string) error {
		opts = append(opts, direct.DropState(name))
		return nil
	})
	flags.Func("move_state", "give the saved state of a step or scope to another, as `OLD=NEW`; may be repeated", func(text string) error {
		from, to, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("it must be OLD=NEW")
		}
		opts = append(opts, direct.MoveState(from, to))
		return nil
	})
	flags.Func("memory_limit", "`size` to keep the process to, such as 512MB or 4GiB (default: three quarters of the memory)", func(text string) error {
		bytes, err := humanize.ParseBytes(text)
		if err != nil || int64(bytes) <= 0 {
			return errors.New("it must be a size such as 512MB or 4GiB")
		}
		opts = append(opts, direct.MemoryLimit(int64(bytes)))
		return nil
	})
	tempDir := flags.String("temp_dir", "", "`folder` for state beyond the memory limit (default: the system's)")
	retryFor := flags.Duration("retry_for", direct.DefaultRetryFor, "how long transient failures may last before the job fails")
	return func(launch Launch) (sdk.Runner, error) {
		dir := *checkpointDir
		if dir != "" {
			dir = filepath.Join(dir, launch.subfolder)
		} else if r.savepointDir != "" {
			return nil, errors.New("--savepoint_dir needs --checkpoint_dir")
		}
		r.Runner = direct.New(append(opts,
			direct.Parallelism(launch.Settings.Parallelism), direct.BatchInterval(launch.Settings.BatchInterval),
			direct.Checkpoints(dir, *interval), direct.FromSavepoint(*savepoint), direct.TempDir(*tempDir), direct.RetryFor(*retryFor))...)
		return r, nil
	}
}

var errStopped = errors.New("stopped at a checkpoint; the same command goes on from there")

// runLocally takes the end of interrupted as a signal. That cancels only a job that has no better way to end.
func (c *command) runLocally(interrupted context.Context, r *localRunner, line *commandLine, build func(*sdk.Pipeline)) (*sdk.Result, error) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(r.MemoryLimit()))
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
	if spare(); err != nil {
		return nil, err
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
	for running := true; running; {
		select {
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
		return result, exitError{errStopped, 0}
	}
	return result, exitError{errStopped, exitInterrupted}
}

func isEndless(step *driver.Step) bool {
	return len(step.Inputs) == 0 && !step.Bounded() && !step.Needs.Finite
}

func (c *command) writeSavepoint(ctx context.Context, job *direct.Job, dir string) error {
	path := filepath.Join(dir, time.Now().UTC().Format("20060102T150405.000Z")+".savepoint")
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = job.Savepoint(ctx, path)
	}
	if err != nil {
		return fmt.Errorf("no savepoint was written: %w", err)
	}
	_, _ = fmt.Fprintf(c.stderr, "%s: wrote the savepoint %s\n", c.name, printable(path))
	return nil
}
