package direct

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/runners/direct/internal/checkpoint"
	"github.com/penstock-go/penstock/sdk/driver"
)

func (c *config) openStore() (*checkpoint.Store, error) {
	return checkpoint.Open(c.checkpointDir, checkpoint.Options{FS: c.checkpointFS, MemoryBytes: c.memoryLimit / 16})
}

// past returns what a build has to know of the checkpoint or the savepoint that the job will start from.
func (c *config) past() (memo.Past, error) {
	if c.checkpointDir == "" {
		return memo.Past{}, nil
	}
	store, err := c.openStore()
	if err != nil {
		return memo.Past{}, err
	}
	text := store.Manifest()
	if text == nil && c.savepoint != "" {
		text, err = store.ManifestOf(c.savepoint)
	}
	if err := errors.Join(err, store.Close()); err != nil {
		return memo.Past{}, err
	}
	m, err := parseManifest(text)
	if err != nil {
		return memo.Past{}, fmt.Errorf("the saved state for %s cannot be read: %w", c.checkpointDir, err)
	}
	return memo.Past{Notes: m.Notes, Saved: memo.Within(slices.Collect(maps.Keys(m.Holders)))}, nil
}

// openCoordinator takes the job's folder, and fits its checkpoint to the graph.
func openCoordinator(j *execution) (*coordinator, error) {
	store, err := j.config.openStore()
	if err != nil {
		return nil, err
	}
	co := newCoordinator(j, store)
	if err := co.resume(); err != nil {
		_ = store.Close() // It would only repeat the error.
		return nil, err
	}
	return co, nil
}

func (co *coordinator) resume() (err error) {
	j, savepoint := co.job, co.job.config.savepoint
	if savepoint != "" && co.store.Manifest() == nil {
		if err := co.store.Import(savepoint, func(text []byte) ([]byte, error) { return adopt(text, savepoint) }); err != nil {
			return err
		}
	}
	if co.manifest, err = parseManifest(co.store.Manifest()); err != nil {
		return fmt.Errorf("the checkpoint in %s cannot be read: %w", j.config.checkpointDir, err)
	}
	if savepoint != "" && savepoint != co.Savepoint {
		return fmt.Errorf("%s has the checkpoint of a job that did not start from %s; give an empty folder, or leave the savepoint out to go on from the checkpoint", j.config.checkpointDir, savepoint)
	}
	u := &upgrade{store: co.store, manifest: co.manifest, changes: co.store.NewChanges()}
	if err := u.fit(j.graph, j.config.edits); u.failure != nil {
		return err
	} else if err != nil {
		return fmt.Errorf("the program does not fit the checkpoint in %s, which is left as it is:\n%w", j.config.checkpointDir, err)
	}
	for _, c := range co.Commits {
		step := j.graph.Steps[slices.IndexFunc(j.graph.Steps, func(step *driver.Step) bool { return step.Name == c.Step })]
		run := func(ctx context.Context) error { return step.Recommit(ctx, c.Record) }
		co.pending = append(co.pending, stepCommit{driver.Commit{Run: run, Record: c.Record}, step})
	}
	co.announce()
	// The run is on record before it writes, so that what it leaves in a crash is found.
	for _, step := range j.graph.Steps {
		if s := co.Holders[step.Name]; step.Cleanup != nil {
			if s.Runs == nil {
				s.Runs = map[string]driver.Time{}
			}
			s.Runs[j.runID] = driver.MinTime
		}
	}
	co.Starts, co.Notes = co.Starts+1, j.notes
	j.drainBegun.Store(co.Draining)
	return co.write([]*checkpoint.Changes{u.changes}, u.unused)
}

func adopt(text []byte, savepoint string) ([]byte, error) {
	m, err := parseManifest(text)
	if err != nil {
		return nil, fmt.Errorf("the savepoint %s cannot be read: %w", savepoint, err)
	}
	m.Savepoint = savepoint
	return json.Marshal(m)
}

func (co *coordinator) announce() {
	for _, s := range co.Holders {
		co.Finished = co.Finished && (s.Watermark == driver.Done || s.Kind == viewKind)
	}
	switch dir := co.job.config.checkpointDir; {
	case co.Starts == 0:
	case co.Finished || co.Draining:
		slog.Info("the job has ended, and reads no more; a new job needs a new folder", "checkpoint_dir", dir)
	default:
		slog.Info("resuming from the last checkpoint", "checkpoint_dir", dir)
	}
}

// load gives the operators their entries, before the workers start.
func (co *coordinator) load() error {
	j := co.job
	for _, s := range j.stages {
		if s.step.Kind != driver.Keyed && s.step.Kind != driver.Source {
			continue
		}
		var operators []driver.Stateful
		for _, w := range j.workers {
			operators = append(operators, w.nodes[s.step.ID].operator.(driver.Stateful))
		}
		if s.step.Kind == driver.Source {
			operators = operators[:1]
		}
		err := co.store.Scan(s.saved.Space, func(entry driver.Entry) error {
			return errors.Join(j.ctx.Err(), operators[driver.Owner(entry.Hash, len(operators))].Load(entry))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
