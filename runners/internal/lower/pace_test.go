package lower

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

func TestAWatermarkRestsDuringABacklogAndThenCatchesUp(t *testing.T) {
	const poll, polls = 200, 150
	for speed, wantSteps := range map[driver.Time]int{1: poll * polls / 1000, 100: poll * polls / catchUpPeriod} {
		p, watermark, now := newPace(), start, int64(start)
		steps, given := 0, p.next(watermark, now)
		for range polls {
			watermark, now = watermark+speed*poll, now+poll
			next := p.next(watermark, now)
			if lag := watermark - next; next < given || lag < 0 || lag > 2*speed*catchUpPeriod {
				t.Fatalf("at %d times the clock's pace, %v follows %v for the watermark %v", speed, next, given, watermark)
			}
			if next > given {
				steps, given = steps+1, next
			}
		}
		if steps != wantSteps {
			t.Errorf("at %d times the clock's pace the watermark moves %d times, want %d", speed, steps, wantSteps)
		}
		if got := p.next(watermark, now+poll); got != watermark.Truncate(time.Second) {
			t.Errorf("at rest the engine has %v for %v", got, watermark)
		}
	}
}
