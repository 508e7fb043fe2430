package format

import (
	"regexp"
	"strconv"
	"strings"
)

// IsDigits reports whether text is one or more ASCII digits.
func IsDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return text != ""
}

// DigitsIn returns how many digits fit an integer of so many bits, whatever they are.
func DigitsIn(bits int) int { return (bits - 1) * 3 / 10 }

var decimal = regexp.MustCompile(`^([-+]?)(\d+)(?:\.(\d*))?(?:[eE]([-+]?\d{1,2}))?$`)

// Whole returns a number such as 12.0 or 1.2e3 as plain digits, if it is exactly a whole number.
func Whole(text string) (string, bool) {
	if plain := strings.TrimSuffix(text, ".0"); IsDigits(strings.TrimPrefix(plain, "-")) && (plain[0] > '0' || len(plain) > 1 && plain[1] > '0' && plain[0] == '-') {
		return plain, true
	}
	parts := decimal.FindStringSubmatch(text)
	if parts == nil {
		return "", false
	}
	exponent, _ := strconv.Atoi(parts[4]) // It is 0 if there is none.
	digits, point := parts[2]+parts[3], len(parts[2])+exponent
	digits += strings.Repeat("0", max(point-len(digits), 0))
	point = max(point, 0)
	if strings.Trim(digits[point:], "0") != "" {
		return "", false
	}
	digits = strings.TrimLeft(digits[:point], "0")
	if digits == "" {
		return "0", true
	}
	return strings.TrimPrefix(parts[1], "+") + digits, true
}

// Notation is how the numbers of a CSV file are written. A zero Thousands stands for no such mark.
type Notation struct {
	DecimalComma bool
	Thousands    rune
}

// DecimalMark returns a point or a comma.
func (n Notation) DecimalMark() rune {
	if n.DecimalComma {
		return ','
	}
	return '.'
}

var plainSpaces = strings.NewReplacer("\u00a0", " ", "\u202f", " ")

// Number spells a number as package strconv reads it. It reports false for one that strconv would misread.
func (n Notation) Number(cell string) (string, bool) {
	if rest, ok := strings.CutPrefix(cell, "−"); ok {
		cell = "-" + rest
	}
	if n == (Notation{}) {
		return cell, true
	}
	if n.Thousands == ' ' {
		cell = plainSpaces.Replace(cell)
	}
	whole, fraction, hasFraction := strings.Cut(cell, string(n.DecimalMark()))
	if n.Thousands != 0 {
		groups := strings.Split(whole, string(n.Thousands))
		// Indian numbers have groups of two, but never at the end.
		if last := len(groups) - 1; last > 0 && (len(groups[last]) != 3 || strings.Trim(groups[0], "+-0") == "") {
			return "", false
		}
		whole = strings.Join(groups, "")
	}
	if hasFraction {
		return whole + "." + fraction, true
	}
	if strings.Contains(whole, ".") {
		return "", false
	}
	return whole, true
}

// Whole is Number for a column of integers.
func (n Notation) Whole(cell string) (_ string, ok bool) {
	if cell, ok = n.Number(cell); !ok || cell == "" || IsDigits(cell) {
		return cell, ok
	}
	if n.MayBeGrouped(cell) || IsShortened(cell) {
		return "", false
	}
	return Whole(cell)
}

// MayBeGrouped reports whether a number reads as 3.000 does, which is 3 or 3000 unless an option tells.
func (n Notation) MayBeGrouped(cell string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(cell, "+-"), ".")
	return n == (Notation{}) && len(whole) <= 3 && whole != "0" && len(fraction) == 3 && IsDigits(fraction)
}

// IsShortened reports whether a number is as a spreadsheet saves one of over 11 digits, of which it keeps six.
func IsShortened(number string) bool {
	mantissa, exponent, _ := strings.Cut(number, "E+")
	return len(exponent) == 2 && exponent > "10" && len(mantissa) <= len("-1.23456")
}

// Bool reads true, t, yes, y or 1, or their opposites, in any case.
func Bool(text string) (truth, ok bool) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		return true, true
	case "false", "f", "no", "n", "0":
		return false, true
	}
	return false, false
}
