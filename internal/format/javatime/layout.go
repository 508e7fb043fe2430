// Package javatime writes and reads times by Java's patterns, such as yyyy-MM-dd HH:mm, in English.
package javatime

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A worker's image may have no time zones.
)

// Layout is a compiled pattern.
type Layout []token

// A token is a run of one letter, or else a text.
type token struct {
	letter byte
	width  int
	text   string
}

const letters = "GyuYQqMLwDdEeaHkKhmsSXxZz"

// Compile checks a pattern.
func Compile(pattern string) (Layout, error) {
	var l Layout
	quoted := false
	for rest := pattern; rest != ""; {
		c, width := rest[0], 1
		switch {
		case strings.HasPrefix(rest, "''"):
			l, width = append(l, token{text: "'"}), 2
		case c == '\'':
			quoted = !quoted
		case quoted || !isReserved(c):
			l = append(l, token{text: rest[:1]})
		case strings.IndexByte(letters, c) < 0:
			return nil, fmt.Errorf("the pattern %.80q has %c, which is not supported; quote it, or use one of %s", pattern, c, letters)
		default:
			width = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			l = append(l, token{letter: c, width: width})
		}
		rest = rest[width:]
	}
	if quoted {
		return nil, fmt.Errorf("the pattern %.80q has a quote that is not closed", pattern)
	}
	return l, nil
}

func isReserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '[' || c == ']'
}

// numeric reports whether the token stands for digits.
func (t token) numeric() bool {
	return strings.IndexByte("yuYwDdHkKhmsS", t.letter) >= 0 || strings.IndexByte("QqMLe", t.letter) >= 0 && t.width < 3
}

// Format writes t, in its zone.
func (l Layout) Format(t time.Time) string {
	out := make([]byte, 0, 64)
	for _, token := range l {
		switch {
		case token.letter == 0:
			out = append(out, token.text...)
		case token.letter == 'S':
			out = append(out, left(strconv.Itoa(1e9 + t.Nanosecond())[1:], token.width)...)
		case token.numeric():
			digits := strconv.Itoa(token.number(t))
			for range token.width - len(digits) {
				out = append(out, '0')
			}
			out = append(out, digits...)
		default:
			out = append(out, token.name(t)...)
		}
	}
	return string(out)
}

// Resolution returns a length of time such that all wall-clock times within one multiple of it are written alike.
func (l Layout) Resolution() time.Duration {
	finest := 24 * time.Hour
	for _, token := range l {
		switch token.letter {
		case 'a', 'H', 'k', 'K', 'h':
			finest = min(finest, time.Hour)
		case 'm':
			finest = min(finest, time.Minute)
		case 's':
			finest = min(finest, time.Second)
		case 'S':
			return time.Nanosecond
		}
	}
	return finest
}

func left(s string, n int) string { return s[:min(n, len(s))] }

func quarter(t time.Time) int { return (int(t.Month()) + 2) / 3 }

func (t token) number(at time.Time) int {
	// As in the United States, a week starts on Sunday and belongs to the year of its Saturday.
	saturday := func() time.Time { return at.AddDate(0, 0, int(time.Saturday-at.Weekday())) }
	switch t.letter {
	case 'y', 'u', 'Y':
		if t.letter == 'Y' {
			at = saturday()
		}
		if t.width == 2 {
			return at.Year() % 100
		}
		return at.Year()
	case 'Q', 'q':
		return quarter(at)
	case 'M', 'L':
		return int(at.Month())
	case 'w':
		return (saturday().YearDay() + 6) / 7
	case 'D':
		return at.YearDay()
	case 'd':
		return at.Day()
	case 'e':
		return int(at.Weekday()) + 1
	case 'H':
		return at.Hour()
	case 'k':
		return (at.Hour()+23)%24 + 1
	case 'K':
		return at.Hour() % 12
	case 'h':
		return (at.Hour()+11)%12 + 1
	case 'm':
		return at.Minute()
	}
	return at.Second()
}

func (t token) name(at time.Time) string {
	shorten := func(name string) string {
		if t.width < 4 {
			return name[:3]
		}
		return name
	}
	switch t.letter {
	case 'G':
		return "AD"
	case 'Q', 'q':
		return "Q" + strconv.Itoa(quarter(at))
	case 'M', 'L':
		return shorten(at.Month().String())
	case 'E', 'e':
		return shorten(at.Weekday().String())
	case 'a':
		return at.Format("PM")
	case 'z':
		return at.Format("MST")
	case 'Z':
		return at.Format("-0700")
	case 'X':
		return at.Format([]string{"Z07", "Z0700", "Z07:00"}[min(t.width, 3)-1])
	}
	return at.Format([]string{"-07", "-0700", "-07:00"}[min(t.width, 3)-1])
}

var offset = regexp.MustCompile(`^(?:GMT|UTC)?([+-])(\d\d?)(?::?([0-5]\d))?|^(?:Z|GMT|UTC)`)

// cutOffset reads an offset from UTC. Its zone is nil if s starts with none.
func cutOffset(s string) (_ *time.Location, rest string) {
	parts := offset.FindStringSubmatch(s)
	if parts == nil {
		return nil, s
	}
	hours, _ := strconv.Atoi(parts[1] + parts[2])
	minutes, _ := strconv.Atoi(parts[1] + parts[3])
	rest = s[len(parts[0]):]
	if hours == 0 && minutes == 0 {
		return time.UTC, rest
	}
	return time.FixedZone(parts[0], hours*3600+minutes*60), rest
}

const maxOffset = 18 * time.Hour

func offsetOf(fixed *time.Location) time.Duration {
	_, seconds := time.Time{}.In(fixed).Zone()
	return time.Duration(seconds) * time.Second
}

// Zone finds a zone by its name, such as Europe/Berlin, or its offset, such as GMT+08:00.
func Zone(name string) (*time.Location, error) {
	if zone, rest := cutOffset(name); zone != nil && rest == "" && offsetOf(zone).Abs() <= maxOffset {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || zone == time.Local {
		return nil, fmt.Errorf("unknown time zone %.80q; use a name such as Europe/Berlin, or an offset such as GMT+08:00", name)
	}
	return zone, nil
}
