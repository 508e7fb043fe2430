package sdk

import (
	"encoding/binary"
	"errors"

	"github.com/penstock-go/penstock/sdk/driver"
)

var (
	untimed  = driver.Times{Event: MinTime, Due: MinTime}
	unframed = driver.Frame{Window: GlobalWindow()}
)

func pad[C any](column []C, length int, absent C) []C {
	for len(column) < length {
		column = append(column, absent)
	}
	return column
}

// squareUp fills the columns that only some rows have written to.
func squareUp(stamps *driver.Stamps, length int) {
	if len(stamps.Times) > 0 {
		stamps.Times = pad(stamps.Times, length, untimed)
	}
	if len(stamps.Frames) > 0 {
		stamps.Frames = pad(stamps.Frames, length, unframed)
	}
	if len(stamps.Origins) > 0 {
		stamps.Origins = pad(stamps.Origins, length, Origin{})
	}
}

// appendStamps adds the stamps of added rows to those of length rows.
func appendStamps(to *driver.Stamps, length int, from *driver.Stamps, added int) {
	if len(from.Times) > 0 {
		to.Times = append(pad(to.Times, length, untimed), from.Times...)
	}
	if len(from.Frames) > 0 {
		to.Frames = append(pad(to.Frames, length, unframed), from.Frames...)
	}
	if len(from.Origins) > 0 {
		to.Origins = append(pad(to.Origins, length, Origin{}), from.Origins...)
	}
	squareUp(to, length+added)
}

func gatherStamps(to *driver.Stamps, length int, from *driver.Stamps, rows []int32) {
	if len(from.Times) > 0 {
		to.Times = gather(pad(to.Times, length, untimed), from.Times, rows)
	}
	if len(from.Frames) > 0 {
		to.Frames = gather(pad(to.Frames, length, unframed), from.Frames, rows)
	}
	if len(from.Origins) > 0 {
		to.Origins = gather(pad(to.Origins, length, Origin{}), from.Origins, rows)
	}
	squareUp(to, length+len(rows))
}

// A block is a row count, a byte of these flags, and then each row: its stamps and its value.
const (
	blockHasTimes = 1 << iota
	blockHasFrames
	blockHasOrigins
)

// maxEmptyRows bounds a block whose rows take no bytes, so that a damaged count cannot spin.
const maxEmptyRows = 1 << 28

func encodeBlock(dst []byte, stamps *driver.Stamps, length int, appendValue func(dst []byte, row int) ([]byte, error)) (_ []byte, err error) {
	var flags byte
	if len(stamps.Times) > 0 {
		flags |= blockHasTimes
	}
	if len(stamps.Frames) > 0 {
		flags |= blockHasFrames
	}
	if len(stamps.Origins) > 0 {
		flags |= blockHasOrigins
	}
	dst = append(binary.AppendUvarint(dst, uint64(length)), flags)
	var origin Origin
	var previous Time
	for row := range length {
		if flags&blockHasTimes != 0 {
			dst = appendTimes(dst, stamps.Times[row], previous)
			previous = stamps.Times[row].Event
		}
		if flags&blockHasFrames != 0 {
			dst = appendFrame(dst, stamps.Frames[row])
		}
		if flags&blockHasOrigins != 0 {
			dst, origin = appendOrigin(dst, stamps.Origins[row], origin), stamps.Origins[row]
		}
		if dst, err = appendValue(dst, row); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// decodeBlock adds to the stamps of length rows, and leaves them as they were if it fails.
func decodeBlock(src []byte, stamps *driver.Stamps, length int, addValue func(src []byte) (rest []byte, err error)) ([]byte, error) {
	r := wireReader{rest: src}
	rows, flags := r.uvarint(), r.byte()
	if rows > max(uint64(len(src)), maxEmptyRows) {
		return nil, errors.New("a block claims more rows than it can hold")
	}
	if flags > blockHasTimes|blockHasFrames|blockHasOrigins {
		return nil, errTruncated
	}
	var previous Time
	var origin Origin
	grown := *stamps
	for ; rows > 0 && r.err == nil; rows, length = rows-1, length+1 {
		if flags&blockHasTimes != 0 {
			times := r.times(previous)
			grown.Times, previous = append(pad(grown.Times, length, untimed), times), times.Event
		}
		if flags&blockHasFrames != 0 {
			grown.Frames = append(pad(grown.Frames, length, unframed), r.frame())
		}
		if flags&blockHasOrigins != 0 {
			origin = r.origin(origin)
			grown.Origins = append(pad(grown.Origins, length, Origin{}), origin)
		}
		r.read(addValue)
	}
	if r.err != nil {
		return nil, r.err
	}
	squareUp(&grown, length)
	*stamps = grown
	return r.rest, nil
}
