package pgio

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/penstock-go/penstock/sdk"
)

const maxRanges = 10_000

type ranges struct {
	column string
	count  int
}

func (ranges) OptionName() string { return "Ranges" }

// Ranges has [Read] cut its query into count ranges of a column, and one more for NULL, which are read in parallel.
// The column may be of any type that sorts, and should have an index and few rows for each value.
//
// The ranges do not share a snapshot: each has its own transaction, and an interrupted one goes on after its last
// key in a new one. A row whose key changes meanwhile can be read twice or not at all.
func Ranges(column string, count int) sdk.Option { return ranges{column, count} }

type query struct {
	server server
	text   string
	params params
	ranges ranges
	// narrow says that the text is a plain SELECT, of which only the wanted columns need be sent.
	narrow bool
	// filters are for a narrow query. The rows that fail one may be left out.
	filters []filter
}

// keyRange is the whole query if it has no Column, and otherwise the rows with NULL there, unless it is Ordered.
type keyRange struct {
	Column  string
	Ordered bool
	// From is in the range, and Until is not. Either may be nil.
	From, Until *string
}

// The settings make it likely that a query gives its rows in the same order again.
const beginReading = `BEGIN READ ONLY; SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0`

// begin returns a connection in a transaction, and the query's columns.
func (q *query) begin(ctx context.Context) (*pgconn.PgConn, []column, error) {
	full, err := q.server.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	conn := full.PgConn()
	var described *pgconn.StatementDescription
	if err = execute(ctx, conn, beginReading); err == nil {
		described, err = conn.Prepare(ctx, "", q.text, nil)
	}
	if err == nil && len(described.ParamOIDs) != len(q.params) {
		err = fmt.Errorf("it has %d parameters, and pgio.Params gives %d", len(described.ParamOIDs), len(q.params))
	}
	if err != nil {
		hangUp(conn)
		return nil, nil, err
	}
	return conn, mapped(described.Fields, func(f pgconn.FieldDescription) column { return column{Name: f.Name, Type: f.DataTypeOID} }), nil
}

// subquery ends the text with a new line, in case it ends in a comment.
func (q *query) subquery() string { return "(" + q.text + "\n) q" }

func cellsOf(texts []string) [][]byte {
	return mapped(texts, func(text string) []byte { return append([]byte{}, text...) })
}

func (q *query) split(ctx context.Context) ([]keyRange, error) {
	if q.ranges.column == "" {
		return []keyRange{{}}, nil
	}
	conn, columns, err := q.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer hangUp(conn)
	place, err := wanted{name: q.ranges.column}.find(columns)
	if err != nil {
		return nil, err
	}
	key := columns[place]
	result := conn.ExecParams(ctx, q.boundsQuery(key), cellsOf(q.params), nil, nil, nil).Read()
	// The first and the last range are open, so that no key is outside all of them.
	splits := []keyRange{{Column: key.Name}, {Column: key.Name, Ordered: true}}
	for _, row := range result.Rows {
		if row[0] != nil {
			bound := string(row[0])
			splits[len(splits)-1].Until = &bound
			splits = append(splits, keyRange{Column: key.Name, Ordered: true, From: &bound})
		}
	}
	return splits, result.Err
}

// boundsQuery gives the keys at which ranges meet, in order. Integers are cut evenly, which an index answers at once.
func (q *query) boundsQuery(key column) string {
	bounds := `SELECT DISTINCT unnest(bounds) FROM (
		SELECT percentile_disc(ARRAY(SELECT i::float8 / %[3]d FROM generate_series(1, %[3]d - 1) i)) WITHIN GROUP (ORDER BY q.%[1]s) FROM %[2]s
	) found (bounds) ORDER BY 1`
	if key.Type == pgtype.Int2OID || key.Type == pgtype.Int4OID || key.Type == pgtype.Int8OID {
		bounds = `SELECT DISTINCT low + div((high - low) * i, %[3]d)
			FROM (SELECT min(q.%[1]s)::numeric, max(q.%[1]s)::numeric FROM %[2]s) found (low, high), generate_series(1, %[3]d - 1) i ORDER BY 1`
	}
	return fmt.Sprintf(bounds, quote(key.Name), q.subquery(), q.ranges.count)
}

// within returns the statement for what is left of a range. An ordered one has two more columns: the key, and its rank,
// which tells equal keys whose text differs.
func (q *query) within(split keyRange, at readPosition, selected string) (statement string, values []string) {
	key := "q." + quote(split.Column)
	switch {
	case split.Column == "" && !q.narrow:
		return q.text, q.params
	case split.Column == "":
		return fmt.Sprintf("SELECT %s FROM %s", selected, q.subquery()), q.params
	case !split.Ordered:
		return fmt.Sprintf("SELECT %s FROM %s WHERE %s IS NULL", selected, q.subquery(), key), q.params
	}
	conditions, values := []string{key + " IS NOT NULL"}, slices.Clone(q.params)
	compare := func(operator string, bound *string) {
		if bound != nil {
			values = append(values, *bound)
			conditions = append(conditions, key+operator+"$"+strconv.Itoa(len(values)))
		}
	}
	compare(" >= ", split.From)
	compare(" < ", split.Until)
	if at.Rows > 0 {
		compare(" > ", &at.After)
	}
	return fmt.Sprintf("SELECT %s, %s, rank() OVER (ORDER BY %[2]s ROWS CURRENT ROW) FROM %s WHERE %s ORDER BY %[2]s",
		selected, key, q.subquery(), strings.Join(conditions, " AND ")), values
}
