package table_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

// transcript has the elements of some collections, as text and in their order.
type transcript struct {
	mu    sync.Mutex
	lines map[string][]string
}

func transcribe[T any](to *transcript, name string, in sdk.PCollection[T]) {
	sdk.ParDo(in, func(ctx *sdk.Context, v T, _ *sdk.Emitter[int]) error {
		to.mu.Lock()
		defer to.mu.Unlock()
		to.lines[name] = append(to.lines[name], fmt.Sprint(ctx.Time(), v))
		return nil
	})
}

func transcribeChanges[T any](to *transcript, name string, t table.Table[T]) {
	transcribe(to, name, table.ToRetractions(t, table.InOrder()))
}

// The checked runner is short of memory again and again, so it takes these ticks through the external sort.
func TestHugeTicksOfOneKeyGiveTheSameChanges(t *testing.T) {
	const rows = 6000
	run := func(opts ...direct.Option) map[string][]string {
		got := &transcript{lines: map[string][]string{}}
		_, err := direct.New(append(opts, direct.Parallelism(2), direct.BatchSize(64))...).Run(t.Context(), func(p *sdk.Pipeline) {
			var changes, others sdktest.Script[table.Change[pair]]
			var inserts, probes sdktest.Script[pair]
			for i, v := range rand.New(rand.NewPCG(1, 2)).Perm(rows) {
				changes.Add(0, insert(pair{Value: v}))
				inserts.Add(sdk.Time(i%7), pair{Value: v / 2})
				if v%3 != 1 {
					changes.Add(2000, remove(pair{Value: v}), insert(pair{Value: v + rows/2}))
				}
			}
			others.Add(1000, insert(pair{Value: 2}), insert(pair{Value: -1})).Add(3000, remove(pair{Value: 2}), insert(pair{Value: 3}))
			probes.Add(3, pair{Value: 2}).Add(1000, pair{Value: 3})
			many, few := table.FromRetractions(changes.Stream(p)), table.FromRetractions(others.Stream(p))
			appended, probing := table.FromStream(inserts.Stream(p)), table.FromStream(probes.Stream(p))
			divides := table.On(func(a, b int) bool { return b > 0 && a%b == 0 })
			transcribeChanges(got, "full join", table.FullJoin(many, few, divides))
			transcribeChanges(got, "anti-join", table.AntiJoin(many, few, divides))
			transcribe(got, "unordered join", table.ToAppend(table.Join(appended, probing, divides)))
			transcribe(got, "unordered semi-join", table.ToAppend(table.SemiJoin(appended, probing, divides)))
			transcribeChanges(got, "distinct values", table.Aggregate(many, key, table.And(table.CountDistinct(value), table.Min(value))))
			transcribeChanges(got, "top", table.Top(many, rows/3, cmp.Compare))
			transcribeChanges(got, "rank", table.Rank(many, rows/3, cmp.Compare))
			transcribeChanges(got, "rank of inserts", table.Rank(appended, 5, cmp.Compare))
			transcribeChanges(got, "last", table.Last(appended, func(a, b int) int { return a/100 - b/100 }))
			transcribeChanges(got, "take", table.Take(appended, rows/3, nil))
			transcribeChanges(got, "sessions", table.AggregateWindows(many, key, func(r pair) time.Time { return at(10_000 + r.Value) },
				window.Sessions(2*time.Millisecond), table.Count[pair](), table.Updating()))
		})
		if err != nil {
			t.Fatal(err)
		}
		slices.Sort(got.lines["unordered join"])
		slices.Sort(got.lines["unordered semi-join"])
		return got.lines
	}
	want, got := run(), run(direct.Checked())
	for name := range want {
		if !slices.Equal(got[name], want[name]) {
			t.Errorf("%s has %d changes that differ from the %d in memory", name, len(got[name]), len(want[name]))
		}
	}
	// A left row is shown alone, and then with its partner if it is even. The right row that has none is shown alone too.
	if n := len(slices.DeleteFunc(want["full join"], func(line string) bool { return line >= fmt.Sprint(sdk.Time(2999)) })); n != 2*rows+1 {
		t.Errorf("the full join has %d changes in two ticks, not %d", n, 2*rows+1)
	}
	if n := len(want["unordered join"]); n != rows/2+rows/3 {
		t.Errorf("the join has %d rows, not %d", n, rows/2+rows/3)
	}
}
