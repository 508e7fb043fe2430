package direct

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

// maxRemembered bounds the batches of one edge that are watched for changes.
const maxRemembered = 4096

// edgeCheck stands between two steps of a checked run.
type edgeCheck struct {
	edge     *driver.Collection
	producer *node
	// reader is nil for a view.
	reader     *driver.Step
	remembered []passage
}

// passage is a batch as it was emitted and as it was received, which share no memory.
type passage struct {
	emitted, received         driver.Batch
	emittedCode, receivedCode []byte
}

// checked returns receive, behind a check if the run asks for one.
func (w *worker) checked(edge *driver.Collection, reader *driver.Step, receive driver.Receiver) driver.Receiver {
	if !w.job.config.checked {
		return receive
	}
	check := &edgeCheck{edge: edge, producer: w.nodes[edge.Producer.ID], reader: reader}
	w.checks = append(w.checks, check)
	return func(rows driver.Batch) error {
		copied, err := check.pass(rows)
		if err != nil {
			return err
		}
		return receive(copied)
	}
}

func (c *edgeCheck) pass(rows driver.Batch) (_ driver.Batch, err error) {
	producer := c.edge.Producer
	if due := rows.Stamps().EarliestDue(); due < c.producer.watermark {
		return nil, producer.Wrap(fmt.Errorf("it emitted an element due at %v, behind its watermark of %v", due, c.producer.watermark))
	}
	p := passage{emitted: c.edge.NewBatch(), received: c.edge.NewBatch()}
	p.emitted.Append(rows)
	if p.emittedCode, err = encode(rows); err == nil {
		err = decode(p.received, p.emittedCode)
	}
	if err == nil {
		p.receivedCode, err = encode(p.received)
	}
	if err == nil && !bytes.Equal(p.emittedCode, p.receivedCode) {
		err = errors.New("it comes back changed")
	}
	if err != nil {
		return nil, producer.Wrap(fmt.Errorf("an element of type %s does not survive encoding: %w", c.edge.Type, err))
	}
	if len(c.remembered) == maxRemembered {
		if err := c.verify(c.remembered[0]); err != nil {
			return nil, err
		}
		c.remembered = c.remembered[1:]
	}
	c.remembered = append(c.remembered, p)
	return p.received, nil
}

func (c *edgeCheck) verify(p passage) error {
	if code, err := encode(p.emitted); err != nil || !bytes.Equal(code, p.emittedCode) {
		return c.edge.Producer.Wrap(fmt.Errorf("it changed an element of type %s after emitting it; emit a copy", c.edge.Type))
	}
	if code, err := encode(p.received); err == nil && bytes.Equal(code, p.receivedCode) {
		return nil
	}
	if c.reader == nil {
		return changedInView(c.edge)
	}
	return c.reader.Wrap(fmt.Errorf("it changed an element of type %s that it received; change a copy", c.edge.Type))
}

// verify looks for changed elements once all workers have ended, since any may hold another's elements.
// It goes downstream first, because a step that passes its input on shares it with its producer.
func (j *execution) verify() error {
	for _, v := range j.views {
		if code, err := encode(v.rows); v.builtCode != nil && (err != nil || !bytes.Equal(code, v.builtCode)) {
			return changedInView(v.of.Of)
		}
	}
	for i := range slices.Backward(j.workers[0].checks) {
		for _, w := range j.workers {
			for _, p := range w.checks[i].remembered {
				if err := w.checks[i].verify(p); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func changedInView(of *driver.Collection) error {
	return of.Producer.Wrap(fmt.Errorf("an element of type %s was changed in a side input made of its output; change a copy", of.Type))
}

func encode(rows driver.Batch) (_ []byte, err error) {
	defer catchPanic(&err)
	return rows.Encode(nil)
}

func decode(rows driver.Batch, code []byte) (err error) {
	defer catchPanic(&err)
	_, err = rows.Decode(code)
	return err
}

// catchPanic is for the user's marshalling methods, which run here outside any step.
func catchPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}

type keyedOperator interface {
	driver.Operator
	driver.Stateful
	driver.Timed
	driver.Committer
}

// restarting saves a Keyed operator's changes after every call, and now and then goes on with a new
// operator that has only what was saved.
type restarting struct {
	keyedOperator
	step    *driver.Step
	env     *driver.Env
	saved   map[string]driver.Entry
	commits []driver.Commit
	// A restart costs as much as the state is large, so calls counts up to that size between them.
	calls     int
	watermark driver.Time
}

func newRestarting(step *driver.Step, env *driver.Env, operator driver.Operator) driver.Operator {
	r := &restarting{keyedOperator: operator.(keyedOperator), step: step, env: env, saved: map[string]driver.Entry{}, watermark: driver.MinTime}
	env.Durable, env.Stage = true, r.put
	return r
}

func (r *restarting) Process(in driver.Batch) error {
	if err := r.keyedOperator.Process(in); err != nil {
		return err
	}
	return r.save()
}

func (r *restarting) Advance(watermark driver.Time) (driver.Time, error) {
	output, err := r.keyedOperator.Advance(watermark)
	if err != nil || watermark == r.watermark {
		return output, err
	}
	r.watermark = watermark
	return output, r.save()
}

func (r *restarting) put(entry driver.Entry) error {
	if entry.Value == nil {
		delete(r.saved, string(entry.Key))
	} else {
		r.saved[string(entry.Key)] = driver.Entry{Hash: entry.Hash, Key: bytes.Clone(entry.Key), Value: bytes.Clone(entry.Value)}
	}
	return nil
}

func (r *restarting) save() error {
	err := r.Save(false, r.put)
	r.calls++
	if err != nil || r.calls <= len(r.saved)/2 {
		return err
	}
	r.calls, r.commits = 0, r.TakeCommits()
	return r.restart()
}

func (r *restarting) restart() error {
	old := r.keyedOperator
	r.keyedOperator = r.step.New(r.env)[0].(keyedOperator)
	if err := old.Close(); err != nil {
		return err
	}
	for _, entry := range r.saved {
		if err := r.Load(entry); err != nil {
			return err
		}
	}
	if err := r.Open(); err != nil {
		return err
	}
	_, err := r.keyedOperator.Advance(r.watermark)
	return err
}

func (r *restarting) TakeCommits() []driver.Commit {
	commits := append(r.commits, r.keyedOperator.TakeCommits()...)
	r.commits = nil
	return commits
}
