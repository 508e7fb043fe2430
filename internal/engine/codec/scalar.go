package codec

import (
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"reflect"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

var scalarCodecs = map[reflect.Kind]*codec{
	reflect.Bool:       boolCodec(),
	reflect.Int:        signedCodec[int](),
	reflect.Int8:       signedCodec[int8](),
	reflect.Int16:      signedCodec[int16](),
	reflect.Int32:      signedCodec[int32](),
	reflect.Int64:      signedCodec[int64](),
	reflect.Uint:       unsignedCodec[uint](),
	reflect.Uint8:      unsignedCodec[uint8](),
	reflect.Uint16:     unsignedCodec[uint16](),
	reflect.Uint32:     unsignedCodec[uint32](),
	reflect.Uint64:     unsignedCodec[uint64](),
	reflect.Uintptr:    unsignedCodec[uintptr](),
	reflect.Float32:    float32Codec(),
	reflect.Float64:    float64Codec(),
	reflect.Complex64:  complexCodec("complex64", float32Codec()),
	reflect.Complex128: complexCodec("complex128", float64Codec()),
	reflect.String:     stringCodec(),
}

type (
	signed interface {
		int | int8 | int16 | int32 | int64
	}
	unsigned interface {
		uint | uint8 | uint16 | uint32 | uint64 | uintptr
	}
)

// integerCodec has everything but encode and decode.
func integerCodec[N signed | unsigned]() *codec {
	return &codec{
		minSize:  1,
		describe: described(reflect.TypeFor[N]().String()),
		equal:    func(a, b mem.Pointer, _ int) bool { return *(*N)(a) == *(*N)(b) },
		compare:  func(a, b mem.Pointer, _ int) int { return cmp.Compare(*(*N)(a), *(*N)(b)) },
		hash:     func(p mem.Pointer, seed uint64, _ int) uint64 { return hashWord(uint64(*(*N)(p)), seed) },
	}
}

func signedCodec[N signed]() *codec {
	c := integerCodec[N]()
	if reflect.TypeFor[N]().Size() == 8 {
		c.leaves = flat{{kind: int64Leaf}}
	}
	c.encode = func(dst []byte, p mem.Pointer, _ walk) ([]byte, error) {
		return binary.AppendVarint(dst, int64(*(*N)(p))), nil
	}
	c.decode = func(src []byte, p mem.Pointer, _ int) ([]byte, error) {
		x, rest, err := readVarint(src)
		if int64(N(x)) != x {
			return nil, errOverflow
		}
		*(*N)(p) = N(x)
		return rest, err
	}
	return c
}

func unsignedCodec[N unsigned]() *codec {
	c := integerCodec[N]()
	if reflect.TypeFor[N]().Size() == 1 {
		c.leaves = flat{{kind: byteLeaf}}
	}
	c.encode = func(dst []byte, p mem.Pointer, _ walk) ([]byte, error) {
		return binary.AppendUvarint(dst, uint64(*(*N)(p))), nil
	}
	c.decode = func(src []byte, p mem.Pointer, _ int) ([]byte, error) {
		x, rest, err := readUvarint(src)
		if uint64(N(x)) != x {
			return nil, errOverflow
		}
		*(*N)(p) = N(x)
		return rest, err
	}
	return c
}

// boolCodec treats a bool as the byte, 0 or 1, that holds it.
func boolCodec() *codec {
	c := unsignedCodec[uint8]()
	c.describe = described("bool")
	c.decode = func(src []byte, p mem.Pointer, _ int) (rest []byte, err error) {
		*(*bool)(p), rest, err = readFlag(src)
		return rest, err
	}
	return c
}

func float32Codec() *codec {
	return floatCodec[float32](0x7fc00000, binary.LittleEndian.AppendUint32, binary.LittleEndian.Uint32)
}

func float64Codec() *codec {
	return floatCodec[float64](0x7ff8<<48, binary.LittleEndian.AppendUint64, binary.LittleEndian.Uint64)
}

// floatCodec moves an F as the Bits of the same size, so that NaN payloads survive.
func floatCodec[F float32 | float64, Bits uint32 | uint64](nan Bits, put func([]byte, Bits) []byte, get func([]byte) Bits) *codec {
	size := int(reflect.TypeOf(nan).Size())
	canonical := func(p mem.Pointer) Bits {
		switch f := *(*F)(p); {
		case f == 0:
			return 0
		case math.IsNaN(float64(f)):
			return nan
		}
		return *(*Bits)(p)
	}
	return &codec{
		minSize:  size,
		describe: described(reflect.TypeFor[F]().String()),
		encode: func(dst []byte, p mem.Pointer, w walk) ([]byte, error) {
			if w.canonical {
				return put(dst, canonical(p)), nil
			}
			return put(dst, *(*Bits)(p)), nil
		},
		decode: func(src []byte, p mem.Pointer, _ int) ([]byte, error) {
			if len(src) < size {
				return nil, io.ErrUnexpectedEOF
			}
			*(*Bits)(p) = get(src)
			return src[size:], nil
		},
		equal:   func(a, b mem.Pointer, _ int) bool { return canonical(a) == canonical(b) },
		compare: func(a, b mem.Pointer, _ int) int { return cmp.Compare(*(*F)(a), *(*F)(b)) },
		hash:    func(p mem.Pointer, seed uint64, _ int) uint64 { return hashWord(uint64(canonical(p)), seed) },
		detach:  func(p mem.Pointer, _ walk) { *(*Bits)(p) = canonical(p) },
	}
}

func complexCodec(name string, part *codec) *codec {
	c := structCodec([]field{{codec: part}, {codec: part, offset: uintptr(part.minSize)}})
	c.describe = described(name)
	return c
}

func stringCodec() *codec {
	return &codec{
		minSize:  1,
		leaves:   flat{{kind: stringLeaf}},
		describe: described("string"),
		encode: func(dst []byte, p mem.Pointer, _ walk) ([]byte, error) {
			s := *(*string)(p)
			return append(binary.AppendUvarint(dst, uint64(len(s))), s...), nil
		},
		decode: func(src []byte, p mem.Pointer, _ int) ([]byte, error) {
			data, rest, err := readBytes(src)
			*(*string)(p) = string(data)
			return rest, err
		},
		equal:   func(a, b mem.Pointer, _ int) bool { return *(*string)(a) == *(*string)(b) },
		compare: func(a, b mem.Pointer, _ int) int { return strings.Compare(*(*string)(a), *(*string)(b)) },
		hash:    func(p mem.Pointer, seed uint64, _ int) uint64 { return hashString(*(*string)(p), seed) },
		detach:  func(p mem.Pointer, _ walk) { *(*string)(p) = strings.Clone(*(*string)(p)) },
	}
}
