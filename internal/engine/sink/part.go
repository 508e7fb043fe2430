package sink

import (
	"math"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Part has the fields of sdk.Part.
type Part struct {
	Window driver.Window
	Timing driver.Timing
	Until  driver.Time
}

// wholePart is the one part of bounded input without windows.
var wholePart = Part{Window: driver.GlobalWindow(), Until: driver.MaxTime}

// lastDue returns the greatest due time of the part's elements.
func (p Part) lastDue() driver.Time {
	if p.Until >= driver.MaxTime {
		return driver.MaxTime
	}
	return p.Until - 1
}

type partitioner struct {
	bounded, windowed bool
	interval          time.Duration
}

func (p partitioner) partOf(due driver.Time, frame driver.Frame) Part {
	part := Part{Window: driver.GlobalWindow()}
	if p.windowed {
		part.Window = frame.Window
	}
	end, stretchEnd := part.Window.End, min(due.Truncate(p.interval).Add(p.interval), driver.MaxTime)
	if p.interval == math.MaxInt64 {
		stretchEnd = driver.MaxTime
	}
	switch {
	case p.bounded:
		part.Until = end
	case part.Window.IsGlobal():
		part.Until = stretchEnd
	case due >= end:
		part.Timing, part.Until = driver.Late, stretchEnd
	case frame.Pane.Timing == driver.Early:
		part.Timing, part.Until = driver.Early, min(stretchEnd, end)
	default:
		part.Until = end
	}
	return part
}
