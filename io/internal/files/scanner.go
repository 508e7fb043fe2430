package files

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/penstock-go/penstock/internal/format/marks"
)

const (
	scanBufferBytes = 64 << 10
	// maxHeadBytes is how much of a file's first line a format gets to see beforehand.
	maxHeadBytes = 64
)

// scanner cuts text into records. A line ends in LF, CRLF or CR. After errNotYet, any of its methods
// can be called again.
type scanner struct {
	in    io.Reader
	limit int
	// buf[start:] is unread, and its first scanned bytes are known not to end a record.
	buf            []byte
	start, scanned int
	// heldCR says that a CR follows buf. It is kept back until the next byte is known, so buf never
	// ends in half a CRLF.
	heldCR bool
	err    error
	// offset is that of buf[start] in the text, and lines counts the line endings passed on the way.
	offset, lines int64
	// marks finds the line endings, quotes and escapes in buf, if surveyed is set.
	marks    marks.Finder
	surveyed bool
	// pinned says that records in buf are in use, so that fill gives errPinned.
	pinned bool
}

var (
	errPinned  = errors.New("the buffer is in use")
	errTooLong = errors.New("the record is longer than")
)

// LineEnd returns the length of data up to and with its first CR or LF, or -1.
func LineEnd(data []byte) int {
	// Searching a stretch at a time keeps this linear for text that has only one of the two.
	const stretch = 256
	for at := 0; at < len(data); at += stretch {
		part := data[at:min(at+stretch, len(data))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return at + cr + 1
		}
		if lf >= 0 {
			return at + lf + 1
		}
	}
	return -1
}

// countLines returns the number of line endings that are complete within data[:n].
func countLines(data []byte, n int) int64 {
	count := bytes.Count(data[:n], []byte("\n"))
	if crs := bytes.Count(data[:n], []byte("\r")); crs > 0 {
		count += crs - bytes.Count(data[:min(n+1, len(data))], []byte("\r\n"))
	}
	return int64(count)
}

// withLF returns n, or n+1 if n unread bytes would end in half a CRLF.
func (s *scanner) withLF(n int) int {
	if at := s.start + n; s.buf[at-1] == '\r' && at < len(s.buf) && s.buf[at] == '\n' {
		return n + 1
	}
	return n
}

// next returns the next record, which is a line if framer is nil.
func (s *scanner) next(framer Framer) (Record, error) {
	for {
		var n int
		rest := s.buf[s.start+s.scanned:]
		if framer == nil {
			n = LineEnd(rest)
		} else {
			n = framer.End(rest)
		}
		if n >= 0 {
			return s.take(s.withLF(s.scanned+n), false)
		}
		s.scanned += len(rest)
		if s.scanned-len("\r\n") > s.limit {
			return Record{}, errTooLong
		}
		if err := s.fill(); atEnd(err) && s.scanned > 0 {
			return s.take(s.scanned, true)
		} else if err != nil {
			return Record{}, err
		}
	}
}

// plainLines appends whole lines that have no quote or escape and start before the offset end, until there are most records.
// It reports whether there were any.
func (s *scanner) plainLines(framer Framer, records *[]Record, most int, end int64) bool {
	if s.scanned > 0 || !s.surveyed && !s.survey(framer) {
		return false
	}
	list, n := slices.Grow(*records, most-len(*records))[:most], len(*records)
	buf, start, base, line := s.buf, s.start, s.offset-int64(s.start), s.lines
	for places := []int(nil); n < most && base+int64(start) < end; n++ {
		if len(places) < len("\r\n") {
			places = s.marks.From(start, len("\r\n"))
		}
		at, ending := places[0], 1
		if at == len(buf) || at-start > s.limit {
			break
		}
		if buf[at] != '\n' {
			if buf[at] != '\r' {
				break
			}
			if at+1 < len(buf) && buf[at+1] == '\n' {
				ending++
			}
		}
		places = places[ending:]
		s.marks.Pass(ending)
		// Setting the fields costs the collector less than copying a whole record.
		record := &list[n]
		if record.Fault != nil {
			record.Fault = nil
		}
		record.Text, record.Offset, record.line, record.Plain, record.Last = buf[start:at], base+int64(start), line, true, false
		start, line = at+ending, line+1
	}
	found := n > len(*records)
	*records, s.start, s.offset, s.lines = list[:n], start, base+int64(start), line
	return found
}

// unread goes back to the start of the record that next has just given.
func (s *scanner) unread(record Record) {
	s.start, s.offset, s.lines, s.surveyed = s.start-int(s.offset-record.Offset), record.Offset, record.line, false
}

// survey starts the search of the buffer, unless records are seldom lines.
func (s *scanner) survey(framer Framer) bool {
	var quote, escape byte
	if lines, ok := framer.(LineFramer); ok {
		quote, escape = lines.Special()
	} else if framer != nil {
		return false
	}
	s.marks.Reset(marks.SetOf('\n', '\r', quote, escape), s.buf)
	s.surveyed = true
	return true
}

func (s *scanner) take(n int, last bool) (Record, error) {
	record := Record{Text: trimEnd(trimEnd(s.buf[s.start:s.start+n], '\n'), '\r'), Offset: s.offset, line: s.lines, Last: last}
	if len(record.Text) > s.limit {
		return Record{}, errTooLong
	}
	s.pass(n)
	return record, nil
}

func trimEnd(text []byte, c byte) []byte {
	if n := len(text) - 1; n >= 0 && text[n] == c {
		return text[:n]
	}
	return text
}

// head returns the start of the first line that is not blank, without white space around it, and
// passes nothing.
func (s *scanner) head() ([]byte, error) {
	for {
		rest := bytes.TrimLeft(s.buf[s.start+s.scanned:], " \t\r\n")
		s.scanned = len(s.buf) - s.start - len(rest)
		rest = rest[:min(len(rest), maxHeadBytes)]
		end := LineEnd(rest)
		if end >= 0 {
			rest = rest[:end]
		}
		if end >= 0 || len(rest) == maxHeadBytes || s.err != nil || s.scanned > s.limit {
			s.scanned = 0
			return bytes.TrimRight(rest, " \t\r\n"), nil
		}
		if err := s.fill(); err != nil {
			return nil, err
		}
	}
}

func (s *scanner) pass(n int) {
	s.lines += countLines(s.buf[s.start:], n)
	s.start, s.scanned, s.offset = s.start+n, 0, s.offset+int64(n)
}

// passTo passes the text before an offset.
func (s *scanner) passTo(offset int64) error {
	for {
		s.pass(int(min(offset-s.offset, int64(len(s.buf)-s.start))))
		if s.offset == offset {
			return nil
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
}

// passLine passes the rest of a line, however long, but gives up beyond the offset end.
func (s *scanner) passLine(end int64) error {
	for s.offset < end {
		if n := LineEnd(s.buf[s.start:]); n >= 0 {
			s.pass(s.withLF(n))
			return nil
		}
		s.pass(len(s.buf) - s.start)
		if err := s.fill(); err != nil {
			return err
		}
	}
	return nil
}

// restart forgets what was read ahead, once the input has been moved to offset. Lines count from there.
func (s *scanner) restart(offset int64) {
	*s = scanner{in: s.in, limit: s.limit, buf: s.buf[:0], marks: s.marks, offset: offset}
}

func (s *scanner) fill() error {
	if s.pinned {
		return errPinned
	}
	if s.err != nil {
		return s.err
	}
	s.surveyed = false
	if s.start > 0 {
		s.buf, s.start = s.buf[:copy(s.buf, s.buf[s.start:])], 0
	}
	size := len(s.buf)
	if cap(s.buf)-size < len("\r\n") {
		s.buf = append(make([]byte, 0, size+max(min(size, s.limit-size), scanBufferBytes)), s.buf...)
	}
	if s.heldCR {
		s.buf = append(s.buf, '\r')
	}
	n, err := s.in.Read(s.buf[len(s.buf):cap(s.buf)])
	s.buf = s.buf[:len(s.buf)+n]
	if !errors.Is(err, errNotYet) {
		s.err, err = err, nil
	}
	s.heldCR = s.err == nil && bytes.HasSuffix(s.buf[size:], []byte("\r"))
	if s.heldCR {
		s.buf = s.buf[:len(s.buf)-1]
	}
	return err
}

// atEnd tells the end of the text from a failure that wraps io.EOF.
func atEnd(err error) bool { return err == io.EOF } //nolint:errorlint // See above.
