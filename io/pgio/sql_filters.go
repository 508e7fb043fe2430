package pgio

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// filter is one of a scan's, with the declaration of its column.
type filter struct {
	connector.Filter
	declared row.Column
}

// maxFilterValues keeps a statement well within the 65,535 parameters that it may have.
const maxFilterValues = 10_000

// filtered returns the query without the rows that are sure to fail its filters, or q itself if Postgres can test none of those.
// unicode says that the server takes any text.
func (q *query) filtered(columns []column, unicode bool) *query {
	narrower := *q
	narrower.params = slices.Clone(q.params)
	var conditions []string
	for _, f := range q.filters {
		place, err := wanted{name: f.declared.Name}.find(columns)
		if err != nil || len(f.Values) == 0 || len(narrower.params)+len(f.Values) > maxFilterValues {
			continue
		}
		cast, slack := f.comparedAs(columns[place].Type)
		texts := mapped(f.Values, func(v row.Value) string { return f.declared.Type.Format(v) })
		if cast == "" || slices.ContainsFunc(texts, func(text string) bool { return !f.readable(text, unicode) }) {
			continue
		}
		operands := mapped(texts, func(text string) string {
			narrower.params = append(narrower.params, text)
			return fmt.Sprintf("$%d::%s", len(narrower.params), cast)
		})
		conditions = append(conditions, f.condition("q."+quote(columns[place].Name), operands, slack))
	}
	if conditions == nil {
		return q
	}
	narrower.text = fmt.Sprintf("SELECT * FROM %s WHERE %s", q.subquery(), strings.Join(conditions, " AND "))
	return &narrower
}

// comparedAs returns the type in which Postgres compares a column as the job will, or nothing. If reading may round the column's
// values, slack is more than they can move by.
func (f filter) comparedAs(oid uint32) (cast, slack string) {
	isInteger := oid == pgtype.Int2OID || oid == pgtype.Int4OID || oid == pgtype.Int8OID
	switch k := f.declared.Type.Kind; {
	case k.IsInteger() && isInteger:
		return "int8", ""
	case k == row.Decimal && (oid == pgtype.NumericOID || isInteger):
		return "numeric", "1e-" + strconv.Itoa(f.declared.Type.Scale)
	// For both, NaN is equal to itself and greater than all else, and the two zeros are equal.
	case k == row.Float && oid == pgtype.Float4OID:
		return "float4", ""
	case k == row.Double && oid == pgtype.Float8OID:
		return "float8", ""
	case k == row.Boolean && oid == pgtype.BoolOID:
		return "bool", ""
	case k == row.Date && oid == pgtype.DateOID:
		return "date", ""
	// The session is in UTC.
	case k.IsTimestamp() && oid == pgtype.TimestampOID:
		return "timestamp", "interval '1 second'"
	case k.IsTimestamp() && oid == pgtype.TimestamptzOID:
		return "timestamptz", "interval '1 second'"
	// A collation has its own order, but never tells the same bytes apart. Nor does the padding of a CHAR.
	case k.IsString() && f.Op == connector.Equal && (oid == pgtype.TextOID || oid == pgtype.VarcharOID):
		return "text", ""
	case k.IsString() && f.Op == connector.Equal && oid == pgtype.BPCharOID:
		return "bpchar", ""
	}
	return "", ""
}

// readable reports whether Postgres takes the text of a constant.
func (f filter) readable(text string, unicode bool) bool {
	if k := f.declared.Type.Kind; k == row.Date || k.IsTimestamp() {
		day, err := time.Parse(time.DateOnly, text[:min(len(text), len(time.DateOnly))])
		return err == nil && day.Year() > 0
	}
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r >= utf8.RuneSelf && !unicode })
}

func (f filter) condition(column string, operands []string, slack string) string {
	switch {
	case f.Op == connector.Equal && slack == "":
		return fmt.Sprintf("%s IN (%s)", column, strings.Join(operands, ", "))
	case f.Op == connector.Equal:
		near := mapped(operands, func(operand string) string {
			return fmt.Sprintf("%s BETWEEN %s - %s AND %[2]s + %[3]s", column, operand, slack)
		})
		return "(" + strings.Join(near, " OR ") + ")"
	case slack == "":
		return fmt.Sprintf("%s %s %s", column, f.Op, operands[0])
	case f.Op == connector.Less || f.Op == connector.LessOrEqual:
		return fmt.Sprintf("%s <= %s + %s", column, operands[0], slack)
	}
	return fmt.Sprintf("%s >= %s - %s", column, operands[0], slack)
}

var plannedRows = regexp.MustCompile(`\.\.[\d.]+ rows=(\d+) `)

// estimate asks Postgres's planner, which also knows of views and partitions, and reads no rows.
func (q *query) estimate(ctx context.Context) (s connector.Statistics, _ error) {
	conn, _, err := q.begin(ctx)
	if err != nil {
		return s, err
	}
	defer hangUp(conn)
	result := conn.ExecParams(ctx, "EXPLAIN "+q.text, cellsOf(q.params), nil, nil, nil).Read()
	if result.Err != nil {
		return s, result.Err
	}
	for _, line := range result.Rows {
		if match := plannedRows.FindSubmatch(line[0]); match != nil {
			s.Rows, err = strconv.ParseInt(string(match[1]), 10, 64)
			return s, err
		}
	}
	return s, errors.New("the plan has no count of rows")
}
