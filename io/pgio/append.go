package pgio

import (
	"bytes"
	"context"
	"fmt"
	"reflect"

	"github.com/jackc/pgx/v5"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk"
)

// statementBytes is about the most that one statement carries. A transaction has as many as it needs.
const statementBytes = 4 << 20

// Append adds each element to a table or view that exists, exactly once, in transactions that hold whole ticks. Columns that T
// lacks get their defaults. A row that Postgres refuses fails the job. It takes [Interval] and [SinkID].
func Append[T any](in sdk.PCollection[T], dsn, table string, opts ...sdk.Option) {
	p := in.Pipeline()
	appendRows(in, server{dsn: dsn}, tableNamed(p, table), structCodec(p, reflect.TypeFor[T]()), opts)
}

func appendRows[T any](in sdk.PCollection[T], to server, name tableName, rows codec, opts []sdk.Option) {
	if len(rows.wanted) == 0 {
		in.Pipeline().Errorf("the rows have no columns")
	}
	writeInTransactions(in, to, name, rows.appendTo, "AppendPostgres", opts)
}

func (c codec) appendTo(ctx context.Context, conn *pgx.Conn, into relation, rows mem.View) error {
	places, err := findAll(c.wanted, into.columns)
	if err != nil {
		return err
	}
	columns := pick(into.columns, places)
	encode, cells := c.encoder(columns), make([][]byte, len(columns))
	if !into.copyable {
		inserts := newBatch(conn, fmt.Sprintf("INSERT INTO %v (%s) OVERRIDING SYSTEM VALUE %s", into.name, listed(columns, quotedColumn), givenRows(columns)), len(columns))
		for i := range rows.Len() {
			if err := encode(rows.At(i), cells); err != nil {
				return err
			}
			if err := inserts.add(ctx, cells); err != nil {
				return err
			}
		}
		return inserts.flush(ctx)
	}
	statement := fmt.Sprintf("COPY %v (%s) FROM STDIN", into.name, listed(columns, quotedColumn))
	var lines []byte
	for i := range rows.Len() {
		if err := encode(rows.At(i), cells); err != nil {
			return err
		}
		lines = appendLine(lines, cells)
		if len(lines) >= statementBytes || i == rows.Len()-1 {
			if _, err := conn.PgConn().CopyFrom(ctx, bytes.NewReader(lines), statement); err != nil {
				return err
			}
			lines = lines[:0]
		}
	}
	return nil
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// appendLine writes a row in the text format of COPY.
func appendLine(line []byte, cells [][]byte) []byte {
	for i, cell := range cells {
		if i > 0 {
			line = append(line, '\t')
		}
		if cell == nil {
			line = append(line, `\N`...)
		}
		for _, b := range cell {
			if escape := copyEscapes[b]; escape != 0 {
				line, b = append(line, '\\'), escape
			}
			line = append(line, b)
		}
	}
	return append(line, '\n')
}
