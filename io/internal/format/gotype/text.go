package gotype

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"time"
	"unsafe"

	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
)

// Spelling says how values are written as text, and what to advise where they are not.
type Spelling struct {
	format.Notation
	// Layouts are tried before the usual forms of a time. One that names no offset is in Zone.
	Layouts  []string
	Zone     *time.Location
	Remedies *format.Remedies
	// ByCSVMethod puts a type's UnmarshalCSV first, since the writer of CSV calls its twin. ByJSONMethod does so for UnmarshalJSON.
	ByCSVMethod, ByJSONMethod bool
}

// Setter reads text into the value at p. A string shares the text's memory.
type Setter func(p unsafe.Pointer, text string) error

// CSVUnmarshaler is a type that reads its own cell.
type CSVUnmarshaler interface{ UnmarshalCSV([]byte) error }

// CallsUser reports whether reading a value of a type may call a method that the program has written.
func CallsUser(t reflect.Type) bool {
	return callsUser(t, map[reflect.Type]bool{reflect.TypeFor[time.Time](): true, reflect.TypeFor[json.RawMessage](): true})
}

func callsUser(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	if Implements[encoding.TextUnmarshaler](t) || Implements[json.Unmarshaler](t) || Implements[CSVUnmarshaler](t) {
		return true
	}
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if callsUser(field.Type, seen) {
				return true
			}
		}
	case reflect.Map:
		return callsUser(t.Key(), seen) || callsUser(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return callsUser(t.Elem(), seen)
	}
	return false
}

// KindOf returns the sort of value that a type holds. It is Text for one that reads its own.
func KindOf(t reflect.Type) format.Kind {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return format.Moment
	case Implements[encoding.TextUnmarshaler](t):
	case kind == reflect.Bool:
		return format.Boolean
	case kind >= reflect.Int && kind <= reflect.Uintptr:
		return format.Integer
	case kind == reflect.Float32 || kind == reflect.Float64:
		return format.Fraction
	}
	return format.Text
}

// Setter returns nil if text cannot give a value of the type.
func (s *Spelling) Setter(t reflect.Type) Setter {
	switch kind, bits := KindOf(t), 8*int(t.Size()); {
	case s.ByCSVMethod && Implements[CSVUnmarshaler](t):
		return ByMethod(t, CSVUnmarshaler.UnmarshalCSV)
	case kind == format.Moment:
		return s.setTime
	case s.ByJSONMethod && Implements[json.Unmarshaler](t):
		return ByMethod(t, func(target json.Unmarshaler, text []byte) error {
			quoted, _ := json.Marshal(string(text)) // A string never fails.
			return target.UnmarshalJSON(quoted)
		})
	case kind == format.Boolean:
		return s.setBool
	case kind == format.Fraction && bits == 32:
		return float[float32](s, bits)
	case kind == format.Fraction:
		return float[float64](s, bits)
	case kind == format.Integer && t.Kind() <= reflect.Int64:
		return integer(s, bits, strconv.ParseInt)
	case kind == format.Integer:
		return integer(s, bits, strconv.ParseUint)
	case Implements[encoding.TextUnmarshaler](t):
		return ByMethod(t, encoding.TextUnmarshaler.UnmarshalText)
	case t.Kind() == reflect.String:
		return func(p unsafe.Pointer, text string) error {
			*(*string)(p) = text
			return nil
		}
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return func(p unsafe.Pointer, text string) error { *(*any)(p) = text; return nil }
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return func(p unsafe.Pointer, text string) (err error) {
			*(*[]byte)(p), err = base64.StdEncoding.DecodeString(text)
			return err
		}
	case t.Kind() == reflect.Pointer:
		if elem, set := t.Elem(), s.Setter(t.Elem()); set != nil {
			return func(p unsafe.Pointer, text string) error { return set(Follow(p, elem), text) }
		}
	}
	return nil
}

// ByMethod returns the setter of a type that [Implements] an I.
func ByMethod[I any](t reflect.Type, unmarshal func(I, []byte) error) Setter {
	return func(p unsafe.Pointer, text string) error {
		target, _ := reflect.TypeAssert[I](reflect.NewAt(t, p))
		if err := unmarshal(target, []byte(text)); err != nil {
			return fmt.Errorf("it holds %s: %w", format.Quote(text), err)
		}
		return nil
	}
}

func (s *Spelling) check(ok bool, text string, kind format.Kind) error {
	if ok {
		return nil
	}
	return fmt.Errorf("it holds %s, which is %s", format.Quote(text), s.Remedies.Explain(text, kind, s.Notation))
}

func (s *Spelling) setBool(p unsafe.Pointer, text string) error {
	truth, ok := format.Bool(text)
	*(*bool)(p) = truth
	return s.check(ok, text, format.Boolean)
}

func float[F float32 | float64](s *Spelling, bits int) Setter {
	return func(p unsafe.Pointer, text string) error {
		plain, _ := s.Number(text)
		f, err := strconv.ParseFloat(plain, bits)
		*(*F)(p) = F(f)
		return s.check(err == nil, text, format.Fraction)
	}
}

func integer[N int64 | uint64](s *Spelling, bits int, parse func(string, int, int) (N, error)) Setter {
	return func(p unsafe.Pointer, text string) error {
		plain, _ := s.Whole(text)
		n, err := parse(plain, 10, bits)
		SetInteger(p, bits, uint64(n))
		return s.check(err == nil, text, format.Integer)
	}
}

// SetInteger stores a number in an integer of so many bits, with or without a sign.
func SetInteger(p unsafe.Pointer, bits int, n uint64) {
	switch bits {
	case 8:
		*(*uint8)(p) = uint8(n)
	case 16:
		*(*uint16)(p) = uint16(n)
	case 32:
		*(*uint32)(p) = uint32(n)
	default:
		*(*uint64)(p) = n
	}
}

func (s *Spelling) setTime(p unsafe.Pointer, text string) error {
	for _, layout := range s.Layouts {
		if t, err := time.ParseInLocation(layout, text, s.Zone); err == nil {
			*(*time.Time)(p) = t
			return nil
		}
	}
	t, ok := format.Time(text, s.Zone)
	*(*time.Time)(p) = t
	return s.check(ok, text, format.Moment)
}

// FromFolder returns what gives a folder's value to a field, in memory of its own. The folder of NULL leaves a pointer nil,
// and any other field zero if it is optional. Numbers in folders have no other notation than the plain one.
func (s Spelling) FromFolder(folder *files.Folder, t reflect.Type, optional bool) func(p unsafe.Pointer) error {
	s.Notation, s.Remedies = format.Notation{}, new(format.Remedies)
	set, null := s.Setter(t), folder.IsNull(Pointee(t).Kind() == reflect.String)
	// Engines do not agree on how a folder spells bytes.
	fits := set != nil && (Pointee(t).Kind() != reflect.Slice || Implements[encoding.TextUnmarshaler](Pointee(t)) || s.ByJSONMethod && Implements[json.Unmarshaler](Pointee(t)))
	return func(p unsafe.Pointer) error {
		switch {
		case null && !optional && t.Kind() != reflect.Pointer:
			return fmt.Errorf("column %q: its folder is that of null; make the field a pointer", folder.Column)
		case !null && (!fits || set(p, folder.Value) != nil):
			return fmt.Errorf("column %q: the folder's value %s does not fit %v; make the field a string", folder.Column, format.Quote(folder.Value), t)
		}
		return nil
	}
}
