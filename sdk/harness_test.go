package sdk_test

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func kv[K, V any](key K, value V) sdk.KV[K, V] { return sdk.KV[K, V]{Key: key, Value: value} }

func at[T any](v T, event, due sdk.Time) sdktest.Stamped[T] {
	return sdktest.Stamped[T]{Value: v, Stamp: sdk.Stamp{Time: event, Due: due, Window: sdk.GlobalWindow()}}
}

func upTo(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}

func pass[T any](_ *sdk.Context, v T, out *sdk.Emitter[T]) error {
	out.Emit(v)
	return nil
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustMention(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("want %q in the error: %v", part, err)
		}
	}
}

func rowsOf[T any](b driver.Batch) (rows []sdktest.Stamped[T]) {
	for i, v := range sdk.ValuesOf[T](b) {
		times, frame := b.Stamps().TimesAt(i), b.Stamps().FrameAt(i)
		rows = append(rows, sdktest.Stamped[T]{Value: v, Stamp: sdk.Stamp{Time: times.Event, Due: times.Due, Window: frame.Window, Pane: frame.Pane}})
	}
	return rows
}

// harness drives one operator of a pipeline's last step as a runner would, and keeps what it emits and saves.
type harness[Out any] struct {
	driver.Operator
	t       rapid.TB
	step    *driver.Step
	env     *driver.Env
	clock   *sdktest.Clock
	woken   chan struct{}
	emitted []sdktest.Stamped[Out]
	saved   map[string][]byte
}

// newHarness leaves the operator unopened.
func newHarness[Out any](t rapid.TB, build func(*sdk.Pipeline)) *harness[Out] {
	graph, err := sdk.Build(build, sdk.Settings{})
	must(t, err)
	h := &harness[Out]{
		t: t, step: graph.Steps[len(graph.Steps)-1], clock: sdktest.NewClock(sdktest.Epoch()),
		woken: make(chan struct{}, 1), saved: map[string][]byte{},
	}
	h.env = &driver.Env{
		Context: context.Background(), Metrics: new(driver.Metrics), Clock: h.clock, BatchSize: 2, Durable: true,
		Wake: func() {
			select {
			case h.woken <- struct{}{}:
			default:
			}
		},
		Outputs: []driver.Receiver{func(b driver.Batch) error {
			h.emitted = append(h.emitted, rowsOf[Out](b)...)
			return nil
		}},
	}
	h.Operator = h.step.New(h.env)[0]
	return h
}

func (h *harness[Out]) advance(watermark sdk.Time) sdk.Time {
	output, err := h.Advance(watermark)
	must(h.t, err)
	return output
}

func (h *harness[Out]) load(key, value []byte) error {
	return h.Operator.(driver.Stateful).Load(driver.Entry{Key: key, Value: value})
}

// save returns the number of entries that were put.
func (h *harness[Out]) save(all bool) (puts int) {
	if all {
		h.saved = map[string][]byte{}
	}
	must(h.t, h.Operator.(driver.Stateful).Save(all, func(entry driver.Entry) error {
		if puts++; entry.Value == nil {
			delete(h.saved, string(entry.Key))
		} else {
			h.saved[string(entry.Key)] = bytes.Clone(entry.Value)
		}
		return nil
	}))
	return puts
}

// restart goes on with a new operator that has only what was saved.
func (h *harness[Out]) restart(watermark sdk.Time) {
	must(h.t, h.Close())
	h.Operator = h.step.New(h.env)[0]
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(h.saved))) {
		must(h.t, h.load([]byte(key), h.saved[key]))
	}
	must(h.t, h.Open())
	h.advance(watermark)
}

// pull takes one delivery from a source, unless it ends first.
func (h *harness[Out]) pull() (ended bool) {
	for h.advance(driver.Done) != driver.Done {
		got, err := h.Operator.(driver.Puller).Pull(driver.Done)
		if must(h.t, err); got {
			return false
		}
		<-h.woken
	}
	return true
}
