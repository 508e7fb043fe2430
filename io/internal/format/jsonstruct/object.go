package jsonstruct

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"unsafe"

	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/internal/format/rawjson"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format/gotype"
	"github.com/penstock-go/penstock/io/internal/format/jsontext"
)

// object decodes a struct.
type object struct {
	of       reflect.Type
	keys     jsontext.Keys
	fields   []gotype.Field
	decoders []decodeFunc
}

func (c compiler) object(t reflect.Type) *object {
	fields, names := gotype.Fields(t, "json")
	o := &object{of: t, keys: jsontext.NewKeys(names), fields: fields}
	for _, f := range fields {
		decode, inner := c.compile(f.Type), gotype.Pointee(f.Type)
		isPlain := inner.Kind() == reflect.String || inner.Kind() <= reflect.Float64
		if slices.Contains(f.Options, "string") && (inner.Kind() == reflect.String && !decodesItself(inner) || isPlain && gotype.Implements[json.Unmarshaler](inner)) {
			decode = quotedTwice(decode)
		}
		o.decoders = append(o.decoders, decode)
	}
	return o
}

// quotedTwice is for the tag "string". Plain numbers and bools may be in quotes without it.
func quotedTwice(decode decodeFunc) decodeFunc {
	return func(s *State, p unsafe.Pointer) error { return s.apart(rawjson.Value(s.Value().Text()), decode, p) }
}

func (o *object) decode(s *State, p unsafe.Pointer) error {
	if s.Peek() != '{' {
		return s.mismatch(o.of)
	}
	// A key that matches loosely must wait, since one that matches better may follow.
	type member struct {
		key   string
		field int
		value rawjson.Value
	}
	var loose []member
	stray, next, set := "", 0, make([]naming.Match, len(o.fields))
	s.depth++
	for more := s.Open('}'); more; more = s.More('}') {
		switch key, i, match := o.keys.Next(&s.Scanner, next); {
		case match == naming.NoMatch || match < set[i]:
			stray = cmp.Or(stray, key)
			s.Value()
		case match == naming.Folded:
			loose, set[i], next = append(loose, member{key, i, s.Value()}), match, i+1
		default:
			if err := o.decoders[i](s, o.fields[i].In(p)); err != nil {
				return s.within(key, err)
			}
			set[i], next = match, i+1
		}
	}
	for _, m := range loose {
		if set[m.field] == naming.Folded {
			if err := s.apart(m.value, o.decoders[m.field], o.fields[m.field].In(p)); err != nil {
				return s.within(m.key, err)
			}
		}
	}
	if s.depth == 1 {
		if err := o.fillFromFolders(s, p, set); err != nil {
			return err
		} else if stray != "" && next == 0 && slices.Contains(set, naming.NoMatch) {
			return jsontext.NoKeyMatches(stray, o.keys.Names, spelling.Remedies)
		}
	}
	s.depth--
	return nil
}

func (o *object) fillFromFolders(s *State, p unsafe.Pointer, set []naming.Match) (err error) {
	if s.fromFolders == nil && s.folders != nil {
		s.fromFolders = make([]func(unsafe.Pointer) error, len(o.fields))
		for i, folder := range files.FoldersFor(o.keys.Names, s.folders) {
			if folder != nil {
				s.fromFolders[i] = gotype.Spelling{Zone: spelling.Zone, ByJSONMethod: true}.FromFolder(folder, o.fields[i].Type, true)
			}
		}
	}
	for i, fill := range s.fromFolders {
		if fill != nil && set[i] == naming.NoMatch {
			set[i], err = naming.Folded, cmp.Or(err, fill(o.fields[i].In(p)))
		}
	}
	return err
}
