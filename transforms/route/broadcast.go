package route

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk"
)

// DefaultCopies is the number of copies that Broadcast keeps of the rules unless it is told.
const DefaultCopies = 16

type copies int

func (copies) OptionName() string { return "Copies" }

// Copies sets how many copies [Broadcast] keeps of the rules, and so the most workers that it can use.
func Copies(n int) sdk.Option { return copies(n) }

// rowsLast is the bit of an origin's split that puts a row after the changes of its time.
const rowsLast = 1 << 63

// messages describes what the copies of the rules get: a change of the rules, or else a row, which comes first.
type messages struct {
	typ                 reflect.Type
	presentAt, changeAt uintptr
}

func messagesOf(row, change reflect.Type) messages {
	optional := mem.StructOf(mem.Field{Name: "Value", Type: row}, mem.Field{Name: "Present", Type: reflect.TypeFor[bool]()})
	typ := mem.StructOf(mem.Field{Name: "Row", Type: optional}, mem.Field{Name: "Change", Type: change})
	return messages{typ, optional.Field(1).Offset, typ.Field(1).Offset}
}

func (m messages) isRow(message mem.Pointer) *bool { return (*bool)(mem.Add(message, m.presentAt)) }

// wrap adds a step that makes messages of rows, or else of changes.
func (m messages) wrap(in graph.Collection, name string, areRows bool) graph.Collection {
	return op.EachBatch(in, m.typ, []sdk.Option{sdk.Named(name)}, op.EachElement(func(ctx *op.Context, v mem.Pointer, out *op.Outlet) error {
		message, stamp := out.Push(), ctx.Stamp()
		if areRows {
			in.Type().Layout().Copy(message, v)
			*m.isRow(message) = true
			stamp.Origin.Split |= rowsLast
		} else {
			in.Type().Layout().Copy(mem.Add(message, m.changeAt), v)
			stamp.Origin.Split &^= rowsLast // It may have been a row of an earlier broadcast.
		}
		out.Stamp(&stamp)
		return nil
	}))
}

// ruleFuncs are the types and functions that [Broadcast] is given.
type ruleFuncs struct {
	rules, state, out reflect.Type
	amend             func(rules, change mem.Pointer)
	process           func(ctx *op.Context, rules, state, row mem.Pointer) error
}

// Broadcast applies changing rules to a keyed stream. amend folds each element of changes into the
// rules, which start as the zero R. process gets each row with the state of its key and with the rules,
// which it must not change. A state that process leaves at the zero S takes no memory.
//
// Rows and changes are taken in due order, and a change before a row of the same time, so which rules a
// row meets depends on the data alone. Changes of one time come in the order of their source. A row waits until the
// watermarks of both inputs have passed it, so a live source of changes needs sdk.IdleToClock.
// Neither input may be windowed. It takes [Copies], sdk.Output, sdk.View and sdk.DeadLetters as options.
func Broadcast[K, V, C, R, S, Out any](
	in sdk.PCollection[sdk.KV[K, V]], changes sdk.PCollection[C],
	amend func(rules *R, change C),
	process func(ctx *sdk.Context, rules R, state *S, row sdk.KV[K, V], out *sdk.Emitter[Out]) error,
	opts ...sdk.Option,
) sdk.PCollection[Out] {
	return sdk.PCollection[Out](broadcast(graph.Input[sdk.KV[K, V]](in), graph.Input[C](changes), opts, ruleFuncs{
		rules: reflect.TypeFor[R](), state: reflect.TypeFor[S](), out: reflect.TypeFor[Out](),
		amend: func(rules, change mem.Pointer) { amend((*R)(rules), *(*C)(change)) },
		process: func(ctx *op.Context, rules, state, row mem.Pointer) error {
			return process((*sdk.Context)(ctx), *(*R)(rules), (*S)(state), *(*sdk.KV[K, V])(row), (*sdk.Emitter[Out])(ctx.Out()))
		},
	}))
}

func broadcast(in, changes graph.Collection, opts []sdk.Option, fn ruleFuncs) graph.Collection {
	p := in.Pipeline()
	opts, leave := p.Composite("Broadcast", opts)
	defer leave()
	refuseWindows((*sdk.Pipeline)(p), in.Windows(), changes.Windows())
	lineage.NeedTimes(in, "Broadcast")
	lineage.NeedTimes(changes, "Broadcast")
	n, opts := sdk.TakeOption(opts, copies(DefaultCopies))
	if n < 1 || n > maxTasks {
		p.Errorf("the rules can have from 1 to %d copies, not %d", maxTasks, n)
		n = 1
	}
	m, keyType := messagesOf(in.Elem(), changes.Elem()), in.Pair().Key.Go()
	rows, amendments := m.wrap(in, "Rows", true), m.wrap(changes, "Changes", false)
	// A message starts with its row, and that with its key.
	deal := dealBoth(dealByKey(rows, keyType, func(message, _ mem.Pointer) mem.Pointer { return message }), dealToAll(amendments))

	states, stateType, changeType := state.NewMap(p, "states", keyType, fn.state, nil), p.Type(fn.state), changes.Type()
	opts = append(opts, sdk.Named("Apply"), states, sdk.InDueOrder(), sdk.StateMeaning(fmt.Sprintf("%d copies", n)))
	return state.Keyed(deal(int(n)), fn.rules, fn.out, opts, func(ctx *op.Context, rules *state.Store) (state.Fn, error) {
		layout := stateType.Layout()
		current, zero, change := layout.New(), layout.New(), changeType.Layout().New()
		return state.Fn{Process: func(message mem.Pointer) error {
			if !*m.isRow(message) {
				// Every copy gets the same element, and amend may keep and later change what it points to.
				changeType.Layout().Copy(change, mem.Add(message, m.changeAt))
				changeType.Detach(change)
				fn.amend(rules.State(), change)
				return nil
			}
			entries := states.Of(ctx)
			layout.Copy(current, cmp.Or(entries.Get(message), zero))
			err := fn.process(ctx, rules.State(), current, message)
			if stateType.Equal(current, zero) {
				entries.Delete(message)
			} else {
				layout.Copy(entries.Put(message), current)
			}
			if err != nil {
				return ctx.Reject(in.Elem(), message, err)
			}
			return nil
		}}, nil
	})
}

func refuseWindows(p *sdk.Pipeline, inputs ...graph.Windows) {
	for _, windows := range inputs {
		if windows.Windowing != nil {
			p.Errorf("this works across all of time, and an input has %v; put window.Into after it", windows.Windowing)
			return
		}
	}
}
