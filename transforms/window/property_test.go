package window_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

// keyedBits is the input and output of each transform under test.
type keyedBits = sdk.PCollection[sdk.KV[string, uint64]]

// union joins bits, and spoils the result if one comes twice.
func union(values []uint64) (all uint64) {
	for _, v := range values {
		if all&v != 0 {
			return 1 << 63
		}
		all |= v
	}
	return all
}

// rightRows are the rows that go to the right of a join.
const rightRows = 0b111111

func sides(in keyedBits) (left, right keyedBits) {
	return transforms.Filter(in, func(r sdk.KV[string, uint64]) bool { return r.Value&rightRows == 0 }),
		transforms.Filter(in, func(r sdk.KV[string, uint64]) bool { return r.Value&rightRows != 0 })
}

// aggregates all give the rows of each pane.
var aggregates = []func(keyedBits) keyedBits{
	func(in keyedBits) keyedBits { return transforms.SumPerKey(in) },
	func(in keyedBits) keyedBits { return transforms.MapValues(transforms.GroupByKey(in), union) },
	func(in keyedBits) keyedBits {
		add := func(sum *uint64, v uint64) { *sum += v }
		return transforms.CombinePerKey(in, sdk.Combiner[uint64, uint64, uint64]{Add: add, Merge: add, Result: func(sum uint64) uint64 { return sum }})
	},
	func(in keyedBits) keyedBits {
		return transforms.SumPerKey(keyedBits(op.AssignWindows(graph.Collection(in))))
	},
	// This one is last, since it alone does not keep the order of arrival.
	func(in keyedBits) keyedBits {
		return transforms.MapValues(transforms.CoGroupByKey(sides(in)), func(g transforms.Groups[uint64, uint64]) uint64 {
			return union(g.Left)&^rightRows | union(g.Right)&rightRows
		})
	},
}

// into returns the rows in their windows, and those that LateRows takes if the scenario has it.
func into[T any](s scenario, in sdk.PCollection[T], windows window.Windows) (rows, late sdk.PCollection[T]) {
	if !s.offersLate {
		return window.Into(in, windows, s.options()...), sdk.Empty[T](in.Pipeline())
	}
	output := sdk.NewOutput[T]()
	rows = window.Into(in, windows, append(s.options(), window.LateRows(output))...)
	return rows, output.Collection()
}

// run returns the output of a transform, once it has checked the rows that were too late.
func (s scenario) run(t *rapid.T, transform func(keyedBits) keyedBits) ([]sdktest.Stamped[sdk.KV[string, uint64]], *sdk.Result) {
	var out sdktest.Collector[sdk.KV[string, uint64]]
	var tooLate sdktest.Collector[uint64]
	result, err := s.runner.Run(proptest.Context(t), func(p *sdk.Pipeline) {
		var pairs sdk.PCollection[keyedRow]
		var late sdk.PCollection[row]
		key := func(r row) string { return r.Key }
		if s.paired {
			onTime, latePairs := into(s, transforms.KeyBy(s.read(p), key), s.ofPairs)
			pairs, late = onTime, transforms.Values(latePairs)
		} else {
			onTime, lateRows := into(s, s.read(p), s.windows)
			pairs, late = transforms.KeyBy(onTime, key), lateRows
		}
		if s.mayRekey {
			pairs = transforms.KeyBy(transforms.Values(pairs), key)
		}
		out.Collect(transform(transforms.MapValues(pairs, func(r row) uint64 { return r.Bit })))
		tooLate.Collect(transforms.Map(late, func(r row) uint64 { return r.Bit }))
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := union(tooLate.Values()), s.tooLate|s.unmerged; s.offersLate && got != want {
		t.Fatalf("the rows too late are %#x, want %#x", got, want)
	}
	if got, want := result.Counter(sdk.MetricLateRows), int64(bits.OnesCount64(s.tooLate|s.unmerged)); got != want {
		t.Fatalf("%d rows are counted as too late, want %d", got, want)
	}
	if got := result.Counter(sdk.MetricWindowlessRows); got != s.windowless {
		t.Fatalf("%d rows are in no window, want %d", got, s.windowless)
	}
	return out.Stamped(), result
}

func panesOf(out []sdktest.Stamped[sdk.KV[string, uint64]]) (panes []pane) {
	for _, e := range out {
		panes = append(panes, pane{e.Value.Key, e.Stamp.Window, e.Stamp.Pane, e.Value.Value})
	}
	return panes
}

func expect(t *rapid.T, got, want []pane) {
	t.Helper()
	lines := func(panes []pane) (lines []string) {
		for _, p := range panes {
			lines = append(lines, fmt.Sprintf("%s [%d, %d) %+v %#x", p.Key, p.Window.Start, p.Window.End, p.Pane, p.Rows))
		}
		slices.Sort(lines)
		return lines
	}
	if diff := gocmp.Diff(lines(want), lines(got)); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func change(panes []pane, edit func(*pane)) []pane {
	panes = slices.Clone(panes)
	for i := range panes {
		edit(&panes[i])
	}
	return panes
}

func unlabelled(panes []pane) []pane { return change(panes, func(p *pane) { p.Pane = sdk.Pane{} }) }

// expectTotals checks that panes add up to the final windows, whichever rows each has.
func (s scenario) expectTotals(t *rapid.T, panes []pane) {
	t.Helper()
	sums := change(s.totals, func(p *pane) { p.Rows = 0 })
	for _, p := range panes {
		at := slices.IndexFunc(s.totals, func(total pane) bool {
			inside := s.merge != nil && total.Window.Start <= p.Window.Start && p.Window.End <= total.Window.End
			return total.Key == p.Key && total.Rows&p.Rows != 0 && (inside || total.Window == p.Window)
		})
		if at < 0 || !s.accumulating && sums[at].Rows&p.Rows != 0 {
			t.Fatalf("the pane %+v is in no final window, or repeats rows", p)
		}
		sums[at].Rows |= p.Rows
	}
	expect(t, sums, s.totals)
}

func forEachKind(t *testing.T, check func(*rapid.T, windowing)) {
	for _, kind := range kinds {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) { check(t, drawWindowing(t, kind)) }))
	}
}

func TestAggregatesAgreeWithModel(t *testing.T) {
	forEachKind(t, func(t *rapid.T, w windowing) {
		aggregate := rapid.IntRange(0, len(aggregates)-1).Draw(t, "aggregate")
		w.mayRekey = w.mayRekey || aggregate == len(aggregates)-1
		s := drawScenario(t, w)
		s.shuffled = s.shuffled || aggregate == len(aggregates)-1
		out, result := s.run(t, aggregates[aggregate])
		got := panesOf(out)
		s.expectTotals(t, got)
		if size := func(p *pane) { p.Rows = uint64(bits.OnesCount64(p.Rows)) }; s.exact() {
			expect(t, got, s.panes)
		} else if s.merge == nil {
			expect(t, change(got, size), change(s.panes, size))
		}
		if missed := result.Counter(sdk.MetricExpiredWindows); s.merge == nil && missed != s.missed {
			t.Fatalf("late rows missed %d windows, want %d", missed, s.missed)
		}
		for _, e := range out {
			if w := e.Stamp.Window; !w.IsGlobal() && e.Stamp.Time != w.End-1 {
				t.Fatalf("a result of %v has the time %v", w, e.Stamp.Time)
			}
		}
	})
}

func TestLateRowsChangesNoSession(t *testing.T) {
	for _, kind := range []string{"sessions", "sessionsBy", "customMerging"} {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) {
			w := drawWindowing(t, kind)
			w.paired, w.mayRekey, w.offersLate = true, false, false
			s := drawScenario(t, w)
			without, plain := s.run(t, aggregates[0])
			s.offersLate = true
			with, offered := s.run(t, aggregates[0])
			s.expectTotals(t, panesOf(with))
			// A delay can start later for a row that was in doubt.
			if s.exact() && !w.trigger.timed() {
				expect(t, panesOf(with), panesOf(without))
			}
			// This count depends on the order in which rows that are due together arrive, with or without LateRows.
			if got, want := offered.Counter(sdk.MetricExpiredWindows), plain.Counter(sdk.MetricExpiredWindows); !s.shuffled && got != want {
				t.Fatalf("late rows missed %d windows, and %d without LateRows", got, want)
			}
		}))
	}
}

func TestRegroupedPanesKeepEveryRow(t *testing.T) {
	forEachKind(t, func(t *rapid.T, w windowing) {
		w.accumulating = false
		s := drawScenario(t, w)
		out, _ := s.run(t, func(in keyedBits) keyedBits { return aggregates[1](aggregates[0](in)) })
		s.expectTotals(t, panesOf(out))
	})
}

func TestTopAndDistinctAgreeWithModel(t *testing.T) {
	forEachKind(t, func(t *rapid.T, w windowing) {
		w.mayRekey = true // Distinct makes each pair a key.
		s := drawScenario(t, w)
		if s.exact() {
			out, _ := s.run(t, func(in keyedBits) keyedBits {
				return transforms.MapValues(transforms.TopPerKey(in, 2, cmp.Compare[uint64]), union)
			})
			expect(t, panesOf(out), change(s.panes, func(p *pane) {
				for bits.OnesCount64(p.Rows) > 2 {
					p.Rows &= p.Rows - 1
				}
			}))
		}
		if s.exact() || s.merge == nil {
			out, _ := s.run(t, func(in keyedBits) keyedBits {
				return transforms.Distinct(transforms.MapValues(in, func(uint64) uint64 { return 0 }))
			})
			firsts := slices.DeleteFunc(change(s.panes, func(p *pane) { p.Rows = 0 }), func(p pane) bool { return p.Pane.Index > 0 })
			expect(t, panesOf(out), firsts)
		}
	})
}

func TestKeyedHasStateForEachFinalWindow(t *testing.T) {
	type key = sdk.Key[string, uint64]
	type emitter = sdk.Emitter[sdk.KV[string, uint64]]
	forEachKind(t, func(t *rapid.T, w windowing) {
		s := drawScenario(t, w)
		out, _ := s.run(t, func(in keyedBits) keyedBits {
			return sdk.Keyed(in, func(_ *sdk.Context, k *key, bit uint64, _ *emitter) error {
				*k.State() += bit
				k.SetTimer(0, sdk.MaxTime)
				return nil
			}, func(_ *sdk.Context, k *key, _ sdk.Timer, out *emitter) error {
				out.Emit(sdk.KV[string, uint64]{Key: k.Key(), Value: *k.State()})
				return nil
			})
		})
		expect(t, panesOf(out), s.totals)
	})
}

// eachBit returns the bits of rows, or a zero for none.
func eachBit(rows uint64) []uint64 {
	each := []uint64{rows & -rows}
	for rows &= rows - 1; rows != 0; rows &= rows - 1 {
		each = append(each, rows&-rows)
	}
	return each
}

func TestJoinsGiveEachPairOnce(t *testing.T) {
	type maybe = transforms.Optional[uint64]
	joins := []struct {
		loneLeft, loneRight bool
		join                func(keyedBits) keyedBits
	}{
		{false, false, func(in keyedBits) keyedBits {
			return transforms.MapValues(transforms.Join(sides(in)), func(j transforms.Joined[uint64, uint64]) uint64 { return j.Left | j.Right })
		}},
		{true, false, func(in keyedBits) keyedBits {
			return transforms.MapValues(transforms.LeftJoin(sides(in)), func(j transforms.Joined[uint64, maybe]) uint64 { return j.Left | j.Right.Value })
		}},
		{false, true, func(in keyedBits) keyedBits {
			return transforms.MapValues(transforms.RightJoin(sides(in)), func(j transforms.Joined[maybe, uint64]) uint64 { return j.Left.Value | j.Right })
		}},
		{true, true, func(in keyedBits) keyedBits {
			return transforms.MapValues(transforms.FullJoin(sides(in)), func(j transforms.Joined[maybe, maybe]) uint64 { return j.Left.Value | j.Right.Value })
		}},
	}
	forEachKind(t, func(t *rapid.T, w windowing) {
		w.mayRekey = true // The sides are made by filters.
		s, kind := drawScenario(t, w), joins[rapid.IntRange(0, len(joins)-1).Draw(t, "join")]
		var want []pane
		for _, total := range s.totals {
			for _, left := range eachBit(total.Rows &^ rightRows) {
				for _, right := range eachBit(total.Rows & rightRows) {
					if (left != 0 || kind.loneRight) && (right != 0 || kind.loneLeft) {
						want = append(want, pane{Key: total.Key, Window: total.Window, Rows: left | right})
					}
				}
			}
		}
		out, _ := s.run(t, kind.join)
		expect(t, unlabelled(panesOf(out)), want)
	})
}

// Many keys and slices, in any order, reach the parts of the slicing that few rows do not.
func TestLongSlidingWindowsAgreeWithModel(t *testing.T) {
	type pair = sdk.KV[string, uint64]
	rapid.Check(t, func(t *rapid.T) {
		length, slide := drawTime(t, "length", 1, 40), drawTime(t, "slide", 1, 8)
		keys, random := rapid.SampledFrom([]int{300, 2}).Draw(t, "keys"), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		var script sdktest.Script[pair]
		groups, watermark := map[pane][]uint64{}, sdk.Time(0)
		for i := range 200 {
			if i%20 == 0 {
				watermark += drawTime(t, "jump", 0, 12)
				script.Watermark(watermark)
			}
			at, key, value := watermark+sdk.Time(random.IntN(50)-25), fmt.Sprint(random.IntN(keys)), random.Uint64N(1000)
			script.Add(at, pair{Key: key, Value: value})
			for start := at - length + 1; start <= at; start++ {
				if p := (pane{Key: key, Window: sdk.Window{Start: start, End: start + length}}); start%slide == 0 && p.Window.End > watermark {
					groups[p] = append(groups[p], value)
				}
			}
		}
		var sums, maxima sdktest.Collector[pair]
		proptest.Run(t, func(p *sdk.Pipeline) {
			values := window.Into(script.Stream(p), window.Sliding(ms(length), ms(slide)))
			sums.Collect(transforms.SumPerKey(values))
			maxima.Collect(transforms.MaxPerKey(values))
		})
		want := slices.Collect(maps.Keys(groups))
		expect(t, unlabelled(panesOf(maxima.Stamped())), change(want, func(p *pane) { p.Rows = slices.Max(groups[*p]) }))
		expect(t, unlabelled(panesOf(sums.Stamped())), change(want, func(p *pane) {
			for _, value := range groups[*p] {
				p.Rows += value
			}
		}))
	})
}
