package lower

import (
	"encoding/binary"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// report is a share's [driver.Standing] after one of its polls. Gates save it as its fields in big-endian order.
type report struct {
	Share, Shares int64
	// Serial is the number of messages that the share has sent to its own gate, with this one.
	Serial uint64
	// Ended says that the share has no splits left. Stale is set by a gate that waits for the next report.
	Ended, Stale bool

	driver.Standing
	// Now is by the share's clock, and Elapsed the time since its reader's last report, both in milliseconds.
	// Time in which the job did not run is in no Elapsed.
	Now, Elapsed int64
}

var reportSize = binary.Size(report{})

func (g *gate) count(serial uint64) { g.Received, g.Highest = g.Received+1, max(g.Highest, serial) }

// hear takes a report. The engine may deliver them in any order, and ahead of the rows that came before.
func (g *gate) hear(t *task, own int, encoded []byte) error {
	var news report
	if _, err := binary.Decode(encoded, binary.BigEndian, &news); err != nil {
		return t.root.Wrap(errDamagedState)
	}
	if len(g.reports) == 0 {
		g.reports = make([]report, news.Shares)
	}
	latest := &g.reports[news.Share]
	if int(news.Share) == own {
		latest = &g.Latest
		g.count(news.Serial)
	}
	if news.Serial > latest.Serial {
		*latest = news
	}
	return nil
}

// settle moves the watermark as far as the reports allow. A report of the gate's own share takes effect only once
// all the rows that were sent before it have come, so that none of them is late. Other shares send no rows here.
func (g *gate) settle(t *task, own int) {
	if len(g.reports) == 0 || g.Watermark == driver.Done {
		return
	}
	counted := g.Received == g.Highest && g.reports[own].Serial < g.Latest.Serial
	var elapsed time.Duration
	if counted {
		g.reports[own], elapsed = g.Latest, time.Duration(g.Latest.Elapsed)*time.Millisecond
		g.Polls++
	}
	if g.reports[own].Ended {
		g.Watermark = driver.Done
		return
	}
	g.advance(t.root.Idleness, elapsed, own)
	if counted {
		g.Pace.next(g.Watermark, g.Latest.Now)
		t.heartbeat(g.Watermark, own, len(g.reports), int(g.Polls))
	}
}

// advance moves the watermark in two steps. A report that a split is idle, or that there is none, may be out of date, as all
// are after a restore. So what the reports allow is only a candidate until every share has reported again.
func (g *gate) advance(idleness *driver.Idleness, elapsed time.Duration, own int) {
	all, now := g.reports[own].Standing, int64(0)
	for _, r := range g.reports {
		if r.Serial == 0 {
			return
		}
		all.Join(&r.Standing)
		now = max(now, r.Now)
	}
	allowed, reached := all.Hold(), max(all.Reached, g.Watermark, g.RunOn)
	g.RunOn = driver.MinTime
	if allowed == driver.Done {
		allowed = idleness.Watermark(reached, elapsed, time.UnixMilli(g.reports[own].Now))
		g.RunOn = allowed
	}
	g.confirm(allowed, own)
	if g.Candidate > g.Watermark || allowed <= g.Watermark {
		return
	}
	g.Candidate, g.CandidateAt = allowed, now
	for i := range g.reports {
		g.reports[i].Stale = g.reports[i].Now < now
	}
	g.confirm(allowed, own)
}

// confirm takes the candidate, as far as the reports still allow it, once all of them are as new as it is.
func (g *gate) confirm(allowed driver.Time, own int) {
	agreed, listedSince := true, true
	for _, r := range g.reports {
		if r.Ended {
			continue
		}
		if r.Stale || r.Now < g.CandidateAt {
			return
		}
		agreed, listedSince = agreed && r.Listing == g.reports[own].Listing, listedSince && int64(r.ListedAt) >= g.CandidateAt
	}
	// Shares that disagree may not know of a split that is behind the others, such as a new file, until they have listed again.
	if agreed || listedSince {
		g.Watermark, g.Candidate = max(g.Watermark, min(g.Candidate, allowed)), driver.MinTime
	}
}
