// Package plaintext keeps data that is shown in a terminal from steering it.
package plaintext

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// steers reports whether r would steer a terminal, or break or reorder a line.
func steers(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Line spells out the characters that steer.
func Line(text string) string { return spell(text, "") }

// Lines is [Line] that keeps line feeds and tabs.
func Lines(text string) string { return spell(text, "\n\t") }

func spell(text, kept string) string {
	var safe strings.Builder
	for _, r := range text {
		if steers(r) && !strings.ContainsRune(kept, r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// EscapeJSON escapes the characters that steer in text[start:], which is JSON without white space.
func EscapeJSON(text []byte, start int) []byte {
	if !bytes.ContainsFunc(text[start:], steers) {
		return text
	}
	value := string(text[start:])
	text = text[:start]
	for _, c := range value {
		if steers(c) {
			text = fmt.Appendf(text, `\u%04x`, c)
		} else {
			text = append(text, string(c)...)
		}
	}
	return text
}
