package raw

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// Marks in a key. Each value starts with firstTag plus its tag.
const (
	markEnd  = 0x00
	firstTag = 0x01
	// markMore follows a number that has bytes besides its word, and a zero byte that is part of a text.
	markMore = 0xff
	// zeroLength plus or minus a count of bytes starts a word.
	zeroLength = 0x80
)

// AppendKey appends v to the bytes of a row.Key.
func AppendKey[V Like](dst []byte, v V) []byte { return AppendExactKey(dst, Unsigned(Value(v))) }

// AppendExactKey is [AppendKey] that keeps -0 apart from +0, and before it. Such a key holds a whole row
// in a fraction of its memory.
func AppendExactKey(dst []byte, v Value) []byte {
	dst = append(dst, firstTag+byte(v.IsNull))
	text := v.Text
	switch v.IsNull {
	case Null:
		return dst
	case Text:
		if strings.IndexByte(text, markEnd) >= 0 {
			text = strings.ReplaceAll(text, "\x00", "\x00\xff")
		}
		return append(append(dst, text...), markEnd)
	case Nested:
		return append(append(dst, text...), markEnd)
	}
	start := len(dst) - 1
	dst = slices.Grow(dst[:start], MaxWordKey)
	dst = dst[:start+PutWordKey((*[MaxWordKey]byte)(dst[start:start+MaxWordKey]), v.IsNull, v.Int)]
	if text != "" {
		dst = append(append(dst, markMore, byte(len(text))), text...)
	}
	return dst
}

// MaxWordKey is the most bytes in the key of a value that is only a word.
const MaxWordKey = 10

// PutWordKey writes the key of a value that is only a word, and returns its length.
func PutWordKey(dst *[MaxWordKey]byte, tag Tag, n int64) int {
	length := (bits.Len64(uint64(n^n>>63)) + 7) / 8
	// A negative number has the bits of its length inverted, so that the longer sorts first.
	dst[0], dst[1] = firstTag+byte(tag), byte(zeroLength+(length^int(n>>63)))
	// Writing all eight bytes costs less than a loop whose length cannot be predicted.
	binary.BigEndian.PutUint64(dst[2:], uint64(n)<<((64-8*length)&63))
	return 2 + length
}

// Cut returns the first value of a key, which must have one, and the rest.
func Cut(k string) (first Value, rest string) {
	first.IsNull, k = Tag(k[0]-firstTag), k[1:]
	switch first.IsNull {
	case Null:
		return first, k
	case Text:
		end := strings.IndexByte(k, markEnd)
		if end+1 == len(k) || k[end+1] != markMore {
			return Of(Text, 0, k[:end]), k[end+1:]
		}
		for end+1 < len(k) && k[end+1] == markMore {
			end += 1 + strings.IndexByte(k[end+1:], markEnd)
		}
		return Of(Text, 0, strings.ReplaceAll(k[:end], "\x00\xff", "\x00")), k[end+1:]
	case Nested:
		for rest = k; rest[0] != markEnd; {
			_, rest = Cut(rest)
		}
		return Of(Nested, 0, k[:len(k)-len(rest)]), rest[1:]
	}
	length := int(k[0]) - zeroLength
	if length < 0 {
		length, first.Int = -1-length, -1
	}
	for i := range length {
		first.Int = first.Int<<8 | int64(k[1+i])
	}
	k = k[1+length:]
	if k != "" && k[0] == markMore {
		first.Text, k = k[2:2+k[1]], k[2+k[1]:]
	}
	return first, k
}

// FirstTag returns the tag of the first value of a key, which must have one.
func FirstTag(k string) Tag { return Tag(k[0] - firstTag) }

// CutWords is [Cut] for each key in turn, as long as its first value has the tag and is only a word. It returns how many it has cut.
func CutWords(words []int64, tag Tag, keys []string) int {
	for i, k := range keys {
		if FirstTag(k) != tag {
			return i
		}
		length, word := int(k[1])-zeroLength, int64(0)
		if length < 0 {
			length, word = -1-length, -1
		}
		for _, b := range []byte(k[2 : 2+length]) {
			word = word<<8 | int64(b)
		}
		k = k[2+length:]
		if k != "" && k[0] == markMore {
			return i
		}
		words[i], keys[i] = word, k
	}
	return len(keys)
}
