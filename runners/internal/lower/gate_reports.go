package lower

import (
	"encoding/binary"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// report is a share's [driver.Standing] after one of its turns. Gates save it as its fields in big-endian order.
type report struct {
	Share, Shares int64
	// Serial is the number of messages that the share has sent to its own gate, with this one.
	Serial uint64
	Ended  bool

	Slowest, Reached driver.Time
	Listing          uint64
	ListedAt         driver.Time
	// Now is by the share's clock, and Elapsed the time since its reader's last report, both in milliseconds.
	// Time in which the job did not run is in no Elapsed.
	Now, Elapsed int64
}

var reportSize = binary.Size(report{})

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
		g.Received++
	}
	if news.Serial > latest.Serial {
		*latest = news
	}
	return nil
}

// settle moves the watermark as far as the reports allow. Those of other shares only say when it may move. The rows
// are safe by the gate's own share alone, whose report counts only once all that it has sent before has come.
func (g *gate) settle(t *task, own int) {
	if len(g.reports) == 0 || g.Watermark == driver.Done {
		return
	}
	turned := g.Received == g.Latest.Serial && g.reports[own].Serial < g.Latest.Serial
	var elapsed time.Duration
	if turned {
		g.reports[own], elapsed = g.Latest, time.Duration(g.Latest.Elapsed)*time.Millisecond
		g.Turns++
	}
	if g.reports[own].Ended {
		g.Watermark = driver.Done
		return
	}
	g.advance(t.root.Idleness, elapsed, own)
	if turned {
		t.pulse(g.Watermark, own, len(g.reports), int(g.Turns))
	}
}

func (g *gate) advance(idleness *driver.Idleness, elapsed time.Duration, own int) {
	slowest, reached := driver.Done, g.Watermark
	agreed, earliestListing, latestListing := true, driver.Done, driver.MinTime
	for _, r := range g.reports {
		if r.Serial == 0 {
			return
		}
		reached = max(reached, r.Reached)
		if !r.Ended {
			slowest, agreed = min(slowest, r.Slowest), agreed && r.Listing == g.reports[own].Listing
			earliestListing, latestListing = min(earliestListing, r.ListedAt), max(latestListing, r.ListedAt)
		}
	}
	if slowest == driver.Done {
		slowest = idleness.Watermark(reached, elapsed, time.UnixMilli(g.reports[own].Now))
	}
	switch {
	case agreed:
		g.Watermark = max(g.Watermark, slowest)
	case earliestListing >= g.ListedBy:
		// A share may not yet know of a split that is behind those which the others have read, such as a new file.
		// It does once it has listed the splits again.
		g.Watermark = max(g.Watermark, min(g.Candidate, slowest))
		g.Candidate, g.ListedBy = slowest, latestListing
	}
}
