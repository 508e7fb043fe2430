package format

import (
	"strings"
	"time"
)

// Time reads a date that starts with its year, with or without a time of day after a T or a space.
// One that names no offset is in zone. It spells the text as RFC 3339 does, and so parses only once.
func Time(text string, zone *time.Location) (t time.Time, ok bool) {
	if len(text) < len("2006-1-2") || text[4] != '-' && text[4] != '/' && text[4] != '.' {
		return t, false
	}
	if len(text) >= len("2006-01-02T15:04:05Z") && text[4] == '-' && text[10] == 'T' && text[16] == ':' && text[len(text)-1] == 'Z' && text[len(text)-2] != ' ' {
		err := t.UnmarshalText([]byte(text))
		return t, err == nil
	}
	standard, mark, rest := append(make([]byte, 0, 40), text[:4]...), text[4], text[4:]
	// part appends the one or two digits after a mark, or zeros if there is no such mark.
	part := func(marks, standardMark byte) {
		tens, ones := byte('0'), byte('0')
		if len(rest) > 1 && rest[0] == marks {
			ones, rest = rest[1], rest[2:]
			if rest != "" && rest[0]-'0' <= 9 {
				tens, ones, rest = ones, rest[0], rest[1:]
			}
		}
		standard = append(standard, standardMark, tens, ones)
	}
	part(mark, '-')
	part(mark, '-')
	hasClock := len(rest) >= len("T1:00") && (rest[0] == 'T' || rest[0] == ' ') && (rest[2] == ':' || rest[3] == ':')
	if !hasClock {
		standard = append(standard, "T00:00:00"...)
		if rest != "" {
			return t, false
		}
	} else {
		part(rest[0], 'T')
		part(':', ':')
		hasSeconds := rest != "" && rest[0] == ':'
		part(':', ':')
		if hasSeconds && rest != "" && (rest[0] == '.' || rest[0] == ',') {
			end := 1
			for end < len(rest) && rest[end]-'0' <= 9 {
				end++
			}
			standard, rest = append(append(standard, '.'), rest[1:end]...), rest[end:]
		}
	}
	switch offset := strings.TrimPrefix(rest, " "); {
	case offset == "" || offset == "Z" || offset == "UTC":
		standard = append(standard, 'Z')
	case len(offset) == len("+01"):
		standard = append(append(standard, offset...), ":00"...)
	case len(offset) == len("+0100"):
		standard = append(append(append(standard, offset[:3]...), ':'), offset[3:]...)
	default:
		standard = append(standard, offset...)
	}
	if t.UnmarshalText(standard) != nil {
		return t, false
	}
	if rest == "" && zone != time.UTC {
		t = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
	}
	return t, true
}
