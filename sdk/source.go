package sdk

import (
	"context"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Source describes input made of splits of type S, such as files or partitions. Each split is a
// sequence of records of type T, in which a position of type P says where to go on.
type Source[S, P, T any] struct {
	// Splits lists the splits. Equal ones are the same split. [ReadEach] does not need it. On Beam each
	// task that reads a stream calls it, and opens its own share of them.
	Splits func(ctx context.Context) ([]S, error)
	// Open starts to read a split at a position that its reader once gave, or at the zero P.
	Open func(ctx context.Context, split S, from P) (Reader[P, T], error)

	// Unbounded makes the collection a stream, with watermarks. It may still end, as a replay does.
	Unbounded bool
	// Timed says that readers give event times with [Fetch.AddAt] and, in a stream, watermarks with
	// [Fetch.Advance]. The option [EventTime] takes the place of both.
	Timed bool

	// The rest is for streams.

	// Finite says that every split ends, as in a replay. Without it a job on Flink stays running after its input has ended.
	Finite bool
	// Stored says that the splits of a Finite stream are all there and can be read twice, as files can. They are then merged by event
	// time, with a lookahead that keeps rows from being late, and a row that would still be lost fails the run. See [DropLateRows].
	Stored bool
	// Pace, if positive, is the most records a second that are read. On Beam that holds for each task.
	Pace float64
	// Rediscover, if positive, is how often Splits is called again to find new ones. The stream then never ends.
	// Up to 5 s, and without MaxOpen, a stream that can have late rows waits for each listing, so that a new split is not late.
	// A split that has ended and is not listed for an hour is forgotten, and would be read again.
	Rediscover time.Duration
	// MaxOpen, if positive, limits the splits that are open at once, for splits that end. They are
	// opened in the order in which they were listed.
	MaxOpen int
	// Commit, if set, acknowledges the records before a position. It must be safe to repeat, and to
	// call while the split is being read. The last call comes before the reader is closed, unless the split has ended.
	// After a failure it may get a position that another reader gave. A job without checkpoints is refused if a step
	// after the source holds rows, unless the stream is Finite or is read with [AcknowledgeEarly].
	Commit func(ctx context.Context, split S, position P) error
	// Advisory says that Commit only reports progress, so that the source may be read where no checkpoint
	// says when Commit is safe. It is then not called while a crash could lose the rows.
	Advisory bool
	// Resume, if set, is told of each split that the job restores from saved state, before Splits is called.
	Resume func(split S, position P)
	// Resumed, if set, is called at that time in a task on Beam whose share of the stream has been read before.
	// The task is told only of the splits in its share, and there may be none.
	Resumed func()
	// ShareBy, if set, keeps the splits for which it gives equal values in one task on Beam.
	ShareBy func(split S) S
	// Spread is for an endless stream whose splits only one task can list, since it must know them all. On Beam that task
	// also reads them, and hands each split's records, in order, to one of the tasks that run the following steps.
	Spread bool
	// Together is for a source whose readers must agree on something in memory, such as a common starting point. On Flink
	// one task then reads all its splits, and those of every other such source.
	Together bool
}

// ErrMoreSplits is returned by a Source's Splits, with the splits that it has found, if others are there and not ready yet. The
// watermark then waits for a later listing. It needs Rediscover.
var ErrMoreSplits = source.ErrMoreSplits

// Transient marks an error as one that may pass, such as a refused connection. Runners repeat
// the call of a source, or the commit, that returned it. After any other call the direct runner goes back to the last checkpoint.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return &driver.TransientError{Err: err}
}

// Reader reads one split, on a goroutine of its own.
type Reader[P, T any] interface {
	// Read adds records to fetch until it is full or no more are at hand. It returns io.EOF with or
	// after the last one. It must return when ctx ends. It may wait for records, but a reader of a
	// stream first returns a fetch that is [Fetch.CaughtUp], or else it holds the watermark back.
	Read(ctx context.Context, fetch *Fetch[T]) error
	// Position returns the position after the records read so far. Later reads must not change it.
	Position() P
	Close() error
}

// Read returns the records of a source. It takes [EventTime] and [DeadLetters] as options, and for a
// stream [IdleAfter], [IdleToClock], [DropLateRows] and [LookAhead]. The direct runner keeps the order of each split's records up to the next exchange.
func Read[S, P, T any](p *Pipeline, src Source[S, P, T], opts ...Option) PCollection[T] {
	return PCollection[T](source.Read(p.engine(), plainSource(src), opts))
}

// ReadEach reads each element of splits as a split of a bounded source. A record has the stamp of
// its split's element, or else its own event time, as [Emitter.EmitAt] would give it.
// It takes [EventTime] and [DeadLetters] as options.
func ReadEach[S, P, T any](splits PCollection[S], src Source[S, P, T], opts ...Option) PCollection[T] {
	return PCollection[T](source.ReadEach(graph.Input[S](splits), plainSource(src), opts))
}

// plainSource returns s without its types.
func plainSource[S, P, T any](s Source[S, P, T]) source.Source {
	plain := source.Source{
		Split: reflect.TypeFor[S](), Position: reflect.TypeFor[P](), Record: reflect.TypeFor[T](),
		Unbounded: s.Unbounded, Timed: s.Timed, Finite: s.Finite, Stored: s.Stored, Advisory: s.Advisory, Spread: s.Spread, Together: s.Together,
		Pace: s.Pace, Rediscover: s.Rediscover, MaxOpen: s.MaxOpen, Resumed: s.Resumed,
	}
	if s.Splits != nil {
		layout := mem.LayoutOf(plain.Split)
		plain.Splits = func(ctx context.Context) (mem.View, error) {
			splits, err := s.Splits(ctx)
			return layout.View((*mem.Slice)(mem.Pointer(&splits))), err
		}
	}
	if s.Open != nil {
		plain.Open = func(ctx context.Context, split, from mem.Pointer) (*source.Reader, error) {
			reader, err := s.Open(ctx, *(*S)(split), *(*P)(from))
			if err != nil || reader == nil {
				return nil, err
			}
			return &source.Reader{
				Read:     func(ctx context.Context, fetch *source.Fetch) error { return reader.Read(ctx, (*Fetch[T])(fetch)) },
				Position: func() mem.Pointer { return mem.Pointer(new(reader.Position())) },
				Close:    reader.Close,
			}, nil
		}
	}
	if s.Commit != nil {
		plain.Commit = func(ctx context.Context, split, position mem.Pointer) error {
			return s.Commit(ctx, *(*S)(split), *(*P)(position))
		}
	}
	if s.Resume != nil {
		plain.Resume = func(split, position mem.Pointer) { s.Resume(*(*S)(split), *(*P)(position)) }
	}
	if s.ShareBy != nil {
		plain.ShareBy = func(split mem.Pointer) mem.Pointer { return mem.Pointer(new(s.ShareBy(*(*S)(split)))) }
	}
	return plain
}
