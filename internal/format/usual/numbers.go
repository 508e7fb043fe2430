// Package usual reads the commonest spellings of numbers and times, eight bytes at a time. Each function reports false for any
// other text, valid or not, and its caller then turns to general code. So nothing here decides what is valid. The package also
// writes the parts of a time, without the cost of reading a layout.
package usual

import "strings"

const (
	ones  = 0x0101010101010101
	zeros = '0' * ones
	// maxDigits is how many digits fit an int64, whatever they are.
	maxDigits = 18
)

var powersOfTen = [maxDigits + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// Word returns the first eight bytes of s, with the first of them lowest. It compiles to one load.
func Word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 | uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

func halfWord(s string) uint64 {
	_ = s[3]
	return uint64(uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24)
}

// overNine has the top bit of each byte that is over 9.
func overNine(w uint64) uint64 { return (w&(0x7f*ones) + 0x76*ones | w) & (0x80 * ones) }

// number adds up eight digits from 0 to 9, of which the lowest byte has the first.
func number(w uint64) int64 {
	w = (w * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
	w = (w * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
	return int64(w * (10000<<32 + 1) >> 32)
}

// Digits reads from 1 to 18 digits.
func Digits(s string) (_ int64, ok bool) {
	// Loads that overlap take a text of any length without a loop, whose end the processor could not foresee.
	var w uint64
	switch n := uint(len(s)); {
	case n > 8:
		if n > maxDigits {
			return 0, false
		}
		high, ok := Digits(s[:n-8])
		w = Word(s[n-8:]) ^ zeros
		return high*1e8 + number(w), ok && overNine(w) == 0
	case n >= 4:
		w = halfWord(s) | halfWord(s[n-4:])<<(8*(n-4)&63)
	case n > 0:
		w = uint64(s[0]) | uint64(s[n/2])<<(8*(n/2)&63) | uint64(s[n-1])<<(8*(n-1)&63)
	default:
		return 0, false
	}
	w = (w ^ zeros) << (8 * (8 - uint(len(s))) & 63)
	return number(w), overNine(w) == 0
}

// Integer reads [Digits], perhaps after a minus.
func Integer(s string) (n int64, ok bool) {
	if s == "" || s[0] != '-' {
		return Digits(s)
	}
	n, ok = Digits(s[1:])
	return -n, ok
}

// fixed reads up to 18 digits with perhaps a minus before them and a point among them. scale counts those after the point.
func fixed(s string) (digits int64, scale int, negative, ok bool) {
	s, negative = strings.CutPrefix(s, "-")
	point := len(s) - 1
	for point >= 0 && s[point] != '.' {
		point--
	}
	if point < 0 {
		digits, ok = Digits(s)
		return digits, 0, negative, ok
	}
	whole, isWhole := Digits(s[:point])
	fraction, isFraction := Digits(s[point+1:])
	if !isWhole || !isFraction || len(s) > maxDigits+1 {
		return 0, 0, false, false
	}
	scale = len(s) - point - 1
	return whole*powersOfTen[scale] + fraction, scale, negative, true
}

// Decimal reads a number such as -12.50 that needs no rounding and fits the precision, and returns it times 10^scale.
func Decimal(s string, precision, scale int) (unscaled int64, ok bool) {
	digits, given, negative, ok := fixed(s)
	room := min(precision, maxDigits) - (scale - given)
	if !ok || given > scale || room < 0 || digits >= powersOfTen[room] {
		return 0, false
	}
	if negative {
		digits = -digits
	}
	return digits * powersOfTen[scale-given], true
}

// Float reads a number such as -12.5 whose digits a float64 holds exactly, so that one division rounds it rightly.
func Float(s string) (f float64, ok bool) {
	digits, scale, negative, ok := fixed(s)
	f = float64(digits) / float64(powersOfTen[scale])
	if negative {
		f = -f
	}
	return f, ok && digits <= 1<<53
}
