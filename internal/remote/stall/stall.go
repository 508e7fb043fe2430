// Package stall notices a server that has stopped answering.
//
// A deadline on a whole call would cut off a long transfer, so a [Watch] measures the time since a call last made
// progress. Its user marks each wait for the server with Enter and Leave, and the time between waits does not count.
package stall

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// defaultLimit leaves a stopped job time to end before a supervisor's usual 30 seconds are over.
const defaultLimit = 20 * time.Second

type (
	limitKey struct{}
	stopKey  struct{}
)

// WithLimit sets the [Limit], so that a test need not wait for the default.
func WithLimit(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, limitKey{}, limit)
}

// Limit returns how long a server may be silent when it has no reason to be.
func Limit(ctx context.Context) time.Duration {
	if limit, ok := ctx.Value(limitKey{}).(time.Duration); ok {
		return limit
	}
	return defaultLimit
}

// WithStop tells the calls under ctx that their job is to stop once stop has ended.
func WithStop(ctx, stop context.Context) context.Context {
	return context.WithValue(ctx, stopKey{}, stop)
}

// Stopping reports whether the job has been asked to stop. A call then gives a silent server no more than the [Limit].
func Stopping(ctx context.Context) bool {
	stop, ok := ctx.Value(stopKey{}).(context.Context)
	return ok && stop.Err() != nil
}

type silence struct {
	server string
	lasted time.Duration
}

func (s silence) Error() string { return fmt.Sprintf("%s has not answered for %v", s.server, s.lasted) }

// Temporary is how the clients of object stores know what to repeat.
func (silence) Temporary() bool { return true }

// Silence returns the transient error of a server that has not answered for some time.
func Silence(server string, lasted time.Duration) error {
	return &driver.TransientError{Err: silence{server, lasted}}
}

// Watch follows the waits for one server. It is safe for concurrent use.
type Watch struct {
	every   time.Duration
	silent  func(rounds int) (goOn bool)
	release func()

	started time.Time
	waits   atomic.Int32
	// moved is the time from started to the last progress.
	moved atomic.Int64
	// rounds have passed since the progress at seen. Both belong to the timer's function.
	seen   int64
	rounds int

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// Start calls silent each time that a wait has gone on for another round without progress, until it returns false.
// The calls come one at a time, on a goroutine of their own. The watch must be stopped.
func Start(round time.Duration, silent func(rounds int) (goOn bool)) *Watch {
	w := &Watch{every: round, silent: silent, release: func() {}, started: time.Now()}
	w.checkIn(round)
	return w
}

// Guard returns a context that ends, with a [Silence] as its cause, when a wait has made no progress for so many times
// the [Limit], or for one in a job that is [Stopping]. It logs each of those rounds. Stopping the watch ends the context too.
func Guard(ctx context.Context, server string, patience int) (context.Context, *Watch) {
	guarded, cancel := context.WithCancelCause(ctx)
	limit := Limit(ctx)
	w := Start(limit, func(rounds int) bool {
		if guarded.Err() != nil {
			return false
		}
		lasted := time.Duration(rounds) * limit
		slog.Warn("a server is not answering", "server", server, "for", lasted)
		if rounds >= patience || Stopping(ctx) {
			cancel(Silence(server, lasted))
		}
		return guarded.Err() == nil
	})
	w.release = func() { cancel(nil) }
	return guarded, w
}

// Enter begins a wait for the server.
func (w *Watch) Enter() {
	w.Progress()
	w.waits.Add(1)
}

// Leave ends a wait.
func (w *Watch) Leave() {
	w.Progress()
	w.waits.Add(-1)
}

// Progress notes a sign of life.
func (w *Watch) Progress() { w.moved.Store(int64(time.Since(w.started))) }

// Stop ends the watch. It may be called again, and does not wait for a call of silent.
func (w *Watch) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	w.release()
}

func (w *Watch) checkIn(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.timer = time.AfterFunc(d, w.check)
	}
}

func (w *Watch) check() {
	if w.waits.Load() <= 0 {
		w.checkIn(w.every)
		return
	}
	if moved := w.moved.Load(); moved != w.seen {
		w.seen, w.rounds = moved, 0
	}
	if w.untilNextRound() <= 0 {
		w.rounds++
		if !w.silent(w.rounds) {
			return
		}
	}
	w.checkIn(w.untilNextRound())
}

func (w *Watch) untilNextRound() time.Duration {
	return time.Duration(w.seen) + time.Duration(w.rounds+1)*w.every - time.Since(w.started)
}
