// Package sink runs the two kinds of sink. Both hand their commits to the runner from a Keyed step, so that a
// checkpoint holds each commit before it runs, and a crash repeats it.
//
// [Write] has two phases. Writers prepare their shares of a part, and emit receipts. A Keyed step gathers those by part, and
// commits when the watermark has passed it. [WriteOrdered] is for systems that cannot prepare: its rows wait in the state of
// one key, and are committed in order of tick.
package sink

import (
	"context"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Sink is an sdk.Sink without its types.
type Sink struct {
	Receipt reflect.Type
	Open    func(ctx context.Context, runID string, part Part) (*Writer, error)
	// Commit gets a slice of receipts.
	Commit   func(ctx context.Context, part Part, receipts *mem.Slice) error
	Discard  func(ctx context.Context, runID string) error
	Interval time.Duration
}

// Writer is an sdk.Writer without its types.
type Writer struct {
	// Write gets the rows from start to before end.
	Write   func(ctx context.Context, rows *batch.Batch, start, end int) error
	Prepare func(ctx context.Context, receipt mem.Pointer) error
	Abort   func()
}

// receipts describes the elements between the two phases: pairs of a part and a receipt. The receipt is absent in the
// element that makes sure that an empty part is committed.
type receipts struct {
	pair               reflect.Type
	value              *mem.Layout
	valueAt, presentAt uintptr
}

func receiptsOf(receipt reflect.Type) receipts {
	optional := mem.StructOf(mem.Field{Name: "Value", Type: receipt}, mem.Field{Name: "Present", Type: reflect.TypeFor[bool]()})
	pair := mem.PairOf(reflect.TypeFor[Part](), optional)
	return receipts{pair, mem.LayoutOf(receipt), pair.Field(1).Offset, optional.Field(1).Offset}
}

// Write is sdk.Write.
func Write(in graph.Collection, sink Sink, opts []graph.Option) {
	p := in.Pipeline()
	opts, leave := p.Composite("Write", opts)
	defer leave()
	if sink.Open == nil {
		p.Errorf("a Sink needs Open")
	}
	if sink.Interval == 0 {
		sink.Interval = p.Tick()
	}
	if sink.Interval < time.Millisecond {
		p.Errorf("the sink's interval is %v, and must be at least 1ms", sink.Interval)
	}
	windowing := in.Windows().Windowing
	if windowing != nil && windowing.Merging() {
		p.Errorf("the input has %v, which merge for each key and are not yet known; group or aggregate by key before writing", windowing)
	}
	in = op.AssignWindows(in)
	parts, r := partitioner{bounded: in.Bounded(), windowed: windowing != nil, interval: sink.Interval}, receiptsOf(sink.Receipt)

	b := op.NewStep(p, driver.Sink, "", append(opts, graph.Named("Prepare")))
	b.AddInput(in)
	if sink.Discard != nil {
		b.Step.Cleanup = func(ctx context.Context, runID string) error {
			return fault.Protect(func() error { return sink.Discard(ctx, runID) })
		}
	}
	p.Type(sink.Receipt) // A mistake is to name the user's type, and not one that is composed of it.
	prepared := b.AddOutput(r.pair).Unwindowed()
	b.Finish(func(ctx *op.Context) driver.Operator {
		return &preparer{ctx: ctx, sink: sink, parts: parts, receipts: r}
	})
	if sink.Commit == nil {
		return
	}
	if in.Whole() {
		var whole mem.Slice
		*(*Part)(mem.LayoutOf(r.pair).Push(&whole)) = wholePart
		prepared = op.Flatten(prepared, op.Create(p, r.pair, whole, graph.Named("Whole")))
	}
	var commitOpts []graph.Option
	if b.Step.Needs.Launcher {
		commitOpts = append(commitOpts, graph.InLauncher{})
	}
	commitParts(prepared, r, sink, commitOpts)
}

// partRecord is laid out as the record of a part's commit.
type partRecord struct {
	part     Part
	receipts mem.Slice
}

func commitParts(prepared graph.Collection, r receipts, sink Sink, opts []graph.Option) {
	list := reflect.SliceOf(sink.Receipt)
	c := newCommitter(prepared.Pipeline(), mem.PairOf(reflect.TypeFor[Part](), list), func(ctx context.Context, p mem.Pointer) error {
		record := (*partRecord)(p)
		return sink.Commit(ctx, record.part, &record.receipts)
	})
	c.keyed(prepared, list, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		collect := func(receipt mem.Pointer) error {
			if *(*bool)(mem.Add(receipt, r.presentAt)) {
				r.value.Append((*mem.Slice)(key.State()), mem.One(receipt))
			}
			key.SetTimer(0, (*Part)(key.Key()).lastDue())
			return nil
		}
		complete := func(state.Timer) error {
			record := &partRecord{*(*Part)(key.Key()), *(*mem.Slice)(key.State())}
			key.Clear()
			return c.offer(ctx, key, mem.Pointer(record))
		}
		return state.Fn{Process: collect, OnTimer: complete}, nil
	})
}
