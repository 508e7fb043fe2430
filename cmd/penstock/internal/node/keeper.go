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
	"github.com/penstock-go/penstock/internal/backoff"
	"github.com/penstock-go/penstock/internal/streams/tasks"
	"github.com/penstock-go/penstock/sdk/driver"
)

// pauses lie between the failure of a process and its next start.
var pauses = backoff.Policy{First: 250 * time.Millisecond, Max: 30 * time.Second}

// steadyAfter is how long a process must stay up for the pauses to start again from the first.
const steadyAfter = time.Minute

// keeper runs one order, and starts its process again when that fails.
type keeper struct {
	*node
	order  fleet.Order
	digest string
	folder string
	// mistake keeps the order from being run.
	mistake error
	// lock is held for as long as any process of the instance lives.
	lock *os.File

	cancel  context.CancelFunc
	stopped bool
	// exited is closed when no process runs any more, and done when the catalog has been told.
	exited, done chan struct{}
}

// start makes a keeper, which waits for the instance's last one. Given only a name, it lets go of what an earlier
// process of the node has held.
func (n *node) start(ctx context.Context, order fleet.Order, mistake error) *keeper {
	k := &keeper{
		node: n, order: order, digest: order.Digest(), folder: n.folderOf(order.Name), mistake: mistake,
		exited: make(chan struct{}), done: make(chan struct{}),
	}
	wanted, cancel := context.WithCancel(ctx)
	last := n.keepers[order.Name]
	k.cancel, n.keepers[order.Name] = cancel, k
	if order.Task == "" && mistake == nil {
		k.stop()
	}
	n.running.Go(func() {
		defer close(k.done)
		if last != nil {
			<-last.exited
			select {
			case <-last.done:
			case <-ctx.Done():
			}
		}
		if k.awaitLock(ctx) {
			k.keep(wanted)
			_ = k.lock.Close()
			defer k.release()
		}
		close(k.exited)
	})
	return k
}

func (k *keeper) stop() {
	k.stopped = true
	k.cancel()
}

func (k *keeper) awaitLock(ctx context.Context) bool {
	for n := 0; ctx.Err() == nil; n++ {
		err := os.MkdirAll(k.folder, 0o700)
		if err == nil {
			if k.lock, err = lockFile(filepath.Join(k.folder, "lock")); err == nil {
				return true
			}
		}
		slog.Warn("the instance's folder is not free", "instance", k.order.Name, "error", err)
		_ = backoff.Sleep(ctx, pauses.Pause(n))
	}
	return false
}

var (
	errFinished = errors.New("the instance has finished")
	errHeld     = errors.New("another node holds the instance")
)

func (k *keeper) keep(ctx context.Context) {
	for n := 0; ctx.Err() == nil; {
		var refusal error
		switch err := k.change(ctx, func(run *fleet.Run) error { return k.claim(run, &refusal) }); {
		case errors.Is(err, errFinished) || ctx.Err() != nil:
			return
		case errors.Is(err, errHeld):
			_ = backoff.Sleep(ctx, pauses.First)
			continue
		case err != nil || refusal != nil:
			slog.Error("the instance cannot start", "instance", k.order.Name, "error", errors.Join(err, refusal))
		default:
			began := time.Now()
			if k.runOnce(ctx) {
				return
			} else if time.Since(began) > steadyAfter {
				n = 0
			}
		}
		_ = backoff.Sleep(ctx, pauses.Pause(n))
		n++
	}
}

// runOnce reports whether the instance needs no other process.
func (k *keeper) runOnce(ctx context.Context) bool {
	err := k.runProcess(ctx, func(process int) {
		slog.Info("the instance has started", "instance", k.order.Name, "process", process)
		k.report(ctx, func(run *fleet.Run) { run.State, run.Process = fleet.Running, process })
	})
	switch {
	case ctx.Err() != nil:
		slog.Info("the instance has stopped", "instance", k.order.Name)
	case err == nil:
		slog.Info("the instance has finished", "instance", k.order.Name)
		k.report(ctx, func(run *fleet.Run) { run.State, run.Process, run.Failure = fleet.Finished, 0, "" })
	default:
		slog.Warn("the instance has failed", "instance", k.order.Name, "error", err)
		k.report(ctx, func(run *fleet.Run) {
			run.State, run.Process, run.Failure, run.Restarts = fleet.Failed, 0, err.Error(), run.Restarts+1
		})
		return false
	}
	return true
}

// claim makes this node the instance's holder, or notes why it cannot run here.
func (k *keeper) claim(run *fleet.Run, refusal *error) error {
	switch {
	case run.Holder != "" && run.Holder != k.entry.ID:
		return errHeld
	case run.Order == k.digest && run.State == fleet.Finished:
		return errFinished
	case run.Order != k.digest:
		run.Order, run.State, run.Restarts, run.Failure = k.digest, fleet.Waiting, 0, ""
	}
	if *refusal = k.mistake; *refusal == nil {
		*refusal = k.moveIn(run)
	}
	if *refusal != nil {
		run.State, run.Failure = fleet.Failed, (*refusal).Error()
	} else {
		run.Holder, run.Node, run.NodeID, run.Folder = k.entry.ID, k.name, k.entry.ID, k.folder
	}
	return nil
}

// generation is the folder of the instance's checkpoints, and of the number of the stay that they are from.
func (k *keeper) generation() string { return filepath.Join(k.folder, k.order.Generation) }

// moveIn refuses to run an instance without its latest checkpoints, since it would repeat its output.
func (k *keeper) moveIn(run *fleet.Run) error {
	if run.Generation != k.order.Generation {
		run.Generation, run.Stay, run.NodeID = k.order.Generation, 0, ""
	}
	path := filepath.Join(k.generation(), "stay")
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if stay, _ := strconv.Atoi(string(text)); stay < run.Stay {
		return fmt.Errorf("its latest checkpoints are in %s on the node %q; copy that folder to %s, or apply it with --anew", run.Folder, run.Node, k.folder)
	}
	if run.NodeID == k.entry.ID {
		return nil
	}
	run.Stay++
	if err := os.MkdirAll(k.generation(), 0o700); err != nil {
		return err
	}
	return tasks.WriteDurably(path, []byte(strconv.Itoa(run.Stay)))
}

// change waits through an outage of the broker.
func (k *keeper) change(ctx context.Context, change func(*fleet.Run) error) error {
	for {
		asking, cancel := context.WithTimeout(ctx, askFor)
		err := k.catalog.ChangeRun(asking, k.order.Name, change)
		cancel()
		if !driver.IsTransient(err) || backoff.Sleep(ctx, pauses.First) != nil {
			return err
		}
	}
}

// report changes the run if this node still holds it.
func (k *keeper) report(ctx context.Context, change func(*fleet.Run)) {
	err := k.change(ctx, func(run *fleet.Run) error {
		if run.Holder != k.entry.ID {
			return errHeld
		}
		change(run)
		return nil
	})
	if err != nil && !errors.Is(err, errHeld) && ctx.Err() == nil {
		slog.Error("the instance's state was not stored", "instance", k.order.Name, "error", err)
	}
}

func (k *keeper) release() {
	k.report(k.leaving, func(run *fleet.Run) {
		if run.Holder, run.Process = "", 0; run.State != fleet.Finished {
			run.State = fleet.Waiting
		}
	})
}
