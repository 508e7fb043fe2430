//go:build unix

package growth

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

// event is a row of every table. V is scattered widely, and Few has five values.
type event struct {
	ID, K, V, Few int64
	S             string
	Ts            time.Time
}

// shape is how the rows of a run come.
type shape struct {
	name string
	// rowsPerKey is 0 for one hot key. rowsPerTick is 0 for bounded input.
	rowsPerKey, rowsPerTick int
}

var (
	hot     = shape{"hot", 0, 2}
	spread  = shape{"spread", 8, 20}
	bounded = shape{"bounded", 0, 0}
)

// scatter is a number below a billion that looks random and follows from i.
func scatter(i int) int64 {
	x := uint64(i+1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return int64(x>>32) % 1e9
}

// at returns the time of row i. A tick is a second long.
func (s shape) at(i int) sdk.Time { return sdk.Time(i * 1000 / max(s.rowsPerTick, 2)) }

// event returns row i of n. Each table has a salt of its own.
func (s shape) event(i, n, salt int) event {
	v := scatter(i + salt*n)
	e := event{ID: int64(i), V: v, Few: v % 5, S: strconv.Itoa(i), Ts: s.at(i).UTC()}
	if s.rowsPerKey > 0 {
		e.K = int64(i % max(n/s.rowsPerKey, 1))
	}
	return e
}

// change is for the table that updates, in which every fourth change deletes one of the recent rows.
func (s shape) change(i, n int) table.Change[event] {
	if i%4 == 3 && i > 8 {
		return table.Change[event]{Op: table.Delete, Row: s.event(i-5, n, 2)}
	}
	return table.Change[event]{Op: table.Insert, Row: s.event(i, n, 2)}
}

// session has those of these tables that a query reads: a and b, which append; u, which updates; and fixed and small, which are always bounded.
func (s shape) session(p *sdk.Pipeline, query string, n int) *sql.Session {
	session := sql.NewSession(sqlio.Blackhole())
	words := strings.FieldsFunc(query, func(r rune) bool { return !unicode.IsLetter(r) })
	add := func(name string, in shape, rows, salt int) {
		if slices.Contains(words, name) {
			sql.RegisterStream(session, name, read(p, in, rows, func(i int) event { return s.event(i, n, salt) }), sql.TimeColumn("ts"))
		}
	}
	add("a", s, n, 0)
	add("b", s, n, 1)
	add("fixed", bounded, n, 3)
	add("small", bounded, 3, 4)
	if slices.Contains(words, "u") {
		sql.RegisterTable(session, "u", table.FromRetractions(read(p, s, n, func(i int) table.Change[event] { return s.change(i, n) })), sql.TimeColumn("ts"))
	}
	return session
}

func read[T any](p *sdk.Pipeline, s shape, n int, element func(i int) T) sdk.PCollection[T] {
	return sdk.Read(p, sdk.Source[int, int, T]{
		Unbounded: s.rowsPerTick > 0, Timed: true, Finite: true,
		Splits: func(context.Context) ([]int, error) { return []int{0}, nil },
		Open: func(_ context.Context, _, from int) (sdk.Reader[int, T], error) {
			return &reader[T]{s, element, from, n}, nil
		},
	})
}

type reader[T any] struct {
	shape
	element   func(i int) T
	next, end int
}

func (r *reader[T]) Read(_ context.Context, fetch *sdk.Fetch[T]) error {
	for ; r.next < r.end && !fetch.Full(); r.next++ {
		fetch.AddAt(r.element(r.next), r.at(r.next))
	}
	if r.next == r.end {
		return io.EOF
	}
	if r.rowsPerTick > 0 {
		fetch.Advance(r.at(r.next))
	}
	return nil
}

func (r *reader[T]) Position() int { return r.next }
func (r *reader[T]) Close() error  { return nil }
