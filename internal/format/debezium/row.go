package debezium

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/internal/format/rawjson"
)

// Kind is what a reader can take.
type Kind int8

// The kinds. A date or time stays a count of units for Integer, Number, Float and Numeral.
const (
	// Raw takes a value as it is.
	Raw Kind = iota
	Integer
	// Number takes a fraction too.
	Number
	// Float is a Number whose NaN and infinities are handed over in [Aside.NonFinite].
	Float
	// Numeral takes a decimal as a string.
	Numeral
	Text
	Date
	Clock
	Timestamp
	// Duration takes a count of nanoseconds.
	Duration
	// Bits is only what a value can be, and is written as Text.
	Bits
	List
	Object
)

// Shape describes what a value is read into.
type Shape struct {
	Kind Kind
	// Whole says that a Number has no fraction.
	Whole bool
	// Item is the shape of a List's items. Member returns that of an Object's member, or nil if it is not read.
	Item   *Shape
	Member func(name string) *Shape
	// fields takes the place of Member for a Go struct.
	fields *structFields
}

// Aside has what plain JSON cannot say of a row's columns, for which it has null.
type Aside struct {
	// Unchanged are the columns whose large value the event leaves out.
	Unchanged []string
	NonFinite map[string]float64
}

// Column returns one member of a row as plain JSON. want is nil if it is not read.
func (e *Event) Column(aside *Aside, name string, value rawjson.Value, want *Shape) (rawjson.Value, error) {
	if want == nil {
		return value, nil
	}
	if isPlaceholder(value) {
		value = e.oldValue(name)
		if value == "" {
			aside.Unchanged = append(aside.Unchanged, strings.Clone(name))
			return "null", nil
		}
	}
	if want.Kind == Float && (value == `"NaN"` || value == `"NAN"` || strings.HasSuffix(string(value), `Infinity"`)) {
		if f, err := strconv.ParseFloat(value.Text(), 64); err == nil {
			if aside.NonFinite == nil {
				aside.NonFinite = map[string]float64{}
			}
			aside.NonFinite[name] = f
			return "null", nil
		}
	}
	plain, err := e.plain(value, e.columns.member(name), want)
	if err != nil {
		return "null", fmt.Errorf("column %q: %w", name, err)
	}
	return plain, nil
}

// rewrite returns an object or array with each value replaced. If none changes it allocates nothing.
func rewrite(text rawjson.Value, replace func(name string, value rawjson.Value) rawjson.Value) rawjson.Value {
	var out strings.Builder
	s, closing := rawjson.Scan(string(text)), text[0]+'}'-'{'
	copied := 0
	for more := s.Open(closing); more; more = s.More(closing) {
		var name string
		if closing == '}' {
			name = s.Key()
		}
		item := s.Value()
		end := s.Offset()
		if plain := replace(name, item); plain != item {
			if copied == 0 {
				out.Grow(2 * len(text))
			}
			out.WriteString(string(text[copied : end-len(item)]))
			out.WriteString(string(plain))
			copied = end
		}
	}
	if copied == 0 {
		return text
	}
	out.WriteString(string(text[copied:]))
	return rawjson.Value(out.String())
}

// oldValue returns what an update's "before" has for a column, if that can be a large value.
func (e *Event) oldValue(column string) rawjson.Value {
	if e.Op == "u" && !e.Before.IsNull() && e.Before[0] == '{' {
		for name, value := range e.Before.Members() {
			if name == column && !value.IsNull() && len(value) > len(`""`) && !isPlaceholder(value) {
				return value
			}
		}
	}
	return ""
}

const placeholder = "__debezium_unavailable_value"

// placeholders are the forms, without white space, that the placeholder takes in columns of different types.
var placeholders = func() map[string]bool {
	text, encoded := `"`+placeholder+`"`, `"`+base64.StdEncoding.EncodeToString([]byte(placeholder))+`"`
	hstore := "{" + text + ":" + text + "}"
	return map[string]bool{
		text: true, "[" + text + "]": true, encoded: true, "[" + encoded + "]": true, hstore: true, strconv.Quote(hstore): true,
		strings.ReplaceAll(fmt.Sprintf("%d", []byte(placeholder)), " ", ","): true,
		// This is the UUID that Java derives from the placeholder's bytes.
		`["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`: true,
	}
}()

func isPlaceholder(value rawjson.Value) bool {
	const longest = 1024
	switch {
	case len(value) < len(placeholder) || len(value) > longest:
		return false
	case value[0] == '"':
		return placeholders[string(value)]
	}
	return placeholders[strings.Join(strings.Fields(string(value)), "")]
}
