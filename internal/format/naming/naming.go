// Package naming matches the names in data to the columns of a table or the fields of a struct, by one rule for every format.
package naming

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Fold makes "Unit Price", "unit_price" and "UnitPrice" the same.
func Fold(name string) string { return string(appendFolded(nil, name)) }

func appendFolded(folded []byte, name string) []byte {
	for i := range len(name) {
		switch c := name[i]; {
		case c >= utf8.RuneSelf:
			return append(folded[:0], strings.Map(foldRune, norm.NFC.String(name))...)
		case 'A' <= c && c <= 'Z':
			folded = append(folded, c+'a'-'A')
		case c > ' ' && c != '_' && c != '-':
			folded = append(folded, c)
		}
	}
	return folded
}

func foldRune(r rune) rune {
	if r <= ' ' || unicode.IsSpace(r) || r == '_' || r == '-' {
		return -1
	}
	return unicode.ToLower(r)
}

// Match says how closely a name in a file is that of a column. A closer one takes the column from a looser one.
type Match int8

// The matches, from none to the closest.
const (
	NoMatch Match = iota
	Folded
	OtherCase
	Exact
)

// Names finds columns by the names that files have for them. It is safe for concurrent use.
type Names struct {
	List   []string
	folded map[string][]int
}

// NewNames returns the finder of columns with these names.
func NewNames(list []string) *Names {
	n := &Names{List: list, folded: map[string][]int{}}
	for i, name := range list {
		n.folded[Fold(name)] = append(n.folded[Fold(name)], i)
	}
	return n
}

// Find returns the column that a name matches best, or -1. It is quickest if that is the likely one.
func (n *Names) Find(name string, likely int) (column int, match Match) {
	if likely < len(n.List) && n.List[likely] == name {
		return likely, Exact
	} else if likely < len(n.List) && len(n.folded) == len(n.List) && strings.EqualFold(n.List[likely], name) {
		return likely, OtherCase
	}
	column = -1
	for _, i := range n.folded[string(appendFolded(make([]byte, 0, 64), name))] {
		switch {
		case n.List[i] == name:
			return i, Exact
		case match < OtherCase && strings.EqualFold(n.List[i], name):
			column, match = i, OtherCase
		case match == NoMatch:
			column, match = i, Folded
		}
	}
	return column, match
}

// FindKey is Find for a key of JSON. One such as _id is a system's own, and not another spelling of id.
func (n *Names) FindKey(key string, likely int) (column int, match Match) {
	if column, match = n.Find(key, likely); match == Folded && strings.HasPrefix(key, "_") != strings.HasPrefix(n.List[column], "_") {
		return -1, NoMatch
	}
	return column, match
}
