package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/fleet"
	"github.com/penstock-go/penstock/cmd/penstock/internal/sqlcmd"
	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/internal/streams/tasks"
)

// stopWithin is how long a process has to stop at a checkpoint before it is killed.
const stopWithin = 30 * time.Second

// flags has the defaults first and what a task cannot change last, since the last of a name counts.
func (sup *supervisor) flags() []string {
	defaults := []string{"--checkpoint_interval=" + sup.checkpointInterval.String()}
	if sup.order.Every.Records > 0 {
		defaults = append(defaults, "--batch_interval=1ms") // Each group of output records needs a tick of its own.
	}
	// A process that somebody else has stopped must not pass for finished.
	return slices.Concat(defaults, sup.order.Definition.Flags(), []string{"--stop_status=75", "--checkpoint_dir=" + filepath.Join(sup.generation(), "checkpoints")})
}

func (sup *supervisor) command(ctx context.Context) (*exec.Cmd, error) {
	task := sup.order.Definition
	if task.Program != "" {
		if sup.programs == "" {
			return nil, fmt.Errorf("the node %q runs no programs, since it has no --programs", sup.name)
		}
		return exec.CommandContext(ctx, filepath.Join(sup.programs, task.Program), sup.flags()...), nil
	}
	self, err := os.Executable()
	cmd := exec.CommandContext(ctx, self, slices.Concat([]string{sqlcmd.TaskName}, sup.flags(), []string{"--allow=" + strings.Join(sup.allowed, ",")})...)
	cmd.Stdin = strings.NewReader(task.SQL)
	return cmd, err
}

// runProcess returns when the process has ended.
func (sup *supervisor) runProcess(ctx context.Context, started func(process int)) error {
	cmd, err := sup.command(ctx)
	if err != nil {
		return err
	}
	told := sup.order.Assignment(sup.broker)
	told.Memo = filepath.Join(sup.generation(), "memo-"+fleet.Order{Definition: fleet.Task{SQL: sup.order.Definition.SQL, Inputs: sup.order.Definition.Inputs}}.Digest())
	assignment, err := json.Marshal(told)
	if err != nil {
		return err
	}
	log, err := openLog(sup.folder)
	if err != nil {
		return err
	}
	defer log.close()
	cmd.Env = append(os.Environ(), tasks.Variable+"="+string(assignment), streamlog.InstanceVariable+"="+sup.order.Name)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log.errors(), stopWithin
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	// Linux ends the process with the thread that has started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	tie(cmd, sup.lock)
	if err := cmd.Start(); err != nil {
		return err
	}
	started(cmd.Process.Pid)
	err = cmd.Wait()
	killRest(cmd)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() && log.complaint() != "" {
		return errors.New(log.complaint())
	}
	return err
}
