package sqlio

import (
	"context"
	"io"
	"math"
	"slices"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

const endless = math.MaxInt64

// Datagen returns the connector "datagen", whose rows are random or count up.
func Datagen() connector.Connector {
	return connector.Connector{Name: "datagen", Source: func(t connector.Table) (connector.Source, error) {
		g := newGenerator(t)
		return connector.Source{Finite: g.perSecond == 0, Estimate: g.estimate, Read: g.read}, nil
	}}
}

type generator struct {
	fields []field
	rows   int64
	// perSecond is 0 for no limit.
	perSecond int64
}

func newGenerator(t connector.Table) *generator {
	const rowsKey, rateKey, defaultRate = "number-of-rows", "rows-per-second", 10_000
	o := t.Options
	g := &generator{rows: between(o, rowsKey, endless, 0, endless)}
	for _, column := range t.Columns {
		f, rows := newField(o, "fields."+column.Name, column.Type)
		g.fields, g.rows = append(g.fields, f), min(g.rows, rows)
	}
	g.perSecond = between(o, rateKey, 0, 1, math.MaxInt64)
	switch {
	case g.rows == endless && t.Batch:
		o.Refuse(rowsKey, "is required in batch mode, unless a column is a sequence")
	case t.Batch:
		g.perSecond = 0
	case g.rows == endless && g.perSecond == 0:
		g.perSecond = defaultRate
	}
	return g
}

func (g *generator) estimate(context.Context) (connector.Statistics, error) {
	return connector.Statistics{Rows: g.rows}, nil
}

// between reads a whole number that, if it is given, must lie in a range.
func between(o *connector.Options, key string, fallback, least, most int64) int64 {
	n := o.Int(key, fallback)
	if _, given := o.Lookup(key); given && (n < least || n > most) {
		o.Refuse(key, "is %d, and must be from %d to %d", n, least, most)
		return fallback
	}
	return n
}

func (g *generator) read(p *sdk.Pipeline, scan connector.Scan) sdk.PCollection[connector.Record] {
	opts, stream := slices.Concat(scan.Options, []sdk.Option{sdk.Named("Generate")}), scan.Replay || g.perSecond > 0
	if stream {
		opts = append(opts, scan.StreamOptions...)
	}
	return sdk.Read(p, sdk.Source[int, int64, connector.Record]{
		Unbounded: stream, Finite: stream && g.rows != endless,
		Splits: func(context.Context) ([]int, error) { return []int{0}, nil },
		Open: func(_ context.Context, _ int, from int64) (sdk.Reader[int64, connector.Record], error) {
			return &generatorReader{generator: g, columns: scan.Columns, first: from, next: from}, nil
		},
	}, opts...)
}

type generatorReader struct {
	*generator
	columns     []int
	first, next int64
	began       time.Time
}

func (r *generatorReader) Read(_ context.Context, fetch *sdk.Fetch[connector.Record]) error {
	now := fetch.Clock().Now()
	if r.began.IsZero() {
		r.began = now
	}
	for due := now.Sub(r.began).Seconds() * float64(r.perSecond); r.next < r.rows; r.next++ {
		if r.perSecond > 0 && float64(r.next-r.first) > due {
			fetch.CaughtUp()
			return nil
		}
		if fetch.Full() {
			return nil
		}
		values := make(row.Row, len(r.columns))
		for i, column := range r.columns {
			values[i] = r.fields[column](r.next, now)
		}
		fetch.Add(connector.Record{Row: values})
	}
	return io.EOF
}

func (r *generatorReader) Position() int64 { return r.next }
func (r *generatorReader) Close() error    { return nil }
