package lower

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Beam tells what a parameter is from its unnamed type.
type (
	emitter   = func(beam.EventTime, int64, []byte)
	sideInput = func(*int64, *[]byte) bool
)

// stageFn is the part of a DoFn that all stages share. Beam carries its exported fields to the workers.
type stageFn struct {
	Job  description
	Root int
	Part part

	task *task
}

func (f *stageFn) stageIn(graph *driver.Graph) *stage {
	return newStage(graph, graph.Steps[f.Root], f.Part, f.Job.Habits)
}

// inHarness runs one of Beam's calls. After an error Beam drops the DoFn.
func inHarness(ctx context.Context, job *description, do func(*harness, *driver.Graph) error) error {
	w, ok := ctx.Value(harnessKey{}).(*harness)
	if !ok {
		return errors.New("the worker was not started by runners.Main")
	}
	w.calls.RLock()
	defer w.calls.RUnlock()
	if err := w.ctx.Err(); err != nil {
		return err
	}
	graph, err := w.graphOf(job)
	if err == nil {
		err = do(w, graph)
	}
	if err != nil {
		return w.report(err)
	}
	return nil
}

// call is inHarness for a DoFn that has a task.
func (f *stageFn) call(ctx context.Context, views sideInput, emit emitter, do func(*task) error) error {
	return inHarness(ctx, &f.Job, func(w *harness, graph *driver.Graph) error {
		if f.task == nil {
			f.task = newTask(w, &f.Job, graph.Tick, f.stageIn(graph))
			f.task.withholds = f.Job.unsafeHolder(graph, f.task.root) != nil
		}
		t := f.task
		t.views, t.emit = views, emit
		err := t.open()
		if err == nil {
			err = do(t)
		}
		if err != nil {
			w.mu.Lock()
			delete(w.tasks, t)
			w.mu.Unlock()
			_ = t.close() // the first failure is the one to report
		}
		return err
	})
}

// finish ends a bundle, after which the engine takes its input for done. first may be nil.
func (f *stageFn) finish(ctx context.Context, emit emitter, first func(*task) error) error {
	if f.task == nil {
		return nil
	}
	return f.call(ctx, nil, emit, func(t *task) error {
		if first != nil {
			if err := first(t); err != nil {
				return err
			}
		}
		if err := t.flush(); err != nil {
			return err
		}
		publishMetrics(ctx, &t.metrics)
		t.bundle = bundle{}
		return nil
	})
}

// task runs a stage for one DoFn, which the engine calls from one goroutine at a time.
type task struct {
	*stage
	harness *harness
	job     *description
	tick    time.Duration
	index   int
	metrics driver.Metrics
	// withholds says that the root is a source whose commits must not run, since a failure could lose its rows.
	withholds bool
	// views and emit belong to the call in progress.
	views  sideInput
	emit   emitter
	bundle bundle

	// outputs take what the root emits.
	outputs  []driver.Receiver
	outboxes []*outbox
	// relay takes their place before a gate.
	relay *relay
	// operators are those of the fused steps, of which the last unopened are still to open.
	operators []driver.Operator
	unopened  int
	// roots are the operators of the root step that the task is using, by key group.
	roots map[int]*rootOperator
	// input is reused for what the root is given.
	input driver.Batch
	// passing is reused for what a gate lets through, by the root's output.
	passing []driver.Batch
}

// bundle is what a task knows about the bundle in progress.
type bundle struct {
	id string
	// sent is the size of its output, and changed an estimate of what its timers have changed in the state.
	sent, changed int64
	holdsFired    int
}

// bundleID returns a name that no other bundle has.
func (t *task) bundleID() string {
	if t.bundle.id == "" {
		t.bundle.id = strconv.FormatUint(rand.Uint64(), 36)
	}
	return t.bundle.id
}

// send hands the engine an element.
func (t *task) send(at beam.EventTime, key int64, value []byte) {
	t.bundle.sent += int64(len(value))
	t.emit(at, key, value)
}

func newTask(w *harness, job *description, tick time.Duration, s *stage) *task {
	t := &task{stage: s, harness: w, job: job, tick: tick, index: int(w.Host.tasks.Add(1)) - 1, roots: map[int]*rootOperator{}}
	readers := map[*driver.Collection][]driver.Receiver{}
	read := func(from []*driver.Collection, receive driver.Receiver) {
		for _, in := range from {
			readers[in] = append(readers[in], receive)
		}
	}
	for i, to := range s.exits {
		if !to.heartbeat && !to.commits && !to.gates {
			box := newOutbox(t, i)
			t.outboxes = append(t.outboxes, box)
			read(box.collections(), box.receive)
		}
	}
	envs := make([]*driver.Env, len(s.fused))
	for i, step := range s.fused {
		envs[i] = w.newEnv(job, t.index, &t.metrics)
		t.operators = append(t.operators, step.New(envs[i])[0])
		read(step.Inputs, receiverOf(t.operators[i]))
	}
	outputsOf := func(step *driver.Step) (outputs []driver.Receiver) {
		for _, out := range step.Outputs {
			outputs = append(outputs, fanOut(readers[out]))
		}
		return outputs
	}
	for i, step := range s.fused {
		envs[i].Outputs = outputsOf(step)
	}
	t.outputs, t.unopened = outputsOf(s.root), len(t.operators)
	if len(s.exits) > 0 && s.exits[0].gates {
		t.relay, t.outputs = newRelay(t)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tasks[t] = struct{}{}
	return t
}

// receiverOf waits for an operator whose queue is full, which is all the back-pressure that a bundle has.
func receiverOf(operator driver.Operator) driver.Receiver {
	buffering, ok := operator.(driver.Buffering)
	if !ok {
		return operator.Process
	}
	return func(rows driver.Batch) error {
		if err := operator.Process(rows); err != nil || !buffering.Saturated() {
			return err
		}
		return operator.Flush()
	}
}

func fanOut(readers []driver.Receiver) driver.Receiver {
	return func(rows driver.Batch) error {
		for _, receive := range readers {
			if err := receive(rows); err != nil {
				return err
			}
		}
		return nil
	}
}

// open opens the fused steps, readers before those that they read from.
func (t *task) open() error {
	for t.unopened > 0 {
		t.unopened--
		if err := t.operators[t.unopened].Open(); err != nil {
			return err
		}
	}
	return nil
}

// feed decodes blocks of the root's input, and gives them to an operator in batches. What does not fill
// a batch waits for the next call, unless last is set.
func (t *task) feed(receive driver.Receiver, blocks []byte, last bool) (err error) {
	if t.input == nil {
		t.input = t.root.Inputs[0].NewBatch()
	}
	for len(blocks) > 0 || last && t.input.Len() > 0 {
		if len(blocks) > 0 && t.input.Len() < driver.DefaultBatchSize {
			if blocks, err = t.input.Decode(blocks); err != nil {
				return t.root.Wrap(fmt.Errorf("decoding its input: %w", err))
			}
			continue
		}
		if err := receive(t.input); err != nil {
			return err
		}
		t.input.Reset()
	}
	return nil
}

// flush hands the engine all that the fused steps hold back.
func (t *task) flush() error {
	for _, operator := range t.operators {
		if err := operator.Flush(); err != nil {
			return err
		}
	}
	for _, box := range t.outboxes {
		box.sendAll()
	}
	if t.relay != nil {
		t.relay.sendAll()
	}
	return nil
}

func (t *task) close() (err error) {
	for _, root := range t.roots {
		err = errors.Join(err, root.close())
	}
	for _, operator := range t.operators[t.unopened:] {
		err = errors.Join(err, operator.Close())
	}
	return err
}
