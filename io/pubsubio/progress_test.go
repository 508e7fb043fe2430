package pubsubio

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

// simulation delivers messages at given ticks, and fails at one that is behind the watermark.
type simulation struct {
	*progress
	t   *testing.T
	now sdk.Time
}

const simulationStart = sdk.Time(1_800_000_000_000)

func simulate(t *testing.T, s settings, newest *times) *simulation {
	s.settle = defaultSettle
	return &simulation{newProgress(&s, newest), t, simulationStart}
}

func (s *simulation) deliver(published, event sdk.Time) {
	s.t.Helper()
	if event < s.watermark {
		s.t.Fatalf("after %v a message of %v is behind the watermark %v", s.listened, event, s.watermark)
	}
	s.observe(published, event)
}

func (s *simulation) pass(d time.Duration, blocked sdk.Time) {
	for range d / tick {
		s.now, s.listened = s.now.Add(tick), s.listened+tick
		s.advance(s.now, blocked)
	}
}

func (s *simulation) wantWatermark(want sdk.Time) {
	s.t.Helper()
	if s.watermark != want {
		s.t.Errorf("the watermark is %v, want %v", s.watermark, want)
	}
}

func TestAShuffledBacklogIsNotLate(t *testing.T) {
	// An hour's messages are read in five minutes, each up to 25 seconds from its turn, among live ones.
	const messages, year = 3000, 365 * 24 * time.Hour
	for seed := range uint64(20) {
		random, byField := rand.New(rand.NewPCG(seed, 0)), seed%2 == 1
		s, latest := simulate(t, settings{byField: byField, disorder: time.Second}, nil), sdk.MinTime
		deliver := func(published sdk.Time) {
			event := published
			if byField {
				event = published.Add(-year - time.Duration(random.Int64N(int64(time.Second))))
			}
			latest = max(latest, event)
			s.deliver(published, event)
		}
		due := map[int][]sdk.Time{}
		for i := range messages {
			turn := i + random.IntN(250)
			due[turn] = append(due[turn], simulationStart.Add(time.Hour/messages*time.Duration(i-messages)))
		}
		for turn := range messages + 250 {
			for _, published := range append(due[turn], s.now) {
				deliver(published)
			}
			if s.pass(tick, sdk.MaxTime); turn == messages/2 && s.watermark == sdk.MinTime {
				t.Fatal("the watermark does not move in a backlog")
			}
		}
		if s.pass(time.Minute, sdk.MaxTime); byField {
			s.wantWatermark(latest.Add(-time.Second))
		} else {
			s.wantWatermark(s.now.Add(-defaultSettle))
		}
	}
}

func TestWatermarkWaitsForLeasesToEnd(t *testing.T) {
	s := simulate(t, settings{}, nil)
	for range 2 {
		lost := s.now
		s.deliver(s.now.Add(time.Second), s.now.Add(time.Second))
		s.pass(s.lease()+5*time.Second, sdk.MaxTime)
		s.deliver(lost, lost)
		s.pass(time.Minute, sdk.MaxTime)
		s.wantWatermark(s.now.Add(-defaultSettle))
		s.interrupt()
	}
}

func TestWatermarkWaitsBehindAnOrderingKey(t *testing.T) {
	s := simulate(t, settings{}, nil)
	s.pass(10*time.Minute, simulationStart)
	s.pass(defaultSettle/2, sdk.MaxTime)
	s.wantWatermark(simulationStart)
}

func TestWatermarkReachesTheEventsOfAnEarlierReader(t *testing.T) {
	s := simulate(t, settings{byField: true}, &times{Published: simulationStart, Event: 5000})
	s.pass(time.Minute, sdk.MaxTime)
	s.wantWatermark(5000)
}

func TestWindowsCloseOnEventTimeFromAField(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		q := s.Queue(t, false)
		// Neither server delivers these in order of time.
		texts := numbered(0, 301)
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
		q.PublishText(t, texts...)
		j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
			hours := Read(p, from(q), asText, via(s.Addr), Settle(time.Second), sdk.AcknowledgeEarly(), sdk.EventTime(func(text string) time.Time {
				d, _ := time.ParseDuration(text + "s")
				return time.Unix(0, 0).Add(d)
			}, 0))
			return transforms.Map(transforms.Count(window.Into(hours, window.Fixed(100*time.Second))), func(n int64) string { return fmt.Sprint(n) })
		})
		wantSame(t, "counts", j.results(3), []string{"100", "100", "100"})
	})
}

func TestWatermarkStandsStillInAnOutage(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		q, proxy := s.Queue(t, false), s.Proxy(t)
		j := start(t, readText(q, via(proxy.Addr), Settle(500*time.Millisecond)))
		j.until("the watermark of a quiet subscription moves", func() bool { return j.Watermark() > sdk.MinTime })
		proxy.Cut()
		// A message that is given to the broken stream would wait for its lease to end, which is longer than this Settle.
		j.until("a retry", func() bool { return proxy.Refused() >= 3 })
		q.PublishText(t, "during")
		j.until("a few seconds of retries", func() bool { return proxy.Refused() >= 7 })
		proxy.Restore()
		j.results(1)
		e := j.out.Stamped()[0].Stamp
		if e.Due != e.Time {
			t.Errorf("the message of %v is due at %v", e.Time, e.Due)
		}
		j.until("the watermark moves on", func() bool { return j.Watermark() > e.Time })
	})
}

func TestAFastClockMakesNoOtherMessageLate(t *testing.T) {
	s := simulate(t, settings{byField: true}, nil)
	var last sdk.Time
	for range 100 {
		last = s.now
		s.deliver(last, last.Add(2*time.Hour))
		s.deliver(last, last)
		s.pass(time.Second, sdk.MaxTime)
	}
	s.pass(time.Minute, sdk.MaxTime)
	s.wantWatermark(last)
}
