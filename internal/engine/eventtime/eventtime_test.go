package eventtime

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/penstock-go/penstock/sdk/driver"
)

const year = 365 * 24 * MaxStep

func TestRowsOfAWrongClockDoNotLeadTheWatermark(t *testing.T) {
	for name, c := range map[string]struct {
		share float64
		wrong func(t driver.Time) driver.Time
	}{
		"a wrong year now and then":        {0.001, func(t driver.Time) driver.Time { return t + year }},
		"a clock that is two hours fast":   {0.1, func(t driver.Time) driver.Time { return t + 2*MaxStep }},
		"the same on every other row":      {0.5, func(t driver.Time) driver.Time { return t + 2*MaxStep }},
		"a clock that has stopped at 1970": {0.1, func(driver.Time) driver.Time { return 0 }},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				random, leaps, followed := rand.New(rand.NewPCG(seed, 0)), NewLeaps(), driver.MinTime //nolint:gosec // It is seeded on purpose.
				now := 50 * year
				leaps.SetClock(60 * year)
				for i := range 20_000 {
					// Many rows share a second, and halfway the stream has a true gap.
					if i%50 == 0 {
						now += 1000
					}
					if i == 10_000 {
						now += 10 * MaxStep
					}
					at := now
					if i == 0 || random.Float64() < c.share {
						at = c.wrong(now)
					}
					followed = max(followed, leaps.Observe(at, MaxStep))
					if followed > now {
						t.Fatalf("seed %d: row %d moves the watermark to %v, past the others at %v", seed, i, followed, now)
					}
				}
				if followed < now-1000 {
					t.Fatalf("seed %d: the watermark has stayed at %v, and the rows are at %v", seed, followed, now)
				}
			}
		})
	}
}

func TestTheClockConfirmsALeapAsLongAsThePause(t *testing.T) {
	const now = 50 * year
	leaps := NewLeaps()
	for _, step := range []struct{ at, quietFor, want driver.Time }{
		{now + 2*MaxStep, 0, driver.MinTime},
		{now - 48*MaxStep, 0, now - 48*MaxStep},
		{now, 24 * MaxStep, driver.MinTime},
		{now - 24*MaxStep, 24 * MaxStep, now - 24*MaxStep},
	} {
		if got := max(leaps.Observe(step.at, MaxStep), leaps.Rest(now, step.quietFor, MaxStep, true)); got != step.want {
			t.Fatalf("after a row at %v the watermark follows %v, want %v", step.at, got, step.want)
		}
	}
}

func TestTheLookaheadStaysBehindItsLastRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0)) //nolint:gosec // It is seeded on purpose.
	var ahead Lookahead
	var times []driver.Time
	moves := 0
	for i := range 3 * LookaheadRows {
		times = append(times, driver.Time(i-random.IntN(50_000)))
		got := ahead.Observe(times[i])
		if got == driver.MinTime {
			continue
		}
		moves++
		if want := slices.Min(times[len(times)-LookaheadRows:]); got != want {
			t.Fatalf("after row %d the watermark follows %d, want %d", i, got, want)
		}
	}
	if want := 2*blocks + 1; moves != want {
		t.Errorf("the watermark has moved %d times, want %d", moves, want)
	}
}

// observed returns a split that has had n rows, a second apart from first.
func observed(l Leaps, now, first driver.Time, n int) Leaps {
	l.SetClock(now)
	for i := range n {
		l.Observe(first+driver.Time(1000*i), MaxStep)
	}
	l.Rest(now, 0, MaxStep, true)
	return l
}

func TestNoRunOfRowsConfirmsALeapAheadOfTheClock(t *testing.T) {
	const now = 50 * year
	if got := observed(observed(NewLeaps(), now, now, 1), now, now+2*MaxStep, 1000); got.Newest != now {
		t.Errorf("a fast clock has led the split to %v", got.Newest)
	}
	// A split in a zone east of UTC is always ahead, and still has gaps.
	if got := observed(observed(NewLeaps(), now, now+8*MaxStep, leastVotes), now, now+10*MaxStep, leastVotes); got.Newest < now+10*MaxStep {
		t.Errorf("a split that was ahead before has stayed at %v", got.Newest)
	}
}

func TestASparseStreamCatchesUpAfterABacklog(t *testing.T) {
	const now, day = 50 * year, 24 * MaxStep
	leaps := observed(NewLeaps(), now, now-3*day, 1)
	leaps.Observe(now-day, MaxStep)
	leaps.Observe(now, MaxStep)
	leaps.Observe(now+day, MaxStep)
	if got := leaps.Rest(now+day, day, MaxStep, true); got != now+day {
		t.Errorf("the watermark follows %v", got)
	}
}

func TestFirstFilesAreComparedWithEachOther(t *testing.T) {
	const now = 50 * year
	file := func(first driver.Time, rows int) Sample {
		return Sample{observed(NewLeaps(), now, first, rows), uint64(rows)} //nolint:gosec // It is positive.
	}
	for name, c := range map[string]struct {
		samples []Sample
		want    driver.Time
	}{
		"a row with the wrong year":  {[]Sample{file(now-year, 1), file(now-2*year, 3)}, now - 2*year + 2000},
		"a fast clock":               {[]Sample{file(now+2*MaxStep, 100), file(now, 1)}, now},
		"a file with the wrong year": {[]Sample{file(now-year, 1000), file(now-2*year, 21)}, now - 2*year + 20_000},
		"a file for each year":       {[]Sample{file(now-year, 5001), file(now-2*year, 21)}, now - year + 5_000_000},
		"an old file and a new one":  {[]Sample{file(now-20_000, 21), file(now-2*year, 21)}, now},
		"a zone east of UTC":         {[]Sample{file(now, 20_001), file(now-1000, 1)}, now + 20_000_000},
	} {
		if got := Merge(c.samples, now, MaxStep).Newest; got != c.want {
			t.Errorf("%s: the stream is at %v, want %v", name, got, c.want)
		}
	}
}

func TestASparseStreamThatLagsCatchesUpToo(t *testing.T) {
	const now, day = 50 * year, 24 * MaxStep
	leaps := observed(NewLeaps(), now, now-5*day, 1)
	leaps.Observe(now-3*day, MaxStep)
	leaps.Observe(now-2*day, MaxStep)
	if got := leaps.Rest(now+MaxStep, day, MaxStep, true); got != now-2*day {
		t.Errorf("the watermark follows %v", got)
	}
}
