package lower

import (
	"context"
	"math/rand/v2"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/reflectx"

	"github.com/penstock-go/penstock/sdk/driver"
)

func nativeRefusal(graph *driver.Graph, source *driver.Step) string {
	if source.Native.Refusal != "" {
		return source.Native.Refusal
	}
	for _, to := range newStage(graph, source, afterNative, Habits{}).exits {
		if to.heartbeat && to.step.Needs.ClockTimers && !to.step.Needs.ClockIsBackup {
			return "the engine reads it natively, and then nothing wakes the processing-time timers of " + to.step.Name
		}
	}
	return ""
}

// addNative has the engine read a source. It delivers late records too, so they go through gates.
func (b *builder) addNative(scope beam.Scope, fn stageFn, native *driver.Native) beam.PCollection {
	records := beam.External(scope.Scope("Native"), native.URN, native.Payload, nil, []beam.FullType{typex.New(reflectx.ByteSlice)}, false)
	fn.Part = beforeNativeGate
	rows := beam.ParDo(scope, &nativeFn{stageFn: fn}, records[0])
	seeds := beam.ParDo(scope, &seedFn{fn.Job.streamGroups()}, beam.Impulse(scope))
	fn.Part = afterNative
	return beam.ParDo(scope, newGateFn(fn), beam.Flatten(scope.Scope("Input"), rows, seeds))
}

// nativeFn decodes the records that the engine has read, and sends those of each bundle to one of the gates.
type nativeFn struct {
	stageFn
	started bool
}

func (f *nativeFn) ProcessElement(ctx context.Context, at beam.EventTime, record []byte, emit emitter) error {
	return f.call(ctx, nil, emit, func(t *task) error {
		r := t.roots[0]
		if r == nil {
			r = t.newRoot(0)
		}
		if !f.started {
			f.started = true
			t.relay.start(r, []uint32{uint32(rand.IntN(t.job.streamGroups()))}, []uint64{0}, driver.Done)
		}
		t.relay.at = min(t.relay.at, driver.Time(at))
		return r.Operator.(driver.NativeReader).Take(record, driver.Time(at))
	})
}

func (f *nativeFn) FinishBundle(ctx context.Context, emit emitter) error {
	f.started = false
	return f.finish(ctx, emit, flushSoleRoot(ctx))
}
