package pubsubio

import (
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/eventtime"
	"github.com/penstock-go/penstock/sdk"
)

// The watermark's waits, as multiples of Settle.
const (
	waitAfterStart = 3
	waitInBacklog  = 6
)

// progress makes a watermark out of messages that come in no order, since Pub/Sub does not tell what it still has.
//
// It first estimates the time of publishing before which all has come: each message holds that back for a while.
// Where event time is another, the watermark is the latest event time among what was published before, less the
// disorder. That is what it would be if the messages had come in order.
//
// It reads no clock. Its waits count listened, which stands still while messages could not come.
type progress struct {
	*settings
	listened time.Duration
	// still is the value of listened before which the watermark does not move.
	still time.Duration
	// oldest is the earliest time of publishing since the last call of advance, or sdk.MaxTime.
	oldest sdk.Time
	holds  []hold
	// events has the latest event time of each second of publishing that has not passed.
	events map[sdk.Time]sdk.Time
	// newest has the greatest of both times, which is what a position keeps of events.
	newest    times
	watermark sdk.Time
	// leads has how far event times are ahead of publishing. Unlike the times themselves, that does not depend on the order of delivery.
	leads eventtime.Leaps
	// behind says that older messages are likely to come.
	behind bool
}

type times struct{ Published, Event sdk.Time }

type hold struct {
	published sdk.Time
	until     time.Duration
	backlog   bool
}

func newProgress(s *settings, newest *times) *progress {
	p := &progress{settings: s, oldest: sdk.MaxTime, events: map[sdk.Time]sdk.Time{}, newest: times{sdk.MinTime, sdk.MinTime}, watermark: sdk.MinTime}
	p.leads = eventtime.NewLeaps()
	p.leads.SetClock(0)
	if newest != nil {
		p.noteEvent(newest.Published, newest.Event)
	}
	p.interrupt()
	return p
}

// interrupt waits for the messages that were lost on the way, which come again when their leases end.
func (p *progress) interrupt() { p.still, p.behind = p.listened+waitAfterStart*p.settle, true }

// observe notes a message. event is sdk.MinTime if it has none.
func (p *progress) observe(published, event sdk.Time) {
	p.oldest = min(p.oldest, published)
	if p.byPublishTime() || event == sdk.MinTime {
		return
	}
	// A message whose time leaps ahead of the others' moves the watermark only once later ones confirm it.
	lead, reach := event-published, eventtime.MaxStep.Add(p.disorder)
	if max(p.leads.Observe(lead, reach), p.leads.Rest(0, 0, reach, true)) >= lead {
		p.noteEvent(published, event)
	}
}

func (p *progress) noteEvent(published, event sdk.Time) {
	if event == sdk.MinTime {
		return
	}
	second := published.Truncate(time.Second)
	if latest, ok := p.events[second]; !ok || event > latest {
		p.events[second] = event
		p.newest = times{max(p.newest.Published, published), max(p.newest.Event, event)}
	}
}

// advance brings the watermark up to date. blocked is the earliest message that others wait behind, or sdk.MaxTime.
func (p *progress) advance(now, blocked sdk.Time) {
	if p.oldest < sdk.MaxTime {
		// The longer a message has waited, the longer others like it may take.
		waited := now.Sub(p.oldest)
		p.holds = append(p.holds, hold{p.oldest, p.listened + min(max(waited, p.settle), waitInBacklog*p.settle), waited > p.settle})
		p.oldest = sdk.MaxTime
	}
	if blocked < sdk.MaxTime {
		p.holds = append(p.holds, hold{blocked, p.listened + p.settle, true})
	}
	p.holds = slices.DeleteFunc(p.holds, func(h hold) bool { return h.until <= p.listened })
	p.behind = p.listened < p.still
	if p.behind {
		return
	}
	complete := now.Add(-p.settle)
	for _, h := range p.holds {
		complete, p.behind = min(complete, h.published), p.behind || h.backlog
	}
	if p.byPublishTime() {
		p.watermark = max(p.watermark, complete)
	}
	for second, event := range p.events {
		if second.Add(time.Second) <= complete {
			p.watermark = max(p.watermark, event.Add(-p.disorder))
			delete(p.events, second)
		}
	}
}
