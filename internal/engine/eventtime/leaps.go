// Package eventtime works out how far a split of a stream has come from the event times of its rows. [Leaps] is for a live
// stream, which has to decide as each row comes, and [Lookahead] is for a file, which can read on first.
// Checkpoints hold the fields of both.
package eventtime

import (
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// MaxStep is how far a row may be ahead of the rows before it, beyond the declared disorder, and be believed at once.
	MaxStep = driver.Time(time.Hour / time.Millisecond)
	// A leap takes leastVotes rows. Each leap that has proved false doubles that, maxDoubts times at the most, since the
	// rows of a device whose clock is fast sooner or later come in a run of any fixed length.
	leastVotes, maxDoubts = 16, 8
	// MostVotes are what a leap of over longLeap takes, unless it reaches the present. Such a leap may well be a wrong month
	// or year, which the clock cannot tell from a gap.
	MostVotes = leastVotes << maxDoubts
	longLeap  = 27 * 24 * MaxStep
)

// Leaps keeps a few rows that are far ahead of their neighbours from moving a watermark. Use [NewLeaps].
type Leaps struct {
	// Newest is the greatest time that is believed.
	Newest driver.Time
	// Low and High span the nearest group of rows that have leapt, and Far is the greatest time of all that have.
	// They count while there are Votes.
	Low, High, Far driver.Time
	Votes, Doubts  int64
	// Horizon is the latest time that votes can confirm a leap to: a little ahead of the clock or, once the split has
	// been ahead of that, as one is whose local times are taken for UTC, MaxTime.
	Horizon driver.Time
}

// NewLeaps returns the state of a split that has had no row. Its first rows are a leap too.
func NewLeaps() Leaps { return Leaps{Newest: driver.MinTime, Horizon: driver.MinTime} }

// SetClock tells the time. It has to be called before the first row.
func (l *Leaps) SetClock(now driver.Time) {
	l.Horizon = max(l.Horizon, now+MaxStep)
	if l.Newest > l.Horizon {
		l.Horizon = driver.MaxTime
	}
}

// Observe takes the time of the next row, and returns a time that the watermark may follow, or MinTime.
// A row is near another if it is at most reach after it.
func (l *Leaps) Observe(t, reach driver.Time) driver.Time {
	if l.Votes > 0 || t > l.Newest+reach {
		return l.weigh(t, reach)
	}
	l.Newest = max(l.Newest, t)
	return t
}

// Calm reports that no leap is in doubt. A row that is near Newest is then believed, and Opening gives MinTime.
func (l *Leaps) Calm() bool { return l.Votes == 0 }

func (l *Leaps) weigh(t, reach driver.Time) driver.Time {
	switch {
	case t > l.Newest+reach:
		return l.leap(t, reach)
	case t > l.Newest:
		l.Newest, l.Votes = t, 0
	case t > driver.MinTime && t >= l.Newest-reach:
		// This row may be from a clock that has stopped. It only votes, or such a clock would hold the stream for ever.
		l.Votes = max(l.Votes-2, 0)
	}
	if l.Votes == 0 {
		l.Doubts = min(l.Doubts+1, maxDoubts)
	}
	return t
}

func (l *Leaps) leap(t, reach driver.Time) driver.Time {
	switch {
	case l.Votes == 0 || t < l.Low-reach:
		l.Low, l.High, l.Far, l.Votes = t, t, t, 0
	case t <= l.High+reach:
		l.High = max(l.High, t)
	}
	l.Far, l.Votes = max(l.Far, t), l.Votes+1
	if !l.carried() {
		return driver.MinTime
	}
	return l.confirm()
}

func (l *Leaps) carried() bool {
	if l.Newest == driver.MinTime {
		return l.Votes >= leastVotes<<l.Doubts
	}
	if inPast := l.Horizon < driver.MaxTime && l.Far < l.Horizon-2*MaxStep; inPast && l.Low-l.Newest > longLeap {
		return l.Votes >= MostVotes
	}
	return l.Votes >= leastVotes<<l.Doubts && l.Low <= l.Horizon
}

func (l *Leaps) confirm() driver.Time {
	l.Newest, l.Votes, l.Doubts = l.High, 0, 0
	if l.Far > l.High {
		l.Low, l.High, l.Votes = l.Far, l.Far, 1
	}
	return l.Newest
}

// Opening returns the greatest time among a split's first rows, while they are not believed yet and t is near them. Otherwise
// it returns MinTime. The disorder among those rows counts as it does later, although no watermark has been passed on.
func (l *Leaps) Opening(t, reach driver.Time) driver.Time {
	if l.Newest > driver.MinTime || l.Votes == 0 || t < l.Low-reach {
		return driver.MinTime
	}
	return l.High
}

// Rest is called between two reads, and returns what Observe does. A stream with few rows must not wait for many votes,
// so it confirms a leap that the clock bears out. quietFor is how long the split had nothing before the read, and
// drained says that it has nothing more now.
func (l *Leaps) Rest(now, quietFor, reach driver.Time, drained bool) driver.Time {
	l.SetClock(now)
	defer l.SetClock(now)
	switch {
	case l.Votes == 0:
	case l.Votes > 1 && quietFor >= MaxStep && l.Far <= now && (l.Far > l.High || now-l.Far <= quietFor+reach):
		// Each row of a sparse stream is a leap. After a backlog the first of them is too far back for any silence to explain.
		// Rows that are near each other have to be recent, or two with one wrong date in the past would do.
		l.High = l.Far
		return l.confirm()
	case l.carried() || l.Newest > driver.MinTime && l.Low <= l.Newest+quietFor+reach:
		return l.confirm()
	case l.Newest == driver.MinTime && (drained || l.Votes > 1) && l.High <= now+MaxStep:
		return l.confirm()
	}
	return driver.MinTime
}

// Furthest returns the greatest time that no later row has spoken against.
func (l *Leaps) Furthest() driver.Time {
	if l.Votes > 0 {
		return l.Far
	}
	return l.Newest
}
