package pgio

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// column is one of a table or of a query's result. Of a query's, only Name and Type are known.
type column struct {
	Name string
	// Type is the OID of the type, or of a domain's base type, and TypeName is its name for a cast.
	Type     uint32
	TypeName string
	// Declared and Modifier are the type as the table has it.
	Declared           uint32
	Modifier           int32
	Number             int16
	NotNull, Generated bool
	InPrimaryKey       bool
	// InIdentity says that the log names a row by this column, unless it has the whole row.
	InIdentity bool
}

func columnName(c column) string   { return c.Name }
func quotedColumn(c column) string { return quote(c.Name) }

// relation is a table as the catalog has it.
type relation struct {
	name    tableName
	oid     uint32
	columns []column
	// kind, persistence and identity are pg_class's relkind, relpersistence and relreplident.
	kind, persistence, identity string
	// copyable says that COPY does what INSERT would. It refuses views and row security, may refuse a foreign table, and passes over rules.
	copyable bool
}

const relationQuery = `SELECT c.oid, n.nspname, c.relname, c.relkind::text, c.relpersistence::text, c.relreplident::text,
		c.relkind IN ('r', 'p') AND NOT row_security_active(c.oid) AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '3')
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass($1)`

// An index's columns after its indnkeyatts are only included, and no part of the key. A domain may stand on another.
const columnsQuery = `SELECT a.attname, b.oid, format_type(b.oid, -1), a.atttypid, a.atttypmod, a.attnum, a.attnotnull, a.attgenerated <> '',
		EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]) AND i.indisprimary),
		EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]) AND i.indimmediate
			AND CASE c.relreplident WHEN 'i' THEN i.indisreplident WHEN 'n' THEN false ELSE i.indisprimary END)
	FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid, LATERAL (
		WITH RECURSIVE chain AS (SELECT oid, typbasetype FROM pg_type WHERE oid = a.atttypid
			UNION ALL SELECT t.oid, t.typbasetype FROM chain JOIN pg_type t ON t.oid = chain.typbasetype)
		SELECT oid FROM chain WHERE typbasetype = 0) b
	WHERE c.oid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

func describe(ctx context.Context, conn *pgx.Conn, name tableName) (r relation, err error) {
	err = conn.QueryRow(ctx, relationQuery, name.String()).Scan(&r.oid, &r.name.schema, &r.name.name, &r.kind, &r.persistence, &r.identity, &r.copyable)
	if errors.Is(err, pgx.ErrNoRows) {
		return r, fmt.Errorf("there is no table %v; names are taken in their exact case", name)
	}
	if err != nil {
		return r, err
	}
	rows, _ := conn.Query(ctx, columnsQuery, r.oid) // CollectRows gives the error.
	r.columns, err = pgx.CollectRows(rows, pgx.RowToStructByPos[column])
	return r, err
}

// wanted names the column that a field, or a column in Penstock's SQL, stands for.
type wanted struct {
	// name is empty for a value that is no struct, which takes the only column there is.
	name  string
	exact bool
}

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// find prefers a column that is spelled just as it is wanted.
func (w wanted) find(columns []column) (int, error) {
	var same, alike []int
	for i, c := range columns {
		if c.Name == w.name || w.name == "" {
			same = append(same, i)
		} else if !w.exact && fold(c.Name) == fold(w.name) {
			alike = append(alike, i)
		}
	}
	if same == nil {
		same = alike
	}
	switch names := mapped(columns, columnName); {
	case len(same) == 1:
		return same[0], nil
	case w.name == "":
		return 0, fmt.Errorf("a value that is no struct needs exactly one column, and there are %q; use a struct whose fields name the columns", names)
	case same == nil:
		return 0, fmt.Errorf("no column matches %q; there are %q", w.name, names)
	default:
		return 0, fmt.Errorf("several columns match %q; there are %q", w.name, names)
	}
}

// findAll returns the place of each wanted column.
func findAll(all []wanted, columns []column) (places []int, err error) {
	places = make([]int, len(all))
	for i, w := range all {
		if places[i], err = w.find(columns); err != nil {
			return nil, err
		}
		if earlier := slices.Index(places[:i], places[i]); earlier >= 0 {
			return nil, fmt.Errorf("both %q and %q match the column %q", all[earlier].name, w.name, columns[places[i]].Name)
		}
	}
	return places, nil
}

func pick[T any](items []T, places []int) []T {
	return mapped(places, func(place int) T { return items[place] })
}

func columnsWhere(columns []column, keep func(column) bool) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !keep(c) })
}

// A codec converts between rows and cells, which are the text of their values, or nil for NULL.
// It is given the columns that it wants, in its order. The functions that it makes are each for one goroutine.
type codec struct {
	elem    reflect.Type
	wanted  []wanted
	decoder func(columns []column) decoder
	encoder func(columns []column) encoder
}

type (
	// A decoder keeps no cell. The row that it points at is valid until its next call.
	decoder func(cells [][]byte) (mem.Pointer, error)
	// An encoder fills in the cells, which are valid until its next call.
	encoder func(row mem.Pointer, cells [][]byte) error
)

func inColumn(c column, err error) error { return fmt.Errorf("column %q: %w", c.Name, err) }

// printCells describes a row for a dead letter.
func printCells(columns []column, cells [][]byte) string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = fmt.Sprintf("%s=%q", columns[i].Name, cell)
		if cell == nil {
			texts[i] = columns[i].Name + "=NULL"
		}
	}
	return strings.Join(texts, " ")
}
