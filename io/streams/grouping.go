package streams

import (
	"time"

	"github.com/penstock-go/penstock/sdk"
)

// grouping is a forced output interval.
type grouping struct {
	records       int
	longest, tick time.Duration
}

func (g grouping) forced() bool { return g.records > 0 || g.longest > 0 }

// group is the records that are to come out together. They are all due at the start of one tick, which is
// the clock's unless groups come faster than ticks do.
type group struct {
	Tick    sdk.Time
	Records int
	Opened  sdk.Time
}

// add returns the due time of one more record.
func (g grouping) add(open *group, now sdk.Time) sdk.Time {
	open.Records++
	if open.Records == 1 {
		open.Tick, open.Opened = max(open.Tick, now.Truncate(g.tick)), now
	}
	return open.Tick
}

// settle closes the group if it is time, and returns the watermark.
func (g grouping) settle(open *group, now sdk.Time) sdk.Time {
	if open.Records > 0 && (g.records > 0 && open.Records >= g.records || g.longest > 0 && now.Sub(open.Opened) >= g.longest) {
		open.Tick, open.Records = open.Tick.Add(g.tick), 0
	}
	if open.Records == 0 {
		open.Tick = max(open.Tick, now.Truncate(g.tick))
	}
	return open.Tick
}
