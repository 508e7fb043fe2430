package eventtime

import (
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	blockRows, blocks = 10_000, 10
	// LookaheadRows is how many rows of a file are read before the watermark passes one of them.
	LookaheadRows = blockRows * blocks
)

// Lookahead keeps the watermark of a file behind all of its last [LookaheadRows] rows. It holds no rows: they go on at
// once, and wait in the state of the steps that need a watermark. The zero value is the start of a file.
type Lookahead struct {
	// Earliest has the least time of each block of rows, in a ring.
	Earliest [blocks]driver.Time
	Rows     uint64
}

// Observe takes the time of the next row, and returns a time that the watermark may follow, or MinTime.
func (l *Lookahead) Observe(t driver.Time) driver.Time {
	if t == driver.MinTime {
		return t
	}
	earliest := &l.Earliest[l.Rows/blockRows%blocks]
	if l.Rows%blockRows == 0 || t < *earliest {
		*earliest = t
	}
	l.Rows++
	if l.Rows%blockRows != 0 || l.Rows < LookaheadRows {
		return driver.MinTime
	}
	return slices.Min(l.Earliest[:])
}
