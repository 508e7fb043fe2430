package parquetio

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
)

// A row waits for its commit as shreds, one for each value of each leaf: the number of the column from 1, the
// repetition and definition levels and, unless it is null, a number or a length and so many bytes. All are varints.
const endOfRow = "\x00\n"

// shredWriter appends the shreds of a row, and keeps the first reason why it cannot be written.
type shredWriter struct {
	text []byte
	err  error
}

// shredder writes a value of the type that it was made for. rep is the repetition level of its first leaves.
type shredder[V any] func(w *shredWriter, v V, rep int)

func (w *shredWriter) fail(n *node, cause error) {
	if w.err == nil && cause != nil {
		w.err = fmt.Errorf("column %q: %w", n.path, cause)
	}
}

func (n *node) appendLevels(dst []byte, rep, def int) []byte {
	if (n.column+1)|rep|def < 0x40 {
		return append(dst, byte(n.column+1)<<1, byte(rep)<<1, byte(def)<<1) //nolint:gosec // Each is a varint of one byte.
	}
	return binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, int64(n.column+1)), int64(rep)), int64(def))
}

func (w *shredWriter) absent(n *node, rep, def int) {
	for _, leaf := range n.leaves {
		w.text = leaf.appendLevels(w.text, rep, def)
	}
}

// endList follows the items of a list or a map. If there were any, they have raised rep above the node's.
func (w *shredWriter) endList(n *node, rep int) {
	if rep <= n.rep {
		w.absent(n, rep, n.def)
	}
}

// bits writes a boolean, an integer or the bits of a float.
func (w *shredWriter) bits(n *node, rep int, bits int64) {
	w.text = binary.AppendVarint(n.appendLevels(w.text, rep, n.def), bits)
}

func writeBytes[B string | []byte](w *shredWriter, n *node, rep int, value B) {
	w.bits(n, rep, int64(len(value)))
	w.text = append(w.text, value...)
}

func (w *shredWriter) string(n *node, rep int, text string) {
	if !utf8.ValidString(text) {
		w.fail(n, fmt.Errorf("%.40q is not UTF-8, so other programs would refuse the file; store it as bytes", text))
	}
	writeBytes(w, n, rep, text)
}

// time is the reverse of [node.instant]. A date is the one in t's own zone.
func (w *shredWriter) time(n *node, rep int, t time.Time) {
	if n.Class == dates {
		year, month, day := t.Date()
		if days := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay; days >= math.MinInt32 && days <= math.MaxInt32 {
			w.bits(n, rep, days)
			return
		}
	} else if perSecond := int64(time.Second / n.Unit); t.Unix() > math.MinInt64/perSecond && t.Unix() < math.MaxInt64/perSecond {
		w.bits(n, rep, t.Unix()*perSecond+int64(t.Nanosecond())/int64(n.Unit))
		return
	}
	w.fail(n, fmt.Errorf("%v is out of its range; one of nanoseconds holds the years 1678 to 2261", t))
}

var errBadShreds = errors.New("the rows that were prepared are damaged")

// shredBufferBytes is how much a shredReader reads at once.
const shredBufferBytes = 512 << 10

// shredReader turns shreds into the columns that parquet-go writes.
type shredReader struct {
	in     io.Reader
	leaves []*node
	// rest has been read from in and is yet to be parsed. It is in buffer, unless that has been too short.
	rest, buffer []byte
	ended        bool
	err          error
	// columns has the values since the last reset, whose bytes stay where they were read.
	columns [][]parquet.Value
	// size estimates the bytes of all the values read.
	size int
}

// has reports whether n more bytes are left, and reads until they are in rest.
func (r *shredReader) has(n int) bool {
	if cap(r.rest) < n && !r.ended {
		r.rest = append(make([]byte, 0, max(n, shredBufferBytes)), r.rest...)
	}
	for len(r.rest) < n && !r.ended {
		more, err := r.in.Read(r.rest[len(r.rest):cap(r.rest)])
		r.rest, r.ended = r.rest[:len(r.rest)+more], err != nil
		if err != io.EOF { // A wrapped EOF is a failure to read.
			r.err = cmp.Or(r.err, err)
		}
	}
	return len(r.rest) >= n
}

// reset lets go of the values so far.
func (r *shredReader) reset() {
	for i, values := range r.columns {
		clear(values)
		r.columns[i] = values[:0]
	}
	if cap(r.rest) < shredBufferBytes/2 {
		r.rest = append(slices.Grow(r.buffer[:0], shredBufferBytes), r.rest...)
		r.buffer = r.rest
	}
}

func (r *shredReader) number() int64 {
	if len(r.rest) < binary.MaxVarintLen64 {
		r.has(binary.MaxVarintLen64)
	}
	x, n := binary.Varint(r.rest)
	if n <= 0 {
		r.err = cmp.Or(r.err, errBadShreds)
		return 0
	}
	r.rest = r.rest[n:]
	return x
}

// levels returns the numbers that start a shred, which mostly take a byte each. It returns the column -1 at the end of a row.
func (r *shredReader) levels() (column, rep, def int) {
	if b := r.rest; len(b) >= 3 && b[0] != 0 && (b[0]|b[1]|b[2])&0x81 == 0 {
		r.rest = b[3:]
		return int(b[0]>>1) - 1, int(b[1] >> 1), int(b[2] >> 1)
	}
	if column = int(r.number()) - 1; column == -1 {
		return column, 0, 0
	}
	return column, int(r.number()), int(r.number())
}

// next adds the values of a row to the columns, and reports whether there was one.
func (r *shredReader) next() bool {
	if !r.has(1) {
		return false
	}
	for column, rep, def := r.levels(); column != -1 && r.err == nil; column, rep, def = r.levels() {
		if column < 0 || column >= len(r.leaves) {
			r.err = errBadShreds
			return false
		}
		var v parquet.Value
		if leaf := r.leaves[column]; def == leaf.def {
			v = r.value(leaf.Kind, r.number())
		}
		r.columns[column], r.size = append(r.columns[column], v.Level(rep, def, column)), r.size+8
	}
	r.bytes(1)
	return r.err == nil
}

func (r *shredReader) bytes(n int) (taken []byte) {
	if len(r.rest) < n && !r.has(n) {
		r.err = cmp.Or(r.err, errBadShreds)
		return nil
	}
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

//nolint:gosec // The number holds the bits of the value.
func (r *shredReader) value(kind parquet.Kind, x int64) parquet.Value {
	switch kind {
	case parquet.Boolean:
		return parquet.BooleanValue(x != 0)
	case parquet.Int32:
		return parquet.Int32Value(int32(x))
	case parquet.Int64:
		return parquet.Int64Value(x)
	case parquet.Float:
		return parquet.FloatValue(math.Float32frombits(uint32(x)))
	case parquet.Double:
		return parquet.DoubleValue(math.Float64frombits(uint64(x)))
	default:
	}
	if r.err != nil || x < 0 || x > math.MaxInt32 {
		r.err = cmp.Or(r.err, errors.New("a value has more than the 2 GiB that Parquet holds"))
		return parquet.Value{}
	}
	r.size += int(x)
	if kind == parquet.FixedLenByteArray {
		return parquet.FixedLenByteArrayValue(r.bytes(int(x)))
	}
	return parquet.ByteArrayValue(r.bytes(int(x)))
}
