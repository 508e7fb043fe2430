// Package source runs sources: it lists their splits, reads each on a goroutine of its own, and makes the watermark of a stream.
//
// A reader fills a [Fetch]. That travels to an operator as a delivery, with the position and the watermark after it, and
// comes back empty, so a few of them bound how far a reader runs ahead. The operators of one step in one process are
// its subtasks. They share the splits, and the first of them saves the positions of all.
//
// A bounded source gets its splits as elements, and each subtask takes the next as it comes free. A stream lists its
// own, and keeps a watermark for each. Among those that have data, a subtask reads the one furthest behind.
package source

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Source is an sdk.Source without its types. A split or a position that it is given must not be changed.
type Source struct {
	Split, Position, Record reflect.Type

	Splits func(ctx context.Context) (mem.View, error)
	Open   func(ctx context.Context, split, from mem.Pointer) (*Reader, error)

	Unbounded, Timed, Finite, Stored, Advisory, Spread, Together bool

	Pace       float64
	Rediscover time.Duration
	MaxOpen    int

	Commit  func(ctx context.Context, split, position mem.Pointer) error
	Resume  func(split, position mem.Pointer)
	Resumed func()
	ShareBy func(split mem.Pointer) mem.Pointer
}

// Reader is an sdk.Reader without its types.
type Reader struct {
	Read func(ctx context.Context, fetch *Fetch) error
	// Position returns a value that is not changed afterwards.
	Position func() mem.Pointer
	Close    func() error
}

// ErrMoreSplits is sdk.ErrMoreSplits.
var ErrMoreSplits = errors.New("more splits are about to be listed")

// spec is a Source with its options.
type spec struct {
	Source
	splits, positions, records *codec.Type
	// start is the zero position.
	start mem.Pointer
	// eventTime and native may be nil.
	eventTime           *EventTime
	native              *Native
	disorder, idleAfter time.Duration
	idleness            driver.Idleness
	// judged says that a later step can set rows aside, and lossless that the source is read so that none has to.
	judged, lossless bool
}

func newSpec(b *op.Builder, source Source) *spec {
	record, opts := graph.TakeOption(b.Options, RecordType{source.Record})
	source.Record, b.Options = record.Type, opts
	s := &spec{Source: source, splits: b.P.KeyType(source.Split), positions: b.P.Type(source.Position)}
	s.start = s.positions.Layout().New()
	if source.Open == nil {
		b.P.Errorf("a Source needs Open")
	}
	s.eventTime, b.Options = TakeEventTime(b.P, source.Record, b.Options)
	if s.eventTime != nil {
		s.disorder = s.eventTime.Disorder
	}
	if !source.Unbounded && (source.Commit != nil || source.Rediscover > 0) {
		b.P.Errorf("Commit and Rediscover are for an unbounded Source")
	}
	if source.Stored && (!source.Finite || source.Rediscover > 0) {
		b.P.Errorf("Stored is for a Finite Source without Rediscover")
	}
	return s
}

// byArrival reports whether records are stamped with the clock.
func (s *spec) byArrival() bool { return s.Unbounded && !s.Timed && s.eventTime == nil }

// comeAndGo reports whether splits keep appearing and ending, as the files of a watched folder do.
func (s *spec) comeAndGo() bool { return s.Rediscover > 0 && s.MaxOpen > 0 }

// finish adds the step with its outputs.
func (s *spec) finish(b *op.Builder, share func([]*driver.Env) func(*op.Context) driver.Operator) graph.Collection {
	out := b.AddOutput(s.Record)
	s.records = out.Type()
	b.AttachDeadLetters()
	b.FinishShared(share)
	return out
}

// Read is sdk.Read. A stream also takes a [Native].
func Read(p *graph.Pipeline, source Source, opts []graph.Option) graph.Collection {
	if source.Splits == nil {
		p.Errorf("a Source needs Splits")
	}
	if !source.Unbounded {
		opts, leave := p.Composite("Read", opts)
		defer leave()
		splits := op.Generate(p, source.Split, []graph.Option{graph.Named("List")}, distinct(p.KeyType(source.Split), source.Splits))
		return ReadEach(splits, source, append(opts, graph.Named("Read")))
	}
	b := op.NewStep(p, driver.Source, "Read", opts)
	s, needs := newSpec(b, source), &b.Step.Needs
	s.takeTimeOptions(b)
	s.native, b.Options = graph.TakeOption(b.Options, s.native)
	needs.Early, b.Options = graph.TakeFlag[AcknowledgeEarly](b.Options)
	needs.Acknowledgement, needs.Advice = source.Commit != nil && !source.Advisory, source.Commit != nil && source.Advisory
	needs.Finite, needs.Together = source.Finite && source.Rediscover <= 0, source.Together
	needs.Spread = source.Spread && !needs.Finite
	b.Bounded, b.Step.Native, b.Step.ByArrival = false, s.describeNative(), s.byArrival()
	if !needs.Finite && !s.byArrival() {
		b.Step.Idleness = &s.idleness
	} else if needs.Spread {
		b.Step.Idleness = &driver.Idleness{Never: true} // The reader's clock moves the watermark.
	}
	b.Saves(map[string]*codec.Type{graph.KeyRole: s.splits, graph.PositionRole: s.positions}, rewriteStreamEntry)
	return s.finish(b, func(envs []*driver.Env) func(*op.Context) driver.Operator { return newStream(s, envs).newSubtask })
}

// distinct leaves out the splits that list repeats.
func distinct(splits *codec.Type, list func(context.Context) (mem.View, error)) func(context.Context) (mem.View, error) {
	return func(ctx context.Context) (mem.View, error) {
		listed, err := list(ctx)
		seen, layout := index.NewShape(splits, reflect.TypeFor[struct{}]()).NewTable(), splits.Layout()
		var kept mem.Slice
		for i := range listed.Len() {
			if int(seen.Insert(listed.At(i))) == kept.Len() {
				layout.Copy(layout.Push(&kept), listed.At(i))
			}
		}
		return layout.View(&kept), err
	}
}

// ReadEach is sdk.ReadEach.
func ReadEach(splits graph.Collection, source Source, opts []graph.Option) graph.Collection {
	splits = op.AssignWindows(splits)
	b := op.NewStep(splits.Pipeline(), driver.Source, "ReadEach", opts)
	s := newSpec(b, source)
	if source.Unbounded {
		b.P.Errorf("ReadEach takes a bounded Source; a stream finds its own splits, with Read")
	}
	if splits.Elem() != source.Split {
		b.P.Errorf("the splits are of %v, and the source takes %v", splits.Elem(), source.Split)
	}
	b.AddInput(splits)
	b.Saves(map[string]*codec.Type{graph.SplitRole: s.splits, graph.PositionRole: s.positions}, rewriteQueuedSplit)
	return s.finish(b, func(envs []*driver.Env) func(*op.Context) driver.Operator { return newSplitQueue(s, envs).newSubtask })
}
