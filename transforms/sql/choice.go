package sql

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/optimize"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
)

// The notes that say which plan a job runs.
const firstPlan, bestPlan = "first", "best"

// choosePlans returns the best plans of the job, unless it resumes from the state of its first ones.
func (j *Job) choosePlans(m *memo.Memo) []*plan.Node {
	settings := optimize.Settings{Batch: j.settings.Batch, Statistics: func(t *plan.Table) *optimize.Statistics { return statisticsOf(t, m) }}
	for i, target := range j.targets {
		// Of several rows with one key, the last is written.
		if target.Sink.Changelog == connector.Upsert && !j.plans[i].UniqueIn(target.Key...) {
			settings.InOrder = append(settings.InOrder, i)
		}
	}
	best, _ := optimize.Plans(j.bound, settings) // The first plans would have had the same error.
	for i, root := range best {
		best[i] = withKeys(root, j.plans[i].Keys)
	}
	var names saved.Namer
	firsts, bests := names.Scopes(j.plans), names.Scopes(best)
	if slices.Equal(firsts, bests) {
		return best
	}
	savedOnlyBy := func(own, other []string) bool {
		return slices.ContainsFunc(own, func(scope string) bool {
			_, common := slices.BinarySearch(other, scope)
			return !common && m.Saved(scope)
		})
	}
	choice := m.Note(names.PlanNote(j.plans), func() string {
		switch bounded := settings.Bounded(j.plans); {
		case bounded && m.Forgets(), savedOnlyBy(firsts, bests):
			return firstPlan
		case bounded && !savedOnlyBy(bests, firsts) && savedOnlyBy(firsts, nil):
			// The plans may differ only in how often they read a table.
			return firstPlan
		}
		return bestPlan
	})
	if choice == firstPlan {
		return j.plans
	}
	return best
}

// withKeys returns the node that has the rows of n and the keys that [Job.Key] and the sinks go by. Another order of joins may show others.
func withKeys(n *plan.Node, keys [][]int) *plan.Node {
	if len(keys) == 0 || slices.EqualFunc(n.Keys, keys, slices.Equal) {
		return n
	}
	n = plan.New(plan.Project{Exprs: n.Refs()}, n)
	n.Keys = keys
	return n
}

// estimateTimeout is how long a job waits for the statistics of a table, before it is planned without.
const estimateTimeout = 5 * time.Second

// statisticsOf returns those that the job had when it first started, or nil.
func statisticsOf(t *plan.Table, m *memo.Memo) (s *optimize.Statistics) {
	if t.Source.Estimate == nil {
		return nil
	}
	note := m.Note(saved.StatisticsNote(t), func() string {
		ctx, cancel := context.WithTimeout(context.Background(), estimateTimeout)
		defer cancel()
		given, err := t.Source.Estimate(ctx)
		if err != nil {
			slog.Debug("planning without a table's statistics", "table", t.Name, "error", err)
			return ""
		}
		text, _ := json.Marshal(optimize.NewStatistics(t, given)) // All its numbers are finite.
		return string(text)
	})
	if json.Unmarshal([]byte(note), &s) != nil {
		return nil
	}
	return s
}
