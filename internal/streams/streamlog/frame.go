package streamlog

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/penstock-go/penstock/sdk"
)

const (
	// MaxRecord is the greatest [Record.Size]. With it a frame fits in the 1 MiB that NATS takes by default.
	MaxRecord = 1_000_000
	// frameBytes is the size that a frame of several records keeps within.
	frameBytes = 256 << 10
)

// Record is one record of a stream, or one change of a table.
type Record struct {
	Due, Time sdk.Time
	Delete    bool
	Keys      []string
	// Value is JSON.
	Value []byte
}

// Size counts the value, and each key with its length.
func (r *Record) Size() int {
	size := len(r.Value)
	for _, key := range r.Keys {
		size += len(key) + 3
	}
	return size
}

// Header is what a frame says besides its records.
type Header struct {
	flags          flags
	life           string
	SchemaRevision uint64
	// Offset is the number of records before the frame. Those of snapshots do not count.
	Offset int64
	// Watermark holds once the frame has been read.
	Watermark sdk.Time
}

type flags byte

const (
	// flagMore is on each frame of a turn but the last.
	flagMore flags = 1 << iota
	flagSnapshot
	flagFinished
	flagByArrival
)

// Finished reports that the publisher's input had ended.
func (h *Header) Finished() bool { return h.flags&flagFinished != 0 }

// ByArrival reports that records are stamped with the clock, and that nothing tells of the time between them.
func (h *Header) ByArrival() bool { return h.flags&flagByArrival != 0 }

// Whole reports that the frame ends a tick.
func (h *Header) Whole() bool { return h.flags&flagMore == 0 }

// Frame is one message of a log. Its records are in order of due time.
type Frame struct {
	Header
	Records []Record

	number uint64
}

func (f *Frame) isSnapshot() bool { return f.flags&flagSnapshot != 0 }

// end returns the offset of the next frame.
func (f *Frame) end() int64 {
	if f.isSnapshot() {
		return f.Offset
	}
	return f.Offset + int64(len(f.Records))
}

// split cuts records into frames, always in the same way, so that a turn that was cut short can be finished.
// No records are one frame.
func split(records []Record) (frames [][]Record) {
	const mostOverhead = 2*binary.MaxVarintLen64 + 6
	start, size := 0, 0
	for i := range records {
		more := records[i].Size() + mostOverhead
		size += more
		if size > frameBytes && i > start {
			frames, start, size = append(frames, records[start:i]), i, more
		}
	}
	return append(frames, records[start:])
}

func appendText[S string | []byte](dst []byte, text S) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func (f *Frame) append(dst []byte) []byte {
	dst = appendText(append(dst, format, byte(f.flags)), f.life)
	dst = binary.AppendUvarint(dst, f.SchemaRevision)
	dst = binary.AppendVarint(binary.AppendVarint(dst, f.Offset), int64(f.Watermark))
	dst = binary.AppendUvarint(dst, uint64(len(f.Records)))
	due := f.Watermark
	for i := range f.Records {
		r := &f.Records[i]
		dst = binary.AppendVarint(binary.AppendVarint(dst, int64(r.Due-due)), int64(r.Due-r.Time))
		dst, due = r.appendBody(dst, r.Delete), r.Due
	}
	return dst
}

func (r *Record) appendBody(dst []byte, deleted bool) []byte {
	keys := uint64(len(r.Keys)) << 1
	if deleted {
		keys |= 1
	}
	dst = binary.AppendUvarint(dst, keys)
	for _, key := range r.Keys {
		dst = appendText(dst, key)
	}
	return appendText(dst, r.Value)
}

var errDamaged = errors.New("it is damaged, or Penstock has not written it")

// wire gives zeros once it is bad.
type wire struct {
	rest []byte
	bad  bool
}

func (w *wire) skip(n int) {
	if n <= 0 {
		w.rest, w.bad = nil, true
	} else {
		w.rest = w.rest[n:]
	}
}

func (w *wire) unsigned() uint64 {
	n, length := binary.Uvarint(w.rest)
	w.skip(length)
	return n
}

func (w *wire) signed() int64 {
	n, length := binary.Varint(w.rest)
	w.skip(length)
	return n
}

// bound returns a count of things that each take a byte or more of the rest.
func (w *wire) bound(n uint64) int {
	if n > uint64(len(w.rest)) {
		w.skip(0)
		return 0
	}
	return int(n)
}

func (w *wire) text() []byte {
	n := w.bound(w.unsigned())
	text := w.rest[:n:n]
	w.rest = w.rest[n:]
	return text
}

func (w *wire) body(r *Record) {
	keys := w.unsigned()
	r.Delete = keys&1 != 0
	for n := w.bound(keys >> 1); n > 0 && !w.bad; n-- {
		r.Keys = append(r.Keys, string(w.text()))
	}
	r.Value = w.text()
}

// parseFrame's values share the memory of data.
func parseFrame(data []byte) (*Frame, error) {
	if len(data) < 2 {
		return nil, errDamaged
	} else if data[0] != format {
		return nil, fmt.Errorf("it has format %d, and this release of Penstock reads %d", data[0], format)
	}
	w := &wire{rest: data[2:]}
	f := &Frame{Header: Header{flags(data[1]), string(w.text()), w.unsigned(), w.signed(), sdk.Time(w.signed())}}
	f.Records = make([]Record, w.bound(w.unsigned()))
	due := f.Watermark
	for i := range f.Records {
		due += sdk.Time(w.signed())
		f.Records[i] = Record{Due: due, Time: due - sdk.Time(w.signed())}
		w.body(&f.Records[i])
	}
	if w.bad || len(w.rest) > 0 {
		return nil, errDamaged
	}
	return f, nil
}
