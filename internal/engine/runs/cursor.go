package runs

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

var errDamaged = errors.New("what was spilled to disk has been damaged")

// A cursor reads the records of an extent. It reads their values only on request.
type cursor struct {
	store *Store
	end   int64

	// The current record starts at start. Once there are no more, that is end.
	start  int64
	key    []byte
	prefix prefix
	count  int
	values extent

	// window is a copy of the file from windowStart.
	window      []byte
	windowStart int64
}

// open moves to the first record of e.
func (c *cursor) open(e extent) error {
	c.end, c.values.end, c.window = e.end, e.start, c.window[:0]
	return c.next()
}

func (c *cursor) done() bool { return c.start == c.end }

func (c *cursor) before(other *cursor) bool {
	if c.prefix != other.prefix {
		return c.prefix.before(other.prefix)
	}
	return bytes.Compare(c.key, other.key) < 0
}

func (c *cursor) next() error {
	c.start = c.values.end
	if c.done() {
		return nil
	}
	header, err := c.peek(extent{c.start, min(c.start+3*binary.MaxVarintLen64, c.end)})
	if err != nil {
		return err
	}
	at := c.start
	var numbers [3]int64
	for i := range numbers {
		number, n := binary.Uvarint(header)
		if n <= 0 || number > math.MaxInt/4 {
			return errDamaged
		}
		numbers[i], header, at = int64(number), header[n:], at+int64(n)
	}
	keyEnd := at + numbers[0]
	c.count, c.values = int(numbers[1]), (extent{keyEnd, keyEnd + numbers[2]})
	if c.values.end > c.end {
		return errDamaged
	}
	c.key, err = c.appendExtent(c.key[:0], extent{at, keyEnd})
	c.prefix = prefixOf(c.key)
	return err
}

func (e extent) size() int { return int(e.end - e.start) }

// appendExtent reads around the window what is too large for it.
func (c *cursor) appendExtent(dst []byte, e extent) ([]byte, error) {
	if e.size() > c.store.window {
		return c.store.read(dst, e)
	}
	data, err := c.peek(e)
	return append(dst, data...), err
}

// peek returns bytes that are valid until the next call. e must not start before the last one did.
func (c *cursor) peek(e extent) (_ []byte, err error) {
	if len(c.window) == 0 || e.end > c.windowStart+int64(len(c.window)) {
		ahead := extent{e.start, max(e.end, min(e.start+int64(c.store.window), c.end))}
		if c.window, err = c.store.read(c.window[:0], ahead); err != nil {
			return nil, err
		}
		c.windowStart = e.start
	}
	return c.window[e.start-c.windowStart : e.end-c.windowStart], nil
}

func (s *Store) read(dst []byte, e extent) ([]byte, error) {
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	end := len(dst) + e.size()
	dst = slices.Grow(dst, e.size())
	if n, err := s.file.ReadAt(dst[len(dst):end], e.start); n < e.size() {
		return nil, fmt.Errorf("reading what was spilled to disk: %w", cmp.Or(err, io.ErrUnexpectedEOF))
	}
	return dst[:end], nil
}
