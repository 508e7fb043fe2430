package lower

import (
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// catchUpPeriod is the time between two moves of the watermark of a stream that is working off a backlog, in milliseconds.
const catchUpPeriod = 3000

// pace moves a watermark in steps, for an engine that needs it to rest in between. Otherwise only the first keyed step
// would see it move while there is a backlog, and the later ones would have to keep all their input.
// Gates save it as its fields in big-endian order.
type pace struct {
	// Given is the watermark that the engine has, and Last the true one at the last call.
	Given, Last driver.Time
	// LastAt and GivenAt are by the clock, in milliseconds.
	LastAt, GivenAt int64
}

func newPace() pace { return pace{Given: driver.MinTime, Last: driver.MinTime} }

// next is called after each poll of a source, and returns the watermark to give to the engine.
func (p *pace) next(watermark driver.Time, now int64) driver.Time {
	const second = 1000
	racing := int64(watermark-p.Last) > 2*(now-p.LastAt)+second/2
	p.Last, p.LastAt = watermark, now
	step := watermark.Truncate(time.Second)
	if racing {
		// All shares of a stream move at the same moments.
		if now/catchUpPeriod == p.GivenAt/catchUpPeriod {
			return p.Given
		}
		if p.Given > driver.MinTime {
			step = min(step, (highestRung(p.Given, step) + second - 1).Truncate(time.Second))
		}
	}
	if step > p.Given && watermark > driver.MinTime {
		p.Given, p.GivenAt = step, now
	}
	return p.Given
}

// highestRung returns the roundest time in the second half of a leap, which a ladder reaches in few bundles.
func highestRung(from, to driver.Time) driver.Time {
	for i := rungs - 2; i > 0; i-- {
		if rung := to & -(1 << (rungBits * i)); rung > from+(to-from)/2 {
			return rung
		}
	}
	return to
}
