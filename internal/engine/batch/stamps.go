package batch

import (
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

var (
	// Untimed and Unframed are what an empty column stands for.
	Untimed  = driver.Times{Event: driver.MinTime, Due: driver.MinTime}
	Unframed = driver.Frame{Window: driver.GlobalWindow()}
)

// Pad fills a column up to a length.
func Pad[C any](column []C, length int, absent C) []C {
	if len(column) >= length {
		return column
	}
	return pad(column, length, absent)
}

func pad[C any](column []C, length int, absent C) []C {
	before := len(column)
	column = slices.Grow(column, length-before)[:length]
	for i := before; i < length; i++ {
		column[i] = absent
	}
	return column
}

// SquareUp fills the columns that only some rows have written to.
func SquareUp(stamps *driver.Stamps, length int) {
	if len(stamps.Times) > 0 {
		stamps.Times = Pad(stamps.Times, length, Untimed)
	}
	if len(stamps.Frames) > 0 {
		stamps.Frames = Pad(stamps.Frames, length, Unframed)
	}
	if len(stamps.Origins) > 0 {
		stamps.Origins = Pad(stamps.Origins, length, driver.Origin{})
	}
}

// AppendStamps adds the stamps of added rows to those of length rows.
func AppendStamps(to *driver.Stamps, length int, from *driver.Stamps, added int) {
	if len(from.Times) > 0 {
		to.Times = append(Pad(to.Times, length, Untimed), from.Times...)
	}
	if len(from.Frames) > 0 {
		to.Frames = append(Pad(to.Frames, length, Unframed), from.Frames...)
	}
	if len(from.Origins) > 0 {
		to.Origins = append(Pad(to.Origins, length, driver.Origin{}), from.Origins...)
	}
	SquareUp(to, length+added)
}

func gatherStamps(to *driver.Stamps, length int, from *driver.Stamps, rows []int32) {
	if len(from.Times) > 0 {
		to.Times = gather(Pad(to.Times, length, Untimed), from.Times, rows)
	}
	if len(from.Frames) > 0 {
		to.Frames = gather(Pad(to.Frames, length, Unframed), from.Frames, rows)
	}
	if len(from.Origins) > 0 {
		to.Origins = gather(Pad(to.Origins, length, driver.Origin{}), from.Origins, rows)
	}
	SquareUp(to, length+len(rows))
}

func gather[C any](dst, from []C, rows []int32) []C {
	dst = slices.Grow(dst, len(rows))
	added := dst[len(dst) : len(dst)+len(rows)]
	for i, row := range rows {
		added[i] = from[row]
	}
	return dst[:len(dst)+len(rows)]
}

// Part returns a stretch of a column that may be empty.
func Part[C any](column []C, start, end int) []C {
	if len(column) == 0 {
		return column
	}
	return column[start:end]
}

// AppendOrigins appends the origins of the n records after last, and moves last to the last of them.
func AppendOrigins(dst []driver.Origin, last *driver.Origin, n int) []driver.Origin {
	dst = slices.Grow(dst, n)
	for range n {
		last.Position++
		dst = append(dst, *last)
	}
	return dst
}

// ClampTime returns the nearest time that an element can have.
func ClampTime(t driver.Time) driver.Time { return min(max(t, driver.MinTime), driver.MaxTime-1) }
