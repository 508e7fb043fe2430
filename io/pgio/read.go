package pgio

import (
	"context"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/io/internal/untyped"
	"github.com/penstock-go/penstock/sdk"
)

type params []string

func (params) OptionName() string { return "Params" }

// Params gives the query of [Read] the values of $1, $2 and so on. Postgres reads each as the type that its place needs.
func Params(values ...string) sdk.Option { return params(values) }

// Read returns the rows of a query, which runs in a read-only transaction. The query may have more columns than T has
// fields, and a T that is no struct takes the only one. It takes [Params], [Ranges], sdk.EventTime and sdk.DeadLetters.
//
// Without Ranges, a read that is interrupted runs the query again and passes over the rows that it has had. If those
// are not the same, it fails.
func Read[T any](p *sdk.Pipeline, dsn, statement string, opts ...sdk.Option) sdk.PCollection[T] {
	q, opts := newQuery(p, dsn, statement, opts)
	return sdk.PCollection[T](read(p, q, structCodec(p, reflect.TypeFor[T]()), opts))
}

func newQuery(p *sdk.Pipeline, dsn, statement string, opts []sdk.Option) (_ *query, rest []sdk.Option) {
	q := &query{server: server{dsn: dsn}, text: strings.TrimRight(statement, "; \t\r\n")}
	q.params, opts = sdk.TakeOption(opts, params(nil))
	q.ranges, opts = sdk.TakeOption(opts, ranges{count: 1})
	if q.ranges.count < 1 || q.ranges.count > maxRanges || q.ranges.count > 1 && q.ranges.column == "" {
		p.Errorf("Ranges needs a column, and a count from 1 to %d", maxRanges)
	}
	if q.text == "" {
		p.Errorf("the query is empty")
	}
	return q, opts
}

func read(p *sdk.Pipeline, q *query, rows codec, opts []sdk.Option) graph.Collection {
	return untyped.Read(p, rows.elem, sdk.Source[keyRange, readPosition, untyped.Record]{
		Splits: func(ctx context.Context) ([]keyRange, error) {
			splits, err := q.split(ctx)
			return splits, failure("finding the query's ranges", err)
		},
		Open: func(ctx context.Context, split keyRange, from readPosition) (sdk.Reader[readPosition, untyped.Record], error) {
			r := &rowReader{split: split, at: from}
			return r, failure(runningQuery, r.open(ctx, q, rows))
		},
	}, append([]sdk.Option{sdk.Kind("ReadPostgres")}, opts...))
}

const runningQuery = "running the query"

// readPosition is how far a range has been read.
type readPosition struct {
	// Rows counts the rows so far. Where they have no order, Digest is the sum of their checksums.
	Rows, Digest uint64
	// After is the last key of an ordered range, all of whose rows have been read.
	After string
}

type rowReader struct {
	split  keyRange
	at     readPosition
	conn   *pgconn.PgConn
	result *pgconn.ResultReader
	// more says that result has a row that has not been taken.
	more bool
	// rank is that of the last row's key, in an ordered range.
	key, rank []byte

	columns []column
	places  []int
	cells   [][]byte
	decode  decoder
}

func (r *rowReader) open(ctx context.Context, q *query, rows codec) (err error) {
	var columns []column
	if r.conn, columns, err = q.begin(ctx); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			hangUp(r.conn)
		}
	}()
	if r.places, err = findAll(rows.wanted, columns); err != nil {
		return err
	}
	r.columns, r.cells, r.key = pick(columns, r.places), make([][]byte, len(r.places)), []byte(r.at.After)
	r.decode = rows.decoder(r.columns)
	selected := "q.*"
	if q.narrow && len(r.columns) > 0 {
		selected = listed(r.columns, func(c column) string { return "q." + quote(c.Name) })
		for i := range r.places {
			r.places[i] = i
		}
	}
	filtered := q.filtered(columns, r.conn.ParameterStatus("server_encoding") == "UTF8")
	if filtered != q && !r.split.Ordered {
		// A bitmap scan can still use an index, and keeps the rows in the table's order, by which ties are broken and a read resumes.
		if err := execute(ctx, r.conn, "SET LOCAL enable_indexscan = off"); err != nil {
			return err
		}
	}
	statement, values := filtered.within(r.split, r.at, selected)
	r.result = r.conn.ExecParams(ctx, statement, cellsOf(values), nil, nil, nil)
	r.more = r.result.NextRow()
	if r.split.Ordered {
		return nil
	}
	return r.passOver()
}

var errChanged = errors.New("the read was interrupted, and the query now starts with other rows than it did; " +
	"read it with pgio.Ranges, which can go on from a key, or give it an ORDER BY")

// passOver takes the rows that have been read before.
func (r *rowReader) passOver() error {
	var again readPosition
	for ; r.more && again.Rows < r.at.Rows; r.more = r.result.NextRow() {
		again.Rows, again.Digest = again.Rows+1, again.Digest+checksum(r.result.Values())
	}
	if again == r.at {
		return nil
	}
	if !r.more {
		if _, err := r.result.Close(); err != nil {
			return err
		}
	}
	return errChanged
}

var (
	checksumTable     = crc64.MakeTable(crc64.ECMA)
	cellEnd, nullMark = []byte{0}, []byte{0xff}
)

func checksum(cells [][]byte) (sum uint64) {
	for _, cell := range cells {
		if cell == nil {
			cell = nullMark
		}
		sum = crc64.Update(crc64.Update(sum, checksumTable, cell), checksumTable, cellEnd)
	}
	return sum
}

func (r *rowReader) Read(_ context.Context, fetch *untyped.Fetch) error {
	for ; r.more; r.more = r.result.NextRow() {
		values := r.result.Values()
		if r.split.Ordered {
			// A fetch holds all the rows of a key, since the next reader would start after it.
			if key, rank := values[len(values)-2], values[len(values)-1]; string(rank) != string(r.rank) {
				if fetch.Full() {
					return nil
				}
				r.key, r.rank = append(r.key[:0], key...), append(r.rank[:0], rank...)
			}
		} else if fetch.Full() {
			return nil
		} else {
			r.at.Digest += checksum(values)
		}
		if err := r.take(values, fetch); err != nil {
			return err
		}
	}
	if _, err := r.result.Close(); err != nil {
		return failure(runningQuery, err)
	}
	return io.EOF
}

func (r *rowReader) take(values [][]byte, fetch *untyped.Fetch) error {
	r.at.Rows++
	for i, place := range r.places {
		r.cells[i] = values[place]
	}
	row, err := r.decode(r.cells)
	if err == nil {
		untyped.AddCopy(fetch, row)
		return nil
	}
	place := "the query's row " + strconv.FormatUint(r.at.Rows, 10)
	if r.split.Ordered {
		place = fmt.Sprintf("the query's row with %s=%q", r.split.Column, r.key)
	}
	return fetch.Reject(printCells(r.columns, r.cells), place, err)
}

func (r *rowReader) Position() readPosition {
	r.at.After = string(r.key)
	return r.at
}

func (r *rowReader) Close() error {
	hangUp(r.conn)
	return nil
}
