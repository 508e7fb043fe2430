package plan

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// None stands for no column.
const None = -1

// Table is a table that can be read.
type Table struct {
	Name string
	// Identity is a hash of where the rows come from, which package saved makes.
	Identity string
	// Options are those that the connector was given.
	Options map[string]string
	Columns []row.Column
	// Exprs compute each column from those that the source stores. That of a PROCTIME() column is nil.
	Exprs []*expr.Expr
	// Stored has the names of the columns that the source stores. So many of them, at the end, are Metadata.
	Stored   []string
	Metadata int
	// Key has the columns of the primary key, or is nil.
	Key []int
	// PartitionBy has the stored columns of PARTITIONED BY, or is nil.
	PartitionBy []int
	// Time is the column that has a watermark, or None.
	Time     int
	Disorder time.Duration
	// SourceWatermark says that the watermark is the source's, and does not follow from Time.
	SourceWatermark bool
	// Source gives the stored columns, or else Rows does, for a table of the Go program's.
	Source connector.Source
	Rows   func(p *sdk.Pipeline, stored []int) table.Table[row.Row]
	// The rest is for a table of the Go program's. Finite says that its input ends, and Bounded that it is no stream.
	Finite, Bounded bool
	// CheckTime, if set, adds the steps that fail the run if Time is not the rows' event time.
	CheckTime func(p *sdk.Pipeline)
}

// StoredType returns the type of a stored column that is not metadata.
func (t *Table) StoredType(column int) row.Type {
	return t.Exprs[slices.IndexFunc(t.Exprs, func(e *expr.Expr) bool { return e != nil && e.IsColumn() && e.Index == column })].Type
}

// Arrivals makes the values of PROCTIME(). It is safe for concurrent use.
type Arrivals struct{ last atomic.Int64 }

// Stamp returns a time within a millisecond that is later than the last one in that millisecond.
func (a *Arrivals) Stamp(millis int64) row.Value {
	first := millis * int64(time.Millisecond)
	nanos := a.last.Add(1)
	if nanos < first || nanos >= first+int64(time.Millisecond) {
		nanos = first
		a.last.Store(first)
	}
	return row.TimeValue(time.Unix(0, nanos), row.MaxFraction)
}

// Scan reads some columns of a table.
type Scan struct {
	Table   *Table
	Columns []int
	// Versions makes each record a row of its own, with three more columns: whether it is not a delete,
	// its version and its sequence.
	Versions bool
	// Partitions, if set, is a condition on the stored partition columns. The rows that fail it may be left out.
	Partitions *expr.Expr
	// Filters are on stored columns. The rows that fail one may be left out.
	Filters []connector.Filter
}

// Rewrite implements Op.
func (s Scan) Rewrite(func(*expr.Expr) *expr.Expr) Op { return s }

func (s Scan) derive(n *Node) {
	t := s.Table
	n.AppendOnly = s.Versions || t.Source.Changelog == connector.Append
	for _, index := range s.Columns {
		c := Column{Column: t.Columns[index], Clock: t.Exprs[index] == nil}
		if index == t.Time || c.Clock && t.Time == None {
			c.Role, c.disorder = EventTime, t.Disorder.Milliseconds()
			if !n.AppendOnly {
				c = c.replaceable()
			}
		}
		n.Columns = append(n.Columns, c)
	}
	if s.Versions {
		n.Columns = append(n.Columns, newColumn("$live", row.Of(row.Boolean)), newColumn("$version", row.Of(row.BigInt)), newColumn("$sequence", row.Of(row.BigInt)))
	} else if key, ok := positions(t.Key, s.Columns); ok && t.Key != nil {
		n.addKeys(key)
	}
}

// positions returns where each of wanted is among columns, if all are.
func positions(wanted, columns []int) ([]int, bool) {
	at := Map(wanted, func(c int) int { return slices.Index(columns, c) })
	return at, !slices.Contains(at, None)
}

func (s Scan) describe([]string) string {
	text := fmt.Sprintf("Scan %s (%s)", s.Table.Name, strings.Join(Map(s.Columns, func(c int) string { return s.Table.Columns[c].Name }), ", "))
	if s.Versions {
		text += " as versions"
	}
	if s.Partitions != nil {
		text += " of the partitions where " + s.Partitions.Format(s.Table.Stored)
	}
	if s.Filters != nil {
		text += ", skipping by " + strings.Join(slices.Compact(Map(s.Filters, func(f connector.Filter) string { return s.Table.Stored[f.Column] })), ", ")
	}
	return text
}

// Values is constant rows.
type Values struct {
	Columns []row.Column
	Rows    []row.Row
}

// Rewrite implements Op.
func (v Values) Rewrite(func(*expr.Expr) *expr.Expr) Op { return v }

func (v Values) derive(n *Node) {
	n.Columns = Map(v.Columns, func(c row.Column) Column { return Column{Column: c} })
	if len(v.Rows) <= 1 {
		n.addKeys([]int{})
	}
}

func (v Values) describe([]string) string {
	rows := Map(v.Rows, func(r row.Row) string {
		return "(" + strings.Join(Map(Span(0, len(r)), func(i int) string { return expr.Literal(r[i], v.Columns[i].Type).String() }), ", ") + ")"
	})
	return strings.TrimSpace("Values " + strings.Join(rows, ", "))
}

// Target is a table that an INSERT writes.
type Target struct {
	At   syntax.Pos
	Name string
	// Columns leave out the metadata.
	Columns []row.Column
	Key     []int
	Sink    connector.Sink
	// Order is that of an ORDER BY. It has a column for each key, after those that the sink takes.
	Order []SortKey
}
