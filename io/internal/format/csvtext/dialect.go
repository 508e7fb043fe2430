// Package csvtext has the rules of CSV, whatever the cells then become. A [Reader] matches a file's header with the
// columns, and cuts a batch of records into a list of cells for each column.
package csvtext

import (
	"errors"
	"strings"
)

// Dialect says which ASCII characters have a meaning. A zero Quote or Escape stands for none.
type Dialect struct {
	Separator, Quote, Escape byte
	// Comments says that a line whose first mark is # is not a row.
	Comments bool
}

func (d *Dialect) isQuote(c byte) bool  { return c == d.Quote && c != 0 }
func (d *Dialect) isEscape(c byte) bool { return c == d.Escape && c != 0 }

// isPadding reports whether c may stand between a separator and a quote.
func (d *Dialect) isPadding(c byte) bool { return (c == ' ' || c == '\t') && c != d.Separator }

func (d *Dialect) skipPadding(text string) string {
	for text != "" && d.isPadding(text[0]) {
		text = text[1:]
	}
	return text
}

// isComment reports whether a record of the framer is a comment.
func (d *Dialect) isComment(record string) bool {
	return d.Comments && strings.HasPrefix(d.skipPadding(record), "#")
}

var (
	// errOpenQuote means that a quote has swallowed the rest of the file.
	errOpenQuote  = errors.New("a quoted cell has no closing quote")
	errAfterQuote = errors.New(`text follows the closing quote of a cell; a quote inside a quoted cell is written twice, as ""`)
)

// cells are those of one row, with their quotes and escapes resolved.
type cells struct {
	texts []string
	// count includes the cells that texts had no room for, and filled counts up to the last that has text or quotes.
	count, filled int
}

// split cuts a row, and keeps at most room of its cells. With trim, it drops the spaces around those without quotes.
func (d *Dialect) split(c *cells, row string, room int, trim bool) (err error) {
	for *c = (cells{texts: c.texts[:0]}); ; row = row[1:] {
		var text string
		rest := d.skipPadding(row)
		quoted := rest != "" && d.isQuote(rest[0])
		if !quoted {
			text, row = d.readTo(row, d.Separator)
		} else if text, rest, err = d.unquote(rest); err != nil {
			return err
		} else if row = d.skipPadding(rest); row != "" && row[0] != d.Separator {
			return errAfterQuote
		}
		c.count++
		if quoted || strings.TrimSpace(text) != "" {
			c.filled = c.count
		}
		if trim && !quoted {
			text = strings.TrimSpace(text)
		}
		if c.count <= room {
			c.texts = append(c.texts, text)
		}
		if row == "" {
			return nil
		}
	}
}

// unquote returns the text of the quoted cell at the start of row, and what follows it.
func (d *Dialect) unquote(row string) (cell, rest string, err error) {
	var before []byte
	for rest = row; ; before = append(append(before, cell...), d.Quote) {
		if cell, rest = d.readTo(rest[1:], d.Quote); rest == "" {
			return "", "", errOpenQuote
		}
		rest = rest[1:]
		if rest == "" || rest[0] != d.Quote {
			return string(before) + cell, rest, nil
		}
	}
}

// The letters that stand for control characters after an escape.
const escapeLetters, escapedControls = "0nrt", "\x00\n\r\t"

// readTo returns the text before the first stop that is not escaped, and the rest from that stop on.
func (d *Dialect) readTo(text string, stop byte) (read, rest string) {
	end := strings.IndexByte(text, stop)
	if end < 0 {
		end = len(text)
	}
	if d.Escape == 0 || strings.IndexByte(text[:end], d.Escape) < 0 {
		return text[:end], text[end:]
	}
	var plain []byte
	for end = 0; end < len(text) && text[end] != stop; end++ {
		c := text[end]
		if c == d.Escape && end+1 < len(text) {
			end++
			c = text[end]
			if at := strings.IndexByte(escapeLetters, c); at >= 0 {
				c = escapedControls[at]
			}
		}
		plain = append(plain, c)
	}
	return string(plain), text[end:]
}
