package direct

import "github.com/penstock-go/penstock/sdk/driver"

// inboxDepth is how many messages from each peer may wait for a worker.
const inboxDepth = 4

// message carries rows, a watermark or both. Messages from one worker arrive in order, so a
// watermark never overtakes the rows that it bounds.
type message struct {
	from      int
	rows      driver.Batch
	watermark driver.Time
	// barrier says that the sender has sent all its rows from before a [barrier].
	barrier bool
}

// exchange brings the input of a Group or Keyed step to the workers that own its keys.
type exchange struct {
	inboxes []chan message
	// spare holds emptied batches for reuse.
	spare    chan driver.Batch
	newBatch func() driver.Batch
}

func newExchange(step *driver.Step, workers int) *exchange {
	x := &exchange{spare: make(chan driver.Batch, 2*inboxDepth*workers), newBatch: step.Inputs[0].NewBatch}
	for range workers {
		x.inboxes = append(x.inboxes, make(chan message, inboxDepth*workers))
	}
	return x
}

func (x *exchange) takeBatch() driver.Batch {
	select {
	case rows := <-x.spare:
		return rows
	default:
		return x.newBatch()
	}
}

func (x *exchange) recycle(rows driver.Batch) {
	rows.Reset()
	select {
	case x.spare <- rows:
	default:
	}
}

// port is one worker's end of an exchange.
type port struct {
	*exchange
	node *node
	self int
	// These are indexed by worker: the rows not yet sent to it, and its last watermark.
	outboxes   []driver.Batch
	watermarks []driver.Time
	barriers   int

	hashes  []uint32
	byOwner [][]int32
}

func newPort(x *exchange, n *node) *port {
	workers := len(x.inboxes)
	p := &port{exchange: x, node: n, self: n.worker.index, outboxes: make([]driver.Batch, workers), byOwner: make([][]int32, workers)}
	for range workers {
		p.watermarks = append(p.watermarks, driver.MinTime)
	}
	return p
}

func (p *port) route(rows driver.Batch) (err error) {
	if p.hashes, err = p.node.step.Hash(rows, p.hashes[:0]); err != nil {
		return err
	}
	for row, hash := range p.hashes {
		owner := driver.Owner(hash, len(p.byOwner))
		p.byOwner[owner] = append(p.byOwner[owner], int32(row))
	}
	for owner, theirs := range p.byOwner {
		p.byOwner[owner] = theirs[:0]
		if len(theirs) == 0 || err != nil {
			continue
		}
		if p.outboxes[owner] == nil {
			p.outboxes[owner] = p.takeBatch()
		}
		p.outboxes[owner].Gather(rows, theirs)
		if p.outboxes[owner].Len() >= p.node.env.BatchSize || p.node.step.Needs.LargeElements {
			err = p.send(owner, message{watermark: p.watermarks[p.self]})
		}
	}
	return err
}

// sendRows sends the batches that have not filled.
func (p *port) sendRows() (sent bool, err error) {
	for owner := 0; owner < len(p.outboxes) && err == nil; owner++ {
		if p.outboxes[owner] != nil {
			sent, err = true, p.send(owner, message{watermark: p.watermarks[p.self]})
		}
	}
	return sent, err
}

// advance announces this worker's watermark, and returns the least of all workers'.
func (p *port) advance(local driver.Time) (driver.Time, error) {
	if local > p.watermarks[p.self] {
		if err := p.sendToAll(message{watermark: local}); err != nil {
			return 0, err
		}
	}
	least := driver.Done
	for _, watermark := range p.watermarks {
		least = min(least, watermark)
	}
	return least, nil
}

func (p *port) sendToAll(m message) (err error) {
	// This worker comes last, so that the others need not wait for its share of the work.
	for i := 0; i < len(p.outboxes) && err == nil; i++ {
		err = p.send((p.self+1+i)%len(p.outboxes), m)
	}
	return err
}

// align returns when every worker has sent this step all that it had before a barrier.
func (p *port) align(local driver.Time) error {
	w := p.node.worker
	defer w.wake()
	err := p.sendToAll(message{watermark: local, barrier: true})
	for err == nil {
		if _, err = w.receiveFrom(p.node.step.ID); err != nil || p.barriers == len(p.outboxes) {
			break
		}
		_, err = receive(w.job.ctx, w.woken)
	}
	p.barriers = 0
	return err
}

// send passes on a worker's outbox. While that worker's inbox is full, this one empties its own inboxes of
// this step and later ones. Their operators are not on its stack, and whoever waits on the latest step
// is always served, so workers cannot wait for each other in a circle.
func (p *port) send(to int, m message) error {
	m.from, m.rows, p.outboxes[to] = p.self, p.outboxes[to], nil
	if to == p.self {
		return p.accept(m)
	}
	w := p.node.worker
	defer w.job.workers[to].wake()
	select {
	case p.inboxes[to] <- m:
		return nil
	default:
	}
	// The loop below takes wake-ups and rows, so the worker must make another round afterwards.
	defer w.wake()
	defer w.meter.enter(w.meter.enter(nil))
	for {
		if _, err := w.receiveFrom(p.node.step.ID); err != nil {
			return err
		}
		select {
		case p.inboxes[to] <- m:
			return nil
		case <-w.woken:
		case <-w.job.ctx.Done():
			return w.job.ctx.Err()
		}
	}
}

// receive takes the messages that are waiting, and none that come meanwhile.
func (p *port) receive() (got bool, err error) {
	inbox := p.inboxes[p.self]
	for waiting := len(inbox); waiting > 0 && err == nil; waiting-- {
		got, err = true, p.accept(<-inbox)
	}
	return got, err
}

func (p *port) accept(m message) error {
	p.watermarks[m.from] = m.watermark
	if m.barrier {
		p.barriers++
	}
	if m.rows == nil {
		return nil
	}
	defer p.recycle(m.rows)
	return p.node.process(m.rows)
}
