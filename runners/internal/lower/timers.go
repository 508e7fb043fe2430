package lower

import (
	"strconv"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/timers"

	"github.com/penstock-go/penstock/sdk/driver"
)

// A DoFn learns of the watermark only through timers. Most have their time as their tag, so they are never
// moved or cleared, and what they tell is true whenever they fire. These names are in savepoints.
const (
	timerFamily = "watermark"
	// holdTag names the timer that keeps the output watermark back. It fires only when the input has ended.
	holdTag = "clock"
	// wakeMark follows the time in the tag of a timer that asks for another bundle.
	wakeMark = "+"
)

var watermarkTimers = timers.InEventTime(timerFamily)

// setTimer asks to be told once the watermark has reached a time. What is then emitted may be due just before.
func (t *task) setTimer(alarms timers.Provider, watermark driver.Time, suffix string) {
	tag, fires := strconv.FormatInt(int64(watermark), 10)+suffix, watermark
	if t.job.TimersFireAfter {
		fires--
	}
	watermarkTimers.Set(alarms, fires.UTC(), timers.WithTag(tag), timers.WithOutputTimestamp((watermark - 1).UTC()))
}

// wakeInNextBundle sets a timer for a time that the watermark has already reached. If the bundle has a later timer
// still to deliver, Beam's SDK fires this one first, as an echo that is to be ignored. The later call then sets another.
func (t *task) wakeInNextBundle(alarms timers.Provider, reached driver.Time) {
	t.setTimer(alarms, reached, wakeMark+t.bundleID())
}

// readTag returns the watermark that a timer tells of, and whether wakeInNextBundle has set it in this bundle.
func (t *task) readTag(tag string) (watermark driver.Time, echo bool, _ error) {
	if tag == holdTag {
		t.bundle.holdsFired++
		return driver.Done, false, nil
	}
	digits, bundle, wakes := strings.Cut(tag, wakeMark)
	millis, err := strconv.ParseInt(digits, 10, 64)
	return driver.Time(millis), wakes && bundle == t.bundleID(), t.root.Wrap(err)
}

// setHold keeps the output watermark at a time, or lets it go for Done.
func (t *task) setHold(alarms timers.Provider, hold driver.Time) {
	if hold == driver.Done {
		watermarkTimers.ClearTag(alarms, holdTag)
		return
	}
	// It is later than any timer of the bundle, since Beam's SDK would otherwise fire it at once.
	fires := driver.Done + 1 + driver.Time(t.bundle.holdsFired)
	watermarkTimers.Set(alarms, fires.UTC(), timers.WithTag(holdTag), timers.WithOutputTimestamp(hold.UTC()))
}

// rungs is the number of timers in a ladder. With rungBits, the last but one is about five hours ahead.
const rungs, rungBits = 14, 2

// setLadder sets a timer for the first watermark that gives the operator work, and others ever further
// beyond it. A timer tells only its own time, so with one alone a watermark that leaps over many would
// cost a round trip to the engine for each. The rungs are at round times, so most are set already.
func (t *task) setLadder(alarms timers.Provider, g *groupState, first driver.Time) {
	below := driver.MinTime
	for i := range g.ladder {
		step := driver.Time(1) << (rungBits * i)
		rung := min((first+step-1)&-step, driver.Done)
		// A step that reports progress learns of it from heartbeats. After the end of the input it must not mistake a rung for progress.
		if i == rungs-1 || i > 0 && t.root.Needs.Progress {
			rung = driver.Done
		}
		if rung != g.ladder[i] && rung != below {
			t.setTimer(alarms, rung, "")
			g.dirty = true
		}
		g.ladder[i], below = rung, rung
	}
}
