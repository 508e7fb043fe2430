package sdk

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/keytable"
	"github.com/penstock-go/penstock/sdk/coder"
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
	// Native, if set, offers an engine's own way to read the stream.
	Native *Native[T]
}

// ErrMoreSplits is returned by a Source's Splits, with the splits that it has found, if others are there and not ready yet. The
// watermark then waits for a later listing. It needs Rediscover.
var ErrMoreSplits = errors.New("more splits are about to be listed")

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

const (
	// DefaultIdleAfter is how long a split that has caught up may stay quiet before it is idle, where the clock
	// may move the watermark and [IdleAfter] is not given.
	DefaultIdleAfter = time.Second
	// MaxFuture is how far ahead of the clock a stream's record may be dated. One beyond it does not
	// move the watermark, counts in MetricFutureRows, and goes to the dead letters if there are any.
	MaxFuture = 24 * time.Hour
)

type eventTime[T any] struct {
	of       func(T) time.Time
	disorder time.Duration
}

// timeOption is an eventTime of any type.
type timeOption interface {
	Option
	recordType() reflect.Type
}

func (eventTime[T]) OptionName() string       { return "EventTime" }
func (eventTime[T]) recordType() reflect.Type { return reflect.TypeFor[T]() }

// EventTime tells a source when each record happened. In a stream, a split's watermark follows the
// greatest time that it has seen, less disorder; a record behind that is due at the watermark. A leap of
// over an hour counts only once later records confirm it.
// Without it a stream's event time is the time of arrival.
func EventTime[T any](of func(T) time.Time, disorder time.Duration) Option {
	return eventTime[T]{of, disorder}
}

// TakeEventTime is for a connector that wraps its records, and so applies [EventTime] itself. It returns that
// option's arguments, with a nil function if there is none, and the other options.
func TakeEventTime[T any](p *Pipeline, opts []Option) (of func(T) time.Time, disorder time.Duration, rest []Option) {
	declared, rest := TakeOption(opts, timeOption(nil))
	option, fits := declared.(eventTime[T])
	if declared != nil && !fits {
		p.Errorf("EventTime takes a %v, and the source gives %v", declared.recordType(), reflect.TypeFor[T]())
	}
	if option.disorder < 0 {
		p.Errorf("the disorder of EventTime is %v, and must not be negative", option.disorder)
	}
	return option.of, option.disorder, rest
}

type idleAfter time.Duration

func (idleAfter) OptionName() string { return "IdleAfter" }

// IdleAfter sets how long a split of a stream that has caught up may stay quiet before it stops holding
// the watermark back. When all are idle, the watermark runs on at the clock's pace, so records that
// a producer has held up for longer than d can be late. A negative d means never.
//
// Without it, a stream that a later step can find late waits for its records: the clock never moves its watermark, and a
// quiet split is passed over only after others have been busy for a minute. Any other stream has [DefaultIdleAfter].
func IdleAfter(d time.Duration) Option { return idleAfter(d) }

type idleToClock bool

func (idleToClock) OptionName() string { return "IdleToClock" }

// IdleToClock is for a live stream that is mostly quiet, such as rules or a slowly changing table. When all
// its splits are idle, its watermark moves up to the clock, less its disorder. Without it the watermark waits
// for the next record, or runs on from the last, and holds back every stream that this one meets.
func IdleToClock() Option { return idleToClock(true) }

// readSpec is a Source with its options.
type readSpec[S, P, T any] struct {
	Source[S, P, T]
	eventTime[T]
	splits    *coder.Coder[S]
	positions *coder.Coder[P]
	idleAfter time.Duration
	idleness  driver.Idleness
	// judged says that a later step can set rows aside, and lossless that the source is read so that none has to.
	judged, lossless bool
}

// takeTimeOptions settles how a stream's watermark moves, once it is known what the later steps do about late rows.
func (s *readSpec[S, P, T]) takeTimeOptions(b *stepBuilder) {
	idle, opts := TakeOptions[idleAfter](b.opts)
	toClock, opts := TakeOption(opts, idleToClock(false))
	b.opts, s.idleAfter = opts, DefaultIdleAfter
	if len(idle) > 0 {
		s.idleAfter = time.Duration(idle[len(idle)-1])
	}
	s.idleness = driver.Idleness{Never: s.idleAfter < 0, ToClock: bool(toClock), Disorder: s.disorder}
	b.p.late.sources[b.step] = func(use lateUse) bool {
		s.judged = use.judged && !s.byArrival()
		s.lossless = s.judged && s.Stored && use.looksAhead()
		if s.judged && len(idle) == 0 && !bool(toClock) {
			s.idleAfter, s.idleness.Never, s.idleness.Patient = patience, true, true
		}
		return s.lossless && !use.expected
	}
}

// byArrival reports whether records are stamped with the clock.
func (s *readSpec[S, P, T]) byArrival() bool { return s.Unbounded && !s.Timed && s.of == nil }

// comeAndGo reports whether splits keep appearing and ending, as the files of a watched folder do.
func (s *readSpec[S, P, T]) comeAndGo() bool { return s.Rediscover > 0 && s.MaxOpen > 0 }

func newReadSpec[S, P, T any](b *stepBuilder, source Source[S, P, T]) *readSpec[S, P, T] {
	spec := &readSpec[S, P, T]{Source: source, splits: KeyCoderFor[S](b.p), positions: CoderFor[P](b.p)}
	if source.Open == nil {
		b.p.Errorf("a Source needs Open")
	}
	spec.of, spec.disorder, b.opts = TakeEventTime[T](b.p, b.opts)
	if !source.Unbounded && (source.Commit != nil || source.Rediscover > 0) {
		b.p.Errorf("Commit and Rediscover are for an unbounded Source")
	}
	if source.Stored && (!source.Finite || source.Rediscover > 0) {
		b.p.Errorf("Stored is for a Finite Source without Rediscover")
	}
	return spec
}

// Read returns the records of a source. It takes [EventTime] and [DeadLetters] as options, and for a
// stream [IdleAfter], [IdleToClock], [DropLateRows] and [LookAhead]. The direct runner keeps the order of each split's records up to the next exchange.
func Read[S, P, T any](p *Pipeline, source Source[S, P, T], opts ...Option) PCollection[T] {
	if source.Splits == nil {
		p.Errorf("a Source needs Splits")
	}
	if !source.Unbounded {
		opts, leave := p.Composite("Read", opts)
		defer leave()
		return ReadEach(generate(p, distinctSplits(p, source.Splits), []Option{Named("List")}), source, append(opts, Named("Read"))...)
	}
	b := newStep(p, driver.Source, "Read", opts)
	spec := newReadSpec(b, source)
	spec.takeTimeOptions(b)
	b.bounded, b.step.Needs.Acknowledgement = false, source.Commit != nil && !source.Advisory
	b.step.Needs.Advice = source.Commit != nil && source.Advisory
	var early acknowledgeEarly
	early, b.opts = TakeOption(b.opts, early)
	b.step.Needs.Early = bool(early)
	b.step.Native = source.Native.describe(spec.of != nil)
	b.saves(map[string]savedType{keyRole: savedTypeOf(spec.splits), positionRole: savedTypeOf(spec.positions)}, rewriteStreamEntry)
	b.step.Needs.Finite = source.Finite && source.Rediscover <= 0
	b.step.Needs.Together, b.step.ByArrival = source.Together, spec.byArrival()
	b.step.Needs.Spread = source.Spread && !b.step.Needs.Finite
	if !b.step.Needs.Finite && !spec.byArrival() {
		b.step.Idleness = &spec.idleness
	} else if b.step.Needs.Spread {
		b.step.Idleness = &driver.Idleness{Never: true} // The reader's clock moves the watermark.
	}
	out := addOutput[T](b)
	attach[*DeadLetters](b)
	b.finishShared(func(envs []*driver.Env) func(*Context) driver.Operator { return newStream(spec, envs).newSeat })
	return out
}

// distinctSplits leaves out the splits that list repeats.
func distinctSplits[S any](p *Pipeline, list func(context.Context) ([]S, error)) func(context.Context) ([]S, error) {
	keys := KeyCoderFor[S](p)
	return func(ctx context.Context) ([]S, error) {
		listed, err := list(ctx)
		seen := keytable.New[S, struct{}](keys)
		var distinct []S
		for i := range listed {
			if seen.Insert(&listed[i]); seen.Len() > len(distinct) {
				distinct = append(distinct, listed[i])
			}
		}
		return distinct, err
	}
}

// ReadEach reads each element of splits as a split of a bounded source. A record has the stamp of
// its split's element, or else its own event time, as [Emitter.EmitAt] would give it.
// It takes [EventTime] and [DeadLetters] as options.
func ReadEach[S, P, T any](splits PCollection[S], source Source[S, P, T], opts ...Option) PCollection[T] {
	splits = AssignWindows(splits)
	b := newStep(splits.Pipeline(), driver.Source, "ReadEach", opts)
	spec := newReadSpec(b, source)
	if source.Unbounded {
		b.p.Errorf("ReadEach takes a bounded Source; a stream finds its own splits, with Read")
	}
	addInput(b, splits)
	b.saves(map[string]savedType{splitRole: savedTypeOf(spec.splits), positionRole: savedTypeOf(spec.positions)}, rewriteQueuedSplit)
	out := addOutput[T](b)
	attach[*DeadLetters](b)
	b.finishShared(func(envs []*driver.Env) func(*Context) driver.Operator { return newSplitQueue(spec, envs).newSeat })
	return out
}
