package lower

import (
	"context"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Where the engine commits bundles one by one, a step's commits are saved with the bundle that has made them, and
// run at the start of the key group's next one. By then they are durable, so every retry runs the same commits in
// the same order, which is what a sink needs to be exactly-once.

func (g *groupState) keepCommits(r *rootOperator) {
	for _, commit := range r.Operator.(driver.Committer).TakeCommits() {
		g.commits = append(g.commits, append(recordNumber(int64(len(g.commits))), commit.Record...))
	}
}

func (f *keyedViewsFn) saveCommits(g *groupState) error {
	records := g.commits
	g.Commits, g.commits = int64(len(records)), nil
	return addRecords(&f.Commits, g.cells, records)
}

func (f *keyedViewsFn) runSavedCommits(t *task, g *groupState) error {
	if g.Commits == 0 {
		return nil
	}
	records, err := readRecords(&f.Commits, g.cells, g.Commits)
	if err != nil {
		return t.root.Wrap(err)
	}
	for _, record := range records {
		if err := t.harness.retry(t.root, func(ctx context.Context) error { return t.root.Recommit(ctx, record) }); err != nil {
			return err
		}
	}
	g.Commits, g.dirty = 0, true
	return t.errWriting(f.Commits.Clear(g.cells))
}
