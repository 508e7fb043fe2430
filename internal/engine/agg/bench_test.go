//go:build unix

package agg_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/cputime"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

const (
	benchKeys          = 10_000
	minute    sdk.Time = 60_000
)

// load is a stream of evenly spaced events, which go round a list of keys.
type load[K comparable] struct {
	keys               []K
	perMinute, minutes int
}

func (l load[K]) events() int { return l.perMinute * l.minutes }

func numberKey(i int) int64  { return int64(i) }
func stringKey(i int) string { return fmt.Sprintf("user-%d", i) }

// randomKeys has a length that is prime, so that no two windows see the same run of them.
func randomKeys[K any](distinct int, name func(int) K) []K {
	names, random := eachKey(distinct, name), rand.New(rand.NewPCG(1, 2))
	keys := make([]K, 262_139)
	for i := range keys {
		keys[i] = names[random.IntN(distinct)]
	}
	return keys
}

func eachKey[K any](distinct int, name func(int) K) []K {
	keys := make([]K, distinct)
	for i := range keys {
		keys[i] = name(i)
	}
	return keys
}

// cursor makes the events of a load, for the pipeline and for its peer.
type cursor[K comparable] struct {
	load[K]
	left, at, fraction int
	time               sdk.Time
}

func (c *cursor[K]) next() (K, sdk.Time) {
	key, t := c.keys[c.at], c.time
	if c.at++; c.at == len(c.keys) {
		c.at = 0
	}
	for c.fraction += int(minute); c.fraction >= c.perMinute; c.fraction -= c.perMinute {
		c.time++
	}
	c.left--
	return key, t
}

func (c *cursor[K]) Read(_ context.Context, fetch *sdk.Fetch[sdk.KV[K, int64]]) error {
	for c.left > 0 && !fetch.Full() {
		key, t := c.next()
		fetch.AddAt(sdk.KV[K, int64]{Key: key, Value: 1}, t)
	}
	if fetch.Advance(c.time); c.left == 0 {
		return io.EOF
	}
	return nil
}

func (c *cursor[K]) Position() int { return c.left }
func (c *cursor[K]) Close() error  { return nil }

// byHand sums the load in fixed windows of a minute, and returns the total of the sums.
func (l load[K]) byHand() (total int64) {
	sums, end := map[K]int64{}, minute
	emit := func() {
		for _, sum := range sums {
			total += sum
		}
		clear(sums)
	}
	for c := (cursor[K]{load: l, left: l.events()}); c.left > 0; {
		key, t := c.next()
		if t >= end {
			emit()
			end = t - t%minute + minute
		}
		sums[key]++
	}
	emit()
	return total
}

// sum runs a keyed sum, and returns the total of the sums. It calls watch, if set, as the watermark moves.
func (l load[K]) sum(b *testing.B, windows window.Windows, watch func(sdk.Time)) int64 {
	type pair = sdk.KV[K, int64]
	var total atomic.Int64
	_, err := direct.Run(b.Context(), func(p *sdk.Pipeline) {
		events := sdk.Read(p, sdk.Source[int, int, pair]{
			Unbounded: true, Finite: true, Timed: true,
			Splits: func(context.Context) ([]int, error) { return []int{0}, nil },
			Open: func(context.Context, int, int) (sdk.Reader[int, pair], error) {
				return &cursor[K]{load: l, left: l.events()}, nil
			},
		})
		sdk.ParDoWith(transforms.SumPerKey(window.Into(events, windows)), func(*sdk.Context) (sdk.DoFn[pair, bool], error) {
			return sdk.DoFn[pair, bool]{ProcessBatch: func(ctx *sdk.Context, sums []pair, _ *sdk.Emitter[bool]) error {
				var part int64
				for i := range sums {
					part += sums[i].Value
				}
				if total.Add(part); watch != nil && ctx.Worker() == 0 {
					watch(ctx.Time())
				}
				return nil
			}}, nil
		})
	})
	if err != nil {
		b.Fatal(err)
	}
	return total.Load()
}

// cpuOf returns the nanoseconds of CPU that the process spends in run, which must return want.
func cpuOf(b *testing.B, want int, run func() int64) float64 {
	return float64(cputime.Of(func() {
		if got := run(); got != int64(want) {
			b.Fatalf("the sums add up to %d, want %d", got, want)
		}
	}))
}

func (l load[K]) fixedCPU(b *testing.B) float64 {
	return cpuOf(b, l.events(), func() int64 { return l.sum(b, window.Fixed(time.Minute), nil) })
}

func (l load[K]) slidingCPU(b *testing.B) float64 {
	return cpuOf(b, 60*l.events(), func() int64 { return l.sum(b, window.Sliding(time.Minute, time.Second), nil) })
}

func BenchmarkFixed(b *testing.B) {
	b.Run("int64", func(b *testing.B) { benchmarkFixed(b, numberKey) })
	b.Run("string", func(b *testing.B) { benchmarkFixed(b, stringKey) })
}

func benchmarkFixed[K comparable](b *testing.B, name func(int) K) {
	l := load[K]{randomKeys(benchKeys, name), 1_000_000, 10}
	var loop, fixed float64
	for b.Loop() {
		loop += cpuOf(b, l.events(), l.byHand)
		fixed += l.fixedCPU(b)
	}
	b.ReportMetric(loop/float64(b.N*l.events()), "loop-ns/event")
	b.ReportMetric(fixed/float64(b.N*l.events()), "fixed-ns/event")
	b.ReportMetric(fixed/loop, "x-loop")
}

// BenchmarkSliding prices the output, which is 60 times that of fixed windows, by a run that has the
// least input that gives as much: one event a minute for each key.
func BenchmarkSliding(b *testing.B) {
	for _, millions := range []int{1, 10} {
		b.Run(fmt.Sprintf("int64/%dM", millions), func(b *testing.B) { benchmarkSliding(b, millions, numberKey) })
		b.Run(fmt.Sprintf("string/%dM", millions), func(b *testing.B) { benchmarkSliding(b, millions, stringKey) })
	}
}

func benchmarkSliding[K comparable](b *testing.B, millions int, name func(int) K) {
	const minutes = 5
	l, sparse := load[K]{randomKeys(benchKeys, name), millions * 1_000_000, minutes}, load[K]{eachKey(benchKeys, name), benchKeys, minutes}
	var fixed, sliding, output float64
	for b.Loop() {
		fixed += l.fixedCPU(b)
		sliding += l.slidingCPU(b)
		output += sparse.slidingCPU(b)
	}
	b.ReportMetric(fixed/float64(b.N*l.events()), "fixed-ns/event")
	b.ReportMetric(sliding/float64(b.N*l.events()), "sliding-ns/event")
	b.ReportMetric(sliding/fixed, "x-fixed")
	b.ReportMetric((sliding-output)/fixed, "x-fixed-output-aside")
}

// BenchmarkMemory compares the greatest live heap of two streams, one ten times as long as the other.
// Their keys keep changing, so that one that is never forgotten shows.
func BenchmarkMemory(b *testing.B) {
	l := load[int64]{keys: make([]int64, 3_000_000), perMinute: 100_000}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range l.keys {
		l.keys[i] = int64(i/100 + random.IntN(benchKeys))
	}
	for _, kind := range []struct {
		name    string
		windows window.Windows
	}{{"fixed", window.Fixed(time.Minute)}, {"sliding", window.Sliding(time.Minute, time.Second)}, {"sessions", window.Sessions(5 * time.Second)}} {
		peak := func(minutes int) (megabytes float64) {
			before, next := liveHeap(), sdk.Time(0)
			l.minutes = minutes
			l.sum(b, kind.windows, func(t sdk.Time) {
				if t >= next {
					megabytes, next = max(megabytes, liveHeap()-before), t+minute/2
				}
			})
			return megabytes
		}
		b.Run(kind.name, func(b *testing.B) {
			var short, long float64
			for b.Loop() {
				short, long = max(short, peak(3)), max(long, peak(30))
			}
			b.ReportMetric(short, "short-MB")
			b.ReportMetric(long, "long-MB")
		})
	}
}

func liveHeap() (megabytes float64) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}
