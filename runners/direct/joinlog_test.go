package direct_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/engine/memspill"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

// A join keeps strings in a log only while its state need not be saved, so checked runs do not reach that.

type texts = sdk.KV[string, string]

func TestAJoinKeepsItsLoggedRowsWhenMemoryRunsShort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var scripts [2]sdktest.Script[texts]
	var want []string
	seen := [2]map[string][]string{{}, {}}
	for i := range 3000 {
		side, row := random.IntN(2), texts{Key: fmt.Sprint(random.IntN(1 + random.IntN(2000))), Value: fmt.Sprint(random.IntN(50))}
		scripts[side].Watermark(sdk.Time(10*i)).Add(sdk.Time(10*i), row)
		seen[side][row.Key] = append(seen[side][row.Key], row.Value)
	}
	for key, lefts := range seen[0] {
		for _, left := range lefts {
			for _, right := range seen[1][key] {
				want = append(want, key+" "+left+" "+right)
			}
		}
	}
	slices.Sort(want)
	// The first shortage comes at many points, and some come while the log is being unloaded.
	for every := 3; every < 20_000; every *= 3 {
		var pairs sdktest.Collector[string]
		_, err := direct.New(direct.Parallelism(2), direct.SpillTo(memspill.New(every))).Run(t.Context(), func(p *sdk.Pipeline) {
			joined := table.Join(table.FromStream(scripts[0].Stream(p)), table.FromStream(scripts[1].Stream(p)))
			pairs.Collect(table.ToAppend(table.Map(joined, func(kv sdk.KV[string, transforms.Joined[string, string]]) string {
				return kv.Key + " " + kv.Value.Left + " " + kv.Value.Right
			})))
		})
		if got := slices.Sorted(slices.Values(pairs.Values())); err != nil || !slices.Equal(got, want) {
			t.Errorf("with a shortage every %d looks there are %d pairs, not %d: %v", every, len(got), len(want), err)
		}
	}
}

func TestAJoinDoesNotKeepRowsThatRepeatOrExpire(t *testing.T) {
	const ticks, perTick, rowBytes = 400, 16, 10_000
	liveBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var many, probes sdktest.Script[int]
	for i := range ticks * perTick {
		at := sdk.Time(i / perTick * 1000)
		many.Watermark(at).Add(at, i)
	}
	probes.Add(0, 0).Watermark((ticks-1)*1000).Add((ticks-1)*1000, 1)
	for _, expire := range []bool{false, true} {
		before, grown := liveBytes(), int64(0)
		_, err := direct.New(direct.Parallelism(1), direct.BatchSize(perTick)).Run(t.Context(), func(p *sdk.Pipeline) {
			numbers := table.FromStream(many.Stream(p))
			if expire {
				numbers = table.Retain(numbers, func(i int) time.Time { return time.Unix(int64(i/perTick), 0) }, 2*time.Second)
			}
			rows := table.Map(numbers, func(i int) texts {
				if !expire {
					i %= perTick
				}
				return texts{Key: "1", Value: fmt.Sprint(i, strings.Repeat("x", rowBytes))}
			})
			late := table.Map(table.FromStream(probes.Stream(p)), func(i int) texts { return texts{Key: fmt.Sprint(i)} })
			table.Map(table.Join(rows, late), func(sdk.KV[string, transforms.Joined[string, string]]) int {
				if grown == 0 {
					grown = liveBytes() - before
				}
				return 0
			})
		})
		if err != nil || grown == 0 || grown > ticks*perTick*rowBytes/4 {
			t.Errorf("where rows expire is %t, the heap has grown by %d bytes: %v", expire, grown, err)
		}
	}
}
