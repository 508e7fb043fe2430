// Package spreadsheet has the rules by which a cell of CSV reaches a spreadsheet as the text that it is: it is not split, trimmed
// or run as a formula. The file connectors and the command's own output share them.
package spreadsheet

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// NeedsQuotes reports whether a cell needs quotes in any dialect. It counts all the usual separators, since a spreadsheet may split at any of them.
func NeedsQuotes(cell string) bool {
	var found uint8
	for i := range len(cell) {
		found |= splits[cell[i]]
	}
	return found != 0 || strings.TrimSpace(cell) != cell || strings.HasPrefix(cell, "\ufeff")
}

var splits = [256]uint8{'\r': 1, '\n': 1, ',': 1, ';': 1, '\t': 1}

// startsFormula reports whether a spreadsheet could take a cell for a formula. Apostrophes at its start
// do not count, so that Unguard can tell one that was added from one that was there.
func startsFormula(cell string) bool {
	if cell != "" && cell[0] > '@' && cell[0] < utf8.RuneSelf {
		return false // Most cells start with a letter.
	}
	cell = strings.TrimLeft(cell, `'"`)
	if cell != "" && (cell[0] == '\t' || cell[0] == '\r') {
		return true
	}
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(cell, unicode.IsSpace))
	switch first {
	case '=', '+', '-', '@', '＝', '＋', '－', '＠':
		return true
	}
	return false
}

// harmless matches signed numbers, phone numbers and handles. None can call a function or reach another file.
var harmless = regexp.MustCompile(`^(?:[-+][-\d .,;/()%$€£]*|[-+][\d.]+[eE][-+]?\d+|@[\pL\d_][\pL\d_.@-]*)$`)

// Guard puts an apostrophe before a cell that a spreadsheet could run as a formula.
func Guard(cell string) string {
	// Negative numbers are common, and the pattern is slow.
	if !startsFormula(cell) || cell[0] == '-' && strings.Trim(cell, "-.0123456789") == "" || harmless.MatchString(cell) {
		return cell
	}
	return "'" + cell
}

// Unguard undoes [Guard].
func Unguard(cell string) string {
	if cell != "" && cell[0] == '\'' && startsFormula(cell) {
		return cell[1:]
	}
	return cell
}
