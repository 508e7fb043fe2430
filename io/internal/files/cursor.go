package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/penstock-go/penstock/sdk"
)

// split stands for the records of a file that start in [Start, End) of its text, or for those of its [Rows].
type split struct {
	Name       string
	Start, End int64
	// Rank orders the files of an input.
	Rank int64
	// Stdin says that the file is standard input.
	Stdin bool
	// Version, if set, is the one of an object to which Start and End belong.
	Version string
}

const endOfFile = math.MaxInt64

func wholeFile(name string, rank int64) split { return split{Name: name, End: endOfFile, Rank: rank} }

// input is what the readers of one step share.
type input[T any] struct {
	Format[T]
	ReadSettings
	finder
	lines lineCounter
}

// cursor walks the records of a split. It always starts at the top of the file, for the header.
type cursor[T any] struct {
	*input[T]
	split
	text    *text
	scanner scanner
	parser  Parser[T]
	last    Origin

	// What is left to do before the split's first record.
	skip             int
	inHeader, placed bool
	// caughtUp says that the last fill emptied a pipe.
	caughtUp bool
	// origin is the offset from which the scanner counts lines, and line is its count at the last record.
	origin, line int64
}

func (in *input[T]) openCursor(ctx context.Context, s split) (*cursor[T], error) {
	c := &cursor[T]{input: in, split: s, skip: in.SkipLines, last: Origin{File: s.Name, Rank: s.Rank}}
	if s.Stdin {
		c.text = openStandardInput(in.Encoding)
	} else {
		var err error
		if c.text, err = in.openText(ctx, s.Name, s.Version, in.Encoding); err != nil {
			return nil, err
		}
		c.Version, c.last.Info = versionOf(c.text.info), c.text.info
	}
	c.scanner = scanner{in: c.text, limit: in.MaxRecordBytes}
	return c, nil
}

// next returns a record, or io.EOF, errNotYet or a failure to pass to fail.
func (c *cursor[T]) next() (Record, error) {
	if !c.placed {
		if err := c.reachStart(); err != nil {
			return Record{}, err
		}
	}
	if c.scanner.offset >= c.End {
		return Record{}, io.EOF
	}
	c.last.Offset = c.scanner.offset
	record, err := c.scan(c.parser.Framer)
	record.Origin = &c.last
	return record, err
}

func (c *cursor[T]) scan(framer Framer) (Record, error) {
	c.line = c.scanner.lines
	return c.scanner.next(framer)
}

// passTop passes the lines to skip and the header, and makes the parser.
func (c *cursor[T]) passTop() error {
	for ; c.skip > 0; c.skip-- {
		if _, err := c.scan(nil); err != nil {
			return err
		}
	}
	if c.parser.Parse == nil {
		head, err := c.scanner.head()
		if err != nil {
			return err
		}
		c.parser = c.NewParser(head)
		c.inHeader, c.scanner.surveyed = c.parser.Header != nil, false
	}
	for c.inHeader {
		record, err := c.scan(c.parser.Framer)
		if err != nil {
			return err
		}
		done, err := c.parser.Header(record.Text)
		if err != nil {
			return err
		}
		c.inHeader = !done
	}
	return nil
}

func (c *cursor[T]) reachStart() error {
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
func (c *cursor[T]) jump() error {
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
		c.origin, c.line = to, 0
	}
	if atEnd(err) {
		return fmt.Errorf("the file has shrunk to less than the %d bytes that it had", c.Start)
	}
	if err != nil || c.parser.Framer != nil {
		return err
	}
	return c.scanner.passLine(c.End)
}

func (c *cursor[T]) Position() position {
	if !c.placed {
		return position{c.Name, c.Start, c.Version}
	}
	return position{c.Name, c.scanner.offset, c.Version}
}

func (c *cursor[T]) close() error { return c.text.close() }

func (c *cursor[T]) Fill(ctx context.Context, fetch *sdk.Fetch[T]) error {
	if c.caughtUp {
		if err := c.text.pipe.wait(ctx); err != nil {
			return err
		}
	}
	for size := 0; size < maxFetchBytes && !fetch.Full(); {
		if c.parser.ParsePlain != nil && c.placed && c.scanner.offset < c.End {
			if line, n := c.scanner.plainLine(c.parser.Framer); n > 0 {
				if v, ok := c.parser.ParsePlain(line); ok {
					c.scanner.passLineOf(n)
					size += n
					fetch.Add(v)
					continue
				}
			}
		}
		record, err := c.next()
		if err != nil {
			if c.caughtUp = errors.Is(err, errNotYet); c.caughtUp || atEnd(err) {
				return err
			}
			return c.fail(ctx, err)
		}
		size += len(record.Text) + 1
		v, ok, err := c.parser.Parse(record)
		if err != nil {
			if err := c.reject(ctx, fetch, record.Text, err); err != nil {
				return err
			}
		}
		for ; ok; v, ok = c.parser.More() {
			if fetch.Add(v); c.parser.More == nil {
				break
			}
		}
	}
	c.caughtUp = false
	return nil
}

func (c *cursor[T]) reject(ctx context.Context, fetch *sdk.Fetch[T], text []byte, cause error) error {
	problem := &Problem{}
	errors.As(cause, &problem)
	place, err := c.place(ctx, text[:problem.Offset])
	switch {
	case err != nil:
		return errors.Join(cause, err)
	case problem.WholeFile:
		return fmt.Errorf("%s: %w", place, cause)
	}
	return fetch.Reject(string(text[problem.Offset:]), place, cause)
}

// place returns "file:line" for the last record, of which the text before has been passed.
func (c *cursor[T]) place(ctx context.Context, before []byte) (string, error) {
	if c.origin > 0 {
		above, err := c.lines.before(ctx, c.stores, c.split, c.origin)
		if err != nil {
			return "", err
		}
		c.origin, c.line, c.scanner.lines = 0, c.line+above, c.scanner.lines+above
	}
	return fmt.Sprintf("%s:%d", c.Name, c.line+1+countLines(before, len(before))), nil
}

// fail returns cause with the place of the last record.
func (c *cursor[T]) fail(ctx context.Context, cause error) error {
	place, err := c.place(ctx, nil)
	if err != nil {
		return errors.Join(cause, err)
	}
	return fmt.Errorf("%s: %w", place, explainRead(cause))
}

// lineCounter finds line numbers for splits that start in the middle of a file. It remembers its
// counts, so that bad records in every split cost one more pass over the file and not one a split.
type lineCounter struct {
	mu sync.Mutex
	// counts holds, by file, the line endings before each multiple of countStride.
	counts map[string][]int64
}

const countStride = 1 << 20

func (l *lineCounter) before(ctx context.Context, in stores, file split, offset int64) (int64, error) {
	name := file.Name
	text, err := in.openText(ctx, name, file.Version, nil)
	if err != nil {
		return 0, err
	}
	defer text.close() //nolint:errcheck // It was only read.
	if text.seeker == nil {
		return 0, fmt.Errorf("%s has been replaced while it was read", name)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		l.counts = map[string][]int64{}
	}
	if l.counts[name] == nil {
		l.counts[name] = []int64{0}
	}
	known := min(int64(len(l.counts[name])-1), offset/countStride)
	s := scanner{in: text, offset: known * countStride, lines: l.counts[name][known]}
	if _, err := text.seeker.Seek(s.offset, io.SeekStart); err != nil {
		return 0, err
	}
	for s.offset+countStride <= offset {
		if err := errors.Join(ctx.Err(), s.passTo(s.offset+countStride)); err != nil {
			return 0, err
		}
		l.counts[name] = append(l.counts[name], s.lines)
	}
	err = s.passTo(offset)
	return s.lines, err
}
