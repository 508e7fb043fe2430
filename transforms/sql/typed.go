package sql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/gotype"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/syntax"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

type timeColumn string

func (timeColumn) OptionName() string { return "TimeColumn" }

// TimeColumn names the column that holds the event time which a table's source was given. It takes the place of a
// WATERMARK: windows, OVER and joins in time go by it.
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
	if err == nil {
		err = s.register(t.Pipeline(), name, of.Columns(), t.AppendOnly(), opts, func(columns []int) table.Table[row.Row] {
			return table.Map(t, func(v T) row.Row { return keepOnly(of.Row(&v), columns) })
		})
	}
	if err != nil {
		t.Pipeline().Errorf("the table %q: %w", name, err)
	}
}

// keepOnly moves some columns of a new row, which are in order, to its front.
func keepOnly(r row.Row, columns []int) row.Row {
	for i, column := range columns {
		r[i] = r[column]
	}
	return r[:len(columns):len(columns)]
}

func (s *Session) register(p *sdk.Pipeline, name string, columns []row.Column, appendOnly bool, opts []sdk.Option, rows func([]int) table.Table[row.Row]) error {
	t := &plan.Table{Name: name, Columns: columns, Time: plan.None, Identity: plan.Hash(name, appendOnly)}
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
			return syntax.Unknown("column", syntax.Ident{Name: column}, names)
		}
	}
	for _, column := range key {
		t.Key = append(t.Key, slices.Index(names, column))
	}
	for _, column := range times {
		if t.Time = slices.Index(names, string(column)); !columns[t.Time].Type.Kind.IsTimestamp() || !columns[t.Time].Type.NotNull {
			return fmt.Errorf("its time column, %q, must be a time.Time", column)
		}
	}
	return s.catalog.Register(t)
}

// Query adds a SELECT to p, and returns its result. Statements that give no result, such as CREATE VIEW, may come before it.
// params are for its question marks. Mistakes are reported to p.
//
// Columns and the fields of T pair up by name, whatever the case and the underscores, and none may be left over. A T that
// is no struct takes the only column. A field must be wide enough for its column's type, and only a pointer, a slice or a map
// takes a NULL. Any other NULL fails the run, as by table.FailAtEnd; the SUM of a stream is NULL before its first row.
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
	return table.FlatMapWith(job.Table(p), func(emit func(T)) func(row.Row) error {
		return func(r row.Row) error {
			v, err := read(r)
			if err == nil {
				emit(v)
			}
			return err
		}
	}, sdk.Kind("Query"), table.FailAtEnd())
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
