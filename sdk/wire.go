package sdk

import (
	"encoding/binary"
	"errors"

	"github.com/penstock-go/penstock/sdk/driver"
)

var errTruncated = errors.New("encoded data is cut short or damaged")

func appendTime(dst []byte, t Time) []byte { return binary.AppendVarint(dst, int64(t)) }

func appendBool(dst []byte, set bool) []byte {
	if set {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func appendName(dst []byte, name string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(name))), name...)
}

func appendTimes(dst []byte, times driver.Times, base Time) []byte {
	return appendTime(appendTime(dst, times.Event-base), times.Due-times.Event)
}

func appendWindow(dst []byte, w Window) []byte {
	if w.IsGlobal() {
		return appendBool(dst, false)
	}
	return appendTime(appendTime(appendBool(dst, true), w.Start), w.End-w.Start)
}

func appendFrame(dst []byte, frame driver.Frame) []byte {
	dst = binary.AppendUvarint(appendWindow(dst, frame.Window), uint64(frame.Pane.Index))
	return appendBool(append(dst, byte(frame.Pane.Timing)), frame.Pane.Last)
}

func appendOrigin(dst []byte, origin, base Origin) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, int64(origin.Split-base.Split)), int64(origin.Position-base.Position))
}

// appendLastOrigin ends a saved entry with an origin, if there is one.
func appendLastOrigin(dst []byte, origin Origin) []byte {
	if origin == (Origin{}) {
		return dst
	}
	return appendOrigin(dst, origin, Origin{})
}

// wireReader reads what the append functions wrote. After an error it gives zeros.
type wireReader struct {
	rest []byte
	err  error
}

func (r *wireReader) skip(n int) {
	if n <= 0 || n > len(r.rest) {
		r.fail(errTruncated)
		return
	}
	r.rest = r.rest[n:]
}

func (r *wireReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *wireReader) byte() (b byte) {
	if len(r.rest) > 0 {
		b = r.rest[0]
	}
	r.skip(1)
	return b
}

func (r *wireReader) bool() bool { return r.byte() != 0 }

func (r *wireReader) uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	r.skip(n)
	return v
}

func (r *wireReader) varint() int64 {
	v, n := binary.Varint(r.rest)
	r.skip(n)
	return v
}

func (r *wireReader) time() Time { return Time(r.varint()) }

func (r *wireReader) times(base Time) driver.Times {
	event := base + r.time()
	return driver.Times{Event: event, Due: event + r.time()}
}

func (r *wireReader) window() Window {
	if !r.bool() {
		return GlobalWindow()
	}
	start := r.time()
	return Window{Start: start, End: start + r.time()}
}

func (r *wireReader) frame() driver.Frame {
	return driver.Frame{Window: r.window(), Pane: Pane{Index: int32(r.uvarint()), Timing: Timing(r.byte()), Last: r.bool()}}
}

func (r *wireReader) origin(base Origin) Origin {
	return Origin{Split: base.Split + uint64(r.varint()), Position: base.Position + uint64(r.varint())}
}

func (r *wireReader) lastOrigin() Origin {
	if len(r.rest) == 0 {
		return Origin{}
	}
	return r.origin(Origin{})
}

// read lets decode take a value off the front.
func (r *wireReader) read(decode func(src []byte) (rest []byte, err error)) {
	if r.err == nil {
		r.resume(decode(r.rest))
	}
}

// resume takes the results of a decoder that was given the rest.
func (r *wireReader) resume(rest []byte, err error) {
	if r.rest = rest; err != nil {
		r.fail(err)
	}
}

// name reads what appendName wrote.
func (r *wireReader) name() string {
	length := r.uvarint()
	name := string(r.rest[:min(length, uint64(len(r.rest)))])
	r.skip(len(name))
	return name
}

// all takes what is left.
func (r *wireReader) all() []byte {
	rest := r.rest
	r.rest = nil
	return rest
}

// end returns the error of a reader that should have nothing left.
func (r *wireReader) end() error {
	if len(r.rest) > 0 {
		r.fail(errTruncated)
	}
	return r.err
}
