// Package intervaljoin joins the rows of two streams whose event times are near each other.
//
// A row is kept from its due time until its last partner that is on time can be due, and two rows meet if there is a
// moment at which both are kept. That follows from their stamps, so it does not matter which of them arrives first.
package intervaljoin

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Spec describes a join. A left and a right row are partners if their keys are equal, the right's event
// time less the left's is from Lower to Upper, and On accepts them.
type Spec struct {
	Lower, Upper time.Duration
	// On may be nil.
	On func(left, right mem.Pointer) bool
	// LastDue returns the greatest due time at which a row with an event time is on time. It never falls.
	LastDue func(driver.Time) driver.Time
	// Pair sets *out to the value for two partners. It has the later of their times, and is due with the later.
	Pair func(out, left, right mem.Pointer)
	// LoneLeft and LoneRight, if set, make the value for a row when it can no longer get a first partner.
	// It has the time of the last partner that it could have had.
	LoneLeft, LoneRight func(out, row mem.Pointer)
	// LateLeft and LateRight are called when a row is dropped that came after partners of it could have been.
	LateLeft, LateRight func(*op.Context, Late)
}

// Late is a row that may have missed partners. Its pointers are valid only during the call that it is passed to.
type Late struct {
	Key, Row mem.Pointer
	Time     driver.Time
	// Used says that the row is in the output all the same.
	Used bool
}

// Planned is the option of a caller whose later steps allow for the join's lag by themselves.
type Planned struct{}

// OptionName implements [graph.Option].
func (Planned) OptionName() string { return "Planned" }

// place orders the rows that wait. Serial keeps apart those of one time.
type place struct {
	Time   driver.Time
	Serial int64
}

// waiting follows each row in its sorted map. The three are saved as the fields of one struct.
type waiting struct {
	Due     driver.Time
	Matched bool
}

// side is one input's part of the state. A row's partners are from lower to upper after it.
type side struct {
	rows         *state.Map
	layout       *mem.Layout
	waitingAt    uintptr
	lower, upper time.Duration
	lastDue      func(driver.Time) driver.Time
	lone         func(out, row mem.Pointer)
	late         func(*op.Context, Late)
	timerTag     int64
	// inputAt is where an input of the step has a row of this side.
	inputAt uintptr
	// entries is set in each task's copy.
	entries *state.Entries
}

// describe gives s its sorted map, for the rows in a field of the step's input.
func (s *side) describe(p *graph.Pipeline, name string, row reflect.StructField) {
	kept := mem.StructOf(mem.Field{Name: "Row", Type: row.Type}, mem.Field{Name: "Due", Type: reflect.TypeFor[driver.Time]()}, mem.Field{Name: "Matched", Type: reflect.TypeFor[bool]()})
	s.rows, s.layout = state.NewMap(p, name, reflect.TypeFor[place](), kept, nil), mem.LayoutOf(row.Type)
	s.waitingAt, s.inputAt = kept.Field(1).Offset, row.Offset
}

func (s *side) waiting(row mem.Pointer) *waiting { return (*waiting)(mem.Add(row, s.waitingAt)) }

// expiry returns when the last partner of a row that is on time is due.
func (s *side) expiry(t driver.Time) driver.Time {
	return s.lastDue(min(t.Add(max(s.upper, 0)), driver.MaxTime))
}

// behind reports whether a row is due after its first possible partner has expired.
func (s *side) behind(t, due driver.Time) bool {
	return due > s.lastDue(min(t.Add(max(s.lower, 0)), driver.MaxTime))
}

// Join emits a pair of the type out as soon as both rows have arrived. The inputs are pairs, and have no windows.
func Join(left, right graph.Collection, out reflect.Type, spec Spec, opts []graph.Option) graph.Collection {
	p := left.Pipeline()
	if spec.Lower > spec.Upper || spec.Lower%time.Millisecond != 0 || spec.Upper%time.Millisecond != 0 {
		p.Errorf("the interval is from %v to %v; the first must not be greater, and both must be whole milliseconds", spec.Lower, spec.Upper)
	}
	key, boolType := out.Field(0).Type, reflect.TypeFor[bool]()
	input := mem.StructOf(mem.Field{Name: "IsLeft", Type: boolType}, mem.Field{Name: "Left", Type: left.Elem().Field(1).Type}, mem.Field{Name: "Right", Type: right.Elem().Field(1).Type})
	shared := joiner{
		on: spec.On, pair: spec.Pair, keys: mem.LayoutOf(key), valueAt: out.Field(1).Offset,
		left:  side{lower: spec.Lower, upper: spec.Upper, lastDue: spec.LastDue, lone: spec.LoneLeft, late: spec.LateLeft},
		right: side{lower: -spec.Upper, upper: -spec.Lower, lastDue: spec.LastDue, lone: spec.LoneRight, late: spec.LateRight, timerTag: 1},
	}
	shared.left.describe(p, "left", input.Field(1))
	shared.right.describe(p, "right", input.Field(2))
	pair := mem.PairOf(key, input)
	inputsOf := func(in graph.Collection, row reflect.StructField) graph.Collection {
		at := pair.Field(1).Offset
		return op.Rearrange(in, pair, "MapValues", []graph.Option{graph.Named(row.Name), graph.KeepsKeys{}},
			op.Move{Type: key},
			op.Move{Type: boolType, To: at, Constant: mem.Pointer(new(row.Name == "Left"))},
			op.Move{Type: row.Type, From: in.Elem().Field(1).Offset, To: at + row.Offset})
	}
	both := op.Flatten(inputsOf(left, input.Field(1)), inputsOf(right, input.Field(2)))
	planned, opts := graph.TakeFlag[Planned](opts)
	opts = append(opts, graph.Named("Match"), shared.left.rows, shared.right.rows)
	joined := state.Keyed(both, reflect.TypeFor[int64](), out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		j := shared
		j.ctx, j.key, j.left.entries, j.right.entries = ctx, key, j.left.rows.Of(ctx), j.right.rows.Of(ctx)
		return state.Fn{Process: j.arrive, OnTimer: j.expire}, nil
	})
	if !planned {
		lineage.AddLag(joined, max(spec.Upper, -spec.Lower))
	}
	return joined
}

// joiner matches rows in one task. A key's state is the last serial that it has given a row.
type joiner struct {
	left, right side
	on          func(left, right mem.Pointer) bool
	pair        func(out, left, right mem.Pointer)
	keys        *mem.Layout
	valueAt     uintptr
	ctx         *op.Context
	key         *state.Store
}

// push adds a result for the current key, and returns its value. The caller fills that in, and then calls stamp.
func (j *joiner) push() mem.Pointer {
	result := j.ctx.Out().Push()
	j.keys.Copy(result, j.key.Key())
	return mem.Add(result, j.valueAt)
}

func (j *joiner) stamp(t, due driver.Time) {
	j.ctx.Out().Stamp(&driver.Stamp{Time: t, Due: due, Window: driver.GlobalWindow()})
}

func (j *joiner) arrive(input mem.Pointer) error {
	own, other := &j.right, &j.left
	if isLeft := *(*bool)(input); isLeft {
		own, other = other, own
	}
	row, t, due := mem.Add(input, own.inputAt), j.ctx.Time(), j.ctx.Due()
	expiry := own.expiry(t)
	// A row that expires before it is due waits, so that all that it can meet have come when it leaves.
	if due > expiry && j.key.Hold() {
		return nil
	}
	matched := j.meet(row, own, other, expiry)
	serial := (*int64)(j.key.State())
	*serial++
	kept := own.entries.Put(mem.Pointer(&place{t, *serial}))
	own.layout.Copy(kept, row)
	*own.waiting(kept) = waiting{due, matched}
	j.key.SetTimerBy(own.timerTag, expiry)
	return nil
}

// meet pairs the current row, which is kept until expiry, with its partners, and reports whether it has any.
func (j *joiner) meet(row mem.Pointer, own, other *side, expiry driver.Time) (matched bool) {
	t, due := j.ctx.Time(), j.ctx.Due()
	at, last := place{Time: t.Add(own.lower)}, t.Add(own.upper)
	for cursor := other.entries.From(mem.Pointer(&at)); cursor.Key != nil; cursor.Step(mem.Pointer(&at)) {
		at = *(*place)(cursor.Key)
		if at.Time > last {
			break
		}
		partner, left, right := *other.waiting(cursor.Value), row, cursor.Value
		if own == &j.right {
			left, right = right, left
		}
		if partner.Due > max(due, expiry) || due > partner.Due && due > other.expiry(at.Time) || j.on != nil && !j.on(left, right) {
			continue
		}
		matched = true
		j.pair(j.push(), left, right)
		j.stamp(max(t, at.Time), max(due, partner.Due))
		if !partner.Matched && (other.lone != nil || other.behind(at.Time, partner.Due)) {
			other.waiting(other.entries.Put(mem.Pointer(&at))).Matched = true
		}
	}
	return matched
}

// expire drops the rows of one side whose partners can no longer come.
func (j *joiner) expire(timer state.Timer) error {
	s := &j.left
	if timer.Tag == j.right.timerTag {
		s = &j.right
	}
	for oldest := s.entries.First(); oldest.Key != nil; oldest = s.entries.First() {
		t, row := (*place)(oldest.Key).Time, *s.waiting(oldest.Value)
		if expiry := s.expiry(t); expiry > timer.At {
			j.key.SetTimer(s.timerTag, expiry)
			break
		}
		if s.lone != nil && !row.Matched {
			s.lone(j.push(), oldest.Value)
			j.stamp(min(t.Add(max(s.upper, 0)), driver.MaxTime-1), j.ctx.Due())
		}
		if s.behind(t, row.Due) {
			s.late(j.ctx, Late{j.key.Key(), oldest.Value, t, row.Matched || s.lone != nil})
		}
		s.entries.Delete(oldest.Key)
	}
	if j.left.entries.Len()+j.right.entries.Len() == 0 {
		j.key.Clear()
	}
	return nil
}
