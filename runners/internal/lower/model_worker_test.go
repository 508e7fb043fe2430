package lower

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/metrics"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/timers"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// cell is the state and timers of one key. A value is a bag of one.
type cell struct {
	state.Provider
	bags   map[string][][]byte
	timers map[string]timers.TimerMap
	// written counts the bytes of a bundle, and set has the tags that it has set or cleared.
	written int
	set     map[string]bool
}

func (c *cell) clone() *cell {
	next := &cell{bags: map[string][][]byte{}, timers: map[string]timers.TimerMap{}, set: map[string]bool{}}
	if c != nil {
		maps.Copy(next.bags, c.bags)
		maps.Copy(next.timers, c.timers)
	}
	return next
}

func (c *cell) ReadValueState(name string) (any, []state.Transaction, error) {
	if len(c.bags[name]) == 0 {
		return nil, nil, nil
	}
	return slices.Clone(c.bags[name][0]), nil, nil
}

func (c *cell) WriteValueState(change state.Transaction) error {
	return errors.Join(c.ClearBagState(change), c.WriteBagState(change))
}

// ReadBagState gives the records backwards, since a bag keeps no order.
func (c *cell) ReadBagState(name string) (records []any, _ []state.Transaction, _ error) {
	for _, record := range slices.Backward(c.bags[name]) {
		records = append(records, slices.Clone(record))
	}
	return records, nil, nil
}

func (c *cell) WriteBagState(change state.Transaction) error {
	record := slices.Clone(change.Val.([]byte))
	c.bags[change.Key], c.written = append(slices.Clip(c.bags[change.Key]), record), c.written+len(record)
	return nil
}

func (c *cell) ClearBagState(change state.Transaction) error {
	delete(c.bags, change.Key)
	return nil
}

func (c *cell) Set(timer timers.TimerMap) {
	c.set[timer.Tag], c.timers[timer.Tag] = true, timer
	if timer.Clear {
		delete(c.timers, timer.Tag)
	}
}

func compareTimers(a, b timers.TimerMap) int {
	return cmp.Or(cmp.Compare(a.FireTimestamp, b.FireTimestamp), cmp.Compare(a.HoldTimestamp, b.HoldTimestamp), cmp.Compare(a.Tag, b.Tag))
}

// ripe returns the timers that a watermark has reached, in order.
func (c *cell) ripe(watermark beam.EventTime) (ripe []timers.TimerMap) {
	for _, timer := range c.timers {
		if timer.FireTimestamp <= watermark {
			ripe = append(ripe, timer)
		}
	}
	slices.SortFunc(ripe, compareTimers)
	return ripe
}

// fire delivers timers as Beam's Go SDK does. Before each it fires those that the bundle has set and that are not
// later, and it passes over one that the bundle has changed.
func (c *cell) fire(delivered []timers.TimerMap, onTimer func(timers.Context) error) error {
	for _, next := range delivered {
		for {
			early := slices.DeleteFunc(c.ripe(next.FireTimestamp), func(timer timers.TimerMap) bool { return !c.set[timer.Tag] || compareTimers(timer, next) > 0 })
			if len(early) == 0 {
				break
			}
			delete(c.timers, early[0].Tag)
			if err := onTimer(timers.Context{Tag: early[0].Tag}); err != nil {
				return err
			}
		}
		if c.set[next.Tag] {
			continue
		}
		delete(c.timers, next.Tag)
		if err := onTimer(timers.Context{Tag: next.Tag}); err != nil {
			return err
		}
	}
	return nil
}

// modelWorker is a process that has built the pipeline for itself.
type modelWorker struct {
	ctx  context.Context
	fns  map[*node]any
	stop func()
}

func (m *model) startWorker() *modelWorker {
	host := NewHost(func([]string) (func(*sdk.Pipeline), error) { return m.build, nil })
	started, stopping, stopped := make(chan context.Context), make(chan struct{}), make(chan error)
	go func() {
		_, err := host.Serve(context.Background(), func(ctx context.Context) error {
			started <- ctx
			<-stopping
			return nil
		})
		stopped <- err
	}()
	return &modelWorker{ctx: <-started, fns: map[*node]any{}, stop: sync.OnceFunc(func() {
		close(stopping)
		if err := <-stopped; err != nil {
			m.t.Errorf("closing a worker: %v", err)
		}
	})}
}

// modelBundle is what a bundle wants to commit.
type modelBundle struct {
	cell              *cell
	output, residuals []element
	metrics           []sdk.Metric
}

func (b *modelBundle) size() int {
	size := b.cell.written
	for _, e := range slices.Concat(b.output, b.residuals) {
		size += len(e.value) + len(e.restriction)
	}
	return size
}

func (b *modelBundle) emit(at beam.EventTime, key int64, value []byte) {
	b.output = append(b.output, element{at: at, key: key, value: slices.Clone(value)})
}

var errCutOff = errors.New("the bundle was cut off before its end")

// run runs a bundle. As in Beam, a DoFn is made from its exported fields, and dropped after a bundle that has not finished.
func (w *modelWorker) run(n *node, key int64, elements []element, cutOff bool) (*modelBundle, error) {
	fn := w.fns[n]
	delete(w.fns, n)
	if fn == nil {
		fn = reflect.New(reflect.TypeOf(n.DoFn.Recv).Elem()).Interface()
		fields, err := json.Marshal(n.DoFn.Recv)
		if err := errors.Join(err, json.Unmarshal(fields, fn)); err != nil {
			return nil, err
		}
	}
	ctx := metrics.SetPTransformID(metrics.SetBundleID(w.ctx, "bundle"), "transform")
	b := &modelBundle{cell: n.cells[key].clone()}
	ripe := b.cell.ripe(n.in)
	for _, e := range elements {
		if err := b.process(ctx, fn, e, n.sideInput()); err != nil {
			return nil, err
		}
	}
	err := b.cell.fire(ripe, func(timer timers.Context) error {
		if viewing, ok := fn.(*keyedViewsFn); ok {
			return viewing.OnTimer(ctx, b.cell, b.cell, key, timer, n.sideInput(), b.emit)
		}
		return fn.(interface {
			OnTimer(context.Context, state.Provider, timers.Provider, int64, timers.Context, emitter) error
		}).OnTimer(ctx, b.cell, b.cell, key, timer, b.emit)
	})
	if err == nil && cutOff {
		err = errCutOff
	}
	if err != nil {
		return nil, err
	}
	switch fn := fn.(type) {
	case interface {
		FinishBundle(context.Context, emitter) error
	}:
		err = fn.FinishBundle(ctx, b.emit)
	case interface {
		FinishBundle(context.Context, sideInput, emitter) error
	}:
		err = fn.FinishBundle(ctx, nil, b.emit)
	}
	if err != nil {
		return nil, err
	}
	w.fns[n], b.metrics = fn, metricsOf(ctx)
	return b, nil
}

func (n *node) sideInput() sideInput {
	if n.side == nil {
		return nil
	}
	left := n.side.kept
	return func(key *int64, value *[]byte) bool {
		if len(left) == 0 {
			return false
		}
		*key, *value, left = left[0].key, left[0].value, left[1:]
		return true
	}
}

func (b *modelBundle) process(ctx context.Context, fn any, e element, side sideInput) error {
	next := func(value *[]byte) bool {
		if len(e.grouped) == 0 {
			return false
		}
		*value, e.grouped = e.grouped[0], e.grouped[1:]
		return true
	}
	switch fn := fn.(type) {
	case *pickFn:
		fn.ProcessElement(e.key, e.value, func(key int64, value []byte) { b.emit(e.at, key, value) })
		return nil
	case *seedFn:
		fn.ProcessElement(e.value, b.emit)
		return nil
	case *createFn:
		return fn.ProcessElement(ctx, e.value, b.emit)
	case *splitsFn:
		return fn.ProcessElement(ctx, e.key, e.value, b.emit)
	case *viewsFn:
		return fn.ProcessElement(ctx, e.key, e.value, side, b.emit)
	case *groupFn:
		return fn.ProcessElement(ctx, e.key, next, b.emit)
	case *groupViewsFn:
		return fn.ProcessElement(ctx, e.key, next, side, b.emit)
	case *keyedFn:
		return fn.ProcessElement(ctx, e.at, b.cell, b.cell, e.key, e.value, b.emit)
	case *keyedViewsFn:
		return fn.ProcessElement(ctx, e.at, b.cell, b.cell, e.key, e.value, side, b.emit)
	case *gateFn:
		return fn.ProcessElement(ctx, b.cell, b.cell, e.key, e.value, b.emit)
	case *nativeFn:
		return fn.ProcessElement(ctx, e.at, e.value, b.emit)
	case *commitFn:
		return fn.ProcessElement(ctx, e.key, e.value)
	case *streamFn:
		_, err := fn.ProcessElement(ctx, newWatermarkNote(int64(driver.MinTime)), fn.CreateTracker(e.restriction), e.value, b.emit)
		return err
	case *readFn:
		note, tracker := newWatermarkNote(int64(e.at)), fn.CreateTracker(e.restriction)
		if next, err := fn.ProcessElement(ctx, note, tracker, e.key, e.value, b.emit); err != nil || !next.ShouldResume() {
			return err
		}
		_, rest, err := tracker.TrySplit(0)
		b.residuals = append(b.residuals, element{at: beam.EventTime(note.Load()), key: e.key, value: e.value, restriction: rest.([]byte)})
		return err
	}
	panic(fmt.Sprintf("the model does not know %T", fn))
}

func metricsOf(ctx context.Context) (all []sdk.Metric) {
	add := func(labels metrics.Labels, m sdk.Metric) {
		m.Step, _ = StepOfNamespace(labels.Namespace())
		m.Name = labels.Name()
		all = append(all, m)
	}
	_ = metrics.Extractor{ // it fails only without a function
		SumInt64:   func(l metrics.Labels, v int64) { add(l, sdk.Metric{Kind: driver.Counter, Value: v}) },
		GaugeInt64: func(l metrics.Labels, v int64, _ time.Time) { add(l, sdk.Metric{Kind: driver.Gauge, Value: v}) },
		DistributionInt64: func(l metrics.Labels, count, sum, least, most int64) {
			add(l, sdk.Metric{Kind: driver.Distribution, Count: count, Value: sum, Min: least, Max: most})
		},
	}.ExtractFrom(metrics.GetStore(ctx))
	return all
}
