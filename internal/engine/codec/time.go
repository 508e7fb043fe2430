package codec

import (
	"cmp"
	"encoding/binary"
	"errors"
	"time"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// timeCodec writes seconds since 1970, nanoseconds, and the zone offset in seconds.
var timeCodec = &codec{
	minSize:  3,
	describe: described("time"),
	encode: func(dst []byte, p mem.Pointer, w walk) ([]byte, error) {
		t := *(*time.Time)(p)
		offset := 0
		if !w.canonical {
			_, offset = t.Zone()
		}
		dst = binary.AppendVarint(dst, t.Unix())
		dst = binary.AppendUvarint(dst, uint64(t.Nanosecond()))
		return binary.AppendVarint(dst, int64(offset)), nil
	},
	decode:  decodeTime,
	equal:   func(a, b mem.Pointer, _ int) bool { return compareTimes(a, b, 0) == 0 },
	compare: compareTimes,
	hash: func(p mem.Pointer, seed uint64, _ int) uint64 {
		t := *(*time.Time)(p)
		return hashWord(uint64(t.Nanosecond()), hashWord(uint64(t.Unix()), seed))
	},
	detach: func(p mem.Pointer, _ walk) { *(*time.Time)(p) = (*time.Time)(p).Round(0).UTC() },
}

func decodeTime(src []byte, p mem.Pointer, _ int) ([]byte, error) {
	seconds, src, err := readVarint(src)
	if err != nil {
		return nil, err
	}
	nanos, src, err := readUvarint(src)
	if err != nil {
		return nil, err
	}
	offset, src, err := readVarint(src)
	if err != nil {
		return nil, err
	}
	if nanos >= uint64(time.Second) || int64(int(offset)) != offset {
		return nil, errors.New("time out of range")
	}
	zone := time.UTC
	if offset != 0 {
		zone = time.FixedZone("", int(offset))
	}
	*(*time.Time)(p) = time.Unix(seconds, int64(nanos)).In(zone)
	return src, nil
}

// compareTimes avoids Time.Compare, which prefers the monotonic readings that encoding drops.
func compareTimes(a, b mem.Pointer, _ int) int {
	x, y := *(*time.Time)(a), *(*time.Time)(b)
	return cmp.Or(cmp.Compare(x.Unix(), y.Unix()), cmp.Compare(x.Nanosecond(), y.Nanosecond()))
}
