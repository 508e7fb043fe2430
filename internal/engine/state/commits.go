package state

import (
	"github.com/penstock-go/penstock/sdk/driver"
)

// maxRecordBytes is how much an operator's commits may hold before it asks the runner to take them.
const maxRecordBytes = 16 << 20

// Commits are those that an operator has offered and the runner has not yet taken. The runner runs them in order, once
// the state that was saved with them is durable.
type Commits struct {
	pending     []driver.Commit
	recordBytes int
}

// Offer adds a commit. In a durable run it needs a record, and the step a [Recommit].
func (c *Commits) Offer(commit driver.Commit) {
	c.pending, c.recordBytes = append(c.pending, commit), c.recordBytes+len(commit.Record)
}

// Withdraw takes the last commit back, unless the runner has taken it, and reports whether it has.
func (c *Commits) Withdraw() bool {
	last := len(c.pending) - 1
	if last >= 0 {
		c.pending, c.recordBytes = c.pending[:last], c.recordBytes-len(c.pending[last].Record)
	}
	return last >= 0
}

func (c *Commits) full() bool { return c.recordBytes > maxRecordBytes }

func (o *operator) TakeCommits() []driver.Commit {
	taken := o.store.commits.pending
	o.store.commits = Commits{}
	return taken
}

func (o *operator) Saturated() bool { return o.store.commits.full() }
