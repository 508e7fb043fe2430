package files

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/untyped"
)

// A stream reads a file as one split. To use all cores, its cursor has goroutines read and parse the sections of the file that come
// next. Each guesses which line ending comes before its first record. The cursor takes a section only if the records before it end
// just there, and reads by itself whatever no section has, so a wrong guess or a failure in a section costs only time.

const (
	// A section has up to fetchesPerSection times the records of a fetch, and takes the place of one.
	fetchesPerSection = 2
	// sectionsPerCore bounds the sections of the process, however many files are open.
	sectionsPerCore = 5
	// minAheadBytes is the length from which a bounded split is read ahead. Shorter ones keep all cores busy between them.
	minAheadBytes = 16 << 20
	// A wrong guess counts as missCost right ones, and at maxDoubt the rest of a file is left to its cursor.
	missCost, maxDoubt = 4, 32
	// maxGuesses is how many lines a section tries for its first record.
	maxGuesses = 16
)

// openSections counts those of the process.
var openSections atomic.Int64

// readAhead is the sections of one cursor.
type readAhead struct {
	// queue is in the order of the file. spare, which may be nil, has been read and is about to be used again.
	queue []*section
	spare *section
	// doubt is the cost of the wrong guesses, less the right ones since.
	doubt int
}

// section is the records that start from the offset from to before to, or the first of them.
type section struct {
	decoder
	window
	from int64
	// The section's goroutine reads at most as many records as it is sent by work, and then sends on done.
	work chan int
	done chan struct{}

	// The records lie from start to the scanner's offset, and their lines count from 0.
	start   int64
	records int
	values  mem.Slice
	// rejected has the records with faults, with text of their own.
	rejected []Record
}

// window reads a file from the offset at, and little beyond to. It hides the end of the file, which may yet move.
type window struct {
	file   io.ReaderAt
	at, to int64
}

func (w *window) Read(into []byte) (int, error) {
	const beyond = 2 << 10
	n, err := w.file.ReadAt(into[:min(int64(len(into)), max(w.to-w.at, w.at-w.to)+beyond)], w.at)
	w.at += int64(n)
	if atEnd(err) {
		err = io.ErrNoProgress
	}
	return n, err
}

// from returns the offset before which the cursor must read by itself.
func (a *readAhead) from() int64 {
	if len(a.queue) == 0 {
		return endOfFile
	}
	return a.queue[0].from
}

// take waits for the first section, which is valid until the next is started or taken.
func (a *readAhead) take() *section {
	a.dropSpare()
	a.spare = a.queue[0]
	a.queue = slices.Delete(a.queue, 0, 1)
	<-a.spare.done
	return a.spare
}

func (a *readAhead) dropSpare() {
	if a.spare != nil {
		close(a.spare.work)
		a.spare = nil
		openSections.Add(-1)
	}
}

func (a *readAhead) close() {
	for len(a.queue) > 0 {
		a.take()
	}
	a.dropSpare()
}

// mayReadAhead reports whether sections can work for the cursor, and would pay.
func (c *cursor) mayReadAhead() bool {
	_, hasLines := c.parser.Framer.(LineFramer)
	return c.Concurrent && c.setName == nil && c.text.local != nil && (hasLines || c.parser.Framer == nil) &&
		c.pace() == 0 && c.ahead.doubt < maxDoubt && (c.Replay || c.Watch != nil || min(c.End, c.text.size)-c.Start >= minAheadBytes)
}

// readAhead starts as many sections as it may, for fetches of limit records. It goes by the length of the records that were read last.
func (c *cursor) readAhead(limit int, length int64, records int) {
	a, cores, most := &c.ahead, runtime.GOMAXPROCS(0), fetchesPerSection*limit
	defer a.dropSpare()
	if cores == 1 || records == 0 || length/int64(records) > scanBufferBytes || !c.mayReadAhead() {
		return
	}
	// Some room is left for records that are shorter.
	size := min(length*int64(most)/int64(records)*7/8+1, maxFetchBytes)
	for len(a.queue) < 3*cores {
		// What the cursor has begun to scan is its own.
		from := max(c.scanner.offset+int64(min(c.scanner.scanned, 1)), scanBufferBytes)
		if n := len(a.queue); n > 0 {
			from = max(from, a.queue[n-1].to)
		}
		if from+size > min(c.End, c.text.size) {
			return
		}
		s := a.spare
		if s == nil {
			if openSections.Add(1) > int64(sectionsPerCore*cores) {
				openSections.Add(-1)
				return
			}
			s = c.newSection()
		}
		s.from, s.window = from, window{file: c.text.local, to: from + size}
		a.queue, a.spare = append(a.queue, s), nil
		s.work <- most
	}
}

func (c *cursor) newSection() *section {
	s := &section{decoder: decoder{batch: NewBatch(c.Elem)}, work: make(chan int, 1), done: make(chan struct{}, 1)}
	s.scanner = scanner{in: &s.window, limit: min(c.MaxRecordBytes, maxFetchBytes)}
	go func() {
		for most := range s.work {
			if fault.Protect(func() error { return s.read(c, most) }) != nil {
				s.records, s.parser = 0, Parser{}
			}
			s.done <- struct{}{}
		}
	}()
	return s
}

// read uses only what the cursor no longer changes.
func (s *section) read(c *cursor, most int) (err error) {
	if s.parser.Parse == nil {
		if s.parser, err = c.NewParser(&c.file, c.head); err == nil && s.parser.Top != nil {
			_, err = s.parser.Top(c.top)
		}
		if err != nil {
			return err
		}
	}
	s.start = s.from - 1
	for range maxGuesses {
		s.batch.layout.Truncate(&s.values, 0)
		s.batch.Columns, s.records, s.rejected, s.at = nil, 0, nil, s.start
		s.scanner.restart(s.start)
		if err := s.scanner.passLine(s.to); err != nil {
			return err
		}
		s.start, s.scanner.lines = s.scanner.offset, 0
		// A line that starts between quotes seldom makes a good record.
		if err = s.readSome(c, 1); err != nil || s.rejected == nil || s.parser.Framer == nil {
			break
		}
	}
	for err == nil && s.records < most && s.scanner.offset < s.to {
		err = s.readSome(c, most-s.records)
	}
	if s.scanner.scanned > 0 {
		s.parser = Parser{} // Its framer is in the middle of a record.
	}
	return nil
}

func (s *section) readSome(c *cursor, most int) error {
	err := s.decode(c.input, c.Name, most, s.to, &s.values)
	s.records += len(s.batch.Records)
	for i := range s.batch.Records {
		if record := &s.batch.Records[i]; record.Fault != nil {
			record.Text = bytes.Clone(record.Text)
			s.rejected = append(s.rejected, *record)
		}
	}
	return err
}

// nextSection returns the section that starts with the cursor's next record, or nil.
func (c *cursor) nextSection() *section {
	for a := &c.ahead; c.stop == nil && c.scanner.offset >= a.from(); a.doubt += missCost {
		if s := a.take(); s.records > 0 && s.start == c.scanner.offset {
			a.doubt = max(a.doubt-1, 0)
			return s
		}
	}
	return nil
}

// giveSection adds the values of a section to a fetch, and moves the cursor past its records.
func (c *cursor) giveSection(ctx context.Context, fetch *untyped.Fetch, s *section) error {
	rows, limit, end, lines := untyped.Rows(fetch), untyped.Room(fetch), s.scanner.offset, c.scanner.lines
	for _, record := range s.rejected {
		record.line += lines
		if err := c.reject(ctx, fetch, &record); err != nil {
			return err
		}
	}
	s.batch.layout.Append(rows.Slice(), s.batch.layout.View(&s.values))
	s.batch.giveColumns(rows)
	c.scanner.restart(end)
	c.scanner.lines = lines + s.scanner.lines
	if _, err := c.text.seeker.Seek(end, io.SeekStart); err != nil {
		return err
	}
	c.readAhead(limit, end-s.start, s.records)
	return nil
}
