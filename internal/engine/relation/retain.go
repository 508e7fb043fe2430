package relation

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// expirySlots is enough to spread the changes that wait for their expiry over the workers.
const expirySlots = 256

var slotType = reflect.TypeFor[driver.Slot]()

// Retain deletes each row in the tick that holds its time plus d. It has no state but the changes that wait: each that
// it admits is undone by one that is due later. lateType is the type of the elements of [op.LateRows].
func Retain(t Table, at Func, d time.Duration, lateType reflect.Type, opts []graph.Option) Table {
	p, change := t.Pipeline(), t.changes.Elem()
	opts, leave := p.Composite("Retain", withMeaning(opts, "a retention of %v", d))
	defer leave()
	checkRetention(p, d)
	late, opts := takeLateChanges(p, lateType, opts)
	length, layout, weight := t.Ticks(), mem.LayoutOf(change), weightIn(change)
	undoing := op.NewOutput(mem.PairOf(slotType, change))
	changeAt := offsetOf(undoing.Elem(), "Value")
	admit := func(ctx *op.Context, changes, times mem.View) {
		out, undo := ctx.Out(), undoing.Of(ctx)
		for i := range changes.Len() {
			ctx.Select(i)
			c := changes.At(i)
			if expiry := length.Last(timeAt(times, i).Add(d)); ctx.Due() < expiry {
				out.PushCopy(c)
				out.Inherit()
				pair, stamp := undo.Push(), tickStamp(expiry)
				*(*driver.Slot)(pair) = driver.Slot(rand.IntN(expirySlots))
				layout.Copy(mem.Add(pair, changeAt), c)
				*weight.of(mem.Add(pair, changeAt)) *= -1
				undo.Stamp(&stamp)
			} else if *weight.of(c) > 0 {
				late.add(ctx, c, *weight.of(c))
			}
		}
	}
	admitted := op.ParDo(t.changes, change, append(slices.Concat(opts, late.options()), undoing, graph.Named("Admit")), func(*op.Context) (op.DoFn, error) {
		timesOf := at.open()
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
			if t.Bounded() {
				out.Forward(in)
			} else {
				admit(ctx, in.Values(), timesOf(in.Values()))
			}
			return nil
		}}, nil
	})
	expired := state.Keyed(undoing.Collection(), emptyType, change, named("Expire"), func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		apply := func(due *mem.Slice) error {
			if stamp := ctx.Stamp(); !ctx.Draining() {
				ctx.Out().EmitAll(layout.View(due), &stamp)
			}
			return nil
		}
		return state.Fn{ProcessDue: apply, ProcessMany: inPieces(key, apply)}, nil
	})
	return Table{op.Flatten(admitted, expired), Traits{Keyed: t.traits.Keyed, AppendOnly: t.Bounded() && t.traits.AppendOnly}}
}
