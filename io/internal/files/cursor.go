package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/untyped"
)

// split stands for the records of a file that start in [Start, End) of its text, or for those of its [Rows].
type split struct {
	Name       string
	Start, End int64
	// Rank orders the files of an input.
	Rank int64
	// Stdin says that the file is standard input.
	Stdin bool
	// Version, if set, is the [edition] to which Start and End belong.
	Version string
}

const endOfFile = math.MaxInt64

// input is what the readers of one step share.
type input struct {
	Format
	ReadSettings
	finder
	lines lineCounter
	// lastOpened is for a format that has OpenRows.
	lastOpened atomic.Pointer[lastOpened]
	// setName may be nil.
	setName func(v mem.Pointer, name string)
}

// cursor walks the records of a split. It always starts at the top of the file, for the header.
type cursor struct {
	*input
	split
	decoder
	text *text
	file Origin
	// stop is the error that the next record has given.
	stop error
	// head and top are what the parser has been made from, and ahead has the sections that others like it read.
	head, top []byte
	ahead     readAhead

	// What is left to do before the split's first record.
	skip             int
	inHeader, placed bool
	// caughtUp says that the last fill emptied a pipe.
	caughtUp bool
	// origin is the offset from which the scanner counts lines. It becomes 0 once those above it are counted.
	origin, above int64
}

func (in *input) openCursor(ctx context.Context, s split) (*cursor, error) {
	c := &cursor{input: in, split: s, skip: in.SkipLines, file: Origin{File: s.Name, Rank: s.Rank}}
	if s.Stdin {
		c.text = openStandardInput(in.Encoding)
	} else {
		var err error
		if c.text, err = in.openText(ctx, s.Name, s.Version, in.Encoding); err != nil {
			return nil, err
		}
		c.Version, c.file.Info = c.text.version, c.text.info
	}
	c.scanner, c.batch = scanner{in: c.text, limit: in.MaxRecordBytes}, NewBatch(in.Elem)
	return c, nil
}

// next returns a record, or io.EOF, errNotYet or a failure to pass to fail.
func (c *cursor) next() (Record, error) {
	if !c.placed {
		if err := c.reachStart(); err != nil {
			return Record{}, err
		}
	}
	if c.scanner.offset >= c.End {
		return Record{}, io.EOF
	}
	return c.scanner.next(c.parser.Framer)
}

// passTop passes the lines to skip and the header, and makes the parser.
func (c *cursor) passTop() error {
	for ; c.skip > 0; c.skip-- {
		if _, err := c.scanner.next(nil); err != nil {
			return err
		}
	}
	if c.parser.Parse == nil {
		head, err := c.scanner.head()
		if err != nil {
			return err
		}
		if c.parser, err = c.NewParser(&c.file, head); err != nil {
			return err
		}
		c.head, c.inHeader, c.scanner.surveyed = bytes.Clone(head), c.parser.Top != nil, false
	}
	for c.inHeader {
		record, err := c.scanner.next(c.parser.Framer)
		if err != nil {
			return err
		}
		role, err := c.parser.Top(record.Text)
		if role == FirstRow || err != nil {
			c.scanner.unread(record)
		}
		if err != nil {
			return err
		}
		c.top, c.inHeader = append(c.top[:0], record.Text...), role == AboveHeader
	}
	return nil
}

func (c *cursor) reachStart() error {
	if err := c.passTop(); err != nil {
		return err
	}
	if c.Start > c.scanner.offset {
		if err := c.jump(); err != nil {
			return err
		}
	}
	c.placed = true
	return nil
}

// jump moves to the first record at or after Start. With a framer, splits start where records do.
func (c *cursor) jump() error {
	to := c.Start
	if c.parser.Framer == nil {
		to--
	}
	var err error
	switch {
	case c.text.seeker == nil:
		err = c.scanner.passTo(to)
	case c.Start > c.text.size:
		err = io.EOF
	default:
		_, err = c.text.seeker.Seek(to, io.SeekStart)
		c.scanner.restart(to)
		c.origin = to
	}
	if atEnd(err) {
		return fmt.Errorf("the file has shrunk to less than the %d bytes that it had", c.Start)
	}
	if err != nil || c.parser.Framer != nil {
		return err
	}
	return c.scanner.passLine(c.End)
}

func (c *cursor) Position() position {
	if !c.placed {
		return position{c.Name, c.Start, c.Version}
	}
	return position{c.Name, c.scanner.offset, c.Version}
}

func (c *cursor) Close() error {
	c.ahead.close()
	return c.text.close()
}

func (c *cursor) Fill(ctx context.Context, fetch *untyped.Fetch) error {
	if c.caughtUp {
		if err := c.text.pipe.wait(ctx); err != nil {
			return err
		}
		c.stop, c.caughtUp = nil, false
	}
	if !c.placed && c.stop == nil {
		c.stop = c.reachStart()
	}
	if s := c.nextSection(); s != nil {
		return c.giveSection(ctx, fetch, s)
	}
	rows, limit, start, records := untyped.Rows(fetch), untyped.Room(fetch), c.scanner.offset, 0
	defer c.batch.giveColumns(rows)
	for c.scanner.offset-start < maxFetchBytes && untyped.Room(fetch) > c.batch.held() {
		c.caughtUp = errors.Is(c.stop, errNotYet)
		switch {
		case c.caughtUp || atEnd(c.stop):
			return c.stop
		case c.stop != nil:
			return c.fail(ctx, c.stop)
		case c.scanner.offset >= c.End:
			return io.EOF
		case c.scanner.offset >= c.ahead.from():
			return nil
		}
		c.stop = c.decode(c.input, c.Name, untyped.Room(fetch)-c.batch.held(), min(c.End, c.ahead.from()), rows.Slice())
		records += len(c.batch.Records)
		for i := range c.batch.Records {
			if record := &c.batch.Records[i]; record.Fault != nil {
				if err := c.reject(ctx, fetch, record); err != nil {
					return err
				}
			}
		}
	}
	if c.stop == nil {
		c.readAhead(limit, c.scanner.offset-start, records)
	}
	return nil
}

func (c *cursor) reject(ctx context.Context, fetch *untyped.Fetch, record *Record) error {
	problem := &Problem{}
	errors.As(record.Fault, &problem)
	place, err := c.place(ctx, record.line+countLines(record.Text, problem.Offset))
	switch {
	case err != nil:
		return errors.Join(record.Fault, err)
	case problem.WholeFile:
		return fmt.Errorf("%s: %w", place, record.Fault)
	}
	return fetch.Reject(string(record.Text[problem.Offset:]), place, record.Fault)
}

// place returns "file:line" for a line as the scanner counts them.
func (c *cursor) place(ctx context.Context, line int64) (_ string, err error) {
	if c.origin > 0 {
		if c.above, err = c.lines.before(ctx, &c.finder, c.split, c.origin); err != nil {
			return "", err
		}
		c.origin = 0
	}
	return fmt.Sprintf("%s:%d", c.Name, c.above+line+1), nil
}

// fail returns cause with the place of the record that the scanner is at.
func (c *cursor) fail(ctx context.Context, cause error) error {
	place, err := c.place(ctx, c.scanner.lines)
	if err != nil {
		return errors.Join(cause, err)
	}
	if errors.Is(cause, errTooLong) {
		cause = fmt.Errorf("%w %d bytes; if no line ending, closing quote or bracket is missing, raise %s", cause, c.MaxRecordBytes, cmp.Or(c.LimitOption, "fileio.MaxRecordBytes"))
	}
	return fmt.Errorf("%s: %w", place, explainRead(cause))
}
