//nolint:gosec // The conversions take the bits of numbers as they are.
package parquetio

import (
	"encoding/binary"
	"math"
	"sync"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/parquet-go/parquet-go"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// loop converts n values from start into the first places of a vector that has just been reset. It reports false if one of
// them is unusual or does not fit, and they are then left to the setter of [converterOf], with which it must agree.
type loop func(out *vector.Vector, from *values, start, n int) bool

// loopOf returns nil if there is none for a leaf, which must fit t.
func loopOf(n *node, t row.Type) loop {
	switch {
	case t.Kind == row.Boolean:
		return func(out *vector.Vector, from *values, start, count int) bool {
			for i, b := range from.data[start : start+count] {
				out.Words[i] = int64(min(b, 1))
			}
			return true
		}
	case t.Kind.IsInteger():
		most := int64(math.MaxInt64) >> (64 - t.Kind.Bits())
		return integerLoop(n, -most-1, most, 1)
	case t.Kind == row.Decimal:
		if digits := min(t.Precision, maxInt64Digits) - (t.Scale - n.Scale); digits > 0 {
			most := pow10(digits).Int64() - 1
			return integerLoop(n, -most, most, pow10(t.Scale-n.Scale).Int64())
		}
	case t.Kind.IsFloat() && n.Class == floats && !n.hasBytes():
		return floatLoop
	case t.Kind.IsFloat() && n.Class != floats && n.Scale <= maxExactPower:
		return quotientLoop(n)
	case (t.Kind.IsString() || t.Kind.IsBytes()) && n.Class != uuids:
		return textLoop(t.Kind.IsString())
	case t.Kind == row.Date, t.Kind == row.Time && t.Precision >= 3 && n.Unit == time.Millisecond:
		return integerLoop(n, math.MinInt32, math.MaxInt32, 1)
	case t.Kind.IsTimestamp() && n.Class == dates:
		return integerLoop(n, math.MinInt32, math.MaxInt32, secondsPerDay*1000)
	case t.Kind.IsTimestamp():
		return timestampLoop(n, t.Precision)
	}
	return nil
}

// integerLoop takes whole numbers from least to most, and multiplies them.
func integerLoop(n *node, least, most, factor int64) loop {
	if n.Class == unsigned {
		least = 0
	}
	certain := least == math.MinInt64 || n.Kind == parquet.Int32 && least <= math.MinInt32 && most >= math.MaxInt32
	return func(out *vector.Vector, from *values, start, count int) bool {
		words := out.Words[:count]
		if !n.load(words, from, start) || !certain && !allWithin(words, least, most) {
			return false
		}
		for i := 0; factor != 1 && i < len(words); i++ {
			words[i] *= factor
		}
		return true
	}
}

// allWithin has no branch for each number. least is at most 0, and the range is below 2⁶³.
func allWithin(words []int64, least, most int64) bool {
	var signs int64
	for ; len(words) >= 2; words = words[2:] {
		signs |= (words[0] - least) | (most - words[0]) | (words[1] - least) | (most - words[1])
	}
	for _, x := range words {
		signs |= (x - least) | (most - x)
	}
	return signs >= 0
}

// load sets words to the whole numbers from start, and reports whether they fit. One of 64 bits without a sign may come out negative.
func (n *node) load(words []int64, from *values, start int) bool {
	switch data := from.data[start*from.width:]; {
	case n.Kind == parquet.Int64:
		copy(mem.Bytes(unsafe.Pointer(unsafe.SliceData(words)), 8*len(words)), data)
	case from.width == 4 && n.Kind == parquet.Int32 && n.Class != unsigned:
		for i := range words {
			words[i] = int64(int32(binary.NativeEndian.Uint32(data[4*i : 4*i+4])))
		}
	case n.Kind == parquet.FixedLenByteArray && from.width > 0 && from.width <= 16:
		return loadBigEndian(words, data, from.width)
	default:
		for i := range words {
			var fits bool
			if words[i], fits = n.integer(from.at(start + i)); !fits {
				return false
			}
		}
	}
	return true
}

func loadBigEndian(words []int64, data []byte, width int) bool {
	var wrong int64
	for i := range words {
		v := data[i*width:]
		if len(v) < 8 {
			v = append(make([]byte, 0, 8), v...)[:8]
		}
		top := int64(binary.BigEndian.Uint64(v))
		if width <= 8 {
			words[i] = top >> (64 - 8*uint(width))
			continue
		}
		// The bytes before the last eight must only repeat the sign.
		words[i] = int64(binary.BigEndian.Uint64(v[width-8:]))
		wrong |= top>>(128-8*uint(width)) ^ words[i]>>63
	}
	return wrong == 0
}

func floatLoop(out *vector.Vector, from *values, start, count int) bool {
	words, data := out.Words[:count], from.data[start*from.width:]
	if from.width == 4 {
		for i := range words {
			words[i] = row.FloatValue(float64(math.Float32frombits(binary.NativeEndian.Uint32(data[4*i : 4*i+4])))).Int()
		}
		return true
	}
	for i := range words {
		words[i] = row.FloatValue(math.Float64frombits(binary.NativeEndian.Uint64(data[8*i : 8*i+8]))).Int()
	}
	return true
}

// quotientLoop makes doubles of integers and decimals, as [node.float] does.
func quotientLoop(n *node) loop {
	digits, divisor := integerLoop(n, 1-1<<53, 1<<53-1, 1), math.Pow10(n.Scale)
	return func(out *vector.Vector, from *values, start, count int) bool {
		if !digits(out, from, start, count) {
			return false
		}
		for i, x := range out.Words[:count] {
			out.Words[i] = row.FloatValue(float64(x) / divisor).Int()
		}
		return true
	}
}

// textLoop cuts the strings from one copy of their part of the page.
func textLoop(checked bool) loop {
	return func(out *vector.Vector, from *values, start, count int) bool {
		texts, first := out.Texts[:count], from.offset(start)
		block := string(from.data[first:from.offset(start+count)])
		// Valid text that is cut between characters gives valid parts.
		valid := !checked || utf8.ValidString(block)
		for i, at := 0, 0; i < len(texts); i++ {
			end := from.offset(start+i+1) - first
			texts[i] = block[at+from.gap : end]
			valid = valid && (!checked || end == at || utf8.RuneStart(block[at]))
			at = end
		}
		for i := 0; !valid && i < len(texts); i++ {
			if !utf8.ValidString(texts[i]) {
				return false
			}
		}
		return true
	}
}

// microTexts has the row.Value.Text of a timestamp for each count of microseconds after a millisecond.
var microTexts = sync.OnceValue(func() (texts []string) {
	for micros := range int64(1000) {
		texts = append(texts, row.TimeValue(time.UnixMicro(micros), 6).Text())
	}
	return texts
})

func timestampLoop(n *node, precision int) loop {
	step, micros := pow10(row.MaxFraction-precision).Int64(), microTexts()
	// set takes the nanoseconds after a millisecond.
	set := func(out *vector.Vector, i int, millis, nanos int64) {
		switch {
		case step > 1e6:
			millis, _ = floorDiv(millis, step/1e6)
			millis, nanos = millis*(step/1e6), 0
		case step == 1e6:
			nanos = 0
		case step == 1e3:
			nanos -= nanos % 1e3
		default:
			nanos -= nanos % step
		}
		out.Words[i] = millis
		if nanos == 0 {
			return
		}
		if out.Plain() {
			out.Texts = vector.Resize(out.Texts, out.Len())
			clear(out.Texts)
		}
		if nanos%1e3 == 0 {
			out.Texts[i] = micros[nanos/1e3]
		} else {
			out.Texts[i] = row.TimeValue(time.Unix(0, nanos), precision).Text()
		}
	}
	return func(out *vector.Vector, from *values, start, count int) bool {
		words := out.Words[:count]
		if n.Kind == parquet.Int96 {
			for i := range words {
				v := from.at(start + i)
				day, nanos := int64(int32(word(v[8:]))), int64(word(v[4:8])<<32|word(v[:4]))
				if day < 0 || nanos < 0 {
					return false
				}
				set(out, i, (day-julianEpoch)*secondsPerDay*1000+nanos/1e6, nanos%1e6)
			}
			return true
		}
		n.load(words, from, start)
		switch {
		case n.Unit == time.Nanosecond:
			for i, x := range words {
				millis, nanos := floorDiv(x, 1e6)
				set(out, i, millis, nanos)
			}
		case n.Unit == time.Microsecond:
			for i, x := range words {
				millis, rest := floorDiv(x, 1e3)
				set(out, i, millis, rest*1e3)
			}
		case precision < 3:
			for i, x := range words {
				set(out, i, x, 0)
			}
		}
		return true
	}
}

// floorDiv rounds down, so that the remainder is not negative.
func floorDiv(x, divisor int64) (quotient, remainder int64) {
	quotient, remainder = x/divisor, x%divisor
	return quotient + remainder>>63, remainder + remainder>>63&divisor
}
