package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

// store is a sink that keeps account of what is done to it, and fails in the call named by failIn.
type store struct {
	failIn string

	mu             sync.Mutex
	open, discards int
	prepared       [][]int
	committed      map[sdk.Time][]int
}

func (s *store) call(name string, succeed func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failIn == name {
		return errBroken
	}
	succeed()
	return nil
}

func (s *store) sink() sdk.Sink[int, int] {
	s.committed = map[sdk.Time][]int{}
	return sdk.Sink[int, int]{
		Interval: 10 * time.Millisecond,
		Open: func(context.Context, string, sdk.Part) (sdk.Writer[int, int], error) {
			return &storeWriter{store: s}, s.call("Open", func() { s.open++ })
		},
		Commit: func(_ context.Context, part sdk.Part, receipts []int) error {
			return s.call("Commit", func() {
				if _, again := s.committed[part.Until]; again {
					panic(fmt.Sprint(part, " is committed twice"))
				}
				var rows []int
				for _, receipt := range receipts {
					rows = append(rows, s.prepared[receipt]...)
				}
				s.committed[part.Until] = slices.Sorted(slices.Values(rows))
			})
		},
		Discard: func(ctx context.Context, _ string) error {
			return errors.Join(ctx.Err(), s.call("Discard", func() { s.discards++ }))
		},
	}
}

type storeWriter struct {
	*store
	rows []int
}

func (w *storeWriter) Write(_ context.Context, rows []int) error {
	return w.call("Write", func() { w.rows = append(w.rows, rows...) })
}

func (w *storeWriter) Prepare(context.Context) (receipt int, err error) {
	w.Abort()
	err = w.call("Prepare", func() { receipt, w.prepared = len(w.prepared), append(w.prepared, w.rows) })
	return receipt, err
}

func (w *storeWriter) Abort() { _ = w.call("Abort", func() { w.open-- }) }

func (s *store) expect(t rapid.TB, want map[sdk.Time][]int) {
	t.Helper()
	if !maps.EqualFunc(s.committed, want, slices.Equal) || s.open != 0 || s.discards != 1 {
		t.Fatalf("committed %v with %d writers open and %d discards, want %v, 0 and 1", s.committed, s.open, s.discards, want)
	}
}

func TestBoundedOutputIsCommittedOnceEvenIfEmpty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, s := upTo(rapid.IntRange(0, 50).Draw(t, "rows")), new(store)
		proptest.Run(t, func(p *sdk.Pipeline) { sdk.Write(sdk.Create(p, rows), s.sink()) })
		s.expect(t, map[sdk.Time][]int{sdk.MaxTime: rows})
	})
}

func TestStreamIsCommittedByStretchOfDueTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scripts, want, serial := []*sdktest.Script[int]{{}, {}}, map[sdk.Time][]int{}, 0
		for _, script := range scripts {
			watermark := sdk.MinTime
			// The longer scripts have more parts open than a task keeps writers for.
			for range rapid.SampledFrom([]int{0, 10, 150}).Draw(t, "rows") {
				event := sdk.Time(rapid.Uint64().Draw(t, "time")*2654435761%2000) - 1000
				if serial++; serial%100 == 5 {
					script.Watermark(event / 8)
					watermark = max(watermark, event/8)
				}
				script.Add(event, serial)
				until := (max(event, watermark)+1000)/10*10 - 990
				want[until] = append(want[until], serial)
			}
		}
		s := new(store)
		proptest.Run(t, func(p *sdk.Pipeline) { sdk.Write(sdktest.Streams(p, scripts), s.sink()) })
		s.expect(t, want)
	})
}

func TestFailedRunCommitsNothingAndCleansUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &store{failIn: rapid.SampledFrom([]string{"Open", "Write", "Prepare", "Commit", "Process", "Flush", "Teardown"}).Draw(t, "fails in")}
		_, err := proptest.Runner(t).Run(proptest.Context(t), func(p *sdk.Pipeline) {
			rows := sdk.Create(p, upTo(30))
			sdk.Write(rows, s.sink())
			sdk.ParDoWith(rows, func(*sdk.Context) (sdk.DoFn[int, int], error) {
				return sdk.DoFn[int, int]{
					Process:  func(*sdk.Context, int, *sdk.Emitter[int]) error { return s.call("Process", func() {}) },
					Flush:    func(*sdk.Context, *sdk.Emitter[int]) error { return s.call("Flush", func() {}) },
					Teardown: func() error { return s.call("Teardown", func() {}) },
				}, nil
			})
		})
		if !errors.Is(err, errBroken) || !errors.As(err, new(*sdk.StepError)) {
			t.Fatalf("got %v", err)
		}
		s.expect(t, nil)
	})
}
