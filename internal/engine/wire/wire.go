// Package wire has the byte forms of times, windows and origins, from which batches and saved entries are made.
// They are part of the format of checkpoints, so they must never change.
//
// The append functions cannot fail. A [Reader] remembers its first error and gives zeros from then on, so a caller
// reads a whole record and checks once.
package wire

import (
	"encoding/binary"
	"errors"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// ErrDamaged is the error of a read that finds too few bytes, or bytes that make no sense.
var ErrDamaged = errors.New("encoded data is cut short or damaged")

// AppendTime appends a time.
func AppendTime(dst []byte, t driver.Time) []byte { return binary.AppendVarint(dst, int64(t)) }

// AppendBool appends one byte.
func AppendBool(dst []byte, set bool) []byte {
	if set {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// AppendName appends a text after its length.
func AppendName(dst []byte, name string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(name))), name...)
}

// AppendTimes appends the times of an element, as differences from base.
func AppendTimes(dst []byte, times driver.Times, base driver.Time) []byte {
	return AppendTime(AppendTime(dst, times.Event-base), times.Due-times.Event)
}

// AppendWindow appends a window.
func AppendWindow(dst []byte, w driver.Window) []byte {
	if w.IsGlobal() {
		return AppendBool(dst, false)
	}
	return AppendTime(AppendTime(AppendBool(dst, true), w.Start), w.End-w.Start)
}

// AppendFrame appends a window and a pane.
func AppendFrame(dst []byte, frame driver.Frame) []byte {
	dst = binary.AppendUvarint(AppendWindow(dst, frame.Window), uint64(frame.Pane.Index))
	return AppendBool(append(dst, byte(frame.Pane.Timing)), frame.Pane.Last)
}

// AppendOrigin appends an origin, as differences from base.
func AppendOrigin(dst []byte, origin, base driver.Origin) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, int64(origin.Split-base.Split)), int64(origin.Position-base.Position))
}

// AppendLastOrigin ends a saved entry with an origin, if there is one.
func AppendLastOrigin(dst []byte, origin driver.Origin) []byte {
	if origin == (driver.Origin{}) {
		return dst
	}
	return AppendOrigin(dst, origin, driver.Origin{})
}

// Reader reads what the append functions wrote. After an error it gives zeros.
type Reader struct {
	Rest []byte
	Err  error
}

// Skip passes over n bytes.
func (r *Reader) Skip(n int) {
	if n <= 0 || n > len(r.Rest) {
		r.Fail(ErrDamaged)
		return
	}
	r.Rest = r.Rest[n:]
}

// Fail records an error, unless there is one.
func (r *Reader) Fail(err error) {
	if r.Err == nil {
		r.Err = err
	}
	r.Rest = nil
}

// Byte reads a byte.
func (r *Reader) Byte() (b byte) {
	if len(r.Rest) > 0 {
		b = r.Rest[0]
	}
	r.Skip(1)
	return b
}

// Bool reads what [AppendBool] wrote.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uvarint reads an unsigned integer.
func (r *Reader) Uvarint() uint64 {
	v, n := binary.Uvarint(r.Rest)
	r.Skip(n)
	return v
}

// Varint reads a signed integer.
func (r *Reader) Varint() int64 {
	v, n := binary.Varint(r.Rest)
	r.Skip(n)
	return v
}

// Time reads what [AppendTime] wrote.
func (r *Reader) Time() driver.Time { return driver.Time(r.Varint()) }

// Times reads what [AppendTimes] wrote.
func (r *Reader) Times(base driver.Time) driver.Times {
	event := base + r.Time()
	return driver.Times{Event: event, Due: event + r.Time()}
}

// Window reads what [AppendWindow] wrote.
func (r *Reader) Window() driver.Window {
	if !r.Bool() {
		return driver.GlobalWindow()
	}
	start := r.Time()
	return driver.Window{Start: start, End: start + r.Time()}
}

// Frame reads what [AppendFrame] wrote.
func (r *Reader) Frame() driver.Frame {
	return driver.Frame{Window: r.Window(), Pane: driver.Pane{Index: int32(r.Uvarint()), Timing: driver.Timing(r.Byte()), Last: r.Bool()}}
}

// Origin reads what [AppendOrigin] wrote.
func (r *Reader) Origin(base driver.Origin) driver.Origin {
	return driver.Origin{Split: base.Split + uint64(r.Varint()), Position: base.Position + uint64(r.Varint())}
}

// LastOrigin reads what [AppendLastOrigin] wrote.
func (r *Reader) LastOrigin() driver.Origin {
	if len(r.Rest) == 0 {
		return driver.Origin{}
	}
	return r.Origin(driver.Origin{})
}

// Read lets decode take a value off the front.
func (r *Reader) Read(decode func(src []byte) (rest []byte, err error)) {
	if r.Err == nil {
		r.Resume(decode(r.Rest))
	}
}

// Resume takes the results of a decoder that was given the rest.
func (r *Reader) Resume(rest []byte, err error) {
	r.Rest = rest
	if err != nil {
		r.Fail(err)
	}
}

// Name reads what AppendName wrote.
func (r *Reader) Name() string {
	length := r.Uvarint()
	name := string(r.Rest[:min(length, uint64(len(r.Rest)))])
	r.Skip(len(name))
	return name
}

// All takes what is left.
func (r *Reader) All() []byte {
	rest := r.Rest
	r.Rest = nil
	return rest
}

// End returns the error of a reader that should have nothing left.
func (r *Reader) End() error {
	if len(r.Rest) > 0 {
		r.Fail(ErrDamaged)
	}
	return r.Err
}

// Value decodes a value of type t into *p.
func (r *Reader) Value(t *codec.Type, p mem.Pointer) {
	if r.Err == nil {
		r.Resume(t.Decode(r.Rest, p))
	}
}

// Verbatim appends to dst the bytes that read takes off r.
func (r *Reader) Verbatim(dst []byte, read func()) []byte {
	before := r.Rest
	read()
	return append(dst, before[:len(before)-len(r.Rest)]...)
}
