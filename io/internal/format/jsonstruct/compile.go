package jsonstruct

import (
	"encoding"
	"encoding/json"
	"reflect"
	"time"
	"unsafe"

	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/io/internal/format/gotype"
)

// compiler holds the decoders made so far, so that a type can contain itself.
type compiler map[reflect.Type]*decodeFunc

func decodesItself(t reflect.Type) bool {
	return gotype.Implements[json.Unmarshaler](t) || gotype.Implements[encoding.TextUnmarshaler](t)
}

func (c compiler) compile(t reflect.Type) decodeFunc {
	if known := c[t]; known != nil {
		return func(s *State, p unsafe.Pointer) error { return (*known)(s, p) }
	}
	decode := new(decodeFunc)
	c[t] = decode
	*decode = c.choose(t)
	return *decode
}

func (c compiler) choose(t reflect.Type) decodeFunc {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return scalar(t, spelling.Setter(t))
	case t == reflect.TypeFor[json.Number]():
		return scalar(t, setNumber)
	case t == reflect.TypeFor[json.RawMessage]():
		return func(s *State, p unsafe.Pointer) error {
			*(*[]byte)(p) = []byte(s.Value())
			return nil
		}
	case gotype.Implements[json.Unmarshaler](t):
		return func(s *State, p unsafe.Pointer) error {
			if value := s.Value(); value != "" {
				return reflect.NewAt(t, p).Interface().(json.Unmarshaler).UnmarshalJSON([]byte(value))
			}
			return nil
		}
	case gotype.Implements[encoding.TextUnmarshaler](t) || kind == reflect.String:
		return stringOf(t)
	case gotype.KindOf(t) == format.Integer:
		return integer(t)
	case gotype.KindOf(t) != format.Text:
		return scalar(t, spelling.Setter(t))
	case kind == reflect.Pointer:
		return c.pointer(t)
	case kind == reflect.Struct:
		return c.object(t).decode
	case kind == reflect.Slice || kind == reflect.Array:
		return c.list(t)
	case kind == reflect.Map:
		return c.entries(t)
	case kind == reflect.Interface && t.NumMethod() == 0:
		return c.anything()
	}
	return func(s *State, _ unsafe.Pointer) error { return s.mismatch(t) }
}

func (c compiler) pointer(t reflect.Type) decodeFunc {
	elem := t.Elem()
	decode, holdsNaN := c.compile(elem), elem.Kind() == reflect.Float32 || elem.Kind() == reflect.Float64
	return func(s *State, p unsafe.Pointer) error {
		// pandas has NaN for any missing value.
		if first := s.Peek(); first == 'n' || first == 'N' && !holdsNaN {
			s.Value()
			*(*unsafe.Pointer)(p) = nil
			return nil
		}
		return decode(s, gotype.Follow(p, elem))
	}
}

func (c compiler) list(t reflect.Type) decodeFunc {
	decode, size, isSlice := c.compile(t.Elem()), t.Elem().Size(), t.Kind() == reflect.Slice
	base64 := stringOf(t)
	return func(s *State, p unsafe.Pointer) error {
		if first := s.Peek(); first == '"' {
			return base64(s, p)
		} else if first != '[' {
			return s.mismatch(t)
		}
		// All slices have the layout of this one.
		slice, items := (*[]struct{})(p), p
		if isSlice {
			*slice = []struct{}{}
		}
		s.depth++
		for i, more := 0, s.Open(']'); more; i, more = i+1, s.More(']') {
			if isSlice {
				if i == cap(*slice) {
					reflect.NewAt(t, p).Elem().Grow(1)
				}
				*slice, items = (*slice)[:i+1], unsafe.Pointer(unsafe.SliceData(*slice))
			} else if i >= t.Len() {
				s.Value()
				continue
			}
			if err := decode(s, unsafe.Add(items, uintptr(i)*size)); err != nil {
				return err
			}
		}
		s.depth--
		return nil
	}
}

func (c compiler) entries(t reflect.Type) decodeFunc {
	decodeKey, decodeValue := stringOf(t.Key()), c.compile(t.Elem())
	pairType := reflect.StructOf([]reflect.StructField{{Name: "Key", Type: t.Key()}, {Name: "Value", Type: t.Elem()}})
	return func(s *State, p unsafe.Pointer) error {
		if s.Peek() != '{' {
			return s.mismatch(t)
		}
		// A map is one pointer.
		entries, pair := reflect.MakeMap(t), reflect.New(pairType).Elem()
		*(*unsafe.Pointer)(p) = entries.UnsafePointer()
		key, value := pair.Field(0), pair.Field(1)
		keyAt, valueAt := unsafe.Pointer(key.UnsafeAddr()), unsafe.Pointer(value.UnsafeAddr())
		s.depth++
		for more := s.Open('}'); more; more = s.More('}') {
			pair.SetZero()
			if s.Peek() != '"' {
				s.Key() // It notes the mistake.
				break
			}
			if err := decodeKey(s, keyAt); err != nil {
				return err
			}
			s.Colon()
			if err := decodeValue(s, valueAt); err != nil {
				return err
			}
			entries.SetMapIndex(key, value)
		}
		s.depth--
		return nil
	}
}

// anything decodes into an empty interface, with the types that encoding/json chooses.
func (c compiler) anything() decodeFunc {
	object, array, text, truth, number := boxed[map[string]any](c), boxed[[]any](c), boxed[string](c), boxed[bool](c), boxed[float64](c)
	return func(s *State, p unsafe.Pointer) error {
		switch s.Peek() {
		case '{':
			return object(s, p)
		case '[':
			return array(s, p)
		case '"':
			return text(s, p)
		case 't', 'f':
			return truth(s, p)
		case 'n':
			s.Value()
			return nil
		}
		return number(s, p)
	}
}

func boxed[V any](c compiler) decodeFunc {
	decode := c.compile(reflect.TypeFor[V]())
	return func(s *State, p unsafe.Pointer) error {
		var v V
		err := decode(s, unsafe.Pointer(&v))
		*(*any)(p) = v
		return err
	}
}
