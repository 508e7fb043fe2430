package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// An opaque type is known only by the bytes that someone else's code gives it.
type opaque struct {
	schema string
	name   string // for errors
	// marshal is given an empty buffer that it may append to.
	marshal func(buffer []byte, p mem.Pointer) ([]byte, error)
	// unmarshal may keep data, and overwrites *p.
	unmarshal func(data []byte, p mem.Pointer) error
	order     func(a, b mem.Pointer) int // the type's own order, or nil
}

func (o *opaque) codec() *codec {
	return &codec{
		minSize:  1,
		mutable:  true,
		describe: described(o.schema),
		encode:   o.encode,
		decode:   o.decode,
		equal:    func(a, b mem.Pointer, _ int) bool { return bytes.Equal(o.mustMarshal(a), o.mustMarshal(b)) },
		compare:  o.compare,
		hash:     func(p mem.Pointer, seed uint64, _ int) uint64 { return hashBytes(o.mustMarshal(p), seed) },
		detach: func(p mem.Pointer, _ walk) {
			if err := o.load(o.mustMarshal(p), p); err != nil {
				panic(err)
			}
		},
	}
}

func (o *opaque) encode(dst []byte, p mem.Pointer, _ walk) ([]byte, error) {
	start := len(dst)
	data, err := o.marshal(dst[start:], p)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.name, err)
	}
	// data may lie where its length belongs, so the length is inserted afterwards.
	var length [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(length[:], uint64(len(data)))
	return slices.Insert(append(dst, data...), start, length[:n]...), nil
}

func (o *opaque) decode(src []byte, p mem.Pointer, _ int) ([]byte, error) {
	data, rest, err := readBytes(src)
	if err != nil {
		return nil, err
	}
	return rest, o.load(data, p)
}

// load unmarshals a copy of data. Not every unmarshaler checks its input, so a panic is an error.
func (o *opaque) load(data []byte, p mem.Pointer) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s: panic: %v", o.name, r)
		}
	}()
	if err := o.unmarshal(bytes.Clone(data), p); err != nil {
		return fmt.Errorf("%s: %w", o.name, err)
	}
	return nil
}

func (o *opaque) mustMarshal(p mem.Pointer) []byte {
	data, err := o.marshal(nil, p)
	if err != nil {
		panic(fmt.Errorf("%s: %w", o.name, err))
	}
	return data
}

// compare lets the bytes decide equality and break ties, so that it agrees with equal.
func (o *opaque) compare(a, b mem.Pointer, _ int) int {
	byBytes := bytes.Compare(o.mustMarshal(a), o.mustMarshal(b))
	if byBytes != 0 && o.order != nil {
		if own := o.order(a, b); own != 0 {
			return max(-1, min(own, 1))
		}
	}
	return byBytes
}
