package syntax

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/penstock-go/penstock/sdk/secret"
)

// Source is the text of a script.
type Source struct {
	Name string // a file's name, or empty
	Text string
}

// Pos is a place in a script. Every node embeds one. The zero Pos is nowhere.
type Pos struct {
	Source *Source
	Offset int // in bytes
}

// Position makes whatever embeds a Pos a [Node].
func (p Pos) Position() Pos { return p }

// Node is anything with a place in a script.
type Node interface{ Position() Pos }

// Error is a mistake at a place in a script. It prints as
//
//	orders.sql, line 3, column 8: unknown column "amont"; did you mean "amount"?
//	  SELECT amont FROM orders
//	         ^
type Error struct {
	at         Pos
	Cause      error
	Suggestion string // the name that was probably meant, or empty
}

// Errorf reports a mistake at a node. The format may use %w.
func Errorf(at Node, format string, args ...any) *Error {
	return &Error{at: at.Position(), Cause: fmt.Errorf(format, args...)}
}

// Unsupported refuses a feature by name: "<feature> is not supported".
func Unsupported(at Node, feature string) *Error {
	return Errorf(at, "%s is not supported", feature)
}

// Unknown reports that there is no kind ("column", "table") of the given name,
// and suggests the closest of the known ones.
func Unknown(kind string, name Ident, known []string) *Error {
	err := Errorf(name, "unknown %s %q", kind, name.Name)
	err.Suggestion = Closest(name.Name, known)
	return err
}

func (e *Error) Unwrap() error { return e.Cause }

// Place returns the line and the column, from 1, or zeros if the mistake has no place.
func (e *Error) Place() (line, column int) {
	if e.at.Source == nil {
		return 0, 0
	}
	before := e.at.Source.Text[:e.at.Offset]
	line = 1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
	return line, 1 + utf8.RuneCountInString(before[strings.LastIndexAny(before, "\r\n")+1:])
}

func (e *Error) Error() string {
	message := e.Cause.Error()
	if e.Suggestion != "" {
		message += fmt.Sprintf("; did you mean %q?", e.Suggestion)
	}
	if e.at.Source == nil {
		return message
	}
	before, after := e.at.Source.Text[:e.at.Offset], e.at.Source.Text[e.at.Offset:]
	shown := withoutSecrets(e.at.Source.Text)
	before = before[strings.LastIndexAny(before, "\r\n")+1:]
	if end := strings.IndexAny(after, "\r\n"); end >= 0 {
		after = after[:end]
	}
	line, column := e.Place()
	place := fmt.Sprintf("line %d, column %d", line, column)
	if e.at.Source.Name != "" {
		place = e.at.Source.Name + ", " + place
	}
	return place + ": " + message + "\n" + excerpt([]rune(shown[e.at.Offset-len(before):e.at.Offset]), []rune(shown[e.at.Offset:][:len(after)]))
}

var option = regexp.MustCompile(`'([\w.-]+)'\s*=\s*'((?:[^'\r\n]|'')*)`)

// withoutSecrets hides the values of options that are or hold a password, and leaves every byte in its place.
func withoutSecrets(script string) string {
	shown := []byte(script)
	for _, at := range option.FindAllStringSubmatchIndex(script, -1) {
		if value := script[at[4]:at[5]]; secret.RedactFlag(script[at[2]:at[3]], value) != value {
			copy(shown[at[4]:], strings.Repeat("x", len(value)))
		}
	}
	return string(shown)
}

// excerpt shows a line, cut short if it is long, with a caret between its two parts.
func excerpt(before, after []rune) string {
	const reach = 60
	if len(before) > reach {
		before = append([]rune("..."), before[len(before)-reach:]...)
	}
	if len(after) > reach {
		after = append(after[:reach], []rune("...")...)
	}
	line := strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, string(before)+string(after))
	return "  " + line + "\n  " + strings.Repeat(" ", len(before)) + "^"
}

// Closest returns the known name that name is most likely a misspelling of,
// or "" if none is near. Case counts for nothing, and of equally near names
// the smallest wins, so that the order of known does not matter.
func Closest(name string, known []string) string {
	const longest = 128
	typed := []rune(strings.ToLower(name))
	if len(typed) > longest {
		return ""
	}
	best, least := "", max(1, len(typed)/3)
	for _, candidate := range known {
		if candidate == name || len(candidate) > longest {
			continue
		}
		d := editDistance(typed, []rune(strings.ToLower(candidate)))
		if d < len(typed) && (d < least || d == least && (best == "" || candidate < best)) {
			best, least = candidate, d
		}
	}
	return best
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, old, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range current {
		current[j] = j
	}
	for i := range a {
		older, old, current = old, current, older
		current[0] = i + 1
		for j := range b {
			replace := old[j]
			if a[i] != b[j] {
				replace++
			}
			current[j+1] = min(replace, old[j+1]+1, current[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				current[j+1] = min(current[j+1], older[j-1]+1)
			}
		}
	}
	return current[len(b)]
}
