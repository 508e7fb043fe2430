package direct

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/runners/direct/internal/checkpoint"
	"github.com/penstock-go/penstock/sdk/driver"
)

// The metrics of checkpoints, which are reported for a step named "checkpoints".
const (
	// MetricCheckpointPause is the distribution of the microseconds from asking for a checkpoint until the workers go on.
	MetricCheckpointPause = "penstock_checkpoint_pause_us"
	// MetricCheckpointTime is the distribution of the microseconds until a checkpoint is durable.
	MetricCheckpointTime = "penstock_checkpoint_time_us"
)

// coordinator is the checkpoint coordinator. It writes what the workers have saved at a barrier as a checkpoint, and then
// runs the commits that this makes safe. While workers run, only the goroutine of [execution.coordinate] changes it.
type coordinator struct {
	job   *execution
	store *checkpoint.Store
	*manifest
	// shared has the changes of the sources' state. spent lists the input logs that their steps no longer need.
	shared *checkpoint.Changes
	spent  []uint32
	// pending are the commits that have not been run, in order.
	pending []stepCommit

	taken         int
	pauses, times *driver.Cell
}

func newCoordinator(j *execution, store *checkpoint.Store) *coordinator {
	return &coordinator{
		job: j, store: store, shared: store.NewChanges(),
		pauses: j.metrics.NewCell("checkpoints", MetricCheckpointPause, driver.Distribution),
		times:  j.metrics.NewCell("checkpoints", MetricCheckpointTime, driver.Distribution),
	}
}

// observe records watermarks, commits and the positions of sources while the workers wait at a barrier. They save their keys themselves.
func (co *coordinator) observe(b *barrier) error {
	j := co.job
	co.Draining, co.Finished = j.drainBegun.Load(), b.finished
	for _, s := range j.stages {
		if s.saved == nil {
			continue
		}
		first, watermark := j.workers[0].nodes[s.step.ID], driver.Done
		for _, w := range j.workers {
			n := w.nodes[s.step.ID]
			watermark = min(watermark, n.watermark)
			co.pending = append(co.pending, n.takeCommits()...)
			if s.step.Cleanup != nil && n.lastReceipt > s.saved.Runs[j.runID] {
				s.saved.Runs[j.runID] = n.lastReceipt
			}
		}
		s.saved.Watermark = max(watermark, s.floor)
		if s.saved.LogSchema != "" && !first.logs() && !s.logSpent {
			s.logSpent, co.spent = true, append(co.spent, s.saved.Log)
		}
		if s.step.Kind == driver.Source && !s.finished {
			put := func(entry driver.Entry) error { return co.shared.Put(s.saved.Space, entry) }
			if err := first.operator.(driver.Stateful).Save(false, put); err != nil {
				return err
			}
		}
	}
	return nil
}

// complete makes the checkpoint of a barrier durable, and then runs its commits.
func (co *coordinator) complete(b *barrier) error {
	co.pauses.Observe(b.pause.Microseconds())
	if err := co.write(append(b.changes, co.shared), co.spent); err != nil {
		return err
	}
	co.times.Observe(time.Since(b.started).Microseconds())
	co.job.checkpoints.add(CheckpointStatus{b.started, b.pause, time.Since(b.started)})
	co.spent = nil
	co.taken++
	return co.commit()
}

func (co *coordinator) write(changes []*checkpoint.Changes, unused []uint32) error {
	co.Commits = nil
	for _, c := range co.pending {
		if c.Record != nil {
			co.Commits = append(co.Commits, savedCommit{c.step.Name, c.Record})
		}
	}
	text, err := json.Marshal(co.manifest)
	if err == nil {
		err = co.store.Commit(text, changes, unused)
	}
	if err != nil {
		return fmt.Errorf("saving a checkpoint: %w", err)
	}
	return nil
}

// commit runs what the last checkpoint has made safe. A bounded job commits only at its end.
func (co *coordinator) commit() error {
	if co.job.graph.Bounded() && !co.Finished {
		return nil
	}
	for _, c := range co.pending {
		if err := co.job.runCommit(c); err != nil {
			return err
		}
	}
	co.pending = nil
	cleaned, err := co.cleanUp()
	if err != nil || !cleaned && len(co.Commits) == 0 {
		return err
	}
	// The checkpoint is written again without the commits. Recovery then does not repeat them, so a user may move the output away.
	return co.write(nil, nil)
}

// cleanUp removes what earlier runs have prepared, once no saved receipt can refer to any of it.
func (co *coordinator) cleanUp() (cleaned bool, err error) {
	j := co.job
	for _, sink := range j.stages {
		if sink.step.Cleanup == nil {
			continue
		}
		committed := driver.Done
		if at := slices.IndexFunc(j.stages, func(s *stage) bool { return s.step.Recommit != nil && s.upstream[sink.step.ID] }); at >= 0 {
			committed = j.stages[at].saved.Watermark
		}
		for runID, lastReceipt := range sink.saved.Runs {
			if runID == j.runID && !co.Finished || lastReceipt >= committed && lastReceipt > driver.MinTime {
				continue
			}
			if err := j.retry(sink.step, func(ctx context.Context) error { return sink.step.Cleanup(ctx, runID) }); err != nil {
				return cleaned, sink.step.Wrap(err)
			}
			delete(sink.saved.Runs, runID)
			cleaned = true
		}
	}
	return cleaned, nil
}
