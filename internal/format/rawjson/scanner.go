// Package rawjson steps through JSON text, and checks it on the way, without building values. Beside standard
// JSON it takes NaN, Infinity and -Infinity, which Python writes.
package rawjson

import (
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/format/usual"
)

// maxDepth is the limit of encoding/json.
const maxDepth = 10000

// Scanner reads one text from left to right. After a mistake it acts as if the text had ended, and End tells of it.
type Scanner struct {
	text      string
	at, depth int
	err       *SyntaxError
}

// Scan returns a scanner at the start of text.
func Scan(text string) Scanner { return Scanner{text: text} }

// Check returns the one value that text holds.
func Check(text string) (Value, error) {
	s := Scan(text)
	v := s.Value()
	return v, s.End()
}

// End returns a [*SyntaxError] for the first mistake, or if any text is left.
func (s *Scanner) End() error {
	s.Peek()
	if s.at < len(s.text) {
		s.fail()
	}
	if s.err == nil {
		return nil
	}
	return s.err
}

func (s *Scanner) fail() {
	if s.err == nil {
		s.err = &SyntaxError{Offset: s.at, text: strings.Clone(s.text), deep: s.depth > maxDepth}
	}
	s.at = len(s.text)
}

// Offset returns the number of bytes that have been passed.
func (s *Scanner) Offset() int { return s.at }

// Peek returns the first byte of what comes next, or 0.
func (s *Scanner) Peek() byte {
	if s.at < len(s.text) && s.text[s.at] > ' ' {
		return s.text[s.at]
	}
	return s.passSpace()
}

func (s *Scanner) passSpace() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// Open enters the object or array that Peek has found, and reports whether it has an item. If not, it leaves it again.
func (s *Scanner) Open(closing byte) bool {
	s.depth++
	if s.depth > maxDepth {
		s.fail()
		return false
	}
	s.at++
	return s.Peek() != closing || s.More(closing)
}

// More is called after an item. It passes a comma and reports true, or else the closing bracket.
func (s *Scanner) More(closing byte) bool {
	switch s.Peek() {
	case ',':
		s.at++
		return true
	case closing:
		s.at++
		s.depth--
	default:
		s.fail()
	}
	return false
}

// Key passes a member's name and its colon.
func (s *Scanner) Key() string {
	// Most keys have no escape, and no space around them.
	if text := s.text[s.at:]; text != "" && text[0] == '"' {
		end := 1
		for end < len(text) && !endsRun[text[end]] {
			end++
		}
		if strings.HasPrefix(text[end:], `":`) {
			s.at += end + len(`":`)
			return text[1:end]
		}
	}
	key, _ := s.Text()
	s.Colon()
	return key
}

// KeyIs passes the next key if it is written as just the given text, which ends with the colon.
func (s *Scanner) KeyIs(written string) bool {
	s.Peek()
	if !strings.HasPrefix(s.text[s.at:], written) {
		return false
	}
	s.at += len(written)
	return true
}

// Digits passes a number if it is nothing but digits, and has at most so many. They must fit an int64.
func (s *Scanner) Digits(most int) (n int64, ok bool) {
	s.Peek()
	text, end := s.text[s.at:], 0
	for ; end < len(text) && text[end]-'0' <= 9; end++ {
		n = n*10 + int64(text[end]-'0')
	}
	if end == 0 || end > most || end > 1 && text[0] == '0' || end < len(text) && (text[end] == '.' || text[end]|' ' == 'e') {
		return 0, false
	}
	s.at += end
	return n, true
}

// Colon passes the colon after a key that was read as a value.
func (s *Scanner) Colon() {
	if s.Peek() == ':' {
		s.at++
	} else {
		s.fail()
	}
}

// Text passes a string, and returns its content and whether that is all ASCII.
func (s *Scanner) Text() (text string, ascii bool) {
	if s.Peek() != '"' {
		s.fail()
		return "", true
	}
	start := s.at
	switch escaped, ascii := s.passString(); {
	case s.err != nil:
		return "", true
	case escaped:
		return unescape(s.text[start+1 : s.at-1]), false
	default:
		return s.text[start+1 : s.at-1], ascii
	}
}

// Value passes a value, and returns it.
func (s *Scanner) Value() Value {
	first := s.Peek()
	start := s.at
	switch first {
	case '"':
		s.passString()
	case '{', '[':
		closing := first + '}' - '{'
		for more := s.Open(closing); more; more = s.More(closing) {
			if first == '{' {
				s.Key()
			}
			s.Value()
		}
	default:
		if !s.passNumber() && !s.passWord() {
			s.fail()
		}
	}
	if s.err != nil {
		return ""
	}
	return Value(s.text[start:s.at])
}

// ones has a 1 in each byte, and tops the top bit of each.
const ones, tops = 0x0101010101010101, 0x8080808080808080

// runEnds sets the top bit of the first ASCII byte in a word that [endsRun] marks, and of no ASCII byte before it.
func runEnds(w uint64) uint64 { return (w ^ '"'*ones - ones) | (w ^ '\\'*ones - ones) | (w - ' '*ones) }

// PlainPrefix returns how many bytes at the start of a text are ASCII, and need no escape in a string.
func PlainPrefix(text string) (n int) {
	for ; n+8 <= len(text); n += 8 {
		if w := usual.Word(text[n:]); (runEnds(w)|w)&tops != 0 {
			break
		}
	}
	for n < len(text) && text[n] < utf8.RuneSelf && !endsRun[text[n]] {
		n++
	}
	return n
}

func (s *Scanner) passString() (escaped, ascii bool) {
	var all uint64
	for text, at := s.text, s.at+1; ; at++ {
		for ; at+8 <= len(text); at += 8 {
			w := usual.Word(text[at:])
			if ends := runEnds(w) &^ w & tops; ends != 0 {
				at, all = at+bits.TrailingZeros64(ends)/8, all|w&(ends^(ends-1))
				break
			}
			all |= w
		}
		for ; at < len(text) && !endsRun[text[at]]; at++ {
			all |= uint64(text[at])
		}
		s.at = at
		switch rest := text[at:]; {
		case rest != "" && rest[0] == '"':
			s.at++
			return escaped, all&tops == 0
		case len(rest) > 1 && rest[0] == '\\' && (strings.IndexByte(escapeLetters, rest[1]) >= 0 || codeUnit(rest) >= 0):
			escaped, at = true, at+1
		default:
			s.fail()
			return false, false
		}
	}
}

// endsRun marks the bytes that do not stand for themselves in a string.
var endsRun = func() (marks [256]bool) {
	for c := range marks {
		marks[c] = c < ' ' || c == '"' || c == '\\'
	}
	return marks
}()

func (s *Scanner) passNumber() bool {
	text, at := s.text, s.at
	if at+8 <= len(text) && text[at]-'1' < 9 {
		// Most numbers are a few digits.
		w := usual.Word(text[at:]) ^ '0'*ones
		end := at + bits.TrailingZeros64((w+(0x80-10)*ones|w)&tops)/8
		if end < len(text) && (text[end] == ',' || text[end] == '}') {
			s.at = end
			return true
		}
	}
	pass := func(a, b byte) bool {
		found := at < len(text) && (text[at] == a || text[at] == b)
		if found {
			at++
		}
		return found
	}
	digits := func() bool {
		start := at
		for at < len(text) && text[at]-'0' <= 9 {
			at++
		}
		return at > start
	}
	pass('-', '-')
	ok := (pass('0', '0') || digits()) && (!pass('.', '.') || digits())
	if ok && pass('e', 'E') {
		pass('+', '-')
		ok = digits()
	}
	if ok {
		s.at = at
	}
	return ok
}

func (s *Scanner) passWord() bool {
	for _, word := range [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
		if strings.HasPrefix(s.text[s.at:], word) {
			s.at += len(word)
			return true
		}
	}
	return false
}

// SyntaxError is a mistake in the text. Its message names the likely cause.
type SyntaxError struct {
	Offset int
	text   string
	deep   bool
}

func (e *SyntaxError) Error() string {
	before, rest := strings.TrimSpace(e.text[:e.Offset]), e.text[e.Offset:]
	var hint string
	switch {
	case e.deep:
		return fmt.Sprintf("the JSON nests beyond the max depth of %d", maxDepth)
	case rest == "":
		return "the JSON value is cut short, or goes on in the next line, which it may only in an array or after a { that has the file's first line to itself"
	case rest[0] == '/':
		hint = "; JSON has no comments"
	case rest[0] == '\'':
		hint = "; JSON takes double quotes only"
	case strings.HasSuffix(before, ",") && (rest[0] == '}' || rest[0] == ']'), strings.TrimSpace(rest) == ",":
		hint = "; JSON has no comma after the last item"
	}
	return fmt.Sprintf("the text is not JSON from %.20q on%s", rest, hint)
}
