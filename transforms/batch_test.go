package transforms_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

func TestBatchPerKeyFillsAllButTheLast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, size := pairs.Draw(t, "rows"), rapid.IntRange(1, 5).Draw(t, "size")
		var lengths []pair
		for key, values := range grouped(rows) {
			for chunk := range slices.Chunk(values, size) {
				lengths = append(lengths, kv(key, len(chunk)))
			}
		}
		proptest.Run(t, func(p *sdk.Pipeline) {
			batches := transforms.BatchPerKey(sdk.Create(p, rows), size)
			sdktest.Equal(transforms.MapValues(batches, func(batch []int) int { return len(batch) }), lengths...)
			sdktest.Equal(transforms.FlatMap(batches, func(batch sdk.KV[string, []int]) []pair {
				return each(batch.Value, func(v int) pair { return kv(batch.Key, v) })
			}), rows...)
		})
	})
}

func TestBatchLeavesAtMostOneShortBatchAWorker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, size := numbers.Draw(t, "values"), rapid.SampledFrom([]int{1, 2, 7, math.MaxInt}).Draw(t, "size")
		proptest.Run(t, func(p *sdk.Pipeline) {
			sdktest.Satisfies(sdktest.WithStamps(transforms.Batch(timed(p, values), size)), func(batches []sdktest.Stamped[[]int]) error {
				var all []int
				short := 0
				for _, batch := range batches {
					if n := len(batch.Value); n == 0 || n > size || batch.Stamp.Time != sdk.Time(slices.Max(batch.Value)) {
						return fmt.Errorf("a batch is %v", batch)
					} else if n < size {
						short++
					}
					all = append(all, batch.Value...)
				}
				if short > p.Settings().Parallelism || !slices.Equal(inOrder(all), inOrder(values)) {
					return fmt.Errorf("the batches are %v", batches)
				}
				return nil
			})
		})
	})
}

func TestShortBatchesOfAStreamGoAfterTheirWait(t *testing.T) {
	var script sdktest.Script[pair]
	script.Add(0, kv("k", 1)).Watermark(100).Add(100, kv("k", 2)).Watermark(101).Add(101, kv("k", 3))
	script.Watermark(1001).Add(1001, kv("k", 4), kv("k", 5), kv("k", 6), kv("k", 7), kv("k", 8))
	rapid.Check(t, func(t *rapid.T) {
		proptest.Run(t, func(p *sdk.Pipeline) {
			in := script.Stream(p)
			sdktest.Equal(transforms.Values(transforms.BatchPerKey(in, 4, transforms.MaxWait(100*time.Millisecond))),
				[]int{1, 2}, []int{3}, []int{4, 5, 6, 7}, []int{8})
			sdktest.Equal(transforms.Values(transforms.BatchPerKey(in, 4)), []int{1, 2, 3}, []int{4, 5, 6, 7}, []int{8})
		})
	})
}

func flatten(batches sdk.PCollection[[]int]) sdk.PCollection[int] {
	return transforms.FlatMap(batches, func(batch []int) []int { return batch })
}

func TestBatchesKeepElementsInTheirWindows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var script sdktest.Script[int]
		var times []int
		watermark := 0
		for range rapid.IntRange(0, 30).Draw(t, "rows") {
			watermark += rapid.IntRange(0, 4).Draw(t, "advance")
			at := watermark + rapid.IntRange(-12, 12).Draw(t, "ahead")
			script.Watermark(sdk.Time(watermark)).Add(sdk.Time(at), at)
			times = append(times, at)
		}
		size, bounded, keyed := rapid.IntRange(2, 6).Draw(t, "size"), rapid.Bool().Draw(t, "bounded"), rapid.Bool().Draw(t, "keyed")
		lateness := window.AllowedLateness(time.Duration(rapid.IntRange(0, 5).Draw(t, "lateness")) * time.Millisecond)
		var plain, batched sdktest.Collector[int]
		proptest.Run(t, func(p *sdk.Pipeline) {
			in := timed(p, times)
			if !bounded {
				in = script.Stream(p)
			}
			batches := transforms.Batch(in, size)
			if keyed {
				batches = transforms.Values(transforms.BatchPerKey(transforms.KeyBy(in, func(v int) string { return fmt.Sprint(v % 2) }), size))
			}
			for _, windows := range []window.Windows{window.Fixed(10 * time.Millisecond), window.Sliding(14*time.Millisecond, 7*time.Millisecond)} {
				plain.Collect(window.Into(in, windows, lateness))
				batched.Collect(window.Into(flatten(batches), windows, lateness))
			}
		})
		describe := func(c *sdktest.Collector[int]) (lines []string) {
			for _, e := range c.Stamped() {
				lines = append(lines, fmt.Sprint(e.Value, e.Stamp.Window, e.Stamp.Due >= e.Stamp.Window.End))
			}
			slices.Sort(lines)
			return lines
		}
		if got, want := describe(&batched), describe(&plain); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestBatchesBeforeWindowsAreFullThoughOutOfOrder(t *testing.T) {
	var script sdktest.Script[int]
	times := []int{1, 11, 2, 12, 3, 13}
	for _, v := range times {
		script.Add(sdk.Time(v), v)
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		for _, batches := range []sdk.PCollection[[]int]{
			transforms.Batch(script.Stream(p), 3, transforms.MaxWait(time.Hour)),
			transforms.Values(transforms.BatchPerKey(transforms.KeyBy(timed(p, times), func(int) string { return "k" }), 3)),
		} {
			window.Into(flatten(batches), window.Fixed(10*time.Millisecond))
			sdktest.Equal(transforms.Map(batches, inOrder), []int{1, 2, 3}, []int{11, 12, 13})
		}
	}, direct.Parallelism(1))
}

func TestShortBatchGoesWhileTheWatermarkIsStill(t *testing.T) {
	var script sdktest.Script[int]
	script.Add(0, 1, 2).Pause(time.Second).Add(0, 3)
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdktest.Equal(transforms.Batch(script.Stream(p), 10), []int{1, 2}, []int{3})
	}, direct.Parallelism(1))
}

func TestBatchesBeforeSessionsAreRefused(t *testing.T) {
	stream := func(p *sdk.Pipeline) sdk.PCollection[int] { return new(sdktest.Script[int]).Add(1, 1).Stream(p) }
	sessions := func(in sdk.PCollection[int]) { window.Into(in, window.Sessions(time.Second)) }
	for _, read := range []func(*sdk.Pipeline) sdk.PCollection[int]{stream, func(p *sdk.Pipeline) sdk.PCollection[int] { return timed(p, []int{1}) }} {
		err := sdktest.RunError(t, func(p *sdk.Pipeline) { sessions(flatten(transforms.Batch(read(p), 2))) })
		if !strings.Contains(err.Error(), "transforms.MixTimes") {
			t.Errorf("the error does not name the way out: %v", err)
		}
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sessions(flatten(transforms.Batch(stream(p), 2, transforms.MixTimes())))
		sessions(transforms.Sum(window.Into(flatten(transforms.Batch(stream(p), 2)), window.Fixed(time.Second))))
		sessions(transforms.WithEventTime(flatten(transforms.Batch(timed(p, []int{1}), 2)), func(int) time.Time { return time.UnixMilli(1) }))
	})
}
