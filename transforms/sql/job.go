package sql

import (
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/lower"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// JobKind says how to run a [Job].
type JobKind int

const (
	// QueryJob is a SELECT, SHOW or DESCRIBE. Run it by [Job.Table] or [Job.Changes].
	QueryJob JobKind = iota
	// InsertJob is one or more INSERTs. Run it by [Job.Build].
	InsertJob
	// TextJob is an EXPLAIN. It has only a [Job.Text] to show.
	TextJob
)

// Job is statements that have been planned to run as one pipeline. It can be added to any number of them.
type Job struct {
	kind     JobKind
	settings settings
	// bound has the plan of a query, or one for each of targets, as it is written. plans has the first plan for each.
	bound, plans []*plan.Node
	targets      []plan.Target
	columns      []row.Column
	order        []plan.SortKey
	text         string
}

// Kind says how to run the job.
func (j *Job) Kind() JobKind { return j.kind }

// Text returns what a [TextJob] shows.
func (j *Job) Text() string { return j.text }

// Explain returns the job's plan, as EXPLAIN shows it. For a join of bounded tables it asks their connectors for statistics.
func (j *Job) Explain() string {
	titles := plan.Map(j.targets, func(t plan.Target) string { return "Insert into " + t.Name + ", as " + t.Sink.Changelog.String() })
	if j.kind == QueryJob {
		titles = []string{"Select " + strings.Join(plan.Map(j.columns, func(c row.Column) string { return c.Name }), ", ")}
	}
	return plan.Explain(titles, j.choosePlans(new(memo.Memo)))
}

// Parallelism returns the number of workers that the script has set, or 0.
func (j *Job) Parallelism() int { return j.settings.parallelism }

// Notices returns remarks for the user, such as of settings that have no effect.
func (j *Job) Notices() []string { return slices.Clone(j.settings.notices) }

// Columns returns those of a query.
func (j *Job) Columns() []row.Column { return slices.Clone(j.columns) }

// Key returns columns in which no two rows of a query are alike, or nil if there are none. If it is empty
// and not nil, there is at most one row.
func (j *Job) Key() []int {
	if j.kind != QueryJob || len(j.visible().Keys) == 0 {
		return nil
	}
	return append([]int{}, j.visible().Keys[0]...)
}

// Compare returns the order of a query's outermost ORDER BY, for the rows of [Job.Table], or nil if it has none.
func (j *Job) Compare() func(a, b row.Row) int {
	if len(j.order) == 0 {
		return nil
	}
	return plan.Compare(j.order)
}

// Sort adds the steps that put out rows of [Job.Table], such as those from [table.ToFinal], once they have all come. One task
// does so, by [Job.Compare] and then by their values. They need not fit in memory.
func (j *Job) Sort(rows sdk.PCollection[row.Row]) sdk.PCollection[row.Row] {
	if j.kind != QueryJob {
		rows.Pipeline().Errorf("the statement is no SELECT, so it has no rows to sort")
		return rows
	}
	return lower.SortedAtEnd(rows, j.order, j.plans[0].Width())
}

// visible returns a query's plan without the columns that only its ORDER BY reads.
func (j *Job) visible() *plan.Node { return plan.Pick(j.plans[0], plan.Span(0, len(j.columns))) }

// lowering is a job in one pipeline, with the plans that it runs there.
type lowering struct {
	*lower.Lowerer
	plans []*plan.Node
}

func (j *Job) lowerer(p *sdk.Pipeline, want JobKind) (*lowering, bool) {
	start := func() *lowering { return &lowering{lower.New(p, j.settings.Settings), j.choosePlans(memo.Of(p))} }
	switch {
	case j.kind == want:
	case want == InsertJob:
		p.Errorf("the script has a statement that gives a result, such as a SELECT, and nothing here takes that; use sql.Query")
	default:
		p.Errorf("the statement is no SELECT, so it has no rows; use Session.Exec")
	}
	if j.kind != QueryJob {
		return start(), j.kind == want
	}
	// A query's steps are added to a pipeline once, however its result is taken.
	all := sdk.PerPipeline[map[*Job]*lowering](p)
	if *all == nil {
		*all = map[*Job]*lowering{}
	}
	if (*all)[j] == nil {
		(*all)[j] = start()
	}
	return (*all)[j], j.kind == want
}

// Build adds the steps of an [InsertJob] to p.
func (j *Job) Build(p *sdk.Pipeline) {
	if l, ok := j.lowerer(p, InsertJob); ok {
		for i, target := range j.targets {
			l.Write(l.plans[i], target)
		}
		l.WriteLetters()
	}
}

// Table adds the steps of a query to p. After the values of [Job.Columns], its rows have any that only [Job.Compare] reads.
func (j *Job) Table(p *sdk.Pipeline) table.Table[row.Row] {
	if l, ok := j.lowerer(p, QueryJob); ok {
		defer l.WriteLetters()
		return l.Table(l.plans[0])
	}
	return table.FromStream(sdk.Empty[row.Row](p))
}

// Changes adds the steps of a query to p, and returns its changes. One task puts them out, tick by tick, with the
// tick's last millisecond for their event time. ORDER BY orders each tick of rows that only append.
// A changelog that cannot tell the query's changes is a build error.
func (j *Job) Changes(p *sdk.Pipeline, changelog connector.Changelog) sdk.PCollection[connector.Record] {
	if l, ok := j.lowerer(p, QueryJob); ok {
		defer l.WriteLetters()
		return l.Changes(l.plans[0], len(j.columns), j.order, changelog)
	}
	return sdk.Empty[connector.Record](p)
}
