package row

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// Key is a sequence of values in one string. Keys whose values have the same types are equal, and
// ordered, as those values are by [Compare]. Keys can be joined with +. The empty Key has no values.
type Key string

// Marks in a key. Each value starts with firstTag plus its tag.
const (
	markEnd  = 0x00
	firstTag = 0x01
	// markMore follows a number that has bytes besides its word, and a zero byte that is part of a text.
	markMore = 0xff
	// zeroLength plus or minus a count of bytes starts a word.
	zeroLength = 0x80
)

// KeyOf returns the key of values.
func KeyOf(values ...Value) Key {
	key := make([]byte, 0, 64)
	for _, v := range values {
		key = AppendKey(key, v)
	}
	return Key(key)
}

// Key returns the key of some columns of r.
func (r Row) Key(columns []int) Key {
	key := make([]byte, 0, 64)
	for _, column := range columns {
		key = AppendKey(key, r[column])
	}
	return Key(key)
}

// AppendKey appends v to the bytes of a [Key].
func AppendKey(dst []byte, v Value) []byte { return AppendExactKey(dst, v.Unsigned()) }

// AppendExactKey is [AppendKey] that keeps -0 apart from +0, and before it. Such a key holds a whole row
// in a fraction of its memory.
func AppendExactKey(dst []byte, v Value) []byte {
	dst = append(dst, firstTag+byte(v.tag()))
	text := v.cell.Text
	switch v.tag() {
	case tagNull:
		return dst
	case tagText:
		if strings.IndexByte(text, markEnd) >= 0 {
			text = strings.ReplaceAll(text, "\x00", "\x00\xff")
		}
		return append(append(dst, text...), markEnd)
	case tagNested:
		return append(append(dst, text...), markEnd)
	}
	n := v.cell.Int
	length := (bits.Len64(uint64(n^n>>63)) + 7) / 8
	if n < 0 {
		dst = append(dst, byte(zeroLength-1-length))
	} else {
		dst = append(dst, byte(zeroLength+length))
	}
	// Writing all eight bytes costs less than a loop whose length cannot be predicted.
	dst = binary.BigEndian.AppendUint64(dst, uint64(n)<<(64-8*length))[:len(dst)+length]
	if text != "" {
		dst = append(append(dst, markMore, byte(len(text))), text...)
	}
	return dst
}

// AppendTo appends the values of k to r. They share k's memory.
func (k Key) AppendTo(r Row) Row {
	for k != "" {
		var v Value
		v, k = k.Cut()
		r = append(r, v)
	}
	return r
}

// Cut returns the first value of k, which must have one, and the rest.
func (k Key) Cut() (first Value, rest Key) {
	first.cell.IsNull, k = tag(k[0]-firstTag), k[1:]
	switch first.tag() {
	case tagNull:
		return first, k
	case tagText:
		end := strings.IndexByte(string(k), markEnd)
		if end+1 == len(k) || k[end+1] != markMore {
			return TextValue(string(k[:end])), k[end+1:]
		}
		for end+1 < len(k) && k[end+1] == markMore {
			end += 1 + strings.IndexByte(string(k[end+1:]), markEnd)
		}
		return TextValue(strings.ReplaceAll(string(k[:end]), "\x00\xff", "\x00")), k[end+1:]
	case tagNested:
		for rest = k; rest[0] != markEnd; {
			_, rest = rest.Cut()
		}
		return nested(k[:len(k)-len(rest)]), rest[1:]
	}
	length := int(k[0]) - zeroLength
	if length < 0 {
		length, first.cell.Int = -1-length, -1
	}
	for i := range length {
		first.cell.Int = first.cell.Int<<8 | int64(k[1+i])
	}
	if k = k[1+length:]; k != "" && k[0] == markMore {
		first.cell.Text, k = string(k[2:2+k[1]]), k[2+k[1]:]
	}
	return first, k
}
