package codec

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"
)

// A builder chooses the codec of each type within one root type.
type builder struct {
	custom map[reflect.Type]Custom
	done   map[reflect.Type]*codec
	open   map[reflect.Type]*recursion
	notKey error
}

func newBuilder(custom []Custom) (*builder, error) {
	b := &builder{
		custom: map[reflect.Type]Custom{},
		done:   map[reflect.Type]*codec{},
		open:   map[reflect.Type]*recursion{},
	}
	for _, c := range custom {
		if c.typ == nil {
			return nil, errors.New("a custom coder is the zero Custom: make it with coder.Using")
		}
		if c.err != nil {
			return nil, c.err
		}
		b.custom[c.typ] = c
	}
	return b, nil
}

// build returns the codec of t. path locates t within the root type, for errors.
func (b *builder) build(t reflect.Type, path string) (*codec, error) {
	if c, ok := b.done[t]; ok {
		return c, nil
	}
	if r, ok := b.open[t]; ok {
		return r.reference(), nil
	}
	c, err := b.choose(t, path)
	if err != nil {
		return nil, err
	}
	b.done[t] = c
	return c, nil
}

var timeType = reflect.TypeFor[time.Time]()

func (b *builder) choose(t reflect.Type, path string) (*codec, error) {
	if c, ok := b.custom[t]; ok {
		if c.notKey && b.notKey == nil {
			b.notKey = fmt.Errorf("cannot use %s in a key: coder %q may give equal values different bytes; key by a plain field instead", path, c.name)
		}
		return c.opaque.codec(), nil
	}
	if c := scalarCodecs[t.Kind()]; c != nil {
		return c, nil
	}
	if t == timeType {
		return timeCodec, nil
	}
	if !b.holdsBytes(t) {
		for _, m := range []marshalling{binaryMarshalling, gobMarshalling} {
			if m.declaredBy(t) {
				return m.codec(t), nil
			}
		}
	}
	if !textMarshalling.declaredBy(t) {
		return b.structural(t, path)
	}
	// Text is slow and often lossy, so it is the last resort. The attempt before it must leave
	// no half-built codecs behind.
	done, notKey := maps.Clone(b.done), b.notKey
	if c, err := b.structural(t, path); err == nil {
		return c, nil
	}
	b.done, b.notKey = done, notKey
	return textMarshalling.codec(t), nil
}

// holdsBytes reports whether t is a slice or array of plain bytes.
func (b *builder) holdsBytes(t reflect.Type) bool {
	if t.Kind() != reflect.Slice && t.Kind() != reflect.Array {
		return false
	}
	_, custom := b.custom[t.Elem()]
	return t.Elem().Kind() == reflect.Uint8 && !custom
}

func (b *builder) structural(t reflect.Type, path string) (*codec, error) {
	switch t.Kind() {
	case reflect.Struct:
		if t.ConvertibleTo(timeType) {
			return timeCodec, nil
		}
		return b.structure(t, path)
	case reflect.Array:
		if b.holdsBytes(t) {
			return byteArrayCodec(t.Len()), nil
		}
		elem, err := b.build(t.Elem(), path+"[]")
		if err != nil {
			return nil, err
		}
		return arrayCodec(t, elem), nil
	case reflect.Pointer, reflect.Slice, reflect.Map:
		r := new(recursion)
		b.open[t] = r
		defer delete(b.open, t)
		c, err := b.indirect(t, path)
		if err == nil && r.referenced {
			r.target, c.recursion = c, r
		}
		return c, err
	case reflect.Interface:
		return nil, unsupported(path, fmt.Sprintf("%v is an interface; use a concrete type", t))
	default:
		return nil, unsupported(path, fmt.Sprintf("a %v has no meaning in another process; remove it", t.Kind()))
	}
}

// indirect builds a pointer, slice or map.
func (b *builder) indirect(t reflect.Type, path string) (*codec, error) {
	if b.holdsBytes(t) {
		return bytesCodec, nil
	}
	elemPath := path
	if t.Kind() != reflect.Pointer {
		elemPath += "[]"
	}
	elem, err := b.build(t.Elem(), elemPath)
	if err != nil {
		return nil, err
	}
	switch t.Kind() {
	case reflect.Pointer:
		return pointerCodec(t.Elem(), elem), nil
	case reflect.Slice:
		return sliceCodec(t, elem), nil
	default:
		key, err := b.build(t.Key(), path+"[key]")
		if err != nil {
			return nil, err
		}
		return mapCodec(t, key, elem), nil
	}
}

func (b *builder) structure(t reflect.Type, path string) (*codec, error) {
	fields := make([]field, 0, t.NumField())
	for f := range t.Fields() {
		if f.Name == "_" {
			continue
		}
		fieldPath := path + "." + f.Name
		if !f.IsExported() && !embedsStruct(f) {
			return nil, unsupported(fieldPath, fmt.Sprintf("the field of %v is unexported; export it", t))
		}
		c, err := b.build(f.Type, fieldPath)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field{codec: c, name: f.Name, offset: f.Offset})
	}
	return structCodec(fields), nil
}

// embedsStruct reports whether f promotes fields, which may be exported though f is not.
func embedsStruct(f reflect.StructField) bool {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return f.Anonymous && t.Kind() == reflect.Struct
}

func unsupported(path, causeAndCure string) error {
	return fmt.Errorf("cannot encode %s: %s, implement encoding.BinaryMarshaler and BinaryUnmarshaler on the type that holds it, or supply a coder with sdk.UseCoder",
		path, causeAndCure)
}
