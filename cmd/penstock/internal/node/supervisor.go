package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/fleet"
	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/internal/streams/tasks"
	"github.com/penstock-go/penstock/sdk/driver"
)

// pauses lie between the failure of a process and its next start.
var pauses = backoff.Policy{First: 250 * time.Millisecond, Max: 30 * time.Second}

// steadyAfter is how long a process must stay up for the pauses to start again from the first.
const steadyAfter = time.Minute

// supervisor runs one order, and starts its process again when that fails.
type supervisor struct {
	*node
	order  fleet.Order
	digest string
	folder string
	// mistake, if set, is why the order cannot be run.
	mistake error
	// lock is held for as long as any process of the instance lives.
	lock *os.File

	cancel  context.CancelFunc
	stopped bool
	// exited is closed when no process runs any more, and done when the catalog has been told.
	exited, done chan struct{}
}

// start makes a supervisor, which waits for the instance's previous one to end. An order with only a name runs
// nothing: its supervisor releases the instance, which an earlier process of the node has held.
func (n *node) start(ctx context.Context, order fleet.Order, mistake error) *supervisor {
	sup := &supervisor{
		node: n, order: order, digest: order.Digest(), folder: n.folderOf(order.Name), mistake: mistake,
		exited: make(chan struct{}), done: make(chan struct{}),
	}
	wanted, cancel := context.WithCancel(ctx)
	last := n.supervisors[order.Name]
	sup.cancel, n.supervisors[order.Name] = cancel, sup
	if order.Task == "" && mistake == nil {
		sup.stop()
	}
	n.running.Go(func() {
		defer close(sup.done)
		if last != nil {
			<-last.exited
			select {
			case <-last.done:
			case <-ctx.Done():
			}
		}
		if sup.awaitLock(ctx) {
			sup.supervise(wanted)
			_ = sup.lock.Close()
			defer sup.release()
		}
		close(sup.exited)
	})
	return sup
}

func (sup *supervisor) stop() {
	sup.stopped = true
	sup.cancel()
}

func (sup *supervisor) awaitLock(ctx context.Context) bool {
	for n := 0; ctx.Err() == nil; n++ {
		err := os.MkdirAll(sup.folder, 0o700)
		if err == nil {
			if sup.lock, err = lockFile(filepath.Join(sup.folder, "lock")); err == nil {
				return true
			}
		}
		slog.Warn("the instance's folder is not free", "instance", sup.order.Name, "error", err)
		_ = backoff.Sleep(ctx, pauses.Pause(n))
	}
	return false
}

var (
	errFinished = errors.New("the instance has finished")
	errHeld     = errors.New("another node holds the instance")
)

func (sup *supervisor) supervise(ctx context.Context) {
	for n := 0; ctx.Err() == nil; {
		var refusal error
		switch err := sup.change(ctx, func(run *fleet.Run) error { return sup.claim(run, &refusal) }); {
		case errors.Is(err, errFinished) || ctx.Err() != nil:
			return
		case errors.Is(err, errHeld):
			_ = backoff.Sleep(ctx, pauses.First)
			continue
		case err != nil || refusal != nil:
			slog.Error("the instance cannot start", "instance", sup.order.Name, "error", errors.Join(err, refusal))
		default:
			began := time.Now()
			if sup.runOnce(ctx) {
				return
			} else if time.Since(began) > steadyAfter {
				n = 0
			}
		}
		_ = backoff.Sleep(ctx, pauses.Pause(n))
		n++
	}
}

// runOnce runs the instance's process, and reports whether it has finished or been stopped, and so is not to be started again.
func (sup *supervisor) runOnce(ctx context.Context) bool {
	err := sup.runProcess(ctx, func(process int) {
		slog.Info("the instance has started", "instance", sup.order.Name, "process", process)
		sup.report(ctx, func(run *fleet.Run) { run.State, run.Process = fleet.Running, process })
	})
	switch {
	case ctx.Err() != nil:
		slog.Info("the instance has stopped", "instance", sup.order.Name)
	case err == nil:
		slog.Info("the instance has finished", "instance", sup.order.Name)
		sup.report(ctx, func(run *fleet.Run) { run.State, run.Process, run.Failure = fleet.Finished, 0, "" })
	default:
		slog.Warn("the instance has failed", "instance", sup.order.Name, "error", err)
		sup.report(ctx, func(run *fleet.Run) {
			run.State, run.Process, run.Failure, run.Restarts = fleet.Failed, 0, err.Error(), run.Restarts+1
		})
		return false
	}
	return true
}

// claim makes this node the instance's holder, or notes why it cannot run here.
func (sup *supervisor) claim(run *fleet.Run, refusal *error) error {
	switch {
	case run.Holder != "" && run.Holder != sup.entry.ID:
		return errHeld
	case run.Order == sup.digest && run.State == fleet.Finished:
		return errFinished
	case run.Order != sup.digest:
		run.Order, run.State, run.Restarts, run.Failure = sup.digest, fleet.Waiting, 0, ""
	}
	*refusal = sup.mistake
	if *refusal == nil {
		*refusal = sup.moveIn(run)
	}
	if *refusal != nil {
		run.State, run.Failure = fleet.Failed, (*refusal).Error()
	} else {
		run.Holder, run.Node, run.NodeID, run.Folder = sup.entry.ID, sup.name, sup.entry.ID, sup.folder
	}
	return nil
}

// generation returns the folder of the instance's checkpoints. Its file "stay" numbers the instance's moves between
// nodes, and so tells whether the checkpoints are the latest.
func (sup *supervisor) generation() string { return filepath.Join(sup.folder, sup.order.Generation) }

// moveIn refuses to run an instance without its latest checkpoints, since it would repeat its output.
func (sup *supervisor) moveIn(run *fleet.Run) error {
	if run.Generation != sup.order.Generation {
		run.Generation, run.Stay, run.NodeID = sup.order.Generation, 0, ""
	}
	path := filepath.Join(sup.generation(), "stay")
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if stay, _ := strconv.Atoi(string(text)); stay < run.Stay {
		return fmt.Errorf("its latest checkpoints are in %s on the node %q; copy that folder to %s, or apply it with --anew", run.Folder, run.Node, sup.folder)
	}
	if run.NodeID == sup.entry.ID {
		return nil
	}
	run.Stay++
	if err := os.MkdirAll(sup.generation(), 0o700); err != nil {
		return err
	}
	return tasks.WriteDurably(path, []byte(strconv.Itoa(run.Stay)))
}

// change updates the instance's run in the catalog, and tries again for as long as the broker is out of reach.
func (sup *supervisor) change(ctx context.Context, change func(*fleet.Run) error) error {
	for {
		asking, cancel := context.WithTimeout(ctx, askFor)
		err := sup.catalog.ChangeRun(asking, sup.order.Name, change)
		cancel()
		if !driver.IsTransient(err) || backoff.Sleep(ctx, pauses.First) != nil {
			return err
		}
	}
}

// report changes the run if this node still holds it.
func (sup *supervisor) report(ctx context.Context, change func(*fleet.Run)) {
	err := sup.change(ctx, func(run *fleet.Run) error {
		if run.Holder != sup.entry.ID {
			return errHeld
		}
		change(run)
		return nil
	})
	if err != nil && !errors.Is(err, errHeld) && ctx.Err() == nil {
		slog.Error("the instance's state was not stored", "instance", sup.order.Name, "error", err)
	}
}

func (sup *supervisor) release() {
	sup.report(sup.leaving, func(run *fleet.Run) {
		run.Holder, run.Process = "", 0
		if run.State != fleet.Finished {
			run.State = fleet.Waiting
		}
	})
}
