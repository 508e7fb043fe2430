package route

import (
	"fmt"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// DefaultCopies is the number of copies that Broadcast keeps of the rules unless it is told.
const DefaultCopies = 16

type copies int

func (copies) OptionName() string { return "Copies" }

// Copies sets how many copies [Broadcast] keeps of the rules, and so the most workers that it can use.
func Copies(n int) sdk.Option { return copies(n) }

// rowsLast is the bit of an origin's split that puts a row after the changes of its time.
const rowsLast = 1 << 63

// ruled is a change of the rules, or else a row.
type ruled[K, V, C any] struct {
	Row    transforms.Optional[sdk.KV[K, V]]
	Change C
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
	type message = ruled[K, V, C]
	p := in.Pipeline()
	opts, leave := p.Composite("Broadcast", opts)
	defer leave()
	refuseWindows(p, graph.Collection(in).Windows(), graph.Collection(changes).Windows())
	lineage.NeedTimes(graph.Collection(in), "Broadcast")
	lineage.NeedTimes(graph.Collection(changes), "Broadcast")
	n, opts := sdk.TakeOption(opts, copies(DefaultCopies))
	if n < 1 || n > maxTasks {
		p.Errorf("the rules can have from 1 to %d copies, not %d", maxTasks, n)
		n = 1
	}
	rows := sdk.ParDo(in, func(ctx *sdk.Context, row sdk.KV[K, V], out *sdk.Emitter[message]) error {
		stamp := ctx.Stamp()
		stamp.Origin.Split |= rowsLast
		out.EmitStamped(message{Row: transforms.Optional[sdk.KV[K, V]]{Value: row, Present: true}}, stamp)
		return nil
	}, sdk.Named("Rows"))
	amendments := sdk.ParDo(changes, func(ctx *sdk.Context, change C, out *sdk.Emitter[message]) error {
		stamp := ctx.Stamp()
		stamp.Origin.Split &^= rowsLast // It may have been a row of an earlier broadcast.
		out.EmitStamped(message{Change: change}, stamp)
		return nil
	}, sdk.Named("Changes"))
	messages := Fields(rows, func(m message) K { return m.Row.Value.Key }).And(All(amendments))

	states, stateCoder, changeCoder := sdk.NewSortedMap[K, S](p, "states"), sdk.CoderFor[S](p), sdk.CoderFor[C](p)
	return sdk.KeyedWith(messages.deal(int(n)), func(*sdk.Context) (sdk.KeyedFn[sdk.Slot, message, R, Out], error) {
		state, zero, change := new(S), new(S), new(C)
		return sdk.KeyedFn[sdk.Slot, message, R, Out]{Process: func(ctx *sdk.Context, rules *sdk.Key[sdk.Slot, R], m message, out *sdk.Emitter[Out]) error {
			if !m.Row.Present {
				// Every copy gets the same element, and amend may keep and later change what it points to.
				*change = m.Change
				amend(rules.State(), changeCoder.Clone(change))
				return nil
			}
			row, entries := m.Row.Value, states.Of(ctx)
			*state, _ = entries.Get(row.Key)
			err := process(ctx, *rules.State(), state, row, out)
			if stateCoder.Equal(state, zero) {
				entries.Delete(row.Key)
			} else {
				entries.Put(row.Key, *state)
			}
			if err != nil {
				return sdk.Reject(ctx, row, err)
			}
			return nil
		}}, nil
	}, append(opts, sdk.Named("Apply"), states, sdk.InDueOrder(), sdk.StateMeaning(fmt.Sprintf("%d copies", n)))...)
}

func refuseWindows(p *sdk.Pipeline, inputs ...graph.Windows) {
	for _, windows := range inputs {
		if windows.Windowing != nil {
			p.Errorf("this works across all of time, and an input has %v; put window.Into after it", windows.Windowing)
			return
		}
	}
}
