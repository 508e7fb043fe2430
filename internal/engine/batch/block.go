package batch

import (
	"encoding/binary"
	"errors"

	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/driver"
)

// A block is a row count, a byte of these flags, and then each row: its stamps and its value.
const (
	blockHasTimes = 1 << iota
	blockHasFrames
	blockHasOrigins
)

// maxEmptyRows bounds a block whose rows take no bytes, so that a damaged count cannot spin.
const maxEmptyRows = 1 << 28

// EncodeBlock appends a block of rows, whose values appendValue encodes.
func EncodeBlock(dst []byte, stamps *driver.Stamps, length int, appendValue func(dst []byte, row int) ([]byte, error)) (_ []byte, err error) {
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
	var origin driver.Origin
	var previous driver.Time
	for row := range length {
		if flags&blockHasTimes != 0 {
			dst = wire.AppendTimes(dst, stamps.Times[row], previous)
			previous = stamps.Times[row].Event
		}
		if flags&blockHasFrames != 0 {
			dst = wire.AppendFrame(dst, stamps.Frames[row])
		}
		if flags&blockHasOrigins != 0 {
			dst, origin = wire.AppendOrigin(dst, stamps.Origins[row], origin), stamps.Origins[row]
		}
		if dst, err = appendValue(dst, row); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// DecodeBlock adds to the stamps of length rows, and leaves them as they were if it fails.
func DecodeBlock(src []byte, stamps *driver.Stamps, length int, addValue func(src []byte) (rest []byte, err error)) ([]byte, error) {
	r := wire.Reader{Rest: src}
	rows, flags := r.Uvarint(), r.Byte()
	if rows > max(uint64(len(src)), maxEmptyRows) {
		return nil, errors.New("a block claims more rows than it can hold")
	}
	if flags > blockHasTimes|blockHasFrames|blockHasOrigins {
		return nil, wire.ErrDamaged
	}
	var previous driver.Time
	var origin driver.Origin
	grown := *stamps
	for ; rows > 0 && r.Err == nil; rows, length = rows-1, length+1 {
		if flags&blockHasTimes != 0 {
			times := r.Times(previous)
			grown.Times, previous = append(Pad(grown.Times, length, Untimed), times), times.Event
		}
		if flags&blockHasFrames != 0 {
			grown.Frames = append(Pad(grown.Frames, length, Unframed), r.Frame())
		}
		if flags&blockHasOrigins != 0 {
			origin = r.Origin(origin)
			grown.Origins = append(Pad(grown.Origins, length, driver.Origin{}), origin)
		}
		r.Read(addValue)
	}
	if r.Err != nil {
		return nil, r.Err
	}
	SquareUp(&grown, length)
	*stamps = grown
	return r.Rest, nil
}
