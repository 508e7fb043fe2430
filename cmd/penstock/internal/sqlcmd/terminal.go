package sqlcmd

import (
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/penstock-go/penstock/internal/cli/plaintext"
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

// appendJSON appends a row as an object in which no character steers.
func appendJSON(text []byte, columns []row.Column, r row.Row) []byte {
	return plaintext.EscapeJSON(row.AppendJSON(text, columns, r), len(text))
}

func writeLines(out io.Writer, text string) error {
	var safe strings.Builder
	for line := range strings.Lines(text) {
		safe.WriteString(plaintext.Line(strings.TrimSuffix(line, "\n")) + "\n")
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
