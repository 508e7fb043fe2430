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
func (k *keeper) flags() []string {
	defaults := []string{"--checkpoint_interval=" + k.checkpointInterval.String()}
	if k.order.Every.Records > 0 {
		defaults = append(defaults, "--batch_interval=1ms") // Each group takes a tick.
	}
	// A process that somebody else has stopped must not pass for finished.
	return slices.Concat(defaults, k.order.Definition.Flags(), []string{"--stop_status=75", "--checkpoint_dir=" + filepath.Join(k.generation(), "checkpoints")})
}

func (k *keeper) command(ctx context.Context) (*exec.Cmd, error) {
	task := k.order.Definition
	if task.Program != "" {
		if k.programs == "" {
			return nil, fmt.Errorf("the node %q runs no programs, since it has no --programs", k.name)
		}
		return exec.CommandContext(ctx, filepath.Join(k.programs, task.Program), k.flags()...), nil
	}
	self, err := os.Executable()
	cmd := exec.CommandContext(ctx, self, slices.Concat([]string{sqlcmd.TaskName}, k.flags(), []string{"--allow=" + strings.Join(k.allowed, ",")})...)
	cmd.Stdin = strings.NewReader(task.SQL)
	return cmd, err
}

// runProcess returns when the process has ended.
func (k *keeper) runProcess(ctx context.Context, started func(process int)) error {
	cmd, err := k.command(ctx)
	if err != nil {
		return err
	}
	told := k.order.Assignment(k.broker)
	told.Memo = filepath.Join(k.generation(), "memo-"+fleet.Order{Definition: fleet.Task{SQL: k.order.Definition.SQL, Inputs: k.order.Definition.Inputs}}.Digest())
	assignment, err := json.Marshal(told)
	if err != nil {
		return err
	}
	log, err := openLog(k.folder)
	if err != nil {
		return err
	}
	defer log.close()
	cmd.Env = append(os.Environ(), tasks.Variable+"="+string(assignment), streamlog.InstanceVariable+"="+k.order.Name)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log.errors(), stopWithin
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	// Linux ends the process with the thread that has started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	tie(cmd, k.lock)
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
