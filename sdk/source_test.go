package sdk_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

// record is its own event time, and knows where it stands.
type record struct {
	Split, Offset int
	At            sdk.Time
}

func byRecordTime(disorder time.Duration) sdk.Option {
	return sdk.EventTime(func(r record) time.Time { return r.At.UTC() }, disorder)
}

// topic is a log with partitions, which a test may write to while it is read.
type topic struct {
	mu         sync.Mutex
	partitions [][]record
	// live partitions do not end, and one that is stuck delivers nothing and claims a backlog.
	live      bool
	stuck     map[int]bool
	open      int
	peak      int
	committed map[int]int
}

func (l *topic) write(split int, times ...sdk.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.partitions) <= split {
		l.partitions = append(l.partitions, nil)
	}
	for _, t := range times {
		l.partitions[split] = append(l.partitions[split], record{split, len(l.partitions[split]), t})
	}
}

func drawTopic(t *rapid.T) *topic {
	l := new(topic)
	for split, times := range rapid.SliceOfN(rapid.SliceOfN(rapid.Int64Range(-30, 30), 0, 30), 0, 6).Draw(t, "partitions") {
		l.write(split)
		for i, at := range times {
			l.write(split, sdk.Time(at)+sdk.Time(3*i))
		}
	}
	return l
}

func (l *topic) source(unbounded bool) sdk.Source[int, int, record] {
	return sdk.Source[int, int, record]{
		Unbounded: unbounded,
		Splits: func(context.Context) ([]int, error) {
			l.mu.Lock()
			defer l.mu.Unlock()
			// Splits that are listed twice are read once.
			return slices.Repeat(upTo(len(l.partitions)), 2), nil
		},
		Open: func(_ context.Context, split, from int) (sdk.Reader[int, record], error) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.open++
			l.peak = max(l.peak, l.open)
			return &partitionReader{l, split, from}, nil
		},
	}
}

func (l *topic) commit(_ context.Context, split, position int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if position < l.committed[split] {
		return fmt.Errorf("the commit of %d goes back to %d", split, position)
	}
	l.committed[split] = position
	return nil
}

// dues is the model of lateness: each split's watermark follows its own records.
func (l *topic) dues(disorder time.Duration) (rows []sdktest.Stamped[record]) {
	for _, records := range l.partitions {
		watermark := sdk.MinTime
		for _, r := range records {
			rows = append(rows, at(r, r.At, max(r.At, watermark)))
			watermark = max(watermark, r.At.Add(-disorder))
		}
	}
	return rows
}

type partitionReader struct {
	*topic
	split, next int
}

func (r *partitionReader) Read(ctx context.Context, fetch *sdk.Fetch[record]) error {
	if r.stuck[r.split] {
		<-ctx.Done()
		return ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for records := r.partitions[r.split]; r.next < len(records); r.next++ {
		if fetch.Full() {
			return nil
		}
		fetch.Add(records[r.next])
	}
	if !r.live {
		return io.EOF
	}
	fetch.CaughtUp()
	return nil
}

func (r *partitionReader) Position() int { return r.next }

func (r *partitionReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open--
	return nil
}

func TestBoundedSourceIsNeverLateAndKeepsSplitsInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawTopic(t)
		var got sdktest.Collector[record]
		proptest.Run(t, func(p *sdk.Pipeline) { got.Collect(sdk.Read(p, l.source(false), byRecordTime(0))) })
		rows := got.Stamped()
		slices.SortStableFunc(rows, func(a, b sdktest.Stamped[record]) int { return a.Value.Split - b.Value.Split })
		if want := l.dues(time.Hour); !slices.Equal(rows, want) || l.open != 0 {
			t.Fatalf("got %v with %d readers open, want %v", rows, l.open, want)
		}
	})
}

func TestDueTimesDependOnlyOnEachSplitsRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, disorder := drawTopic(t), time.Duration(rapid.IntRange(0, 20).Draw(t, "disorder"))*time.Millisecond
		source := l.source(true)
		source.Finite = true
		source.MaxOpen, source.Commit, l.committed = rapid.IntRange(0, 2).Draw(t, "MaxOpen"), l.commit, map[int]int{}
		proptest.Run(t, func(p *sdk.Pipeline) {
			sdktest.Equal(sdktest.WithStamps(sdk.Read(p, source, byRecordTime(disorder))), l.dues(disorder)...)
		})
		ends := map[int]int{}
		for split, records := range l.partitions {
			ends[split] = len(records)
		}
		if !maps.Equal(l.committed, ends) || l.open != 0 || source.MaxOpen > 0 && l.peak > source.MaxOpen {
			t.Fatalf("commits at %v, want %v; %d readers left open, and %d at once", l.committed, ends, l.open, l.peak)
		}
	})
}

func TestSplitsFromAStreamGiveRecordsTheirStamp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawTopic(t)
		var names sdktest.Script[int]
		var inherited, own []sdktest.Stamped[record]
		for split, records := range l.partitions {
			named := sdk.Time(10 * split)
			names.Add(named, split).Watermark(named + 10)
			for _, r := range records {
				inherited, own = append(inherited, at(r, named, named)), append(own, at(r, r.At, max(r.At, named)))
			}
		}
		proptest.Run(t, func(p *sdk.Pipeline) {
			splits := names.Stream(p)
			sdktest.Equal(sdktest.WithStamps(sdk.ReadEach(splits, l.source(false))), inherited...)
			sdktest.Equal(sdktest.WithStamps(sdk.ReadEach(splits, l.source(false), byRecordTime(0))), own...)
		})
	})
}

func TestStreamResumesWhereItWasSaved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const disorder = 5 * time.Millisecond
		l := drawTopic(t)
		h := newHarness[record](t, func(p *sdk.Pipeline) { sdk.Read(p, l.source(true), byRecordTime(disorder)) })
		must(t, h.Open())
		kept := 0
		for _, action := range rapid.SliceOf(rapid.SampledFrom([]string{"pull", "pull", "save changes", "save all", "crash"})).Draw(t, "actions") {
			switch action {
			case "pull":
				h.pull()
			case "crash":
				h.emitted = h.emitted[:kept]
				h.restart(driver.Done)
			default:
				h.save(action == "save all")
				kept = len(h.emitted)
			}
		}
		for !h.pull() {
		}
		must(t, h.Close())
		slices.SortStableFunc(h.emitted, func(a, b sdktest.Stamped[record]) int { return a.Value.Split - b.Value.Split })
		if want := l.dues(disorder); !slices.Equal(h.emitted, want) || l.open != 0 {
			t.Fatalf("got %v with %d readers open, want %v", h.emitted, l.open, want)
		}
	})
}

func TestRowsFarInTheFutureDoNotMoveTheWatermark(t *testing.T) {
	limit := sdk.TimeOf(sdktest.Epoch().Add(sdk.MaxFuture))
	l := new(topic)
	l.write(0, 1, limit+1, 2, limit, 3)
	records := l.partitions[0]
	plausible := []sdktest.Stamped[record]{at(records[0], 1, 1), at(records[2], 2, 2), at(records[3], limit, limit), at(records[4], 3, 3)}
	text, err := json.Marshal(records[1])
	must(t, err)
	result := sdktest.Run(t, func(p *sdk.Pipeline) {
		sdktest.Equal(sdktest.WithStamps(sdk.Read(p, l.source(true), byRecordTime(0))), append(plausible, at(records[1], limit+1, limit+1))...)
		dead := sdk.NewDeadLetters(p)
		sdktest.Equal(sdktest.WithStamps(sdk.Read(p, l.source(true), byRecordTime(0), dead, sdk.Named("strict"))), plausible...)
		sdktest.Equal(dead.Collection(), sdk.DeadLetter{
			Step: "strict", Record: string(text),
			Cause: "the event time 2030-01-02T00:00:00.001Z is more than 24h0m0s ahead of the clock",
		})
	})
	if got := result.Counter(sdk.MetricFutureRows); got != 2 {
		t.Errorf("%d future rows are counted, want one for each source", got)
	}
}

type readerFunc func(*sdk.Fetch[string]) error

func (r readerFunc) Read(_ context.Context, fetch *sdk.Fetch[string]) error { return r(fetch) }
func (readerFunc) Position() int                                            { return 0 }
func (readerFunc) Close() error                                             { return nil }

func sourceOf(unbounded bool, read readerFunc) sdk.Source[int, int, string] {
	return sdk.Source[int, int, string]{
		Unbounded: unbounded,
		Splits:    func(context.Context) ([]int, error) { return upTo(1), nil },
		Open:      func(context.Context, int, int) (sdk.Reader[int, string], error) { return read, nil },
	}
}

var errBroken = errors.New("broken")

func TestRejectedRecordsGoToDeadLetters(t *testing.T) {
	for _, unbounded := range []bool{false, true} {
		source := sourceOf(unbounded, func(fetch *sdk.Fetch[string]) error {
			fetch.Add("good")
			if err := fetch.Reject("b@d", "in.csv:2", errBroken); err != nil {
				return err
			}
			return io.EOF
		})
		sdktest.Run(t, func(p *sdk.Pipeline) {
			dead := sdk.NewDeadLetters(p)
			sdktest.Equal(sdk.Read(p, source, dead), "good")
			step := map[bool]string{false: "Read/Read", true: "Read"}[unbounded]
			sdktest.Equal(dead.Collection(), sdk.DeadLetter{Step: step, Record: "b@d", Cause: "broken", Place: "in.csv:2"})
		})
		mustMention(t, sdktest.RunError(t, func(p *sdk.Pipeline) { sdk.Read(p, source) }), "in.csv:2: broken")
	}
}

type failsToClose struct{ readerFunc }

func (failsToClose) Close() error { return errBroken }

func TestFailuresOfASourceNameTheStep(t *testing.T) {
	type source = sdk.Source[int, int, string]
	ends := readerFunc(func(*sdk.Fetch[string]) error { return io.EOF })
	opens := func(reader sdk.Reader[int, string], err error) func(*source) {
		return func(s *source) {
			s.Open = func(context.Context, int, int) (sdk.Reader[int, string], error) { return reader, err }
		}
	}
	for name, c := range map[string]struct {
		spoil func(*source)
		want  string
	}{
		"Splits":        {func(s *source) { s.Splits = func(context.Context) ([]int, error) { return nil, errBroken } }, "broken"},
		"Splits panics": {func(s *source) { s.Splits = func(context.Context) ([]int, error) { panic(errBroken) } }, "panic: broken"},
		"Open":          {opens(nil, errBroken), "broken"},
		"no reader":     {opens(nil, nil), "neither a reader nor an error"},
		"Read panics":   {opens(readerFunc(func(*sdk.Fetch[string]) error { panic(errBroken) }), nil), "panic: broken"},
		"wrapped EOF":   {opens(readerFunc(func(*sdk.Fetch[string]) error { return fmt.Errorf("cut short: %w", io.EOF) }), nil), "cut short"},
		"Close":         {opens(failsToClose{ends}, nil), "broken"},
	} {
		for _, unbounded := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, stream %t", name, unbounded), func(t *testing.T) {
				s := sourceOf(unbounded, ends)
				c.spoil(&s)
				err := sdktest.RunError(t, func(p *sdk.Pipeline) { sdk.Read(p, s, sdk.Named("in")) })
				mustMention(t, err, "step in", "added at source_test.go:", c.want)
			})
		}
	}
	s := sourceOf(true, ends)
	s.Commit = func(context.Context, int, int) error { return errBroken }
	if err := sdktest.RunError(t, func(p *sdk.Pipeline) { sdk.Read(p, s) }); !errors.Is(err, errBroken) {
		t.Errorf("a failed commit gives: %v", err)
	}
}

func TestManySplitsMayAlsoFeedASideInputOfTheirRecords(t *testing.T) {
	const splits = 6 * driver.DefaultBatchSize
	var records atomic.Int64
	_, err := direct.Run(proptest.Context(t), func(p *sdk.Pipeline) {
		names := sdk.Create(p, upTo(splits))
		total := sdk.NewView(names, func(all []int) (int, error) { return len(all), nil })
		sdk.ParDo(sdk.ReadEach(names, sourceOf(false, func(fetch *sdk.Fetch[string]) error {
			fetch.Add("record")
			return io.EOF
		})), func(*sdk.Context, string, *sdk.Emitter[int]) error {
			records.Add(1)
			return nil
		}, total)
	}, direct.Parallelism(1))
	if err != nil || records.Load() != splits {
		t.Fatalf("%d records of %d: %v", records.Load(), splits, err)
	}
}

func TestASplitThatHasEndedAndGoneIsForgotten(t *testing.T) {
	l := new(topic)
	l.write(0, 1)
	l.write(1, 2)
	source, listings := l.source(true), make(chan []int)
	source.Rediscover = time.Microsecond
	source.Splits = func(ctx context.Context) ([]int, error) {
		select {
		case listed := <-listings:
			return listed, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	h := newHarness[record](t, func(p *sdk.Pipeline) { sdk.Read(p, source, byRecordTime(0)) })
	must(t, h.Open())
	defer func() { must(t, h.Close()) }()
	listings <- []int{0, 1}
	h.pull()
	h.pull()
	// The second listing is taken when the first has been handled.
	savedAfter := func(d time.Duration) int {
		h.clock.Advance(d)
		listings <- []int{1}
		listings <- []int{1}
		h.save(false)
		return len(h.saved) - 1
	}
	if soon, later := savedAfter(time.Minute), savedAfter(time.Hour); soon != 2 || later != 1 {
		t.Errorf("%d splits are saved after a minute and %d after an hour, want 2 and 1", soon, later)
	}
}
