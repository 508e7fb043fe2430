package driver

import "time"

// Share is the part of a stream's splits that one operator reads, where the operators are in different
// processes. It holds the splits whose hashes are from First to before End.
type Share struct {
	First, End uint64
	// Of is the number of shares.
	Of int64
}

// Sharer is the operator of a stream's source, for a runner that sets [Env.Share].
type Sharer interface {
	// Divide lists the splits, and returns at most that many shares that are about equally full. If more
	// splits may come, there is one for each of the tasks too. It is called after Load, in place of Open.
	Divide(tasks, most int) ([]Share, error)
	// Standing returns how far the share has been read, as of the last Advance.
	Standing() Standing
}

// Standing is what the watermark of a stream needs to know about one share. Where the step has an
// [Idleness], an operator with a share does not move its watermark. The runner works it out from the standings
// of all shares, and makes sure that no row is due before it.
type Standing struct {
	// Slowest is the least watermark of the splits that are not idle, or Done if there are none.
	Slowest Time
	// Reached is the greatest watermark of any split.
	Reached Time
	// Listing is a checksum of the splits of all shares, as this one has last listed them, and ListedAt is when it
	// began to, or MaxTime if it never will again. Shares whose checksums differ may not yet know of splits that hold the watermark back.
	Listing  uint64
	ListedAt Time
}

// Idleness says how the watermark of a stream moves while none of its splits holds it back.
type Idleness struct {
	// Never keeps it where it is. ToClock moves it up to the clock, less Disorder. With neither it runs on at the clock's pace.
	Never, ToClock bool
	Disorder       time.Duration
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
