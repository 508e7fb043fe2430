package direct

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/runners/direct/internal/checkpoint"
	"github.com/penstock-go/penstock/sdk/driver"
)

// maxPause bounds how long a worker of a stream goes without looking at the clock, and how long rows
// wait for their batch to fill before they cross an exchange.
const maxPause = 20 * time.Millisecond

// worker is a goroutine that runs an operator of every step.
type worker struct {
	job   *execution
	index int
	// nodes are indexed like the graph's steps.
	nodes   []*node
	sources []*node
	ports   []*port
	checks  []*edgeCheck

	woken chan struct{}
	// visits takes a channel to close once the worker has nothing to do.
	visits    chan chan struct{}
	ended     chan struct{}
	watermark atomic.Int64
	started   atomic.Bool
	meter     meter
	// again tells a worker at a barrier whether to empty the steps once more.
	again chan bool

	// changes are for the next checkpoint. block is a buffer for the input logs, and logged counts the blocks written to them.
	changes *checkpoint.Changes
	block   driver.Entry
	logged  uint64
}

func newWorker(j *execution, index int) *worker {
	w := &worker{job: j, index: index, woken: make(chan struct{}, 1), visits: make(chan chan struct{}), ended: make(chan struct{}), again: make(chan bool, 1)}
	if j.coordinator != nil {
		w.changes = j.coordinator.store.NewChanges()
	}
	w.watermark.Store(int64(driver.MinTime))
	return w
}

func (w *worker) addNode(s *stage, env *driver.Env, operator driver.Operator, shared *exchange) {
	n := &node{stage: s, worker: w, env: env, operator: operator, watermark: driver.MinTime, lastReceipt: driver.MinTime}
	n.gauges.watermark.Store(int64(driver.MinTime))
	if s.saved != nil {
		env.Stage = n.put
	}
	n.puller, _ = operator.(driver.Puller)
	n.buffering, _ = operator.(driver.Buffering)
	n.committer, _ = operator.(driver.Committer)
	if s.step.Needs.ClockTimers {
		n.timed = operator.(driver.Timed)
	}
	for _, v := range s.step.Views {
		n.needs = append(n.needs, w.job.views[v.ID])
	}
	if shared != nil {
		n.port = newPort(shared, n)
		w.ports = append(w.ports, n.port)
	}
	if n.puller != nil {
		w.sources = append(w.sources, n)
	}
	w.nodes = append(w.nodes, n)
}

// connect points each operator's outputs at their readers.
func (w *worker) connect() {
	graph := w.job.graph
	readers := make([][]driver.Receiver, len(graph.Collections))
	for _, n := range w.nodes {
		for _, in := range n.step.Inputs {
			readers[in.ID] = append(readers[in.ID], w.checked(in, n.step, n.receive))
		}
	}
	for _, v := range w.job.views {
		of := v.of.Of
		readers[of.ID] = append(readers[of.ID], w.checked(of, nil, v.receiverOn(w)))
		w.nodes[of.Producer.ID].fills = append(w.nodes[of.Producer.ID].fills, v)
	}
	for _, n := range w.nodes {
		for i, out := range n.step.Outputs {
			if n.step.Cleanup != nil {
				readers[out.ID] = append(readers[out.ID], n.noteReceipts)
			}
			n.env.Outputs[i] = w.job.taps[n.step.ID].before(fanOut(readers[out.ID]))
		}
	}
}

func fanOut(readers []driver.Receiver) driver.Receiver {
	if len(readers) == 1 {
		return readers[0]
	}
	return func(rows driver.Batch) error {
		for _, receive := range readers {
			if err := receive(rows); err != nil {
				return err
			}
		}
		return nil
	}
}

func (w *worker) wake() { signal(w.woken) }

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// visit returns once the worker has made a round and found nothing more to do.
func (w *worker) visit() {
	idle := make(chan struct{})
	select {
	case w.visits <- idle:
	case <-w.job.ctx.Done():
	case <-w.ended:
	}
	select {
	case <-idle:
	case <-w.job.ctx.Done():
	case <-w.ended:
	}
}

func (w *worker) run() {
	// This is what is left if user code ends the goroutine, as testing.T.Fatal does.
	err := errors.New("a step called runtime.Goexit")
	defer func() {
		close(w.ended)
		if err != nil {
			w.job.fail(err)
		}
		w.close(func(step *driver.Step) bool { return !isStream(step) })
	}()
	err = w.work()
}

func (w *worker) close(which func(*driver.Step) bool) {
	for _, n := range w.nodes {
		if n.opened && which(n.step) {
			w.job.failOn(n.operator.Close())
		}
	}
}

func (w *worker) work() error {
	// Sources open last, since they start to read at once.
	for i := len(w.nodes) - 1; i >= 0; i-- {
		if err := w.nodes[i].open(); err != nil {
			return err
		}
	}
	if w.index == 0 && w.job.coordinator != nil {
		if err := w.replay(); err != nil {
			return err
		}
	}
	pause := time.NewTimer(maxPause)
	defer pause.Stop()
	var visitor chan struct{}
	for lastSend, ended := time.Now(), false; w.job.ctx.Err() == nil; {
		if b := w.job.barrier.Load(); b != nil {
			if err := w.join(b); err != nil || b.last {
				return err
			}
		}
		w.measure()
		busy, err := w.round()
		if err != nil {
			return err
		}
		if !w.started.Load() {
			w.started.Store(true)
		}
		if !ended && driver.Time(w.watermark.Load()) == driver.Done {
			ended = true
			w.job.ended <- struct{}{}
		}
		if !busy || len(w.ports) > 0 && time.Since(lastSend) > maxPause {
			sent, err := w.sendAll()
			if err != nil {
				return err
			}
			busy, lastSend = busy || sent, time.Now()
		}
		if busy {
			w.job.activity.Add(1)
			continue
		}
		if visitor != nil {
			close(visitor)
			visitor = nil
		}
		pause.Reset(w.pause())
		select {
		case <-w.woken:
		case <-pause.C:
		case visitor = <-w.visits:
		case <-w.job.ctx.Done():
		}
	}
	return w.job.ctx.Err()
}

// round takes what other workers have sent, reads a batch from each source, and moves the watermarks.
func (w *worker) round() (busy bool, err error) {
	if busy, err = w.receiveFrom(0); err != nil {
		return false, err
	}
	for _, source := range w.sources {
		read, err := source.pull()
		if err != nil {
			return false, err
		}
		busy = busy || read
	}
	least := driver.Done
	for _, n := range w.nodes {
		moved, err := n.advance()
		if err != nil {
			return false, err
		}
		busy, least = busy || moved, min(least, n.watermark)
	}
	w.watermark.Store(int64(least))
	return busy, nil
}

// receiveFrom empties the inboxes of the steps with at least that ID.
func (w *worker) receiveFrom(firstStep int) (got bool, err error) {
	for i := len(w.ports) - 1; i >= 0 && w.ports[i].node.step.ID >= firstStep; i-- {
		some, err := w.ports[i].receive()
		if err != nil {
			return false, err
		}
		got = got || some
	}
	return got, nil
}

func (w *worker) sendAll() (sent bool, err error) {
	for _, p := range w.ports {
		some, err := p.sendRows()
		if err != nil {
			return false, err
		}
		sent = sent || some
	}
	return sent, nil
}

// pause returns how long the worker may sleep unless it is woken.
func (w *worker) pause() time.Duration {
	pause := min(maxPause, w.job.graph.Tick)
	for _, n := range w.nodes {
		if n.timed == nil || !n.opened {
			continue
		}
		if next, ok := n.timed.NextClockTimer(); ok {
			pause = min(pause, max(next.Sub(w.job.config.clock.Now()), time.Millisecond))
		}
	}
	return pause
}
