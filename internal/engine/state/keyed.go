// Package state is the Keyed operator: code for each key and window, with one state value, sorted maps and timers.
//
// Each window has a hash table of its own, so that it is dropped at once when it expires. A key's entry there is its
// cell: the user's state beside the key's timers and maps. Elements that wait for their due time are held in batches,
// by that time. At one time, elements go first, then timers, then the expiry of windows.
//
// A durable operator lists the cells that have changed, and saves only those. When memory is short it evicts all its
// cells to disk, and takes each back when it is next needed. Held rows come back by partitions of their keys, and a partition that is
// too large passes through an external sort.
//
// User code and the engine's own transforms see the current key through a [Store], of which sdk.Key is a conversion.
package state

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Fn is one task's code for a Keyed step, as sdk.KeyedFn describes it. It needs one of the functions that process. The errors of
// Process and OnTimer may become dead letters.
type Fn struct {
	Process func(value mem.Pointer) error
	// ProcessDue gets a []V, which it may change but not keep.
	ProcessDue func(values *mem.Slice) error
	// ProcessMany, if set, takes the place of ProcessDue where a key's values may be more than memory holds, and must give
	// the same results. They come in Order, and it need not read them all. Only a step with one key may give Order a Prefix.
	ProcessMany func(rows Rows) error
	Order       spool.Order
	// ProcessAllDue is ProcessDue for a step that has no state and no timers. It gets the rows of many keys and
	// windows at once, each key's rows of that time among them, and groups them itself. No key is current.
	ProcessAllDue func(rows *batch.Batch) error
	OnTimer       func(Timer) error
	Teardown      func() error
	// Buffer may be nil.
	Buffer Buffer
}

// Timer has the fields of sdk.Timer.
type Timer struct {
	Tag   int64
	At    driver.Time
	Clock bool
}

// The options of a Keyed step, beside a [Map].
type (
	// InDueOrder is sdk.InDueOrder.
	InDueOrder struct{}
	// HoldUntil makes [Store.Hold] keep an element only until the watermark has passed the time that it returns, if that
	// is before its due time. It then comes after the elements and before the timers of that time, and keeps its due time.
	// An element that arrives when that time has passed is not held at all. It does not go with InDueOrder or ProcessDue.
	HoldUntil func(due driver.Time, window driver.Window) driver.Time
	// ClockTimers is sdk.WithClockTimers. Backup says that they only stand in for event-time timers while the watermark
	// is still. The step may then follow a source that the engine reads itself, where nothing wakes clock timers.
	ClockTimers struct{ Backup bool }
	// ProgressTag is the tag of a timer that the step sets again and again to follow the watermark. A runner that learns of
	// the watermark only from timers is not asked for it, or it would follow a leap tick by tick, and at the end for ever.
	ProgressTag int64
	// Recommit runs the record of a commit that the step has offered: see [Commits].
	Recommit func(ctx context.Context, record []byte) error
)

func (InDueOrder) OptionName() string  { return "InDueOrder" }
func (HoldUntil) OptionName() string   { return "HoldUntil" }
func (ClockTimers) OptionName() string { return "WithClockTimers" }
func (ProgressTag) OptionName() string { return "ProgressTag" }
func (Recommit) OptionName() string    { return "Recommit" }

// spec is what a Keyed step's operators have in common.
type spec struct {
	pair  graph.Pair
	state *codec.Type
	// cells is the shape of a window's table, whose values have a keyCell first and the state at stateAt.
	cells   *index.Shape
	stateAt uintptr
	// kept is the layout of the state in a cell. That is the saved type's, unless form has a type.
	kept  *mem.Layout
	form  InMemory
	maps  []*Map
	setup func(*op.Context, *Store) (Fn, error)

	windowed    bool
	lateness    time.Duration
	ordered     bool
	holdUntil   HoldUntil
	progressTag int64
}

// Keyed adds a step over pairs, with a state of a type for each key. Windows that merge must have been settled.
// setup is called for each task. It takes the options of this package, [graph.PassesWindows], and what [op.Builder.Attach] does.
func Keyed(in graph.Collection, state, out reflect.Type, opts []graph.Option, setup func(ctx *op.Context, key *Store) (Fn, error)) graph.Collection {
	passes, opts := graph.TakeFlag[graph.PassesWindows](opts)
	if !passes {
		in = op.AssignWindows(in)
	}
	b := op.NewStep(in.Pipeline(), driver.Keyed, "Keyed", opts)
	s := &spec{pair: b.AddKeyedInput(in), state: b.P.Type(state), setup: setup}
	result := b.AddOutput(out)
	s.form, b.Options = graph.TakeOption(b.Options, InMemory{})
	if s.form.Type != nil {
		state = s.form.Type
	}
	s.kept = mem.LayoutOf(state)
	cell := mem.StructOf(mem.Field{Name: "Cell", Type: reflect.TypeFor[keyCell]()}, mem.Field{Name: "State", Type: state})
	s.cells, s.stateAt = index.NewShape(s.pair.Key, cell), cell.Field(1).Offset
	if windowing := b.Windows.Windowing; windowing != nil && !passes {
		s.windowed, s.lateness = true, windowing.Lateness()
	}
	s.takeOptions(b)
	s.declareFormat(b)
	b.Attach()
	b.Finish(func(ctx *op.Context) driver.Operator { return newOperator(ctx, s) })
	return result
}

func (s *spec) takeOptions(b *op.Builder) {
	needs, opts := &b.Step.Needs, b.Options
	s.ordered, opts = graph.TakeFlag[InDueOrder](opts)
	s.holdUntil, opts = graph.TakeOption(opts, s.holdUntil)
	s.maps, opts = graph.TakeHandles[Map](opts)
	b.Step.Recommit, opts = graph.TakeOption(opts, Recommit(nil))
	clocks, opts := graph.TakeOptions[ClockTimers](opts)
	for _, clock := range clocks {
		needs.ClockTimers, needs.ClockIsBackup = true, clock.Backup
	}
	tags, opts := graph.TakeOptions[ProgressTag](opts)
	for _, tag := range tags {
		needs.Progress, s.progressTag = true, int64(tag)
	}
	needs.Origins = needs.Origins || s.ordered
	b.Options = opts
}

// declareFormat tells runners what the step's saved entries hold, and under which settings they make sense.
func (s *spec) declareFormat(b *op.Builder) {
	types := map[string]*codec.Type{graph.KeyRole: s.pair.Key, graph.ValueRole: s.pair.Value, graph.StateRole: s.state}
	for _, m := range s.maps {
		if b.Owns(m.p) && (m.name == "" || types[graph.MapKeyRole(m.name)] != nil) {
			b.P.Errorf("each sorted map needs a name of its own, and %q is not one", m.name)
		}
		types[graph.MapKeyRole(m.name)], types[graph.MapValueRole(m.name)] = m.keys, m.values
	}
	b.Saves(types, rewriteKeyedEntry)
	meaning := &b.Step.State.Meaning
	if s.windowed {
		*meaning = append(slices.Clip(*meaning), b.Windows.Describe())
	}
	if tick := b.P.Tick(); tick != graph.DefaultTick && !b.Bounded {
		*meaning = append(slices.Clip(*meaning), "a batch interval of "+tick.String())
	}
}
