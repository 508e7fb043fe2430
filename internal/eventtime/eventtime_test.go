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
