// Package route has Storm's way to shape a stream: steps with their own number of tasks, fed by
// groupings. It also applies changing rules to a stream, drops duplicates, and joins two streams by time.
package route

import (
	"fmt"
	"math/rand/v2"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
)

// Grouping is a collection and the way in which its elements are dealt to the tasks of a [Tasks] step.
type Grouping[T any] struct {
	p    *sdk.Pipeline
	deal dealer
}

// dealer adds the steps that pair each element with the slot of its task.
type dealer func(tasks int) graph.Collection

// picker returns the task of an element.
type picker func(v mem.Pointer) sdk.Slot

// dealtPair returns the type of an element with its slot, and the element's offset in it.
func dealtPair(elem reflect.Type) (_ reflect.Type, valueAt uintptr) {
	pair := mem.PairOf(reflect.TypeFor[sdk.Slot](), elem)
	return pair, pair.Field(1).Offset
}

// dealWith returns a dealer in which each worker picks tasks with its own function from newPicker.
func dealWith(in graph.Collection, kind string, newPicker func(ctx *sdk.Context, tasks int) picker) dealer {
	pair, valueAt := dealtPair(in.Elem())
	return func(tasks int) graph.Collection {
		return op.ParDo(in, pair, []sdk.Option{sdk.Kind(kind)}, func(ctx *op.Context) (op.DoFn, error) {
			pick := newPicker((*sdk.Context)(ctx), tasks)
			return op.DoFn{Process: func(_ *op.Context, rows *batch.Batch, out *op.Outlet) error {
				pairs, values := out.OneEach(rows.Len()).Values(), rows.Values()
				rows.Type().Layout().CopyEach(pairs.Field(valueAt), values)
				for i := range values.Len() {
					*(*sdk.Slot)(pairs.At(i)) = pick(values.At(i))
				}
				return nil
			}}, nil
		})
	}
}

// roundRobin goes round slots. It starts anywhere, so that short inputs do not all reach the first.
func roundRobin(slots []sdk.Slot) picker {
	next := rand.IntN(len(slots))
	return func(mem.Pointer) sdk.Slot {
		next++
		if next == len(slots) {
			next = 0
		}
		return slots[next]
	}
}

func slotsWhere(tasks int, keep func(sdk.Slot) bool) (slots []sdk.Slot) {
	for slot := range sdk.Slot(tasks) {
		if keep(slot) {
			slots = append(slots, slot)
		}
	}
	return slots
}

func anySlot(sdk.Slot) bool { return true }

// Shuffle deals the elements evenly: each worker gives one to each task in turn.
func Shuffle[T any](in sdk.PCollection[T]) Grouping[T] {
	return Grouping[T]{in.Pipeline(), dealWith(graph.Input[T](in), "Shuffle", shuffled)}
}

func shuffled(_ *sdk.Context, tasks int) picker { return roundRobin(slotsWhere(tasks, anySlot)) }

// LocalOrShuffle deals each element among the tasks that run on the worker that has it, so that it need
// not move, and is [Shuffle] on a worker that has none. Only the direct runner knows where tasks run; on
// others an element still reaches exactly one.
func LocalOrShuffle[T any](in sdk.PCollection[T]) Grouping[T] {
	return Grouping[T]{in.Pipeline(), dealLocally(graph.Input[T](in))}
}

func dealLocally(in graph.Collection) dealer {
	workers := in.Pipeline().Settings().Parallelism
	return dealWith(in, "LocalOrShuffle", func(ctx *sdk.Context, tasks int) picker {
		slots := slotsWhere(tasks, func(slot sdk.Slot) bool { return slot.Worker(workers) == ctx.Worker() })
		if len(slots) == 0 {
			slots = slotsWhere(tasks, anySlot)
		}
		return roundRobin(slots)
	})
}

// None promises only that each element reaches one task, and takes the cheapest way.
func None[T any](in sdk.PCollection[T]) Grouping[T] { return LocalOrShuffle(in) }

// fieldsSeed decides which task has which key, so it is part of the meaning of saved state.
const fieldsSeed = 0x6669656c6473

// Fields gives elements with equal keys to the same task. Two steps with equally many tasks agree on
// its index, in every run and on every runner.
func Fields[T, K any](in sdk.PCollection[T], key func(T) K) Grouping[T] {
	return Grouping[T]{in.Pipeline(), dealByKey(graph.Input[T](in), reflect.TypeFor[K](), func(v, scratch mem.Pointer) mem.Pointer {
		*(*K)(scratch) = key(*(*T)(v))
		return scratch
	})}
}

// dealByKey deals by the hash of what keyOf points at. That may be its scratch value, which has the type of a key.
func dealByKey(in graph.Collection, key reflect.Type, keyOf func(v, scratch mem.Pointer) mem.Pointer) dealer {
	keys := in.Pipeline().KeyType(key)
	return dealWith(in, "Fields", func(_ *sdk.Context, tasks int) picker {
		scratch := keys.Layout().New()
		return func(v mem.Pointer) sdk.Slot {
			return sdk.Slot(keys.Hash(keyOf(v, scratch), fieldsSeed) % uint64(tasks))
		}
	})
}

// Global gives every element to task 0.
func Global[T any](in sdk.PCollection[T]) Grouping[T] {
	return Grouping[T]{in.Pipeline(), dealWith(graph.Input[T](in), "Global", firstTask)}
}

func firstTask(*sdk.Context, int) picker { return func(mem.Pointer) sdk.Slot { return 0 } }

// All gives every element to every task.
func All[T any](in sdk.PCollection[T]) Grouping[T] {
	return Grouping[T]{in.Pipeline(), dealToAll(graph.Input[T](in))}
}

func dealToAll(in graph.Collection) dealer {
	pair, valueAt := dealtPair(in.Elem())
	return func(tasks int) graph.Collection {
		return op.EachBatch(in, pair, []sdk.Option{sdk.Kind("All")}, op.EachElement(func(_ *op.Context, v mem.Pointer, out *op.Outlet) error {
			for slot := range sdk.Slot(tasks) {
				emitDealt(out, slot, in.Type().Layout(), valueAt, v)
			}
			return nil
		}))
	}
}

func emitDealt(out *op.Outlet, slot sdk.Slot, values *mem.Layout, valueAt uintptr, v mem.Pointer) {
	pair := out.Push()
	*(*sdk.Slot)(pair) = slot
	values.Copy(mem.Add(pair, valueAt), v)
	out.Inherit()
}

// Direct gives each value to the task whose index its producer has paired it with. An index out of
// range fails the run, unless sdk.DeadLetters are among the options.
func Direct[T any](in sdk.PCollection[sdk.KV[int, T]], opts ...sdk.Option) Grouping[T] {
	return Grouping[T]{in.Pipeline(), dealByIndex(graph.Input[sdk.KV[int, T]](in), opts)}
}

func dealByIndex(in graph.Collection, opts []sdk.Option) dealer {
	given := in.Pair()
	pair, valueAt := dealtPair(given.Value.Go())
	return func(tasks int) graph.Collection {
		return op.EachBatch(in, pair, append([]sdk.Option{sdk.Kind("Direct")}, opts...), op.EachElement(func(_ *op.Context, v mem.Pointer, out *op.Outlet) error {
			task := *(*int)(v)
			if task < 0 || task >= tasks {
				return fmt.Errorf("an element is for task %d, and the tasks are 0 to %d", task, tasks-1)
			}
			emitDealt(out, sdk.Slot(task), given.Value.Layout(), valueAt, given.ValueOf(v))
			return nil
		}))
	}
}

// And feeds a step from two groupings, whose collections must be windowed alike.
func (g Grouping[T]) And(other Grouping[T]) Grouping[T] {
	return Grouping[T]{g.p, dealBoth(g.deal, other.deal)}
}

//go:noinline
func dealBoth(a, b dealer) dealer {
	return func(tasks int) graph.Collection { return op.Flatten(a(tasks), b(tasks)) }
}
