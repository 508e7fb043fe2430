package timetest

import (
	"context"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

// topic is a live stream, which does not say beforehand that it will end.
type topic struct {
	mu     sync.Mutex
	splits [][]event
	ended  bool
}

func (c *topic) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
}

func (c *topic) read(p *sdk.Pipeline, disorder time.Duration) sdk.PCollection[event] {
	return sdk.Read(p, sdk.Source[int, int, event]{
		Unbounded: true,
		Splits:    func(context.Context) ([]int, error) { return []int{0, 1, 2}[:len(c.splits)], nil },
		Open: func(_ context.Context, split, from int) (sdk.Reader[int, event], error) {
			return &topicReader{c, split, from}, nil
		},
	}, eventTime(disorder))
}

type topicReader struct {
	*topic
	split, next int
}

func (r *topicReader) Read(_ context.Context, fetch *sdk.Fetch[event]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; r.next < len(r.splits[r.split]); r.next++ {
		if fetch.Full() {
			return nil
		}
		fetch.Add(r.splits[r.split][r.next])
	}
	if r.ended {
		return io.EOF
	}
	fetch.CaughtUp()
	return nil
}

func (r *topicReader) Position() int { return r.next }
func (r *topicReader) Close() error  { return nil }

// lane is a split, with the events that it has yet to get.
type lane struct {
	*topic
	split  int
	events []event
}

func (l *lane) deliver(n int) {
	n = min(n, len(l.events))
	l.change(func() { l.splits[l.split] = append(l.splits[l.split], l.events[:n]...) })
	l.events = l.events[n:]
	// The bubble's own clock lets the readers poll, and takes no real time.
	time.Sleep(20 * time.Millisecond)
	synctest.Wait()
}

// drawLanes deals events to two topics. Each split keeps the disorder, and the splits may be any distance apart.
func drawLanes(t *rapid.T, disorder time.Duration) (topics [2]*topic, inputs [2][]event, lanes []*lane) {
	for side := range topics {
		topics[side] = &topic{splits: make([][]event, rapid.IntRange(1, 3).Draw(t, "splits"))}
		for split := range topics[side].splits {
			lanes = append(lanes, &lane{topic: topics[side], split: split})
		}
	}
	sent := map[int64]time.Time{}
	for _, e := range drawEvents(t) {
		to := rapid.SampledFrom(lanes).Draw(t, "lane")
		side := slices.Index(topics[:], to.topic)
		to.events, inputs[side] = append(to.events, e), append(inputs[side], e)
		sent[e.ID] = e.TS.Add(time.Duration(rapid.Int64Range(0, int64(disorder)).Draw(t, "delay")))
	}
	for _, l := range lanes {
		slices.SortStableFunc(l.events, func(a, b event) int { return sent[a.ID].Compare(sent[b.ID]) })
	}
	return topics, inputs, lanes
}

func TestAStreamInBurstsGivesTheBatchAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			disorder := rapid.SampledFrom([]time.Duration{0, 3 * time.Second, 20 * time.Second}).Draw(t, "disorder")
			topics, inputs, lanes := drawLanes(t, disorder)
			query, clock := drawQuery(t), sdktest.NewClock(sdktest.Epoch())
			var got sdktest.Collector[string]
			job, err := proptest.Runner(t, direct.WithClock(clock)).Start(proptest.Context(t), func(p *sdk.Pipeline) {
				got.Collect(query(topics[0].read(p, disorder), topics[1].read(p, disorder)))
			})
			if err != nil {
				t.Fatal(err)
			}
			// A split is passed over if it is empty for the first minute, or quiet while others are busy for one.
			for _, l := range lanes {
				l.deliver(1)
			}
			var busy time.Duration
			for waiting := slices.Clone(lanes); len(waiting) > 0; waiting = slices.DeleteFunc(waiting, func(l *lane) bool { return len(l.events) == 0 }) {
				pause := rapid.SampledFrom([]time.Duration{0, 1500 * time.Millisecond, 6 * time.Second, time.Minute, time.Hour}).Draw(t, "pause")
				busy += pause
				if busy >= time.Minute {
					pause, busy = max(pause, time.Minute), 0
				}
				clock.Advance(pause)
				rapid.SampledFrom(waiting).Draw(t, "lane").deliver(rapid.IntRange(1, 10).Draw(t, "burst"))
			}
			for _, c := range topics {
				c.change(func() { c.ended = true })
			}
			if _, err := job.Wait(); err != nil {
				t.Fatal(err)
			}
			wantBatchAnswer(t, query, inputs, got.Values())
		})
	})
}
