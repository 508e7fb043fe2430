package parquetio

import (
	"encoding/binary"
	"errors"
	"slices"
	"unsafe"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/encoding/rle"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Levels, booleans and the indexes into a dictionary are stored in runs, each of one repeated number or of packed bits.

// cutRuns returns the runs of count numbers of so many bits. It adds them up, since a few bytes can stand for billions.
func cutRuns(runs []byte, width, count int) ([]byte, error) {
	// The last run may be padded with this many numbers, whose bytes some writers leave out.
	const maxPadding = 1 << 16
	total, end := 0, 0
	for total < count {
		header, headerBytes := binary.Uvarint(runs[min(end, len(runs)):])
		length := int(min(header>>1, 2*maxPageValues))
		size := min(length, 1) * ((width + 7) / 8)
		if packed := header&1 == 1; packed {
			length, size = length*8, length*width
		}
		total, end = total+length, end+headerBytes+size
		if headerBytes <= 0 || total > count+maxPadding || end-len(runs) > int(header&1)*max(total-count, 0)*width/8 {
			return nil, errManyValues
		}
	}
	if end > len(runs) || cap(runs)-end < bitpack.PaddingInt32 {
		runs = slices.Concat(runs, make([]byte, max(end-len(runs), 0)+bitpack.PaddingInt32))
	}
	return runs[:end], nil
}

// decodeLevels decodes count numbers of up to eight bits.
func decodeLevels(into, runs []byte, width, count int) (_ []byte, err error) {
	if width == 0 {
		return append(into[:0], make([]byte, count)...), nil
	}
	if runs, err = cutRuns(runs, width, count); err != nil {
		return nil, err
	}
	into, err = (&rle.Encoding{BitWidth: width}).DecodeLevels(into, runs)
	return into[:min(count, len(into))], err
}

// indexes are those of a page into its dictionary. They are decoded as they are asked for, so that they stay in the processor's cache.
type indexes struct {
	// count is 0 if the page has none. Each must be below limit.
	count, limit, width int
	// runs is what has not been decoded. The current run has left more numbers, which are packed or else all repeated.
	runs     []byte
	left     int
	packed   bool
	repeated int32
	// window has the indexes from number first.
	window []int32
	first  int
	wrong  bool
}

var errOutside = errors.New("an index lies outside its dictionary")

func (x *indexes) reset(body []byte, count, limit int) (err error) {
	*x = indexes{count: count, limit: limit, width: int(body[0]), window: x.window[:0]}
	switch {
	case x.width > 32:
		err = errOutside
	case x.width == 0:
		x.left = count
	default:
		x.runs, err = cutRuns(body[1:], x.width, count)
	}
	return err
}

// get returns n indexes from start, which is never less than in the call before. It returns nil if one is wrong.
func (x *indexes) get(start, n int) []int32 {
	const leastWindow = 1024
	for start+n > x.first+len(x.window) {
		if x.wrong {
			return nil
		}
		passed := min(start-x.first, len(x.window))
		x.window, x.first = slices.Delete(x.window, 0, passed), x.first+passed
		kept, wanted := len(x.window), min(max(n, leastWindow), x.count-x.first)
		for len(x.window) < wanted {
			x.decode(wanted - len(x.window))
		}
		// What pads the last run may be anything.
		x.window = x.window[:min(len(x.window), x.count-x.first)]
		if !allBelow(x.window[kept:], x.limit) {
			x.window, x.wrong = x.window[:kept], true
		}
	}
	return x.window[start-x.first:][:n]
}

// decode adds about n numbers of one run to the window.
func (x *indexes) decode(n int) {
	for x.left == 0 {
		header, size := binary.Uvarint(x.runs)
		x.runs, x.left, x.packed = x.runs[size:], int(header>>1), header&1 == 1 //nolint:gosec // cutRuns has checked it.
		if x.packed {
			x.left *= 8
		} else if x.left > 0 {
			var number [4]byte
			x.runs = x.runs[copy(number[:(x.width+7)/8], x.runs):]
			x.repeated = int32(binary.LittleEndian.Uint32(number[:])) //nolint:gosec // A negative one is refused.
		}
	}
	n = min((n+7)&^7, x.left)
	before := len(x.window)
	x.window, x.left = slices.Grow(x.window, n)[:before+n], x.left-n
	added := x.window[before:]
	if x.packed {
		bitpack.Unpack(added, x.runs[:cap(x.runs)], uint(x.width)) //nolint:gosec // It is at most 32.
		x.runs = x.runs[n/8*x.width:]
		return
	}
	for i := range added {
		added[i] = x.repeated
	}
}

// allBelow reports whether the numbers are from 0 to before limit. It adds to two at a time what takes any other to its highest bit.
func allBelow(numbers []int32, limit int) bool {
	const both = 1<<32 + 1
	var high uint64
	bias := uint64(1<<31-int64(limit)) * both //nolint:gosec // The limit is at most maxPageValues.
	for ; len(numbers) >= 16; numbers = numbers[16:] {
		pairs := mem.Bytes(unsafe.Pointer(&numbers[0]), 64)
		pair := func(i int) uint64 {
			x := binary.NativeEndian.Uint64(pairs[8*i:])
			return x | (x + bias)
		}
		high |= pair(0) | pair(1) | pair(2) | pair(3) | pair(4) | pair(5) | pair(6) | pair(7)
	}
	return high&(1<<31*both) == 0 && !slices.ContainsFunc(numbers, func(n int32) bool { return n < 0 || int(n) >= limit })
}
