package javatime

import (
	"strconv"
	"strings"
	"time"
)

// Parsed is a time that was read.
type Parsed struct {
	// Wall is what the text says, as a time in UTC. Zone is its offset, or nil.
	Wall time.Time
	Zone *time.Location
	// Rest is the text after what the layout describes.
	Rest string
	// Clamped says that the text has a day past its month's end.
	Clamped bool
}

// Parse reads the start of s. What the layout lacks is as in 1970-01-01 00:00. A day past its
// month's end, up to the 31st, is the month's last.
func (l Layout) Parse(s string) (p Parsed, ok bool) {
	var fields [128]int
	fields['y'], fields['M'], fields['d'], fields['D'] = 1970, 1, 1, 1
	for i, t := range l {
		switch {
		case t.letter == 0:
			s, ok = strings.CutPrefix(s, t.text)
		case t.numeric():
			s, ok = t.cutNumber(s, i+1 < len(l) && l[i+1].numeric(), &fields)
		case strings.IndexByte("XxZz", t.letter) >= 0:
			p.Zone, s = cutOffset(s)
			ok = p.Zone != nil
		default:
			s, ok = t.cutName(s, &fields)
		}
		if !ok {
			return p, false
		}
	}
	year, month, hour := fields['y'], time.Month(fields['M']), fields['H']
	if fields['a'] == 1 && hour < 12 {
		hour += 12
	}
	day := min(fields['d'], time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day())
	p.Clamped = day < fields['d']
	p.Wall, p.Rest = time.Date(year, month, day+fields['D']-1, hour, fields['m'], fields['s'], fields['S'], time.UTC), s
	return p, true
}

// numbers has, for each letter, the field that it sets, its range, and what it is taken modulo.
var numbers = map[byte]struct {
	field               byte
	least, most, modulo int
}{
	'y': {'y', 0, 9999, 1e4}, 'u': {'y', 0, 9999, 1e4}, 'Y': {'y', 0, 9999, 1e4}, 'M': {'M', 1, 12, 13}, 'L': {'M', 1, 12, 13},
	'd': {'d', 1, 31, 32}, 'D': {'D', 1, 366, 367}, 'H': {'H', 0, 23, 24}, 'k': {'H', 1, 24, 24}, 'h': {'H', 1, 12, 12}, 'K': {'H', 0, 11, 12},
	'm': {'m', 0, 59, 60}, 's': {'s', 0, 59, 60}, 'S': {'S', 0, 999_999_999, 1e9},
}

// cutNumber takes all the digits that there are, unless another number follows at once.
func (t token) cutNumber(s string, crowded bool, fields *[128]int) (rest string, ok bool) {
	digits := s[:len(s)-len(strings.TrimLeft(s, "0123456789"))]
	if crowded {
		digits = left(digits, t.width)
	}
	rest, rule := s[len(digits):], numbers[t.letter]
	switch {
	case t.letter == 'S' && digits != "":
		digits = left(digits+"00000000", 9)
	case rule.field == 'y' && t.width == 2 && len(digits) == 2:
		digits = "20" + digits
	}
	n, err := strconv.Atoi(digits)
	if err != nil || rule.field == 0 || n < rule.least || n > rule.most {
		return "", false
	}
	fields[rule.field] = n % rule.modulo
	return rest, true
}

// cutName tries what the token writes for twelve times that have every month, weekday and half of the day among them.
func (t token) cutName(s string, fields *[128]int) (rest string, ok bool) {
	for month := time.January; month <= time.December; month++ {
		at := time.Date(2001, month, 1, 12*int(month%2), 0, 0, 0, time.UTC)
		if name := t.name(at); strings.EqualFold(left(s, len(name)), name) {
			switch t.letter {
			case 'M', 'L':
				fields['M'] = int(month)
			case 'a':
				fields['a'] = at.Hour() / 12
			}
			return s[len(name):], true
		}
	}
	return "", false
}
