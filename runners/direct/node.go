package direct

import (
	"errors"

	"github.com/penstock-go/penstock/sdk/driver"
)

// node is one worker's operator of a step.
type node struct {
	*stage
	worker   *worker
	env      *driver.Env
	operator driver.Operator
	// These are the operator as each optional interface that it implements, or nil.
	puller    driver.Puller
	buffering driver.Buffering
	committer driver.Committer
	timed     driver.Timed

	// port is set if the input crosses an exchange.
	port *port
	// needs are the views that the step reads, and fills those made of its outputs.
	needs, fills []*view
	// early holds the input that came before the views.
	early waitingRows

	opened, full bool
	// lastReceipt is the latest due time that a sink has emitted.
	watermark, lastReceipt driver.Time
	gauges                 gauges
}

// receive takes rows from a step on the same worker.
func (n *node) receive(rows driver.Batch) error {
	if n.finished {
		return n.step.Wrap(errors.New("it had ended at the checkpoint, and has been sent more rows"))
	}
	if n.saved != nil && n.logs() {
		if err := n.worker.log(n.saved, n.step.Inputs[0], rows); err != nil {
			return err
		}
	}
	return n.deliver(rows)
}

// logs reports that the step has not used its input yet, so a checkpoint has to have that.
func (n *node) logs() bool {
	return n.watermark < driver.Done && (n.step.Kind == driver.Group || !n.opened && len(n.needs) > 0)
}

func (n *node) put(entry driver.Entry) error { return n.worker.changes.Put(n.saved.Space, entry) }

func (n *node) deliver(rows driver.Batch) error {
	if n.port != nil {
		defer n.worker.meter.enter(n.worker.meter.enter(n))
		return n.port.route(rows)
	}
	return n.process(rows)
}

// process takes rows that belong to this worker.
func (n *node) process(rows driver.Batch) error {
	if !n.opened {
		return n.early.add(rows, n.step, n.worker.job.spill)
	}
	before := n.worker.meter.enter(n)
	err := n.operator.Process(rows)
	n.worker.meter.enter(before)
	if err != nil {
		// The job fails at once, so that slow steps further up the stack see their context end.
		n.worker.job.fail(err)
	}
	return err
}

// open opens the operator once its views are ready.
func (n *node) open() error {
	if n.opened || n.finished || anyUnready(n.needs) {
		return nil
	}
	n.opened = true
	defer n.worker.meter.enter(n.worker.meter.enter(n))
	if err := n.operator.Open(); err != nil {
		return err
	}
	if n.floor > driver.MinTime {
		if _, err := n.operator.Advance(n.floor); err != nil {
			return err
		}
	}
	return n.early.drain(n.step, n.operator.Process)
}

// pull reads a source once, if it may.
func (n *node) pull() (bool, error) {
	if n.watermark == driver.Done || n.finished || n.paused() {
		return false, nil
	}
	horizon := driver.Done
	for _, peer := range n.peers {
		horizon = min(horizon, n.worker.nodes[peer].puller.Backlog())
	}
	defer n.worker.meter.enter(n.worker.meter.enter(n))
	return n.puller.Pull(horizon)
}

// advance brings the operator up to its inputs' watermarks, and reports whether its own has moved.
func (n *node) advance() (moved bool, err error) {
	if n.watermark == driver.Done {
		return false, nil
	}
	if n.finished {
		n.watermark = driver.Done
		n.gauges.watermark.Store(int64(driver.Done))
		n.publish()
		return true, nil
	}
	input := n.localInput()
	if n.port != nil {
		if input, err = n.port.advance(input); err != nil {
			return false, err
		}
	}
	if err := n.open(); err != nil || !n.opened {
		return false, err
	}
	// A stateless step whose watermark stands still is not timed, since reading the clock would cost more than the call.
	if n.step.Kind != driver.ParDo && n.step.Kind != driver.Flatten || input > n.watermark {
		defer n.worker.meter.enter(n.worker.meter.enter(n))
	}
	output, err := n.operator.Advance(max(n.step.Watermark(input), n.floor))
	if err != nil {
		return false, err
	}
	moved, n.watermark = output != n.watermark, output
	if moved {
		n.gauges.watermark.Store(int64(output))
	}
	n.publish()
	return moved, nil
}

// localInput returns the watermark of the step's inputs on this worker.
func (n *node) localInput() driver.Time {
	input := driver.Done
	for _, in := range n.step.Inputs {
		input = min(input, n.worker.nodes[in.Producer.ID].watermark)
	}
	return input
}

func (n *node) takeCommits() (commits []stepCommit) {
	if n.committer != nil {
		for _, commit := range n.committer.TakeCommits() {
			commits = append(commits, stepCommit{commit, n.step})
		}
	}
	return commits
}

func (n *node) noteReceipts(rows driver.Batch) error {
	for _, times := range rows.Stamps().Times {
		n.lastReceipt = max(n.lastReceipt, times.Due)
	}
	return nil
}

// publish hands over the operator's commits, its back-pressure, and the end of the views that it fills.
func (n *node) publish() {
	job := n.worker.job
	if job.coordinator == nil && n.step.Kind != driver.Source {
		job.commits.takeFrom(n)
	}
	if n.buffering != nil && n.buffering.Saturated() != n.full {
		n.full = !n.full
		if n.full {
			n.saturated.Add(1)
			if n.committer != nil {
				signal(job.crowded)
			}
		} else if n.saturated.Add(-1) == 0 {
			job.wakeAll()
		}
	}
	if n.watermark == driver.Done {
		for _, v := range n.fills {
			v.complete()
		}
	}
}
