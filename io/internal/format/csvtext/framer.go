package csvtext

import (
	"bytes"

	"github.com/penstock-go/penstock/io/internal/files"
)

// NewFramer returns what finds the ends of rows. A quote opens a quoted cell only at the start of a
// cell, so the one in 5" nails is text.
func (d *Dialect) NewFramer() files.Framer { return &framer{Dialect: *d} }

type framer struct {
	Dialect
	state   state
	escaped bool
}

type state int

const (
	beforeRow state = iota
	beforeCell
	inPlainCell
	inQuotes
	afterQuote
	inComment
)

// Special makes the framer a [files.LineFramer].
func (d *Dialect) Special() (quote, escape byte) { return d.Quote, d.Escape }

func (d *Dialect) isPlain(data []byte) bool {
	return (d.Quote == 0 || bytes.IndexByte(data, d.Quote) < 0) && (d.Escape == 0 || bytes.IndexByte(data, d.Escape) < 0)
}

// closesQuotes reports whether a line has its quotes in pairs, each of which starts a cell or follows another pair.
func (d *Dialect) closesQuotes(line []byte) bool {
	for {
		opening := bytes.IndexByte(line, d.Quote)
		if opening < 0 || opening > 0 && line[opening-1] != d.Separator {
			return opening < 0
		}
		length := bytes.IndexByte(line[opening+1:], d.Quote)
		if length < 0 {
			return false
		}
		line = line[opening+length+2:]
	}
}

func (f *framer) End(data []byte) int {
	if f.state == beforeRow && f.Escape == 0 {
		if end := files.LineEnd(data); end >= 0 && f.closesQuotes(data[:end]) {
			return end
		}
	}
	state := f.state
	for i := 0; i < len(data); i++ {
		if f.Escape == 0 {
			i += f.passText(data[i:len(data)-1], state)
		}
		switch c := data[i]; {
		case f.escaped:
			f.escaped = false
		case state != inQuotes && (c == '\n' || c == '\r'):
			f.state = beforeRow
			return i + 1
		case state == inComment:
		case f.isEscape(c):
			f.escaped = true
			if state != inQuotes {
				state = inPlainCell
			}
		case state == inQuotes:
			if c == f.Quote {
				state = afterQuote
			}
		case c == f.Separator:
			state = beforeCell
		case state == inPlainCell:
		case f.isQuote(c):
			state = inQuotes
		case state == beforeRow && c == '#' && f.Comments:
			state = inComment
		case state == afterQuote || !f.isPadding(c):
			state = inPlainCell
		}
	}
	f.state = state
	return -1
}

// passText returns a number of bytes at the start of data that leave a state as it is, in a dialect without an escape.
func (d *Dialect) passText(data []byte, in state) (n int) {
	if in == inQuotes {
		if n = bytes.IndexByte(data, d.Quote); n < 0 {
			return len(data)
		}
	}
	for in == inPlainCell && n < len(data) && data[n] > '\r' && data[n] != d.Separator {
		n++
	}
	return n
}
