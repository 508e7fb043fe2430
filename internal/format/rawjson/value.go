package rawjson

import (
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Value is the text of one valid JSON value, with no space around it. The empty one stands for a missing value.
type Value string

// IsNull reports whether the value is null or missing.
func (j Value) IsNull() bool { return j == "" || j == "null" }

// Kind names the sort of value for an error.
func (j Value) Kind() string {
	switch j[0] {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f', 'n', 'N':
		return string(j)
	}
	return "a number"
}

// Text returns a string's content, or else the value as it is written. Bytes that are not UTF-8 stay as they are.
func (j Value) Text() string {
	if j == "" || j[0] != '"' {
		return string(j)
	}
	return unescape(string(j[1 : len(j)-1]))
}

// Compact returns the value without white space.
func (j Value) Compact() string {
	var compact strings.Builder
	compact.Grow(len(j))
	for s := Scan(string(j)); s.Peek() != 0; {
		if s.text[s.at] == '"' {
			compact.WriteString(string(s.Value()))
		} else {
			compact.WriteByte(s.text[s.at])
			s.at++
		}
	}
	return compact.String()
}

// Items yields the elements of an array.
func (j Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		s := Scan(string(j))
		for more := s.Open(']'); more && yield(s.Value()); {
			more = s.More(']')
		}
	}
}

// Members yields the names and values of an object.
func (j Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		s := Scan(string(j))
		for more := s.Open('}'); more && yield(s.Key(), s.Value()); {
			more = s.More('}')
		}
	}
}

const escapeLetters, escapedBytes = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// unescape takes the inside of a valid string.
func unescape(text string) string {
	at := strings.IndexByte(text, '\\')
	if at < 0 {
		return text
	}
	var plain strings.Builder
	for plain.Grow(len(text)); at >= 0; at = strings.IndexByte(text, '\\') {
		plain.WriteString(text[:at])
		text = text[at:]
		r, length := codeUnit(text), len(`\u0000`)
		if r < 0 {
			r, length = rune(escapedBytes[strings.IndexByte(escapeLetters, text[1])]), len(`\n`)
		} else if pair := utf16.DecodeRune(r, codeUnit(text[length:])); pair != utf8.RuneError {
			r, length = pair, 2*length
		}
		plain.WriteRune(r)
		text = text[length:]
	}
	plain.WriteString(text)
	return plain.String()
}

// codeUnit returns the number of the \u escape that text starts with, or -1.
func codeUnit(text string) rune {
	if len(text) >= len(`\u0000`) && text[:2] == `\u` {
		if n, err := strconv.ParseUint(text[2:6], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}
