package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/bind"
	"github.com/penstock-go/penstock/transforms/sql/internal/lower"
	"github.com/penstock-go/penstock/transforms/sql/internal/optimize"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// planner turns the statements of one script into jobs.
type planner struct {
	*Session
	params *bind.Params
	jobs   []*Job
	// inserts is the job that a further INSERT would join, and shared its binder.
	inserts *Job
	shared  *bind.Binder
}

func (p *planner) binder() *bind.Binder { return &bind.Binder{Catalog: &p.catalog, Params: p.params} }

func (p *planner) add(statement syntax.Statement) error {
	switch s := statement.(type) {
	case *syntax.Insert:
		return p.insert(s, true)
	case *syntax.CreateView:
		return p.binder().CreateView(s)
	case *syntax.CreateTable:
		fill, err := p.binder().CreateTable(s)
		if err != nil || fill == nil {
			return err
		}
		return p.insert(fill, true)
	}
	if err := p.endInserts(); err != nil {
		return err
	}
	switch s := statement.(type) {
	case *syntax.StatementSet:
		for _, insert := range s.Inserts {
			if err := p.insert(insert, false); err != nil {
				return err
			}
		}
		return p.endInserts()
	case *syntax.Drop:
		return p.binder().Drop(s)
	case *syntax.Set:
		return p.change(func(given map[string]syntax.Option) { given[s.Key] = s.Option })
	case *syntax.Reset:
		return p.change(func(given map[string]syntax.Option) {
			maps.DeleteFunc(given, func(key string, _ syntax.Option) bool { return key == s.Key || s.Key == "" })
		})
	case *syntax.Explain:
		return p.explain(s)
	case *syntax.Show:
		name := map[bool]string{false: "table name", true: "view name"}[s.Views]
		p.list([]string{name}, plan.Map(p.catalog.Names(s.Views), func(name string) []string { return []string{name} }))
		return nil
	case *syntax.Describe:
		return p.describe(s)
	}
	query, err := p.binder().Query(statement.(*syntax.Query))
	if err != nil {
		return err
	}
	return p.finish(&Job{kind: QueryJob, bound: []*plan.Node{query.Node}, columns: query.Columns, order: query.Order})
}

func (p *planner) finish(job *Job) (err error) {
	job.settings = p.settings
	if job.plans, err = optimize.Plans(job.bound, optimize.Settings{FirstPlan: true}); err != nil {
		return err
	}
	for i, target := range job.targets {
		if err := p.settings.CheckAppend(job.plans[i]); err != nil && target.Sink.Changelog == connector.Append {
			return syntax.Errorf(target.At, "the table %q takes only inserts, and %w; use windows, batch mode, or a table that takes changes", target.Name, err)
		}
		if !p.settings.Sorts(job.plans[i], target.Sink.Changelog, target.Order) {
			job.settings.notices = append(slices.Clip(job.settings.notices), "ORDER BY in the INSERT into "+target.Name+" "+partOrder)
		}
	}
	if into := p.settings.letterTable; into.Name != "" {
		letters := new(lower.Letters)
		if letters.Plan, letters.Target, err = p.binder().InsertLetters(into, lower.LetterTable(job.plans)); err != nil {
			return err
		}
		job.settings.Letters = letters
	}
	p.jobs = append(p.jobs, job)
	return nil
}

const partOrder = "orders rows that only append, within each tick; for a whole order use batch mode, or order by the time attribute"

// insert adds an INSERT to the open job. With mayWait, one that reads what that job writes starts another.
func (p *planner) insert(insert *syntax.Insert, mayWait bool) error {
	if p.inserts == nil {
		p.inserts, p.shared = &Job{kind: InsertJob}, p.binder()
	}
	node, target, err := p.shared.Insert(insert)
	if err != nil {
		return err
	}
	if mayWait && p.inserts.writesInputOf(node) {
		if err := p.endInserts(); err != nil {
			return err
		}
		return p.insert(insert, false)
	}
	p.inserts.bound, p.inserts.targets = append(p.inserts.bound, node), append(p.inserts.targets, target)
	return nil
}

func (j *Job) writesInputOf(root *plan.Node) bool {
	return slices.ContainsFunc(plan.Sorted(root), func(n *plan.Node) bool {
		scan, ok := n.Op.(plan.Scan)
		return ok && slices.ContainsFunc(j.targets, func(t plan.Target) bool {
			from, to := scan.Table.Source.Location, t.Sink.Location
			return t.Name == scan.Table.Name || from != "" && to != "" && (strings.HasPrefix(from, to) || strings.HasPrefix(to, from))
		})
	})
}

func (p *planner) endInserts() error {
	job := p.inserts
	p.inserts = nil
	if job == nil {
		return nil
	}
	return p.finish(job)
}

func (p *planner) explain(e *syntax.Explain) error {
	inner := &planner{Session: p.Session, params: p.params}
	if err := inner.add(e.Statement); err != nil {
		return err
	}
	if err := inner.endInserts(); err != nil {
		return err
	}
	for _, job := range inner.jobs {
		p.jobs = append(p.jobs, &Job{kind: TextJob, text: job.Explain(), settings: p.settings})
	}
	return nil
}

func (p *planner) describe(d *syntax.Describe) error {
	node, names, err := p.binder().Describe(d.Name)
	if err != nil {
		return err
	}
	var lines [][]string
	for i, c := range node.Columns {
		line := []string{names[i], c.Type.WithNull(true).String(), map[bool]string{false: "TRUE", true: "FALSE"}[c.Type.NotNull], "", ""}
		if len(node.Keys) > 0 && slices.Contains(node.Keys[0], i) {
			line[3] = "PRI"
		}
		if c.Clock {
			line[4] = "PROCTIME"
		} else if c.IsTime() {
			line[4] = "ROWTIME"
		}
		lines = append(lines, line)
	}
	p.list([]string{"name", "type", "null", "key", "time"}, lines)
	return nil
}

// list adds a query whose result is lines of text, in order.
func (p *planner) list(names []string, lines [][]string) {
	columns := plan.Map(names, func(name string) row.Column { return row.Column{Name: name, Type: row.Of(row.VarChar)} })
	values := plan.Values{Columns: append(slices.Clip(columns), row.Column{Name: "line", Type: plan.PlaceType})}
	for i, line := range lines {
		values.Rows = append(values.Rows, append(plan.Map(line, row.TextValue), row.IntValue(int64(i))))
	}
	plans := []*plan.Node{plan.New(values)}
	p.jobs = append(p.jobs, &Job{kind: QueryJob, bound: plans, plans: plans, columns: columns, order: []plan.SortKey{{Column: plans[0].Ref(len(names))}}, settings: p.settings})
}
