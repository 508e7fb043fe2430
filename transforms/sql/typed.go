package sql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/gotype"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

type timeColumn string

func (timeColumn) OptionName() string { return "TimeColumn" }

// TimeColumn names the column that holds the event time which a table's source was given. It takes the place of a
// WATERMARK: windows, OVER and joins in time go by it. It is a build error for a stream whose source has no sdk.EventTime.
// Under such a query, a row that only appends fails the run if the column is in an earlier tick than its event time.
func TimeColumn(name string) sdk.Option { return timeColumn(name) }

type primaryKey []string

func (primaryKey) OptionName() string { return "PrimaryKey" }

// PrimaryKey names columns in which no two rows of a table are alike. Nothing checks that.
func PrimaryKey(columns ...string) sdk.Option { return primaryKey(columns) }

// RegisterStream is [RegisterTable] for the append-only table of a collection's elements, bounded or not.
func RegisterStream[T any](s *Session, name string, in sdk.PCollection[T], opts ...sdk.Option) {
	RegisterTable(s, name, table.FromStream(in), opts...)
}

// RegisterTable lets queries read a table of structs under a name. It takes [TimeColumn] and [PrimaryKey] as options.
// Mistakes are reported to the table's pipeline.
func RegisterTable[T any](s *Session, name string, t table.Table[T], opts ...sdk.Option) {
	of, err := gotype.For[T]()
	var registered *plan.Table
	if err == nil {
		registered, err = newTable(t.Pipeline(), name, of.Columns(), t.AppendOnly(), opts, func(columns []int) table.Table[row.Row] {
			return table.Map(t, func(v T) row.Row { return keepOnly(of.Row(&v), columns) })
		})
	}
	if err == nil {
		err = s.register(registered, relation.Table(t))
	}
	if err != nil {
		t.Pipeline().Errorf("the table %q: %w", name, err)
	}
}

func (s *Session) register(t *plan.Table, of relation.Table) error {
	t.Finite, t.Bounded = of.Changes().Finite(), of.Bounded()
	if t.Time != plan.None && of.Traits().AppendOnly && !of.Bounded() {
		t.CheckTime = func(p *sdk.Pipeline) { checkTime(p, t) }
	}
	if err := s.catalog.Register(t); err != nil || t.Time == plan.None || !of.Changes().InArrivalTime() {
		return err
	}
	return fmt.Errorf("its time column, %q, is not its event time, since its source has none and goes by the time of arrival, "+
		"so every row would be late; give the source sdk.EventTime with that field", t.Columns[t.Time].Name)
}

// checkTime fails the run for a row whose time column the watermark does not wait for, so that the row could be late through no disorder.
func checkTime(p *sdk.Pipeline, t *plan.Table) {
	defer p.Scope(saved.TimeCheck(t))()
	tick := p.Tick()
	sdk.ParDo(table.ToAppend(t.Rows(p, []int{t.Time})), func(ctx *sdk.Context, r row.Row, _ *sdk.Emitter[struct{}]) error {
		if own := sdk.Time(r[0].Int()); own < ctx.Time().Truncate(tick) {
			return fmt.Errorf("a row of %q has %v in its time column, %q, and its event time is %v; name the column that the source's sdk.EventTime reads",
				t.Name, own, t.Columns[t.Time].Name, ctx.Time())
		}
		return nil
	})
}

// keepOnly moves some columns of a new row, which are in order, to its front.
func keepOnly(r row.Row, columns []int) row.Row {
	for i, column := range columns {
		r[i] = r[column]
	}
	return r[:len(columns):len(columns)]
}

func newTable(p *sdk.Pipeline, name string, columns []row.Column, appendOnly bool, opts []sdk.Option, rows func([]int) table.Table[row.Row]) (*plan.Table, error) {
	t := &plan.Table{Name: name, Columns: columns, Time: plan.None, Identity: saved.GoTable(name, appendOnly)}
	t.Rows = func(reader *sdk.Pipeline, columns []int) table.Table[row.Row] {
		if reader != p {
			reader.Errorf("the table %q belongs to another pipeline; make a Session in each call of the build function", name)
			return table.FromStream(sdk.Empty[row.Row](reader))
		}
		return rows(columns)
	}
	if !appendOnly {
		t.Source.Changelog = connector.Retract
	}
	var names []string
	for i, c := range columns {
		names, t.Exprs = append(names, c.Name), append(t.Exprs, expr.Column(i, c.Type))
	}
	key, opts := sdk.TakeOption(opts, primaryKey(nil))
	times, opts := sdk.TakeOptions[timeColumn](opts)
	p.RefuseOptions(opts)
	for _, column := range append(plan.Map(times, func(c timeColumn) string { return string(c) }), key...) {
		if !slices.Contains(names, column) {
			return nil, syntax.Unknown("column", syntax.Ident{Name: column}, names)
		}
	}
	for _, column := range key {
		t.Key = append(t.Key, slices.Index(names, column))
	}
	for _, column := range times {
		t.Time = slices.Index(names, string(column))
		if !columns[t.Time].Type.Kind.IsTimestamp() || !columns[t.Time].Type.NotNull {
			return nil, fmt.Errorf("its time column, %q, must be a time.Time", column)
		}
	}
	return t, nil
}

// Query adds a SELECT to p, and returns its result. Statements that give no result, such as CREATE VIEW, may come before it.
// params are for its question marks. Mistakes are reported to p.
//
// Columns and the fields of T pair up by name, whatever the case and the underscores, and none may be left over. A T that
// is no struct takes the only column. A field must be wide enough for its column's type, and only a pointer, a slice or a map
// takes a NULL. Any other NULL fails the run as a division by zero would; the SUM of a stream, which is NULL before its
// first row, is left out until then.
func Query[T any](p *sdk.Pipeline, s *Session, text string, params ...Param) table.Table[T] {
	job, err := s.onlyQuery(text, params)
	var read func(row.Row) (T, error)
	if err == nil {
		read, err = gotype.Reader[T](job.columns)
	}
	if err != nil {
		p.Errorf("%w", err)
		return table.FromStream(sdk.Empty[T](p))
	}
	l, _ := job.lowerer(p, QueryJob)
	defer l.WriteLetters()
	rows := l.Table(l.plans[0])
	return table.FlatMapWith(rows, func(emit func(T)) func(row.Row) error {
		return func(r row.Row) error {
			v, err := read(r)
			if err == nil {
				emit(v)
			}
			return err
		}
	}, append(l.Reading(l.plans[0]), sdk.Kind("Query"))...)
}

func (s *Session) onlyQuery(text string, params []Param) (*Job, error) {
	jobs, err := s.Prepare(text, params...)
	if err != nil {
		return nil, err
	}
	if len(jobs) != 1 || jobs[0].kind != QueryJob {
		return nil, errors.New("sql.Query needs exactly one SELECT, and no INSERT or EXPLAIN; use Session.Exec or Session.Prepare for those")
	}
	return jobs[0], nil
}
