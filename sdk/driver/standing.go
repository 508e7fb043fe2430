package driver

import "time"

// Standing is what the watermark of a stream needs to know about its splits, or about one share of them. Where the step has an
// [Idleness], an operator with a share does not move its watermark. The runner works it out from the standings
// of all shares, and makes sure that no row is due before it.
type Standing struct {
	// Slowest is the least watermark of the splits that are not idle, or Done if there are none. Which are idle
	// depends on the Activity of the whole stream, so there is one for each.
	Slowest  [NeverIdle]Time
	Activity Activity
	// Fresh says that there has been a record too lately for the watermark to run on.
	Fresh bool
	// Reached is the greatest watermark of any split.
	Reached Time
	// Listing is a checksum of the splits of all shares, as this one has last listed them, and ListedAt is when it
	// began to, or MaxTime if it never will again. Shares whose checksums differ may not yet know of splits that hold the watermark back.
	Listing  uint64
	ListedAt Time
}

// Activity says how a stream has been delivering. The more active it is, the surer it is that a quiet split has nothing to say.
type Activity int8

const (
	// Starting lasts until a minute after the first record.
	Starting Activity = iota
	// Sporadic is a stream that is not Busy. A patient one then passes over the splits that have never had a record.
	Sporadic
	// Busy is a stream that has delivered throughout the last minute. It passes over all splits that were quiet meanwhile.
	Busy
	// NeverIdle is an activity that no stream reaches.
	NeverIdle
)

// HoldUntil adds a split that is idle from some activity on, and holds the watermark below that.
func (s *Standing) HoldUntil(idle Activity, watermark Time) {
	for a := range idle {
		s.Slowest[a] = min(s.Slowest[a], watermark)
	}
}

// Join adds the splits of another share. It leaves Listing and ListedAt alone.
func (s *Standing) Join(other *Standing) {
	for a, slowest := range other.Slowest {
		s.Slowest[a] = min(s.Slowest[a], slowest)
	}
	s.Activity, s.Fresh, s.Reached = max(s.Activity, other.Activity), s.Fresh || other.Fresh, max(s.Reached, other.Reached)
}

// Hold returns the watermark that the splits allow, or Done if the stream is idle and its [Idleness] decides.
func (s *Standing) Hold() Time {
	if s.Slowest[s.Activity] == Done && s.Fresh {
		return s.Reached
	}
	return s.Slowest[s.Activity]
}

// IdlenessHint tells the user of a patient stream how to get results from it while it is quiet.
const IdlenessHint = "to let the clock move the watermark, at the risk of late rows, give the source sdk.IdleAfter or sdk.IdleToClock, " +
	"or SET 'table.exec.source.idle-timeout'"

// Idleness says how the watermark of a stream moves while none of its splits holds it back.
type Idleness struct {
	// Never keeps it where it is. ToClock moves it up to the clock, less Disorder. With neither it runs on at the clock's pace.
	Never, ToClock bool
	// Patient says that Never is not the user's choice, but holds because a later step can set rows aside.
	Patient  bool
	Disorder time.Duration
}

// Watermark returns the watermark of a stream that has been idle for a while, since it was at from.
func (i *Idleness) Watermark(from Time, idleFor time.Duration, now time.Time) Time {
	switch {
	case i.Never:
		return from
	case i.ToClock:
		return max(from, Time(now.Add(-i.Disorder).UnixMilli()))
	case from == MinTime:
		return from
	}
	return min(from.Add(idleFor), MaxTime-1)
}
