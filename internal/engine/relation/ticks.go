package relation

import (
	"cmp"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Ticks is the length of a tick. It is 0 for bounded input, which is all in one tick, at MinTime.
type Ticks time.Duration

// TicksOf returns the ticks of a table that is made of in.
func TicksOf(in graph.Collection) Ticks {
	if in.Bounded() {
		return 0
	}
	return Ticks(in.Pipeline().Tick())
}

// First returns the first millisecond of the tick that holds t.
func (length Ticks) First(t driver.Time) driver.Time {
	if length == 0 || t <= driver.MinTime {
		return driver.MinTime
	}
	return t.Truncate(time.Duration(length))
}

// Last returns the last millisecond of the tick that holds t.
func (length Ticks) Last(t driver.Time) driver.Time {
	if length == 0 || t <= driver.MinTime {
		return driver.MinTime
	}
	return graph.LastOf(t, time.Duration(length))
}

// tickStamp is the stamp of a change that has no event time of its own, in the tick that ends at last.
func tickStamp(last driver.Time) driver.Stamp {
	return driver.Stamp{Time: min(last, driver.MaxTime-1), Due: last, Window: driver.GlobalWindow()}
}

// ticker remembers the bounds of one tick, which is mostly that of the next row too. It is for one task.
type ticker struct {
	length      Ticks
	first, last driver.Time
}

func newTicker(length Ticks) *ticker { return &ticker{length, driver.MinTime, driver.MinTime} }

// at moves to the tick that holds a due time.
func (t *ticker) at(due driver.Time) *ticker {
	if due < t.first || due > t.last {
		t.first, t.last = t.length.First(due), t.length.Last(due)
	}
	return t
}

// leave returns the times that a change has in a stream, where it is due as early as its tick allows.
func (t *ticker) leave(times driver.Times) driver.Times {
	if times.Due < driver.MaxTime {
		times.Due = max(times.Event, t.at(times.Due).first)
	}
	return times
}

// compareArrival orders the values i and j of a key's tick as they came: by event time, and then in the order of
// their source. In a bounded table the source counts first, since nothing there is read in order of time.
func (length Ticks) compareArrival(key *state.Store, i, j int) int {
	return length.compareStamps(key.StampOf(i), key.StampOf(j))
}

// compareRows is compareArrival for any two rows of a key's tick.
func (length Ticks) compareRows(key *state.Store, a, b spool.Row) int {
	return length.compareStamps(key.StampOfRow(a), key.StampOfRow(b))
}

func (length Ticks) compareStamps(a, b driver.Stamp) int {
	if length == 0 {
		return cmp.Or(a.Origin.Compare(b.Origin), cmp.Compare(a.Time, b.Time))
	}
	// Older checkpoints hold rows that have the tick's time and no origin. They came before any that has one.
	if lacks := a.Origin == (driver.Origin{}); lacks != (b.Origin == driver.Origin{}) {
		return a.Origin.Compare(b.Origin)
	}
	return compareTimes(&a, &b)
}

func compareTimes(a, b *driver.Stamp) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), a.Origin.Compare(b.Origin))
}
