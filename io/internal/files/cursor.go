package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/source"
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
	text    *text
	scanner scanner
	parser  Parser
	file    Origin
	// batch has been given up to the indexes record and value. stop is the error that comes after it.
	batch         *Batch
	record, value int
	stop          error

	// What is left to do before the split's first record.
	skip             int
	inHeader, placed bool
	// caughtUp says that the last fill emptied a pipe.
	caughtUp bool
	// origin is the offset from which the scanner counts lines. It becomes 0 once those above it are counted.
	origin, above int64
}

func (in *input) openCursor(ctx context.Context, s split) (*cursor, error) {
	c := &cursor{input: in, split: s, batch: NewBatch(in.Elem), skip: in.SkipLines, file: Origin{File: s.Name, Rank: s.Rank}}
	if s.Stdin {
		c.text = openStandardInput(in.Encoding)
	} else {
		var err error
		if c.text, err = in.openText(ctx, s.Name, s.Version, in.Encoding); err != nil {
			return nil, err
		}
		c.Version, c.file.Info = c.text.version, c.text.info
	}
	c.scanner = scanner{in: c.text, limit: in.MaxRecordBytes}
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
		c.inHeader, c.scanner.surveyed = c.parser.Top != nil, false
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
		c.inHeader = role == AboveHeader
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
	if c.record < len(c.batch.Records) {
		return position{c.Name, c.batch.Records[c.record].Offset, c.Version}
	}
	return position{c.Name, c.scanner.offset, c.Version}
}

func (c *cursor) Close() error { return c.text.close() }

// maxBatchRecords keeps the cells of a batch in the processor's cache.
const maxBatchRecords = 256

func (c *cursor) Fill(ctx context.Context, fetch *untyped.Fetch) error {
	if c.caughtUp {
		if err := c.text.pipe.wait(ctx); err != nil {
			return err
		}
		c.stop, c.caughtUp = nil, false
	}
	b := c.batch
	for size := 0; size < maxFetchBytes && !fetch.Full(); {
		if c.record == len(b.Records) {
			c.caughtUp = errors.Is(c.stop, errNotYet)
			if c.caughtUp || atEnd(c.stop) {
				return c.stop
			} else if c.stop != nil {
				return c.fail(ctx, c.stop)
			}
			c.parseBatch()
			continue
		}
		record := &b.Records[c.record]
		if record.Fault != nil {
			if err := c.reject(ctx, fetch, record); err != nil {
				return err
			}
		}
		size += c.giveRun((*source.Fetch)(fetch), maxFetchBytes-size)
	}
	return nil
}

// giveRun adds the values of the current record to a fetch, and those of the records after it that fit, up to the next
// one with a fault. It returns the length of their text.
func (c *cursor) giveRun(fetch *source.Fetch, maxBytes int) (size int) {
	b, record, value, full := c.batch, c.record, c.value, c.value+fetch.Room()
	for more := true; more; more = record < len(b.Records) && b.Records[record].Fault == nil && size < maxBytes && value < full {
		for value < len(b.From) && b.From[value] == record {
			value++
		}
		size += len(b.Records[record].Text) + 1
		record++
	}
	b.layout.Append(fetch.Rows().Slice(), b.layout.View(&b.values).Range(c.value, value))
	c.record, c.value = record, value
	return size
}

// parseBatch parses the next record, and those after it that the scanner has at hand. Reading more would move their text.
func (c *cursor) parseBatch() {
	b := c.batch
	b.Reset()
	c.record, c.value = 0, 0
	for c.stop == nil && len(b.Records) < maxBatchRecords {
		c.scanner.pinned = len(b.Records) > 0
		if c.scanner.pinned && c.scanner.plainLines(c.parser.Framer, &b.Records, c.End) {
			continue
		}
		record, err := c.next()
		if errors.Is(err, errPinned) {
			break
		}
		c.stop = err
		if err == nil {
			b.Records = append(b.Records, record)
		}
	}
	if len(b.Records) > 0 {
		c.parser.Parse(b)
	}
	for i := 0; c.setName != nil && i < len(b.From); i++ {
		c.setName(b.layout.View(&b.values).At(i), c.Name)
	}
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
