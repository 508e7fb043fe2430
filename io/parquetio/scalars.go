package parquetio

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
)

const (
	secondsPerDay = 24 * 60 * 60
	// julianEpoch is the number of 1970-01-01 in an INT96.
	julianEpoch = 2440588
	// maxExactPower is the highest power of ten that a float64 holds exactly.
	maxExactPower = 22
)

func (n *node) is(classes ...class) bool { return slices.Contains(classes, n.Class) }

// isWhole reports whether all of a leaf's values are whole numbers.
func (n *node) isWhole() bool { return n.is(signed, unsigned) || n.Class == decimals && n.Scale == 0 }

// fitsFloat keeps a double from losing half its digits unseen.
func (n *node) fitsFloat(bits int) bool {
	return n.Class == floats && (bits == 64 || n.Kind != parquet.Double) || bits == 64 && n.is(signed, unsigned, decimals)
}

// integer returns a number, or the digits of a decimal, if that fits.
func (n *node) integer(v []byte) (int64, bool) {
	if n.hasBytes() {
		if len(v) == 0 || len(v) > 8 {
			digits := n.bigInteger(v)
			return digits.Int64(), digits.IsInt64()
		}
		x := int64(int8(v[0]))
		for _, b := range v[1:] {
			x = x<<8 | int64(b)
		}
		return x, true
	}
	switch x := int64(word(v)); {
	case n.Kind == parquet.Int64:
		return x, n.Class != unsigned || x >= 0
	case n.Class == unsigned:
		return int64(uint32(x)), true
	default:
		return int64(int32(x)), true
	}
}

// word returns the bits of a number of 4 or 8 bytes.
func word(v []byte) uint64 {
	if len(v) == 4 {
		return uint64(binary.NativeEndian.Uint32(v))
	}
	return binary.NativeEndian.Uint64(v)
}

func (n *node) bigInteger(v []byte) *big.Int {
	if !n.hasBytes() {
		if x, fits := n.integer(v); fits {
			return big.NewInt(x)
		}
		return new(big.Int).SetUint64(word(v))
	}
	x := new(big.Int).SetBytes(v)
	if len(v) > 0 && v[0] >= 0x80 {
		x.Sub(x, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(v))))
	}
	return x
}

// signedOf returns a whole number that has at most so many bits.
func (n *node) signedOf(v []byte, bits int) (int64, error) {
	x, fits := n.integer(v)
	if rest := x >> (bits - 1); !fits || rest != 0 && rest != -1 {
		return 0, fmt.Errorf("%s does not fit %d bits", n.text(v), bits)
	}
	return x, nil
}

func (n *node) unsignedOf(v []byte, bits int) (uint64, error) {
	if x, fits := n.integer(v); fits && x >= 0 && x>>bits == 0 {
		return uint64(x), nil
	}
	if x := n.bigInteger(v); x.Sign() >= 0 && x.BitLen() <= bits {
		return x.Uint64(), nil
	}
	return 0, fmt.Errorf("%s does not fit %d bits without a sign", n.text(v), bits)
}

// float returns the nearest float64.
func (n *node) float(v []byte) (float64, error) {
	switch {
	case n.Kind == parquet.Float:
		return float64(math.Float32frombits(uint32(word(v)))), nil
	case n.Kind == parquet.Double:
		return math.Float64frombits(word(v)), nil
	case n.Class == floats:
		return halfFloat(binary.LittleEndian.Uint16(v)), nil
	}
	// Both operands are exact, so the quotient is rounded once.
	if x, fits := n.integer(v); fits && x > -1<<53 && x < 1<<53 && n.Scale <= maxExactPower {
		return float64(x) / math.Pow10(n.Scale), nil
	}
	return strconv.ParseFloat(n.text(v), 64)
}

// halfFloat widens a FLOAT16: a sign, 5 bits of exponent and 10 of fraction.
func halfFloat(half uint16) float64 {
	sign, rest := uint64(half>>15)<<63, uint64(half&0x7fff)<<42
	if half&0x7c00 == 0x7c00 {
		return math.Float64frombits(sign | 0x7ff<<52 | rest) // It is infinite, or not a number.
	}
	// The factor makes up for the two biases of the exponent, 1023 and 15.
	return math.Float64frombits(sign|rest) * 0x1p1008
}

// text returns a string, or spells a number or a UUID exactly.
func (n *node) text(v []byte) string {
	switch {
	case n.Class == uuids && len(v) == 16:
		return fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
	case n.hasBytes() && n.Class != decimals:
		return string(v)
	}
	digits, negative := strings.CutPrefix(n.bigInteger(v).String(), "-")
	if n.Scale > 0 {
		digits = strings.Repeat("0", max(0, n.Scale+1-len(digits))) + digits
		digits = digits[:len(digits)-n.Scale] + "." + digits[len(digits)-n.Scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// instant returns a timestamp, or the start of a date. One without a zone is taken to be in UTC.
func (n *node) instant(v []byte) time.Time {
	if n.Kind == parquet.Int96 {
		const microsPerDay = secondsPerDay * 1_000_000
		day, nanos := int64(int32(word(v[8:]))), int64(word(v[4:8])<<32|word(v[:4]))
		if day < 0 && day >= math.MinInt64/microsPerDay {
			// Spark's count of microseconds overflows after the year 287564. The same overflow here undoes that.
			return time.UnixMicro((day-julianEpoch)*microsPerDay + nanos/1000).Add(time.Duration(nanos % 1000)).UTC()
		}
		return time.Unix((day-julianEpoch)*secondsPerDay, nanos).UTC()
	}
	x, _ := n.integer(v)
	if n.Class == dates {
		return time.Unix(x*secondsPerDay, 0).UTC()
	}
	perSecond := int64(time.Second / n.Unit)
	return time.Unix(x/perSecond, x%perSecond*int64(n.Unit)).UTC()
}

// sinceMidnight returns a time of day.
func (n *node) sinceMidnight(v []byte) time.Duration {
	x, _ := n.integer(v)
	return time.Duration(x) * n.Unit
}
