// Package lettertext writes an element as the text of a dead letter, and reads it back.
//
// A string is its own text. Any other element is the JSON that encoding/json writes for it, provided that this decodes to an
// equal element. Otherwise the text is an object whose first member, "$encoded", has the element as its coder writes it.
// The other members show as much of the element as JSON can. Users keep these texts, so later releases must read them.
package lettertext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

const encodedPrefix = `{"$encoded":`

type encoded struct {
	Schema string `json:"schema"`
	Bytes  []byte `json:"bytes"`
}

// Record returns the text of *p. A value that cannot be encoded could not be replayed either, and is only shown.
func Record(t *codec.Type, p mem.Pointer) string {
	if t.Err() == nil {
		if text, err := Format(t, p); err == nil {
			return text
		}
	}
	return Show(reflect.NewAt(t.Go(), p).Interface())
}

// Format returns the text of *p. It fails only if the codec does.
func Format(t *codec.Type, p mem.Pointer) (string, error) {
	data, err := t.Append(nil, p)
	if err != nil {
		return "", err
	}
	v, back := reflect.NewAt(t.Go(), p).Interface(), reflect.New(t.Go())
	if text, ok := plain(v, back.Interface()); ok && t.Equal(p, back.UnsafePointer()) {
		return text, nil
	}
	return withEncoding(v, encoded{t.Schema(), data})
}

// plain returns the simple text of *v, and decodes it into *back.
func plain(v, back any) (text string, ok bool) {
	if s, isString := v.(*string); isString {
		text = *s
	} else if data, err := marshal(v); err == nil {
		text = string(data)
	} else {
		return "", false
	}
	// A sink that writes the letter as JSON would replace bytes that are not UTF-8.
	return text, utf8.ValidString(text) && !strings.HasPrefix(text, encodedPrefix) && parsePlain(text, back) == nil
}

func withEncoding(v any, exact encoded) (string, error) {
	head, err := marshal(exact)
	if err != nil {
		return "", err
	}
	shown := strings.ToValidUTF8(Show(v), "\uFFFD")
	if members, ok := strings.CutPrefix(shown, `{"`); ok {
		return fmt.Sprintf(`%s%s,"%s`, encodedPrefix, head, members), nil
	}
	return fmt.Sprintf(`%s%s,"$value":%s}`, encodedPrefix, head, shown), nil
}

// Parse reads a text of [Format] into *p. The type may have changed since: an encoded element is migrated, and JSON must have
// a field for each of its members.
func Parse(t *codec.Type, text string, p mem.Pointer) error {
	rest, isEncoded := strings.CutPrefix(text, encodedPrefix)
	if !isEncoded {
		if err := parsePlain(text, reflect.NewAt(t.Go(), p).Interface()); err != nil {
			return fmt.Errorf("%w; if the type has changed since the letter was written, decode it with the old type and convert that", err)
		}
		return nil
	}
	data, err := migrate(rest, t.MigrationFrom)
	if err == nil {
		_, err = t.Decode(data, p)
	}
	return err
}

func parsePlain(text string, v any) error {
	if s, isString := v.(*string); isString {
		*s = text
		return nil
	}
	// A member that no field takes may be the value of one that has been renamed.
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		return err
	}
	if strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		return errors.New("text follows the element")
	}
	return nil
}

// migrate returns, in today's encoding, the encoded element with which text starts.
func migrate(text string, from func(schema string) (*codec.Migration, error)) ([]byte, error) {
	var exact encoded
	if err := json.NewDecoder(strings.NewReader(text)).Decode(&exact); err != nil {
		return nil, err
	}
	migration, err := from(exact.Schema)
	if err != nil {
		return nil, err
	}
	data, rest, err := migration.Append(nil, exact.Bytes)
	if len(rest) > 0 {
		return nil, errors.New("bytes follow the encoded element")
	}
	return data, err
}

// Show returns JSON that shows v to a reader, also where encoding/json refuses a part of it. It may not decode to v.
func Show(v any) string { return string(show(reflect.ValueOf(v), new(maxOpened))) }

// maxOpened bounds the parts of one value that are taken apart, since the value may contain itself.
const maxOpened = 1000

func show(v reflect.Value, budget *int) json.RawMessage {
	if !v.IsValid() {
		return json.RawMessage("null")
	}
	if v.CanInterface() {
		if data, err := marshal(v.Interface()); err == nil {
			return data
		}
	}
	*budget--
	var parts any
	switch kind := v.Kind(); {
	case v.CanFloat() || v.CanComplex():
		parts = fmt.Sprint(v)
	case *budget < 0:
		parts = "..."
	case kind == reflect.Pointer || kind == reflect.Interface:
		return show(v.Elem(), budget)
	case kind == reflect.Struct:
		fields := map[string]json.RawMessage{}
		for field, value := range v.Fields() {
			if field.IsExported() || field.Anonymous {
				fields[field.Name] = show(value, budget)
			}
		}
		parts = fields
	case kind == reflect.Map:
		entries := map[string]json.RawMessage{}
		for key, value := range v.Seq2() {
			entries[strings.Trim(string(show(key, budget)), `"`)] = show(value, budget)
		}
		parts = entries
	case kind == reflect.Slice || kind == reflect.Array:
		items := make([]json.RawMessage, v.Len())
		for i := range items {
			items[i] = show(v.Index(i), budget)
		}
		parts = items
	}
	data, _ := marshal(parts) // It has only strings and valid JSON.
	return data
}

// marshal leaves <, > and & as they are.
func marshal(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}
