package sqlcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
)

const shellHelp = `Statements end with a semicolon: CREATE TABLE, CREATE VIEW, SELECT, INSERT INTO, SET, EXPLAIN, SHOW TABLES, DESCRIBE.
Ctrl-C stops a query or drops what you have typed, and quit or Ctrl-D leaves.
`

// longestLine is where package term stops taking keys.
const longestLine = 4096

var errDropped = errors.New("the input is dropped")

func (in *interpreter) shell(ctx context.Context, terminal *os.File) error {
	keys := &keyboard{from: terminal}
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, in.Stderr}, "")
	return in.converse(ctx, func(prompt string) (line string, err error) {
		// Only while a line is edited is the terminal raw, so that Ctrl-C during a query is a signal.
		before, err := term.MakeRaw(int(terminal.Fd()))
		if err != nil {
			return "", err
		}
		editor.SetPrompt(prompt)
		if err = editor.SetSize(sizeOf(terminal)()); err == nil {
			line, err = editor.ReadLine()
		}
		if failed := term.Restore(int(terminal.Fd()), before); failed != nil {
			return "", failed
		}
		if keys.interrupted {
			keys.interrupted = false
			return "", errDropped
		}
		return line, err
	})
}

// converse runs statements as they are typed, and goes on after a failure.
func (in *interpreter) converse(ctx context.Context, readLine func(prompt string) (string, error)) error {
	_, _ = io.WriteString(in.Stderr, shellHelp)
	for typed := ""; ; {
		prompt := "sql> "
		if typed != "" {
			prompt = "  -> "
		}
		line, err := readLine(prompt)
		switch word := strings.ToLower(strings.Trim(typed+line, "; ")); {
		case errors.Is(err, errDropped):
		case errors.Is(err, io.EOF):
			_, err := io.WriteString(in.Stderr, "\n")
			return err
		case err != nil:
			return err
		case word == "quit" || word == "exit":
			return nil
		case word == "help":
			_, _ = io.WriteString(in.Stderr, shellHelp)
		case utf8.RuneCountInString(line) >= longestLine:
			in.Report(fmt.Errorf("a line of the shell holds fewer than %d characters; break it up, or put it in a file", longestLine))
		case !syntax.Complete(typed + line):
			typed += line + "\n"
			continue
		default:
			in.Report(in.run(ctx, script{text: typed + line}))
		}
		typed = ""
	}
}

// keyboard adapts keys to package term, which would drop a pasted tab and take Ctrl-C for the end of input.
// It gives one key at a time, so that a Ctrl-C belongs to the line that is being read.
type keyboard struct {
	from        io.Reader
	interrupted bool
}

func (k *keyboard) Read(keys []byte) (int, error) {
	const ctrlC = 3
	n, err := k.from.Read(keys[:1])
	switch {
	case n == 0:
	case keys[0] == '\t':
		keys[0] = ' '
	case keys[0] == ctrlC:
		keys[0], k.interrupted = '\r', true
	}
	return n, err
}
