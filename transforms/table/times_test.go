package table_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

// A row's value is its event time, and each query makes values that are the times that its rows must have. None may be late
// for a window after the query that is much shorter than a tick.
func TestRowsKeepTheirTimes(t *testing.T) {
	type rows = table.Table[pair]
	type both = transforms.Joined[int, int]
	left, later := func(j both) int { return j.Left }, func(j both) int { return max(j.Left, j.Right) }
	// The tick is a second, and rows are some units apart.
	const unit = 40 * time.Millisecond
	queries := map[string]func(a, b, fixed rows) rows{
		"UnionAll": func(a, b, _ rows) rows {
			return table.UnionAll(table.Filter(a, func(r pair) bool { return r.Key > 0 }), b)
		},
		"Join":    func(a, b, _ rows) rows { return table.MapValues(table.Join(a, b), later) },
		"look-up": func(a, _, fixed rows) rows { return table.MapValues(table.Join(a, fixed), left) },
		"LeftJoin": func(a, _, fixed rows) rows {
			return table.MapValues(table.LeftJoin(a, fixed), func(j transforms.Joined[int, transforms.Optional[int]]) int { return j.Left })
		},
		"distinct pairs": func(a, b, _ rows) rows {
			return table.Distinct(table.MapValues(table.Join(a, b), later))
		},
		"AntiJoin":  func(a, _, fixed rows) rows { return table.AntiJoin(a, fixed) },
		"Distinct":  func(a, _, _ rows) rows { return table.Distinct(a) },
		"Intersect": func(a, b, _ rows) rows { return table.IntersectAll(a, b) },
		"Take":      func(a, _, _ rows) rows { return table.Take(a, 3, cmp.Compare[int]) },
		"Earliest":  func(a, _, _ rows) rows { return table.Earliest(a, at) },
		"TemporalJoin": func(a, b, _ rows) rows {
			return table.MapValues(table.TemporalJoin(a, at, table.VersionsOf(b, at)), left)
		},
		"IntervalJoin": func(a, b, _ rows) rows {
			return table.MapValues(table.IntervalJoin(a, b, table.Between(at, at, -5*unit, 5*unit)), later)
		},
		"Over": func(a, _, _ rows) rows {
			return table.MapValues(table.Over(a, at, table.RunningRows(), table.Count[int]()), func(r table.Pair[int, int64]) int { return r.First })
		},
	}
	for _, windows := range []window.Windows{window.Fixed(7 * unit), window.Sliding(8*unit, 4*unit), window.Sessions(4 * unit)} {
		queries[fmt.Sprint("windows ", len(queries))] = func(a, _, _ rows) rows {
			counts := table.AggregateWindows(a, key, func(r pair) time.Time { return at(r.Value) }, windows, table.Count[pair]())
			return table.Map(counts, func(r sdk.KV[table.Windowed[int], int64]) pair {
				return pair{Key: r.Key.Key, Value: int(r.Key.Window.End) - 1}
			})
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		var scripts [2]sdktest.Script[pair]
		var lists [2][]pair
		apart := rapid.SampledFrom([]int{1, 40, 250, 1000}).Draw(t, "milliseconds apart")
		for side := range scripts {
			watermark := 0
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, 47), 0, 20).Draw(t, "rows") {
				watermark += n % 4 * apart
				row := pair{Key: n / 4 % 3, Value: watermark + n/12*apart}
				scripts[side].Watermark(sdk.Time(watermark)).Add(sdk.Time(row.Value), row)
				lists[side] = append(lists[side], row)
			}
		}
		bounded := rapid.IntRange(0, 4).Draw(t, "input") == 4
		result := proptest.Run(t, func(p *sdk.Pipeline) {
			read := func(side int) rows {
				if bounded {
					return table.FromStream(transforms.WithEventTime(sdk.Create(p, lists[side]), func(r pair) time.Time { return at(r.Value) }))
				}
				return table.FromStream(scripts[side].Stream(p))
			}
			a, b, fixed := read(0), read(1), table.FromStream(sdk.Create(p, []pair{{Key: 0}, {Key: 1}}))
			for name, query := range queries {
				out := table.ToAppend(query(a, b, fixed))
				sdk.ParDo(window.Into(out, window.Fixed(unit)), func(ctx *sdk.Context, r pair, _ *sdk.Emitter[pair]) error {
					if ctx.Time() != sdk.Time(r.Value) || ctx.Due() != ctx.Time() {
						return fmt.Errorf("%s gives %v the time %d, and makes it due at %d", name, r, ctx.Time(), ctx.Due())
					}
					return nil
				})
			}
		})
		if late := result.Counter(sdk.MetricLateRows); late != 0 {
			t.Errorf("%d rows are late", late)
		}
	})
}

// Sessions show any change of a row's time, whatever the tick.
func TestSessionsAreTheSameAfterATable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const gap = 30 * time.Second
		var script sdktest.Script[pair]
		now := 0
		for _, step := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 1900, 29_200, 29_999, 30_000, 30_700}), 1, 12).Draw(t, "steps") {
			now += step
			script.Watermark(sdk.Time(now)).Add(sdk.Time(now), pair{Value: now})
		}
		var plain, appended, joined sdktest.Collector[sdktest.Stamped[sdk.KV[int, int64]]]
		tick := rapid.SampledFrom([]time.Duration{time.Second, time.Minute}).Draw(t, "tick")
		proptest.Run(t, func(p *sdk.Pipeline) {
			sessions := func(in sdk.PCollection[pair]) sdk.PCollection[sdktest.Stamped[sdk.KV[int, int64]]] {
				return sdktest.WithStamps(transforms.CountPerKey(window.Into(in, window.Sessions(gap))))
			}
			in := script.Stream(p)
			rows, fixed := table.FromStream(in), table.FromStream(sdk.Create(p, []pair{{}}))
			plain.Collect(sessions(in))
			appended.Collect(sessions(table.ToAppend(rows)))
			joined.Collect(sessions(table.ToAppend(table.MapValues(table.Join(rows, fixed), func(j transforms.Joined[int, int]) int { return j.Left }))))
		}, direct.BatchInterval(tick))
		// One task puts out the sessions of a key, in order.
		if want := plain.Values(); len(want) == 0 || !slices.Equal(appended.Values(), want) || !slices.Equal(joined.Values(), want) {
			t.Errorf("the sessions are\n%v\nand after a table\n%v\nand after a join\n%v", want, appended.Values(), joined.Values())
		}
	})
}

func TestAJoinNetsRowsWhoseStampsDoNotShow(t *testing.T) {
	const n = 100
	var visits atomic.Int64
	visit := table.On(func(_, _ int) bool { return visits.Add(1) > 0 })
	sdktest.Run(t, func(p *sdk.Pipeline) {
		// All rows are in one tick, and the equal ones come last.
		var distinct, equal sdktest.Script[pair]
		var all []pair
		for i := range n {
			all = append(all, pair{Value: i})
			distinct.Add(sdk.Time(i), all[i])
			equal.Add(sdk.Time(n+i), pair{})
		}
		left, right := table.FromStream(distinct.Stream(p)), table.FromStream(equal.Stream(p))
		pairs := table.MapValues(table.Join(left, right, visit), func(j transforms.Joined[int, int]) int { return j.Left })
		counts := table.AggregateWindows(pairs, key, func(r pair) time.Time { return at(r.Value) }, window.Fixed(time.Second), table.Count[pair]())
		sdktest.Equal(table.ToAppend(table.Values(counts)), n*n)
		sdktest.Equal(table.ToAppend(table.SemiJoin(left, right, visit)), all...)
		sdktest.Equal(table.ToAppend(table.Distinct(pairs)), all...)
	})
	if visits.Load() > 2*n {
		t.Errorf("two joins of %d rows with as many equal ones have tested %d pairs", n, visits.Load())
	}
}

func TestUpsertsFromBatchesNeedVersionsWithinATick(t *testing.T) {
	type upsert = table.Upsert[int, string]
	build := func(p *sdk.Pipeline, apart sdk.Time, first, second upsert, opts ...sdk.Option) sdk.PCollection[sdk.KV[int, string]] {
		in := new(sdktest.Script[upsert]).Add(0, first).Add(apart, second).Stream(p)
		dead := sdk.NewDeadLetters(p)
		rows := table.FromUpserts(transforms.FlatMap(transforms.Batch(in, 2, opts...), itself[[]upsert]), dead)
		sdktest.Equal(dead.Collection())
		return table.ToFinal(rows)
	}
	shipped, paid := upsert{Row: "shipped"}, upsert{Row: "paid"}
	for _, second := range []upsert{paid, {Op: table.Delete}} {
		err := sdktest.RunError(t, func(p *sdk.Pipeline) { build(p, 1, shipped, second) })
		if !strings.Contains(err.Error(), "give each upsert a Version") {
			t.Errorf("the error does not name the way out: %v", err)
		}
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		row := func(u upsert) sdk.KV[int, string] { return sdk.KV[int, string]{Value: u.Row} }
		sdktest.Equal(build(p, 1, upsert{Row: "paid", Version: 2}, upsert{Row: "shipped", Version: 1}), row(paid))
		sdktest.Equal(build(p, 1, shipped, shipped), row(shipped))
		sdktest.Equal(build(p, 5000, shipped, paid, transforms.MaxWait(time.Hour)), row(paid))
		sdktest.Equal(build(p, 1, paid, shipped, transforms.MixTimes()), row(shipped))
	})
}
