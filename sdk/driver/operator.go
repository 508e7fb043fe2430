package driver

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// DefaultBatchSize is the number of rows at which an operator passes a batch on.
const DefaultBatchSize = 1024

// Receiver takes an operator's output. The batch has at least one row.
type Receiver func(Batch) error

// Env is what a runner gives one operator. The operator reads Outputs, View and Metrics anew in
// each call, through this pointer.
type Env struct {
	// Context ends when the run does, and must outlive the operator.
	Context context.Context
	// RunID is unique to the job, the same in all its processes, and safe in a file name.
	RunID string
	// Task is a number that tells the operator from its peers, where the runner has one.
	Task int
	// Outputs has one receiver for each of Step.Outputs.
	Outputs []Receiver
	// View returns one of Step.Views, built.
	View    func(*View) (ViewValue, error)
	Metrics *Metrics
	Clock   Clock
	// Wake asks for a call of Advance, and of Pull on a source. Any goroutine calls it, so it must not block.
	Wake func()
	// BatchSize is positive; see DefaultBatchSize.
	BatchSize int
	// Durable says that Save will be called for changes, which the operator then has to track.
	Durable bool
	// Volatile says that the run is all in this process, and that no later one goes on from it.
	Volatile bool
	// Spill is nil if all state stays in memory. With it, Save is never asked for all entries.
	Spill Spill
	// MemoryLimit is the bytes that the process should keep to, or 0 if the runner does not know.
	MemoryLimit int64
	// Stage is set if the run is Durable and has a Spill. It takes changes ahead of the next Save, as
	// a part of it, so that the operator can let go of them.
	Stage func(Entry) error
	// Retry says how the calls of sources and sinks are repeated after a transient failure.
	Retry RetryPolicy
	// Share, if set, limits a stream's source to some of its splits. It ignores the others in Load too.
	Share *Share
	// Pause, if set, is told as an Advance of a Keyed operator goes on how many more rows, timers or keys it has
	// handled. Once it reports true, Advance returns as soon as it is between two keys, with the watermark that it
	// has reached. The runner calls Save before it calls Advance again. It cannot be combined with Spill.
	Pause func(work int) bool
	// Draining, if set, reports that the streams have been cut off. It changes only while no operator is in a call.
	Draining func() bool
}

// NewRunID returns an [Env.RunID]. Later ones sort after earlier ones, and so do files that are named by them.
func NewRunID() string {
	return fmt.Sprintf("%011s%s", strconv.FormatInt(time.Now().UnixMicro(), 36), strings.ToLower(rand.Text()[:8]))
}

// Operator is one running instance of a step. What a call emits reaches Env.Outputs before it returns.
type Operator interface {
	Open() error
	Process(in Batch) error
	// Advance gives the input watermark, which never falls, and returns the output watermark. A
	// call with an unchanged watermark lets the operator look at the clock.
	Advance(watermark Time) (Time, error)
	// Flush emits all that the operator holds outside its saved state, and waits if it must.
	Flush() error
	// Close releases the operator, after success or failure, even if Open failed. It emits nothing.
	Close() error
}

// Puller is the operator of a source. It has ended when Advance returns Done. Its readers run on
// their own goroutines and call Env.Wake when they have more.
type Puller interface {
	Operator
	// Pull emits what one read gave, from the ready split furthest behind in event time, and
	// reports whether there was any. It passes over splits that have run far ahead of horizon.
	Pull(horizon Time) (bool, error)
	// Backlog returns the watermark of the slowest split that is still delivering, or Done. Any
	// goroutine may call it. The least Backlog of sources that meet in a step is their horizon.
	Backlog() Time
}

// NativeReader is the operator of a source whose [Step.Native] the engine runs. It is not opened or closed.
type NativeReader interface {
	// Take emits what one output of the transform holds, none of it due before at.
	Take(record []byte, at Time) error
}

// Buffering is an operator that queues input while slow calls run, or commits until they are taken.
type Buffering interface {
	// Saturated reports that its queue is full. The runner stops reading, or calls Flush, and takes its commits soon.
	Saturated() bool
}

// Timed is an operator with timers.
type Timed interface {
	// NextTimer returns the least t such that a watermark past t gives the operator work. Nothing
	// that its event-time timers emit is due before t. t is at most MaxTime.
	NextTimer() (t Time, ok bool)
	// NextClockTimer returns when the operator next wants Advance for a processing-time timer.
	NextClockTimer() (t time.Time, ok bool)
}

// Commit makes output visible or acknowledges input.
type Commit struct {
	// Run is safe to repeat, and may run on any goroutine.
	Run func(ctx context.Context) error
	// Record, in a Durable run, is what [Step.Recommit] needs to run it in another process. It is
	// nil if the operator will offer the commit again after Load.
	Record []byte
}

// Committer is an operator that hands its commits to the runner.
type Committer interface {
	// TakeCommits returns those that have become ready since the last call.
	TakeCommits() []Commit
}
