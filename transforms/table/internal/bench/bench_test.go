//go:build unix

package bench

import (
	"cmp"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/cputime"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

type (
	row  = sdk.KV[int64, int64]
	rows = table.Table[row]
)

func key(r row) int64   { return r.Key }
func value(r row) int64 { return r.Value }

const changesPerTick = 1000

// updated is a table that is loaded with n rows, and then has the values of random rows replaced by others below n.
func updated(p *sdk.Pipeline, n, updates int) rows {
	return table.FromUpserts(stream(p, n+updates, changesPerTick, func(i int) table.Upsert[int64, int64] {
		id := i
		if i >= n {
			id = scatter(-i, n)
		}
		return table.Upsert[int64, int64]{Key: int64(id), Row: int64(scatter(i, n)), Version: int64(i)}
	}))
}

func sum(j transforms.Joined[int64, int64]) int64 { return j.Left + j.Right }

func drain(t rows, each func(*sdk.Context)) {
	sdk.ParDo(table.ToRetractions(t), func(ctx *sdk.Context, _ table.Change[row], _ *sdk.Emitter[struct{}]) error {
		each(ctx)
		return nil
	})
}

type query struct {
	name  string
	build func(t rows, n int) rows
}

// BenchmarkTableSize compares the cost of an update in tables of two sizes. A group or a join key has about ten
// rows in both. That favours the small table, in which more of a tick's updates share a group.
func BenchmarkTableSize(b *testing.B) {
	for _, q := range []query{
		{"count", func(t rows, _ int) rows {
			return table.Aggregate(t, func(r row) int64 { return r.Value / 10 }, table.Count[row]())
		}},
		{"min", func(t rows, _ int) rows {
			return table.Aggregate(t, func(r row) int64 { return r.Key / 10 }, table.Min(value))
		}},
		{"join", func(t rows, n int) rows {
			names := table.FromStream(stream(t.Pipeline(), n/10, changesPerTick/10, func(i int) row { return row{Key: int64(i), Value: int64(i)} }))
			return table.MapValues(table.Join(table.Map(t, func(r row) row { return row{Key: r.Value / 10, Value: r.Key} }), names), sum)
		}},
	} {
		b.Run(q.name, func(b *testing.B) {
			medians(b, func() map[string]float64 {
				small, large := costOfUpdate(b, q, 10_000), costOfUpdate(b, q, 10_000_000)
				return map[string]float64{"10k-ns/update": small, "10M-ns/update": large, "ratio": large / small}
			})
		})
	}
}

// costOfUpdate starts its clock at the first result after loading, once the garbage of that is collected.
func costOfUpdate(b *testing.B, q query, n int) float64 {
	const updates = 2_000_000
	loaded := sdk.Time(n / changesPerTick * 1000)
	var start, end time.Duration
	var first, last sdk.Time
	run(b, func(p *sdk.Pipeline) {
		drain(q.build(updated(p, n, updates), n), func(ctx *sdk.Context) {
			if ctx.Due() < loaded || ctx.Due() == last {
				return
			}
			if last = ctx.Due(); first == 0 {
				runtime.GC()
				first, start = last, cputime.Used()
			}
			end = cputime.Used()
		})
	})
	measured := int(last-first) / 1000 * changesPerTick
	if measured < updates*99/100 {
		b.Fatalf("results came for only %d of %d updates", measured, updates)
	}
	return float64(end-start) / float64(measured)
}

// BenchmarkHotKey loads all rows under one key and updates as many. Quadratic work would give a ratio of 10.
func BenchmarkHotKey(b *testing.B) {
	hot := func(t rows) rows { return table.Map(t, func(r row) row { return row{Value: r.Value} }) }
	for _, q := range []query{
		{"min", func(t rows, _ int) rows { return table.Aggregate(hot(t), key, table.Min(value)) }},
		{"top", func(t rows, _ int) rows { return table.Top(hot(t), 10, cmp.Compare[int64]) }},
		{"join", func(t rows, _ int) rows {
			return table.MapValues(table.Join(hot(t), table.FromStream(sdk.Create(t.Pipeline(), []row{{}}))), sum)
		}},
	} {
		cost := func(b *testing.B, n int) float64 {
			results := 0
			spent := run(b, func(p *sdk.Pipeline) { drain(q.build(updated(p, n, n), n), func(*sdk.Context) { results++ }) })
			if results == 0 {
				b.Fatal("the query has no results")
			}
			return float64(spent) / float64(2*n)
		}
		b.Run(q.name, func(b *testing.B) {
			medians(b, func() map[string]float64 {
				small, large := cost(b, 100_000), cost(b, 1_000_000)
				return map[string]float64{"100k-ns/change": small, "1M-ns/change": large, "ratio": large / small}
			})
		})
	}
}

// BenchmarkGroupedCount counts string keys into upserts, against a loop over Go maps.
func BenchmarkGroupedCount(b *testing.B) {
	const n = 10_000_000
	for _, c := range []struct{ keys, perTick int }{{10_000, 1_000_000}, {10_000, 100_000}, {10_000, 10_000}, {1_000_000, 1_000_000}} {
		b.Run(fmt.Sprintf("keys=%d/perTick=%d", c.keys, c.perTick), func(b *testing.B) {
			names := make([]string, c.keys)
			for i := range names {
				names[i] = fmt.Sprint("user-", i)
			}
			name := func(i int) string { return names[scatter(i, len(names))] }
			medians(b, func() map[string]float64 {
				var published int64
				spent := run(b, func(p *sdk.Pipeline) {
					counts := table.Aggregate(table.FromStream(stream(p, n, c.perTick, name)), func(s string) string { return s }, table.Count[string]())
					sdk.ParDo(table.ToUpserts(counts), func(_ *sdk.Context, u table.Upsert[string, int64], _ *sdk.Emitter[struct{}]) error {
						published += u.Row
						return nil
					})
				})
				start := cputime.Used()
				if want := countByHand(n, c.perTick, name); published != want {
					b.Fatalf("the published counts add up to %d, want %d", published, want)
				}
				return map[string]float64{"Mrows/cpu-s": n / spent.Seconds() / 1e6, "byhand-Mrows/cpu-s": n / (cputime.Used() - start).Seconds() / 1e6}
			})
		})
	}
}

// countByHand returns the sum of the counts that each tick has changed.
func countByHand(n, perTick int, name func(int) string) (published int64) {
	counts, added := map[string]int64{}, map[string]int64{}
	for first := 0; first < n; first += perTick {
		for i := first; i < first+perTick; i++ {
			added[name(i)]++
		}
		for key, more := range added {
			counts[key] += more
			published += counts[key]
		}
		clear(added)
	}
	return published
}
