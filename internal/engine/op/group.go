package op

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/runs"
	"github.com/penstock-go/penstock/sdk/driver"
)

// GroupFn is the code of a Group step.
type GroupFn struct {
	// Merge, if set, folds the values of a key into one, which starts as zero. Otherwise they are all kept.
	Merge func(into, value mem.Pointer)
	// Finish returns, for each task, the function that is called once for each key. If that fails, and the values
	// have been kept, they go to the step's dead letters.
	Finish func(ctx *Context) func(key mem.Pointer, values *Values) error
}

// Group adds a step that brings the pairs of a bounded collection together by key. It takes what [Builder.Attach] does.
func Group(in graph.Collection, out reflect.Type, opts []graph.Option, fn GroupFn) graph.Collection {
	b := NewStep(in.Pipeline(), driver.Group, "Group", opts)
	if !in.Whole() {
		b.P.Errorf("sdk.Group and sdk.Fold take bounded input without windows; for windows and streams use transforms.GroupByKey or transforms.CombinePerKey")
	}
	pair, result := b.AddKeyedInput(in), b.AddOutput(out)
	kept := reflect.TypeFor[pile]()
	if fn.Merge != nil {
		kept = pair.Value.Go()
	}
	shape := index.NewShape(pair.Key, kept)
	b.Attach()
	b.Finish(func(ctx *Context) driver.Operator {
		return &groupOperator{ctx: ctx, pair: pair, fn: fn, finish: fn.Finish(ctx), table: shape.NewTable(), values: Values{ctx: ctx, typ: pair.Value}}
	})
	return result
}

// groupOperator gathers its input in a table, which it writes out as a sorted run whenever memory is short.
type groupOperator struct {
	Inert
	ctx   *Context
	pair  graph.Pair
	fn    GroupFn
	table *index.Table
	slots []int32
	// spilled is nil while nothing is on disk.
	spilled *runs.Store

	finish func(key mem.Pointer, values *Values) error
	values Values
}

func (o *groupOperator) Open() error { return o.ctx.step.Wrap(o.ctx.LoadViews()) }

func (o *groupOperator) Process(rows driver.Batch) (err error) {
	defer o.ctx.Conclude(&err)
	pairs := batch.Of(rows).Values()
	values, layout := pairs.Field(o.pair.ValueAt), o.pair.Value.Layout()
	o.slots = o.table.InsertEach(o.slots, pairs)
	for i, slot := range o.slots {
		if kept := o.table.Value(slot); o.fn.Merge != nil {
			o.fn.Merge(kept, values.At(i))
		} else {
			(*pile)(kept).add(layout, values.At(i))
		}
	}
	return o.spillIfShort()
}

// load points o.values at those of a slot.
func (o *groupOperator) load(slot int32) *Values {
	if kept := o.table.Value(slot); o.fn.Merge != nil {
		o.values.one = kept
	} else {
		o.values.pile = (*pile)(kept)
	}
	return &o.values
}

// clear lets go of the table.
func (o *groupOperator) clear() {
	o.table, o.values.one, o.values.pile = o.table.NewTable(), nil, nil
}

func (o *groupOperator) spillIfShort() error {
	if !o.ctx.MemoryShort() || o.table.Len() == 0 {
		return nil
	}
	if o.spilled == nil {
		file, err := o.ctx.env.Spill.NewFile()
		if err != nil {
			return fmt.Errorf("spilling to disk: %w", err)
		}
		o.spilled = runs.New(o.ctx.Context, file)
	}
	return o.spill()
}

func (o *groupOperator) spill() error {
	defer o.clear()
	return o.spilled.Write(runs.Table{
		Len: o.table.Len(),
		AppendKey: func(dst []byte, slot int32) ([]byte, error) {
			return o.pair.Key.AppendCanonical(dst, o.table.Key(slot))
		},
		Values: func(slot int32, w *runs.Writer) {
			o.load(slot).Each(func(value mem.Pointer) bool { return w.Add(o.pair.Value.Append(w.Buffer(), value)) })
			o.table.Release(slot)
		},
	})
}

func (o *groupOperator) Advance(watermark driver.Time) (_ driver.Time, err error) {
	defer o.ctx.Conclude(&err)
	switch {
	case watermark < driver.Done:
		// A step that gets no input for a while still has to make room for the others.
		return driver.MinTime, o.spillIfShort()
	case o.spilled != nil:
		return watermark, o.finishSpilled()
	default:
		return watermark, o.finishTable()
	}
}

func (o *groupOperator) finishTable() error {
	defer o.clear()
	for slot := range int32(o.table.Len()) {
		if o.ctx.failure != nil || slot%CheckEvery == 0 && o.ctx.Err() != nil {
			return o.ctx.Err()
		}
		if err := o.finishKey(o.table.Key(slot), o.load(slot)); err != nil {
			return err
		}
		o.table.Release(slot)
	}
	return nil
}

func (o *groupOperator) finishSpilled() error {
	if err := o.spill(); err != nil {
		return err
	}
	key, values := o.pair.Key.Layout().New(), &o.values
	merged := Values{typ: o.pair.Value, one: o.pair.Value.Layout().New()}
	err := o.spilled.Merge(func(g *runs.Group) error {
		if _, err := o.pair.Key.Decode(g.Key(), key); err != nil {
			return err
		}
		o.values.spilled = g
		if o.fn.Merge != nil {
			values = &merged
			o.pair.Value.Layout().Clear(merged.one)
			o.values.Each(func(part mem.Pointer) bool {
				o.fn.Merge(merged.one, part)
				return true
			})
		}
		err := o.finishKey(key, values)
		return cmp.Or(o.ctx.failure, err, o.ctx.Err())
	})
	return cmp.Or(err, o.removeSpilled())
}

// letterValues is the most values in one dead letter of a group, since a whole group may not fit in memory.
const letterValues = 100

func (o *groupOperator) finishKey(key mem.Pointer, values *Values) error {
	cause := o.finish(key, values)
	if cause == nil || !o.ctx.takesLetter(cause) {
		return cause
	}
	typ, layout := mem.PairOf(o.pair.Key.Go(), reflect.SliceOf(o.pair.Value.Go())), o.pair.Value.Layout()
	letter := mem.LayoutOf(typ).New()
	o.pair.Key.Layout().Copy(letter, key)
	piece := (*mem.Slice)(mem.Add(letter, typ.Field(1).Offset))
	var err error
	values.Each(func(value mem.Pointer) bool {
		if piece.Len() == letterValues {
			err = o.ctx.Reject(typ, letter, cause)
			layout.Truncate(piece, 0)
		}
		layout.Copy(layout.Push(piece), value)
		return err == nil
	})
	if err != nil {
		return err
	}
	return o.ctx.Reject(typ, letter, cause)
}

func (o *groupOperator) removeSpilled() error {
	spilled := o.spilled
	if spilled == nil {
		return nil
	}
	o.spilled = nil
	return spilled.Close()
}

func (o *groupOperator) Close() error { return o.ctx.step.Wrap(o.removeSpilled()) }

func (o *groupOperator) Size() driver.StateSize {
	return driver.StateSize{Keys: int64(o.table.Len()), Spilled: o.spilled != nil, Next: driver.Done}
}
