package agg

import (
	"errors"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Keyed is [state.Keyed] for input whose windows may still merge. Its elements then come once their windows are final, in order of event time.
func Keyed(in graph.Collection, stateType, out reflect.Type, opts []graph.Option, setup func(*op.Context, *state.Store) (state.Fn, error)) graph.Collection {
	passes, _ := graph.TakeFlag[graph.PassesWindows](opts)
	if rule := in.Windows().Windowing; rule != nil && rule.Merging() && !passes {
		in, opts = settle(op.AssignWindows(in)), graph.With(opts, state.InDueOrder{})
	}
	return state.Keyed(in, stateType, out, opts, setup)
}

// encodedRow is an element's canonical key and its value, both encoded, as the step that settles windows saves them.
type encodedRow struct {
	Key   string
	Value []byte
}

type waitingRow struct {
	Value []byte
	Time  driver.Time
}

// settle returns in with each element in its final window, so that state can hang on that.
func settle(in graph.Collection) graph.Collection {
	p, pair, rule, encodedType := in.Pipeline(), in.Pair(), in.Windows().Windowing, reflect.TypeFor[encodedRow]()
	_, leave := p.Composite("MergeWindows", nil)
	defer leave()
	encoded := op.EachBatch(in, encodedType, []graph.Option{graph.Named("Encode"), graph.KeepsKeys{}}, func(_ *op.Context, in *batch.Batch, out *op.Outlet) error {
		rows := *out.OneEach(in.Len()).Typed().(*[]encodedRow)
		for i := range rows {
			key, keyErr := pair.Key.AppendCanonical(nil, in.Values().At(i))
			value, valueErr := pair.Value.Append(nil, pair.ValueOf(in.Values().At(i)))
			if err := errors.Join(keyErr, valueErr); err != nil {
				return err
			}
			rows[i] = encodedRow{string(key), value}
		}
		return nil
	})

	lateness := op.NewLateness(p, rule.Lateness() > 0)
	open, rows := newWindowMap(p, "open", reflect.TypeFor[serials]()), state.NewMap(p, "rows", reflect.TypeFor[int64](), reflect.TypeFor[waitingRow](), nil)
	// An upgrade cannot reach what is encoded, so its schema must not change.
	schema := graph.StateMeaning("rows of " + pair.Key.Schema() + " => " + pair.Value.Schema())
	opts := []graph.Option{open, rows, lateness, state.InDueOrder{}, graph.Named("Merge"), graph.StateMeaning(rule.String()), schema}
	settled := state.Keyed(encoded.Unwindowed(), reflect.TypeFor[int64](), encodedType, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		s := &settler{ctx, key, rule, lateness, OpenWindows{Entries: open.Of(ctx)}, rows.Of(ctx)}
		return state.Fn{Process: s.add, OnTimer: s.release}, nil
	}).WithWindows(graph.Windows{Windowing: rule.Merged(), Assigned: true})

	return op.EachBatch(settled, in.Elem(), []graph.Option{graph.Named("Decode")}, func(_ *op.Context, in *batch.Batch, out *op.Outlet) error {
		pairs := out.OneEach(in.Len()).Values()
		for i, row := range *in.Typed().(*[]encodedRow) {
			_, keyErr := pair.Key.DecodeFresh([]byte(row.Key), pairs.At(i))
			_, valueErr := pair.Value.DecodeFresh(row.Value, pair.ValueOf(pairs.At(i)))
			if err := errors.Join(keyErr, valueErr); err != nil {
				return err
			}
		}
		return nil
	})
}

// serials are the numbers of a window's elements, as half-open ranges.
type serials [][2]int64

// join may change both.
func (s serials) join(other serials) serials {
	if len(s) < len(other) {
		s, other = other, s
	}
	for _, span := range other {
		switch last := &s[len(s)-1]; {
		case last[1] == span[0]:
			last[1] = span[1]
		case last[0] == span[1]:
			last[0] = span[0]
		default:
			s = append(s, span)
		}
	}
	return s
}

// settler holds a key's elements until their windows can merge no more, in one task. Its state is the next serial.
type settler struct {
	ctx      *op.Context
	key      *state.Store
	rule     graph.Windowing
	lateness *op.Lateness
	open     OpenWindows
	rows     *state.Entries
}

func (s *settler) expiry(w driver.Window) driver.Time { return graph.Expiry(w, s.rule.Lateness()) }

func (s *settler) add(value mem.Pointer) error {
	serial := (*int64)(s.key.State())
	*(*waitingRow)(s.rows.Put(mem.Pointer(serial))) = waitingRow{*(*[]byte)(value), s.ctx.Time()}
	rows, live := serials{{*serial, *serial + 1}}, driver.MaxTime
	*serial++
	window := MergeWindows(s.open, s.rule, s.ctx.Window(), func(other driver.Window, theirs mem.Pointer) {
		rows = (*serials)(theirs).join(rows)
		if s.expiry(other) >= s.ctx.Due() {
			live = min(live, other.Start)
		}
	})
	if s.ctx.Due() <= s.expiry(window) && missesExpired(s.ctx, s.rule, window, live) {
		s.lateness.Missed(s.ctx, 1)
	}
	*(*serials)(s.open.Put(window)) = rows
	for first := range s.open.All() {
		s.key.SetTimer(0, s.expiry(first))
		break
	}
	return nil
}

func (s *settler) release(timer state.Timer) error {
	// A timer fires behind its time only for elements that came after their window had expired.
	late, out := timer.At < s.ctx.Due(), s.ctx.Out()
	for w, value := range s.open.All() {
		if next := s.expiry(w); next > timer.At {
			s.key.SetTimer(0, next)
			return nil
		}
		spans := *(*serials)(value)
		s.open.Delete(w)
		for _, span := range spans {
			for serial := span[0]; serial < span[1]; serial++ {
				row := *(*waitingRow)(s.rows.Get(mem.Pointer(&serial)))
				s.rows.Delete(mem.Pointer(&serial))
				if late {
					s.lateness.SetAside(s.ctx, 1)
					continue
				}
				*(*encodedRow)(out.Push()) = encodedRow{*(*string)(s.key.Key()), row.Value}
				// The rows were numbered in due order, so the serial stands in for the origin.
				out.Stamp(&driver.Stamp{Time: row.Time, Due: s.ctx.Due(), Window: w, Origin: driver.Origin{Position: uint64(serial) + 1}})
			}
		}
	}
	s.key.Clear()
	return nil
}
