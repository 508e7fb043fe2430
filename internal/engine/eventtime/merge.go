package eventtime

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Sample is what is known of a split that has ended and had no others to be compared with.
type Sample struct {
	Leaps Leaps
	Rows  uint64
}

// Merge returns the state of one split that has had the rows of all the samples in order of time. So a file
// with a few rows far ahead of the other files, or with any number ahead of both those and the clock, is not believed.
func Merge(samples []Sample, now, reach driver.Time) Leaps {
	last := func(s Sample) driver.Time {
		if s.Leaps.Newest == driver.MinTime && s.Leaps.Votes > 0 {
			return s.Leaps.High
		}
		return s.Leaps.Newest
	}
	slices.SortFunc(samples, func(a, b Sample) int { return cmp.Compare(last(a), last(b)) })
	merged := NewLeaps()
	merged.SetClock(now)
	for _, s := range samples {
		if merged.Newest > driver.MinTime && s.Leaps.Low <= merged.Newest+reach {
			merged.Newest, merged.Votes = max(merged.Newest, last(s)), 0
		}
		for range min(s.Rows, MostVotes) {
			merged.Observe(last(s), reach)
		}
		merged.Rest(now, 0, reach, true)
	}
	return merged
}
