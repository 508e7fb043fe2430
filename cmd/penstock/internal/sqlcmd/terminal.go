package sqlcmd

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// terminalOf returns stream as a file, if it is a terminal.
func terminalOf[S any](stream S) (*os.File, bool) {
	file, ok := any(stream).(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

func canRedraw() bool { return os.Getenv("TERM") != "dumb" }

// sizeOf returns what measures a terminal, whose size may change.
func sizeOf(terminal *os.File) func() (columns, rows int) {
	return func() (int, int) {
		if columns, rows, err := term.GetSize(int(terminal.Fd())); err == nil && columns > 0 && rows > 0 {
			return columns, rows
		}
		return 80, 24
	}
}

// steers reports whether r would steer a terminal, or break or reorder a line.
func steers(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// appendJSON appends a row as an object in which no character steers.
func appendJSON(text []byte, columns []row.Column, r row.Row) []byte {
	start := len(text)
	if text = row.AppendJSON(text, columns, r); !bytes.ContainsFunc(text[start:], steers) {
		return text
	}
	object := string(text[start:])
	text = text[:start]
	for _, c := range object {
		if steers(c) {
			text = fmt.Appendf(text, `\u%04x`, c)
		} else {
			text = append(text, string(c)...)
		}
	}
	return text
}

// printable spells out the characters that steer.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if steers(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func writeLines(out io.Writer, text string) error {
	var safe strings.Builder
	for line := range strings.Lines(text) {
		safe.WriteString(printable(strings.TrimSuffix(line, "\n")) + "\n")
	}
	_, err := io.WriteString(out, safe.String())
	return err
}

// displayWidth counts the columns that printable text takes up.
func displayWidth(text string) (columns int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case r <= unicode.MaxASCII:
			columns++
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}
