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
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/table"
)

// Upsert keeps a table that exists equal to a dynamic table, given that one's table.ToUpserts. Each transaction holds
// whole ticks, and is applied exactly once. Rows whose keys it is never given stay as they are.
//
// A K that is a struct names columns that have a unique index, and any other is the primary key. A V that is a struct
// names columns, which may include the key's, and any other is the only column beside the key.
// Of a key's upserts in a transaction, that with the greatest Version and Sequence counts, or else the last.
// A row that Postgres refuses fails the job. It takes [Interval] and [SinkID].
func Upsert[K, V any](in sdk.PCollection[table.Upsert[K, V]], dsn, tableName string, opts ...sdk.Option) {
	p := in.Pipeline()
	upsertRows(in, server{dsn: dsn}, tableNamed(p, tableName), structCodec(p, reflect.TypeFor[K]()), structCodec(p, reflect.TypeFor[V]()), opts)
}

func upsertRows[K, V any](in sdk.PCollection[table.Upsert[K, V]], to server, name tableName, keys, values codec, opts []sdk.Option) {
	if len(keys.wanted) == 0 {
		in.Pipeline().Errorf("the key has no columns")
	}
	writeInTransactions(in, to, name, newUpserter(reflect.TypeFor[table.Upsert[K, V]](), keys, values).write, "UpsertPostgres", opts)
}

// upserter writes the elements of one type of table.Upsert, whose Op comes first.
type upserter struct {
	keys, values          codec
	keyAt, rowAt, orderAt uintptr
}

func newUpserter(upsert reflect.Type, keys, values codec) upserter {
	offset := func(name string) uintptr {
		field, _ := upsert.FieldByName(name)
		return field.Offset
	}
	return upserter{keys, values, offset("Key"), offset("Row"), offset("Version")}
}

// order is laid out as the last two fields of a table.Upsert.
type order struct{ version, sequence int64 }

func (u upserter) orderOf(upsert mem.Pointer) order { return *(*order)(mem.Add(upsert, u.orderAt)) }

func (a order) before(b order) bool {
	return a.version < b.version || a.version == b.version && a.sequence < b.sequence
}

func (u upserter) findColumns(all []column) (keys, values []column, err error) {
	find := func(sought []wanted, forScalar func(column) bool) ([]column, error) {
		among := all
		if slices.Equal(sought, []wanted{{}}) {
			among = columnsWhere(all, forScalar)
		}
		places, err := findAll(sought, among)
		return pick(among, places), err
	}
	if keys, err = find(u.keys.wanted, func(c column) bool { return c.InPrimaryKey }); err != nil {
		return nil, nil, fmt.Errorf("for the primary key: %w", err)
	}
	if values, err = find(u.values.wanted, func(c column) bool { return !slices.Contains(keys, c) && !c.Generated }); err != nil {
		return nil, nil, fmt.Errorf("beside the key: %w", err)
	}
	return keys, values, nil
}

func (u upserter) write(ctx context.Context, conn *pgx.Conn, into relation, rows mem.View) error {
	keys, values, err := u.findColumns(into.columns)
	if err != nil {
		return err
	}
	encodeKey, encodeValue := u.keys.encoder(keys), u.values.encoder(values)
	keyCells, valueCells := make([][]byte, len(keys)), make([][]byte, len(values))
	latest, err := u.latestByKey(rows, encodeKey, keys)
	if err != nil {
		return err
	}
	others := columnsWhere(values, func(c column) bool { return !slices.Contains(keys, c) })
	otherPlaces := mapped(others, func(c column) int { return slices.Index(values, c) })
	// Deletes go first, to free the values of other unique columns.
	for _, deleting := range []bool{true, false} {
		batch := newBatch(conn, deleteStatement(into.name, keys), len(keys))
		if !deleting {
			batch = newBatch(conn, upsertStatement(into.name, keys, others), len(keys)+len(others))
		}
		var cells [][]byte
		for _, row := range latest {
			if deleting != (*(*table.Op)(row) == table.Delete) {
				continue
			}
			err := encodeKey(mem.Add(row, u.keyAt), keyCells)
			cells = append(cells[:0], keyCells...)
			if !deleting {
				err = errors.Join(err, encodeValue(mem.Add(row, u.rowAt), valueCells))
				for _, place := range otherPlaces {
					cells = append(cells, valueCells[place])
				}
			}
			if err == nil {
				err = batch.add(ctx, cells)
			}
			if err != nil {
				return err
			}
		}
		if err := batch.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

var errNullKey = errors.New("a key is NULL, which matches no row; filter such rows out, or give them another key")

// latestByKey leaves one upsert for each key, since one statement may not change a row twice.
func (u upserter) latestByKey(rows mem.View, encode encoder, columns []column) (latest []mem.Pointer, err error) {
	places, cells := make(map[string]int, rows.Len()), make([][]byte, len(columns))
	var line []byte
	for i := range rows.Len() {
		row := rows.At(i)
		if op := *(*table.Op)(row); op < table.Delete || op > table.Update {
			return nil, fmt.Errorf("an upsert has the unknown operation %v", op)
		}
		if err := encode(mem.Add(row, u.keyAt), cells); err != nil {
			return nil, err
		}
		if null := slices.IndexFunc(cells, func(cell []byte) bool { return cell == nil }); null >= 0 {
			return nil, inColumn(columns[null], errNullKey)
		}
		line = appendLine(line[:0], cells)
		if place, seen := places[string(line)]; !seen {
			places[string(line)], latest = len(latest), append(latest, row)
		} else if !u.orderOf(row).before(u.orderOf(latest[place])) {
			latest[place] = row
		}
	}
	return latest, nil
}

// givenRows selects rows from parameters that are each an array of a column's text. Its casts have no length,
// so a value that is too long is refused and not cut.
func givenRows(columns []column) string {
	var casts, arrays, names []string
	for i, c := range columns {
		casts = append(casts, fmt.Sprintf("c%d::%s", i, c.TypeName))
		arrays, names = append(arrays, fmt.Sprintf("unnest($%d::text[])", i+1)), append(names, fmt.Sprintf("c%d", i))
	}
	return fmt.Sprintf("SELECT %s FROM ROWS FROM (%s) given (%s)", strings.Join(casts, ", "), strings.Join(arrays, ", "), strings.Join(names, ", "))
}

func deleteStatement(name tableName, keys []column) string {
	return fmt.Sprintf("DELETE FROM %v WHERE (%s) IN (%s)", name, listed(keys, quotedColumn), givenRows(keys))
}

func upsertStatement(name tableName, keys, others []column) string {
	all, action := slices.Concat(keys, others), "NOTHING"
	if len(others) > 0 {
		action = "UPDATE SET " + listed(others, func(c column) string { return quote(c.Name) + " = EXCLUDED." + quote(c.Name) })
	}
	return fmt.Sprintf("INSERT INTO %v AS kept (%s) OVERRIDING SYSTEM VALUE %s ON CONFLICT (%s) DO %s",
		name, listed(all, quotedColumn), givenRows(all), listed(keys, quotedColumn), action)
}

// batch gathers rows for a statement that has [givenRows].
type batch struct {
	conn      *pgx.Conn
	statement string
	// arrays lack their closing brace.
	arrays [][]byte
}

func newBatch(conn *pgx.Conn, statement string, columns int) *batch {
	return &batch{conn, statement, make([][]byte, columns)}
}

func (b *batch) add(ctx context.Context, cells [][]byte) error {
	size := 0
	for i, cell := range cells {
		b.arrays[i] = appendElement(b.arrays[i], len(b.arrays[i]) == 0, cell)
		size += len(b.arrays[i])
	}
	if size < statementBytes {
		return nil
	}
	return b.flush(ctx)
}

func (b *batch) flush(ctx context.Context) error {
	if len(b.arrays[0]) == 0 {
		return nil
	}
	closed := mapped(b.arrays, func(array []byte) []byte { return append(array, '}') })
	_, err := b.conn.PgConn().ExecParams(ctx, b.statement, closed, nil, nil, nil).Close()
	for i := range closed {
		b.arrays[i] = closed[i][:0]
	}
	return err
}

// appendElement adds a cell to the text of an array, which the first one opens.
func appendElement(array []byte, first bool, cell []byte) []byte {
	separator := byte(',')
	if first {
		separator = '{'
	}
	array = append(array, separator)
	if cell == nil {
		return append(array, "NULL"...)
	}
	array = append(array, '"')
	for _, b := range cell {
		if b == '"' || b == '\\' {
			array = append(array, '\\')
		}
		array = append(array, b)
	}
	return append(array, '"')
}
