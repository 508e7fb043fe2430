package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/sdk"
)

func TestMain(m *testing.M) { programtest.Main(m, main) }

const total, beforeLeaving = 6000, 3500

// model returns the results over the first orders.
func model(orders int) (revenues, windows []string, sales int) {
	cents, counts := map[string]int64{}, map[[2]string]int{}
	for i := range orders {
		if o := generate(i); !o.Cancelled {
			region := customers[o.Customer].Region
			cents[region], sales = cents[region]+o.Cents, sales+1
			counts[[2]string{region, o.At.Truncate(windowLength).Format(time.TimeOnly)}]++
		}
	}
	for region, sum := range cents {
		revenues = append(revenues, fmt.Sprintf("pipeline 1: %s has taken %d cents", region, sum))
	}
	for key, count := range counts {
		windows = append(windows, fmt.Sprintf("pipeline 2: %s has %d sales from %s", key[0], count, key[1]))
	}
	return slices.Sorted(slices.Values(revenues)), slices.Sorted(slices.Values(windows)), sales
}

// gated holds back the later orders until pipeline 2 has left.
type gated struct {
	next int
	left <-chan struct{}
}

func (g *gated) Read(ctx context.Context, fetch *sdk.Fetch[order]) error {
	switch g.next {
	case total:
		return io.EOF
	case beforeLeaving:
		select {
		case <-g.left:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	fetch.Add(generate(g.next))
	g.next++
	return nil
}

func (g *gated) Position() int { return g.next }
func (g *gated) Close() error  { return nil }

func TestTheSecondPipelineComesAndGoesWhileTheFirstRunsOnce(t *testing.T) {
	var mu sync.Mutex
	var lines []string
	var opened atomic.Int64
	left := make(chan struct{})
	say := func(line string) {
		mu.Lock()
		defer mu.Unlock()
		if lines = append(lines, line); line == "pipeline 2 has left" {
			close(left)
		}
	}
	err := withBroker(func(url string) error {
		return story{url, say}.tell(t.Context(), func(p *sdk.Pipeline) sdk.PCollection[order] {
			return sdk.Read(p, sdk.Source[int, int, order]{
				Unbounded: true,
				Splits:    func(context.Context) ([]int, error) { return []int{0}, nil },
				Open: func(_ context.Context, _, from int) (sdk.Reader[int, order], error) {
					opened.Add(1)
					return &gated{from, left}, nil
				},
			}, sdk.EventTime(order.at, 0))
		})
	})
	if err != nil || opened.Load() != 1 {
		t.Fatalf("the source was opened %d times: %v", opened.Load(), err)
	}
	revenues, _, sales := model(total)
	_, windows, _ := model(3000)
	want := slices.Concat(
		[]string{"pipeline 1 starts", "pipeline 2 attaches"}, windows, []string{"pipeline 2 has left"}, revenues,
		[]string{fmt.Sprintf("pipeline 1 ends, having read %d orders and joined %d", total, sales)})
	if len(lines) == len(want) {
		slices.Sort(lines[2:][:len(windows)])
		slices.Sort(lines[3+len(windows):][:len(revenues)])
	}
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOneCommand(t *testing.T) {
	printed := programtest.Output(t, "", "--over=200ms")
	revenues, _, _ := model(total)
	_, windows, _ := model(3000)
	for _, line := range append(revenues, windows...) {
		if strings.Count(printed, line+"\n") != 1 {
			t.Errorf("want %q once in:\n%s", line, printed)
		}
	}
}
