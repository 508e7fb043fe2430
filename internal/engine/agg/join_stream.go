package agg

import (
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// asRowsCome is the join for windows with several panes, where a join of each pane by itself would lose
// the pairs that span two, or repeat them.
func (j joiner) asRowsCome(both graph.Collection, s windowing.Strategy, opts []graph.Option) graph.Collection {
	p, serial := both.Pipeline(), reflect.TypeFor[int]()
	lefts, rights := state.NewMap(p, "left", serial, j.left.Type(), nil), state.NewMap(p, "right", serial, j.right.Type(), nil)
	kind := graph.StateMeaning(fmt.Sprintf("lone rows of the left: %t, and of the right: %t", j.LoneLeft, j.LoneRight))
	opts = graph.With(opts, lefts, rights, kind, state.InDueOrder{}, graph.Named("Pair"))
	return Keyed(both, reflect.TypeFor[struct{}](), j.out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		task := &rowJoiner{j.inTask(ctx), s, ctx, key, lefts.Of(ctx), rights.Of(ctx)}
		return state.Fn{Process: task.process, OnTimer: task.expire}, nil
	})
}

// rowJoiner keeps each side's values of a key and window, numbered in the order in which they came.
type rowJoiner struct {
	*joiner
	strategy            windowing.Strategy
	ctx                 *op.Context
	key                 *state.Store
	keptLeft, keptRight *state.Entries
}

func (j *rowJoiner) process(value mem.Pointer) error {
	if j.isRight(value) {
		right := mem.Add(value, j.rightAt)
		j.right.Copy(j.keptRight.Put(mem.Pointer(new(j.keptRight.Len()))), right)
		j.meet(j.keptLeft, right)
	} else {
		j.left.Copy(j.keptLeft.Put(mem.Pointer(new(j.keptLeft.Len()))), value)
		j.meet(j.keptRight, value)
	}
	if j.LoneLeft || j.LoneRight {
		j.key.SetTimer(0, j.strategy.Expiry(j.ctx.Window()))
	}
	return nil
}

func (j *rowJoiner) expire(state.Timer) error {
	switch {
	case j.LoneLeft && j.keptRight.Len() == 0:
		j.meet(j.keptLeft, nil)
	case j.LoneRight && j.keptLeft.Len() == 0:
		j.meet(j.keptRight, nil)
	}
	return nil
}

// meet pairs each kept value of one side with a value of the other, which may be nil.
func (j *rowJoiner) meet(kept *state.Entries, other mem.Pointer) {
	window, due := j.ctx.Window(), j.ctx.Due()
	stamp := driver.Stamp{Time: windowing.ResultTime(window, due), Due: due, Window: window}
	if last := windowing.LastOnTime(window); due < last {
		stamp.Pane.Timing = driver.Early
	} else if due > last {
		stamp.Pane.Timing = driver.Late
	}
	for at := kept.First(); at.Key != nil; at.Step(at.Key) {
		if kept == j.keptLeft {
			j.emit(j.key.Key(), at.Value, other, &stamp)
		} else {
			j.emit(j.key.Key(), other, at.Value, &stamp)
		}
	}
}
