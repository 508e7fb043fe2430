package route

import (
	"fmt"

	"github.com/penstock-go/penstock/sdk"
)

// maxTasks is the greatest number of tasks of one step.
const maxTasks = 1 << 16

// Task is one task of a step, in one window if the input is windowed. It has the state and timers of
// an sdk.Key, and is valid only during the call that it was passed to.
type Task[S any] struct {
	*sdk.Key[sdk.Slot, S]
	count int
}

// Index returns the task's number, from 0.
func (t Task[S]) Index() int { return int(t.Key.Key()) }

// Count returns the number of tasks that the step has.
func (t Task[S]) Count() int { return t.count }

// Tasks adds a step with n tasks, as a bolt has in Storm, however many workers the run has. Each keeps its
// own state of type S, and its calls never overlap. It is an sdk.Keyed step whose key is the task, and
// takes the same options. onTimer may be nil; a timer set for sdk.MaxTime fires when the input ends.
func Tasks[T, S, Out any](
	in Grouping[T], n int,
	process func(ctx *sdk.Context, task Task[S], v T, out *sdk.Emitter[Out]) error,
	onTimer func(ctx *sdk.Context, task Task[S], timer sdk.Timer, out *sdk.Emitter[Out]) error,
	opts ...sdk.Option,
) sdk.PCollection[Out] {
	if in.p == nil {
		panic("a route.Grouping is used that no function of package route has made")
	}
	opts, leave := in.p.Composite("Tasks", opts)
	defer leave()
	if n < 1 || n > maxTasks {
		in.p.Errorf("a step has from 1 to %d tasks, not %d", maxTasks, n)
		n = 1
	}
	fn := sdk.KeyedFn[sdk.Slot, T, S, Out]{Process: func(ctx *sdk.Context, key *sdk.Key[sdk.Slot, S], v T, out *sdk.Emitter[Out]) error {
		return process(ctx, Task[S]{key, n}, v, out)
	}}
	if onTimer != nil {
		fn.OnTimer = func(ctx *sdk.Context, key *sdk.Key[sdk.Slot, S], timer sdk.Timer, out *sdk.Emitter[Out]) error {
			return onTimer(ctx, Task[S]{key, n}, timer, out)
		}
	}
	return sdk.Keyed(sdk.PCollection[sdk.KV[sdk.Slot, T]](in.deal(n)), fn.Process, fn.OnTimer, append(opts, sdk.Named("Run"), sdk.StateMeaning(fmt.Sprintf("%d tasks", n)))...)
}
