// Package failstop makes Pebble report a failure and stop.
//
// Left alone, Pebble answers a failed write with a panic, an exit or endless retries, often on a
// goroutine of its own. So it is never told. The first failure is kept for the caller, and from then on
// writes seem to succeed but do not reach the disk, which stays as a crash would have left it.
package failstop

import (
	"errors"
	"fmt"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrClosed is the failure of whatever is used after it was closed.
var ErrClosed = errors.New("used after it was closed")

// DiskError is an operation that the file system refused. Other failures come from what files hold.
type DiskError struct{ Err error }

func (e DiskError) Error() string { return e.Err.Error() }
func (e DiskError) Unwrap() error { return e.Err }

// Guard keeps the first failure of the databases opened through it. It is safe for concurrent use.
type Guard struct {
	disk    vfs.FS
	durable bool

	once    sync.Once
	failed  chan struct{}
	failure error
}

// New returns a Guard of a disk. Unless it is durable, files are never synced.
func New(disk vfs.FS, durable bool) *Guard {
	return &Guard{disk: disk, durable: durable, failed: make(chan struct{})}
}

// Err returns the first failure, or nil.
func (g *Guard) Err() error {
	select {
	case <-g.failed:
		return g.failure
	default:
		return nil
	}
}

// Check takes err, if not nil, for a failure, and returns the first failure.
func (g *Guard) Check(err error) error {
	if err != nil {
		g.once.Do(func() {
			g.failure = err
			close(g.failed)
		})
	}
	return g.Err()
}

// CheckDisk is Check for an error of the file system.
func (g *Guard) CheckDisk(err error) error {
	if err != nil {
		err = DiskError{err}
	}
	return g.Check(err)
}

func (g *Guard) fail(err error) { _ = g.Check(err) }

// Change runs an operation that changes the disk, unless there has been a failure.
func (g *Guard) Change(operation func() error) error {
	if err := g.Err(); err != nil {
		return err
	}
	return g.CheckDisk(operation())
}

type logger struct{ guard *Guard }

func (logger) Infof(string, ...any)                {}
func (logger) Errorf(string, ...any)               {}
func (l logger) Fatalf(format string, args ...any) { l.guard.fail(fmt.Errorf(format, args...)) }
