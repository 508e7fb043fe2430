package sqlcmd

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"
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

// printable spells out the characters that would steer a terminal, or break or reorder a line.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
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
