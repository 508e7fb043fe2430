package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/penstock-go/penstock/cmd/penstock/internal/fleet"
	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/internal/streams/tasks"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// lookEvery makes up for changes that the watch misses while the broker is down.
	lookEvery = 2 * time.Second
	// askFor bounds a request, whose answer is lost if the broker dies.
	askFor = 5 * time.Second
)

type node struct {
	settings
	entry   fleet.Node
	catalog fleet.Catalog
	// leaving ends a while after the node has been told to stop, and bounds what it still tells the broker.
	leaving     context.Context
	supervisors map[string]*supervisor
	running     sync.WaitGroup
}

func serve(ctx context.Context, s settings) error {
	n := &node{settings: s, supervisors: map[string]*supervisor{}, entry: fleet.Node{Token: driver.NewRunID(), Address: s.address}}
	if err := os.MkdirAll(n.folderOf(""), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("another node is using the folder %s", s.dir)
	}
	defer lock.Close() //nolint:errcheck // The process ends.
	if err := n.identify(); err != nil {
		return err
	}
	if err := n.join(ctx); err != nil {
		return err
	}
	defer n.catalog.Close()
	slog.Info("the node has registered", "name", n.name, "address", n.address)

	ctx, stop := context.WithCancel(ctx)
	leaving, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer leave()
	n.leaving = leaving
	err := n.follow(ctx)
	stop()
	for _, sup := range n.supervisors {
		<-sup.exited
	}
	defer time.AfterFunc(askFor, leave).Stop()
	n.running.Wait()
	return err
}

func (n *node) folderOf(instance string) string { return filepath.Join(n.dir, "instances", instance) }

func (n *node) identify() error {
	path := filepath.Join(n.dir, "id")
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(id) == 0 {
		id = []byte(driver.NewRunID())
		err = tasks.WriteDurably(path, id)
	}
	n.entry.ID = string(id)
	return err
}

// join waits for a broker that is starting at the same time.
func (n *node) join(ctx context.Context) error {
	return driver.DefaultRetry().Do(ctx, "registering the node", func() (err error) {
		if n.catalog.Conn, err = streamlog.Dial(ctx, n.broker, streamlog.Reconnect); err != nil {
			return err
		}
		_, err = n.catalog.NATS.Subscribe(fleet.LogSubject(n.entry), func(ask *nats.Msg) { _ = ask.Respond(n.logOf(string(ask.Data))) })
		if err = errors.Join(err, n.catalog.Announce(n.entry.Token)); err == nil {
			err = n.catalog.Register(ctx, n.name, n.entry)
		}
		if err != nil {
			n.catalog.Close()
		}
		return err
	})
}

// follow keeps the instances as the catalog has them. They run on while the broker is out of reach.
func (n *node) follow(ctx context.Context) error {
	watch, err := n.catalog.Catalog.Watch(ctx, fleet.PlanKey)
	if err != nil {
		return n.catalog.Failure(err, "watching the catalog")
	}
	folders, err := os.ReadDir(n.folderOf(""))
	if err != nil {
		return err
	}
	for _, folder := range folders {
		if streamlog.CheckName(folder.Name()) == nil && folder.IsDir() {
			n.start(ctx, fleet.Order{Name: folder.Name()}, nil)
		}
	}
	for changes, unreachable := watch.Updates(), false; ; {
		err := n.reconcile(ctx)
		if ctx.Err() != nil {
			return nil
		} else if err != nil && !driver.IsTransient(err) {
			return err
		} else if err != nil && !unreachable {
			slog.Warn("the catalog is out of reach, and the instances run on", "error", err)
		}
		unreachable = err != nil
		select {
		case _, open := <-changes:
			if !open {
				changes = nil
			}
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
}

func (n *node) reconcile(ctx context.Context) error {
	if n.catalog.NATS.IsClosed() {
		return fmt.Errorf("the broker has ended the connection for good: %w", n.catalog.NATS.LastError())
	}
	asking, cancel := context.WithTimeout(ctx, askFor)
	defer cancel()
	nodes, err := n.catalog.Nodes(asking)
	if err == nil && nodes[n.name] != n.entry {
		// Another has taken the name while this one was cut off, or the broker is a new one.
		err = n.catalog.Register(asking, n.name, n.entry)
	}
	if err != nil {
		return err
	}
	plan, err := n.catalog.Plan(asking)
	if err != nil {
		return err
	}
	wanted := map[string]fleet.Order{}
	for name, instance := range plan.Instances {
		if instance.Node == n.name && !instance.Stopped && streamlog.CheckName(name) == nil {
			wanted[name] = plan.Order(name)
		}
	}
	for name, sup := range n.supervisors {
		if wanted[name].Digest() != sup.digest {
			sup.stop()
		}
	}
	for name, order := range wanted {
		if sup := n.supervisors[name]; sup == nil || sup.stopped {
			n.start(ctx, order, plan.CheckOrder(name))
		}
	}
	return nil
}
