//go:build unix

package bench

import (
	"context"
	"io"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/cputime"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

// run returns the CPU time of a pipeline on one worker.
func run(b *testing.B, build func(*sdk.Pipeline)) time.Duration {
	runtime.GC()
	start := cputime.Used()
	if _, err := direct.Run(b.Context(), build, direct.Parallelism(1)); err != nil {
		b.Fatal(err)
	}
	return cputime.Used() - start
}

// medians calls measure for each round of a benchmark, and reports the median of each figure.
func medians(b *testing.B, measure func() map[string]float64) {
	samples := map[string][]float64{}
	for b.Loop() {
		for unit, value := range measure() {
			samples[unit] = append(samples[unit], value)
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range samples {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}

// scatter is a number below n that looks random and follows from i.
func scatter(i, n int) int {
	x := uint64(i+1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return int(x >> 32 * uint64(n) >> 32)
}

// reader gives element(0) to element(end-1), perTick in each second.
type reader[T any] struct {
	element            func(i int) T
	next, end, perTick int
}

func (r *reader[T]) Read(_ context.Context, fetch *sdk.Fetch[T]) error {
	tick := r.next / r.perTick
	fetch.Advance(sdk.Time(1000 * tick))
	for end := min((tick+1)*r.perTick, r.end); r.next < end && !fetch.Full(); r.next++ {
		fetch.AddAt(r.element(r.next), sdk.Time(1000*tick))
	}
	if r.next == r.end {
		return io.EOF
	}
	return nil
}

func (r *reader[T]) Position() int { return r.next }
func (r *reader[T]) Close() error  { return nil }

func stream[T any](p *sdk.Pipeline, n, perTick int, element func(i int) T) sdk.PCollection[T] {
	return sdk.Read(p, sdk.Source[int, int, T]{
		Unbounded: true, Timed: true, Finite: true,
		Splits: func(context.Context) ([]int, error) { return []int{0}, nil },
		Open: func(_ context.Context, _, from int) (sdk.Reader[int, T], error) {
			return &reader[T]{element, from, n, perTick}, nil
		},
	})
}
