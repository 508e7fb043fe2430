//go:build unix

package endurance

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// counters is an endless job that gives each key a row, and then counts on among the hot ones.
type counters struct {
	keys, hot int
	counted   atomic.Int64
}

func (c *counters) build(p *sdk.Pipeline) {
	numbers := sdk.ParDoWith(counting{end: 1 << 40, available: 1 << 40}.stream(p, 2), func(*sdk.Context) (sdk.DoFn[int, int], error) {
		return sdk.DoFn[int, int]{ProcessBatch: func(ctx *sdk.Context, in []int, out *sdk.Emitter[int]) error {
			c.counted.Add(int64(len(in)))
			copy(out.OneEach(len(in)), in)
			return nil
		}}, nil
	})
	sdk.Keyed(transforms.KeyBy(numbers, func(n int) int {
		if n < c.keys {
			return n
		}
		return mix(n) % c.hot * (c.keys / c.hot)
	}), func(_ *sdk.Context, key *sdk.Key[int, int], _ int, _ *sdk.Emitter[int]) error {
		*key.State()++
		return nil
	}, nil)
}

// start returns once every key has its state.
func (c *counters) start(b *testing.B, opts ...direct.Option) *direct.Job {
	job, err := direct.New(opts...).Start(b.Context(), c.build)
	must(b, err)
	for poll := time.Tick(time.Millisecond); job.Watermark() < sdk.Time(c.keys); {
		select {
		case <-poll:
		case <-job.Done():
			b.Fatal(job.Wait())
		}
	}
	return job
}

func end(job *direct.Job) {
	job.Stop()
	<-job.Done()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func BenchmarkCheckpointEverySecond(b *testing.B) {
	rate := func(opts ...direct.Option) float64 {
		c := &counters{keys: 1_000_000, hot: 10_000}
		job := c.start(b, opts...)
		defer end(job)
		if len(opts) > 0 {
			must(b, job.Checkpoint(b.Context()))
		}
		before, began := c.counted.Load(), time.Now()
		<-time.After(5 * time.Second)
		return float64(c.counted.Load()-before) / time.Since(began).Seconds()
	}
	var plain, ratios []float64
	for b.Loop() {
		plain = append(plain, rate())
		ratios = append(ratios, rate(direct.Checkpoints(b.TempDir(), time.Second))/plain[len(plain)-1])
	}
	b.ReportMetric(median(plain)/1e6, "Mrows/s")
	b.ReportMetric(100*(1-median(ratios)), "%cost")
}

func BenchmarkCheckpointFollowsTheChanges(b *testing.B) {
	for _, c := range []*counters{{keys: 10_000, hot: 10_000}, {keys: 1_000_000, hot: 10_000}, {keys: 1_000_000, hot: 100_000}} {
		b.Run(fmt.Sprintf("keys=%d,changed=%d", c.keys, c.hot), func(b *testing.B) {
			job := c.start(b, direct.Checkpoints(b.TempDir(), time.Hour))
			defer end(job)
			var times []float64
			for b.Loop() {
				<-time.After(500 * time.Millisecond)
				began := time.Now()
				must(b, job.Checkpoint(b.Context()))
				times = append(times, time.Since(began).Seconds())
			}
			b.ReportMetric(1000*median(times), "ms/checkpoint")
		})
	}
}

func BenchmarkRestoreAMillionKeys(b *testing.B) {
	c, keep := &counters{keys: 1_000_000, hot: 10_000}, direct.Checkpoints(b.TempDir(), time.Hour)
	end(c.start(b, keep))
	for b.Loop() {
		job := c.start(b, keep)
		b.StopTimer()
		end(job)
		b.StartTimer()
	}
}

func BenchmarkBeyondMemory(b *testing.B) {
	small := []string{"--memory_limit=128MB"}
	for _, c := range []struct {
		name, program string
		rows, keys    int
		more          []string
	}{
		{"4 GB grouped", "group", 40_000_000, 1_000_000, nil},
		{"4 GB in one group", "group", 40_000_000, 1, nil},
		{"20M keys of state", "state", 20_000_000, 20_000_000, nil},
		{"20M keys of state, with checkpoints", "state", 20_000_000, 20_000_000, []string{"--checkpoint_dir=state"}},
		{"2 GB in one sorted map", "state", 20_000_000, 1, nil},
		{"one tick of 320 MB, in order", "sort", 3_000_000, 1, small},
		{"one tick of 320 MB, distinct", "distinct", 3_000_000, 1, small},
		{"one tick of 320 MB, joined", "join", 3_000_000, 1, small},
		{"one tick of 320 MB, ranked", "top", 3_000_000, 1, small},
		{"one tick of 320 MB, in a session", "session", 3_000_000, 1, small},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				p := start(b, b.TempDir(), append([]string{"--program=" + c.program, fmt.Sprint("--rows=", c.rows), fmt.Sprint("--keys=", c.keys), "--memory_limit=512MB"}, c.more...)...)
				p.await(fmt.Sprint(c.keys, " keys, ", c.rows, " rows"))
				p.ends(0)
				peak := float64(p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
				if runtime.GOOS != "darwin" {
					peak *= 1024
				}
				b.ReportMetric(peak/1e6, "peak-MB")
				b.ReportMetric((p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds(), "cpu-s")
			}
		})
	}
}

// BenchmarkSoak runs the shop for ten minutes, with a checkpoint every second and a reader that takes the output away.
// It reports the peaks of the third and fourth minutes, and of the last two.
func BenchmarkSoak(b *testing.B) {
	const seconds = 600
	for b.Loop() {
		dir := b.TempDir()
		job, err := direct.New(direct.Checkpoints(dir+"/state", time.Second)).Start(b.Context(), func(p *sdk.Pipeline) {
			shop(counting{end: 1 << 40, available: 1 << 40, perSecond: 20_000}.stream(p, 2), dir+"/out")
		})
		must(b, err)
		samples := map[string][]float64{}
		for range seconds {
			<-time.After(time.Second)
			published, _ := filepath.Glob(dir + "/out/[a-z]*")
			for _, name := range published {
				must(b, os.Remove(name))
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			hidden, _ := os.ReadDir(dir + "/out")
			for name, value := range map[string]float64{
				"heap-MB": float64(memory.HeapAlloc) / 1e6, "disk-MB": float64(bytesIn(dir+"/state")) / 1e6,
				"goroutines": float64(runtime.NumGoroutine()), "hidden-files": float64(len(hidden)),
			} {
				samples[name] = append(samples[name], value)
			}
		}
		job.Stop()
		_, err = job.Wait()
		must(b, err)
		for name, values := range samples {
			b.ReportMetric(slices.Max(values[seconds/5:2*seconds/5]), "early-"+name)
			b.ReportMetric(slices.Max(values[4*seconds/5:]), "late-"+name)
		}
	}
}
