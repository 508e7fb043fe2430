package streams_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/table"
)

func TestTimesAndLatenessCrossToASubscriberThatCameFirst(t *testing.T) {
	broker := newBroker(t)
	var before, after sdktest.Collector[click]
	subscriber := start(t, func(p *sdk.Pipeline) { after.Collect(streams.Subscribe[click](p, broker, "clicks")) }, direct.Parallelism(1))
	must(t, run(t, func(p *sdk.Pipeline) {
		clicks := clicksAt(-2, 1, 5).Add(1500, click{"late", 1}).Watermark(9000).Add(9999, click{"c", 9}).Stream(p)
		before.Collect(clicks)
		streams.Publish(clicks, broker, "clicks")
	}, direct.Parallelism(1)))
	_, err := subscriber.Wait()
	must(t, err)
	describe := func(c *sdktest.Collector[click]) (lines []string) {
		for _, s := range c.Stamped() {
			lines = append(lines, fmt.Sprint(s.Value, int64(s.Stamp.Time), " due ", int64(s.Stamp.Due)))
		}
		return slices.Sorted(slices.Values(lines))
	}
	if same(t, describe(&after), describe(&before)); !slices.Contains(describe(&after), "{late 1} 1500 due 5000") {
		t.Errorf("the late click is not among %q", describe(&after))
	}
}

func TestStartsAndFilters(t *testing.T) {
	broker := newBroker(t)
	publishClicks(t, broker, "clicks", 1, 2, 3)
	for want, opts := range map[string][]sdk.Option{
		"[{a 1} {b 1} {a 2} {b 2} {a 3} {b 3}]": {streams.From(streams.Beginning())},
		"[{b 2} {a 3} {b 3}]":                   {streams.From(streams.AtTime(time.UnixMilli(2001)))},
		"[{a 2} {b 2}]":                         {streams.Filter(func(c click) bool { return c.N == 2 })},
		"[{b 1} {b 3}]":                         {streams.OnlyKeys("b", "c"), streams.Where("MOD(n, 2) = 1")},
	} {
		got, err := read[click](t, broker, "clicks", opts...)
		must(t, err)
		same(t, fmt.Sprint(got), want)
	}
	type onlyN struct{ N int }
	got, err := read[onlyN](t, broker, "clicks", streams.Where("`user` = 'a'"))
	must(t, err)
	same(t, got, []onlyN{{1}, {2}, {3}})
	_, err = read[click](t, broker, "clicks", streams.Where("m > 1"))
	wantError(t, err, "does not fit the stream", `"m"`)

	none, err := read[click](t, broker, "clicks", streams.From(streams.Now()))
	must(t, err)
	same(t, len(none)+len(tail(t, broker, "clicks", 1, streams.From(streams.Now()))), 0)

	publishLines(t, broker, "numbers", "1")
	var fresh sdktest.Collector[int]
	subscriber := start(t, func(p *sdk.Pipeline) {
		fresh.Collect(streams.Subscribe[int](p, broker, "numbers", streams.From(streams.Now())))
	})
	subscriber.awaitSubscription(t, broker, "numbers")
	publishLines(t, broker, "numbers", "2")
	subscriber.await(t, "a number", func() bool { return len(fresh.Values()) > 0 })
	same(t, fresh.Values(), []int{2})
}

func TestEveryKindOfValueCrosses(t *testing.T) {
	type inner struct{ Tags []string }
	type value struct {
		Text   string
		Bytes  []byte
		Big    int64
		Small  int8
		Floats []float64
		At     time.Time
		Span   time.Duration
		Maybe  *bool
		Counts map[string]int32
		Inner  inner
	}
	want := []value{{
		"é\x00\"\n\ufffd", []byte{0, 255}, math.MinInt64, -128, []float64{0.1, 1e300, math.Inf(-1)}, time.Unix(-5, 123456789).UTC(), 1500 * time.Millisecond,
		new(true), map[string]int32{"a": 1}, inner{[]string{""}},
	}}
	broker := newBroker(t)
	must(t, run(t, func(p *sdk.Pipeline) {
		streams.Publish(sdk.Create(p, want), broker, "values")
		streams.Publish(sdk.Create(p, []int{7}), broker, "numbers")
	}))
	got, err := read[value](t, broker, "values")
	must(t, err)
	same(t, got, want)
	numbers, err := read[int](t, broker, "numbers")
	must(t, err)
	same(t, numbers, []int{7})
}

func TestATypeThatDoesNotFitIsRefusedWithTheDifference(t *testing.T) {
	broker := newBroker(t)
	publishClicks(t, broker, "clicks", 1)
	_, err := read[struct {
		N    int8
		Page string
	}](t, broker, "clicks")
	wantError(t, err, `"n" is a BIGINT, which does not fit TINYINT`, `it has no "page"`)
	wantError(t, run(t, func(p *sdk.Pipeline) { streams.Publish(sdk.Create(p, []struct{ N string }{{"x"}}), broker, "clicks") }), `"n" is a STRING, and has been a BIGINT`)
	wantError(t, run(t, func(p *sdk.Pipeline) { streams.PublishTable(table.FromStream(clicksAt(1).Stream(p)), broker, "clicks") }), "cannot take a table's changes")
	wantError(t, run(t, func(p *sdk.Pipeline) { streams.Subscribe[click](p, broker, "two words") }), "no valid name")
}

func TestBadRecordsGoToDeadLetters(t *testing.T) {
	broker := newBroker(t)
	var letters sdktest.Collector[sdk.DeadLetter]
	must(t, run(t, func(p *sdk.Pipeline) {
		dead := sdk.NewDeadLetters(p)
		streams.Publish(sdk.Create(p, []*string{new("good"), nil, new("\xff"), new(strings.Repeat("x", 1_000_000))}), broker, "texts", dead)
		letters.Collect(dead.Collection())
	}))
	same(t, len(letters.Values()), 2)
	_, err := read[string](t, broker, "texts")
	wantError(t, err, `the stream "texts", record `, "NULL")
	must(t, run(t, func(p *sdk.Pipeline) {
		dead := sdk.NewDeadLetters(p)
		sdktest.Equal(streams.Subscribe[string](p, broker, "texts", dead), "good")
		letters.Collect(dead.Collection())
	}))
	same(t, len(letters.Values()), 3)
}

func TestAPatternPicksUpLaterStreamsAlsoWhileItIsDown(t *testing.T) {
	broker, state := newBroker(t), t.TempDir()
	publishClicks(t, broker, "clicks.eu", 1)
	publishClicks(t, broker, "other", 1)
	var got sdktest.Collector[streams.Record[click]]
	subscribe := func() background {
		return start(t, func(p *sdk.Pipeline) {
			got.Collect(streams.SubscribeRecords[click](p, broker, "clicks.*", streams.From(streams.Now()), streams.OnlyKeys("a")))
		}, direct.Checkpoints(state, time.Hour))
	}
	job := subscribe()
	job.awaitSubscription(t, broker, "clicks.eu")
	publishClicks(t, broker, "clicks.us", 2)
	job.await(t, "the later stream", func() bool { return len(got.Values()) > 0 })
	job.Stop()
	<-job.Done()
	publishClicks(t, broker, "clicks.asia", 3)
	must(t, streams.Delete(t.Context(), broker, "clicks.eu"))
	job = subscribe()
	job.await(t, "the last stream", func() bool { return len(got.Values()) > 1 })
	publishClicks(t, broker, "clicks.eu", 4)
	job.await(t, "a stream that was deleted and made again", func() bool { return len(got.Values()) > 2 })
	same(t, got.Values(), []streams.Record[click]{{"clicks.us", []string{"a"}, click{"a", 2}}, {"clicks.asia", []string{"a"}, click{"a", 3}}, {"clicks.eu", []string{"a"}, click{"a", 4}}})
}

func TestOutputIsForcedByCountAndByTime(t *testing.T) {
	broker := newBroker(t)
	publishLines(t, broker, "numbers", "1", "2", "3", "4", "5", "6", "7")
	var got sdktest.Collector[table.Change[int]]
	job := start(t, func(p *sdk.Pipeline) {
		numbers := table.FromStream(streams.Subscribe[int](p, broker, "numbers", streams.OutputEvery(3, 300*time.Millisecond)))
		got.Collect(table.ToRetractions(table.Total(numbers, table.Sum(func(n int) int { return n }))))
	}, direct.BatchInterval(time.Millisecond))
	var sums []int
	job.await(t, "the last sum", func() bool {
		sums = nil
		for _, change := range got.Values() {
			if change.Op == table.Insert {
				sums = append(sums, change.Row)
			}
		}
		return slices.Contains(sums, 28)
	})
	same(t, sums, []int{0, 6, 21, 28})
}

func TestARetentionBeyondTheBrokersDiskIsRefused(t *testing.T) {
	broker := newBroker(t)
	for _, n := range []int{1, 2} { // The stream is new the first time only.
		wantError(t, run(t, func(p *sdk.Pipeline) {
			streams.Publish(sdk.Create(p, []int{0}), broker, "numbers", streams.Retention(0, 1<<60))
		}), "no room to reserve", "smaller retention")
		must(t, run(t, func(p *sdk.Pipeline) { streams.Publish(sdk.Create(p, []int{n}), broker, "numbers") }))
		s, err := streams.Describe(t.Context(), broker, "numbers")
		must(t, err)
		if s.RetentionBytes != 0 || int(s.Records) != n {
			t.Errorf("got %+v, want %d records and no limit", s, n)
		}
	}
}

func TestTheCatalogDescribesAndDeletes(t *testing.T) {
	broker, state := newBroker(t), t.TempDir()
	feed := newFeed()
	publisher := start(t, func(p *sdk.Pipeline) {
		streams.Publish(feed.read(p), broker, "numbers", streams.Retention(time.Hour, 4<<20))
	})
	feed.allow(2500)
	var got sdktest.Collector[int]
	subscribe := func(p *sdk.Pipeline) { got.Collect(streams.Subscribe[int](p, broker, "numbers")) }
	subscriber := start(t, subscribe, direct.Checkpoints(state, time.Hour))
	subscriber.await(t, "two ticks", func() bool { return len(got.Values()) == 2000 })
	all, err := streams.List(t.Context(), broker, "n*")
	must(t, err)
	if s := all[0]; len(all) != 1 || s.Records != 2000 || s.Watermark != 2000 || !s.Running || len(s.Subscribers) != 1 || s.RetentionAge != time.Hour || s.Columns[0].Name != "value" {
		t.Errorf("got %+v", all)
	}
	wantError(t, streams.Delete(t.Context(), broker, "numbers"), "stop that first")
	subscriber.Stop()
	<-subscriber.Done()
	publisher.kill(t)
	natstest.Eventually(t, "the stream can be deleted", func() bool { return streams.Delete(t.Context(), broker, "numbers") == nil })
	_, err = streams.Describe(t.Context(), broker, "numbers")
	wantError(t, err, streams.ErrNotFound.Error())
	publishLines(t, broker, "numbers", "1")
	wantError(t, run(t, subscribe, direct.Checkpoints(state, time.Hour)), "has been deleted")
}
