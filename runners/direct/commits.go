package direct

import (
	"context"

	"github.com/penstock-go/penstock/sdk/driver"
)

// maxQueuedCommits is how far a stream's workers may run ahead of its commits.
const maxQueuedCommits = 256

type stepCommit struct {
	driver.Commit
	step *driver.Step
}

func (j *execution) runCommit(c stepCommit) error {
	if err := j.ctx.Err(); err != nil {
		return err
	}
	stage, began := j.stages[c.step.ID], sinceBoot()
	stage.commitSince.Store(int64(began))
	defer func() {
		stage.commitSince.Store(0)
		stage.commitTime.Add(int64(sinceBoot() - began))
	}()
	return j.retry(c.step, c.Run)
}

func (j *execution) retry(step *driver.Step, call func(context.Context) error) error {
	patience, done := j.untilStopped(j.ctx)
	defer done()
	return j.config.retry.Do(patience, step.Name, func() error { return call(j.ctx) })
}

// commitQueue is for a job without checkpoints. It runs a stream's commits in order as they come, and a
// bounded job's after it has succeeded.
type commitQueue struct {
	job   *execution
	queue chan stepCommit
	done  chan struct{}
	held  []stepCommit
}

func newCommitQueue(j *execution) *commitQueue {
	q := &commitQueue{job: j, queue: make(chan stepCommit, maxQueuedCommits), done: make(chan struct{})}
	hold := j.graph.Bounded()
	go func() {
		defer close(q.done)
		for commit := range q.queue {
			if hold {
				q.held = append(q.held, commit)
			} else {
				j.failOn(j.runCommit(commit))
			}
		}
	}()
	return q
}

func (q *commitQueue) takeFrom(n *node) {
	for _, commit := range n.takeCommits() {
		before := n.worker.meter.enter(nil)
		q.queue <- commit
		n.worker.meter.enter(before)
	}
}

func (q *commitQueue) finish() {
	close(q.queue)
	<-q.done
	for _, commit := range q.held {
		q.job.failOn(q.job.runCommit(commit))
	}
}
