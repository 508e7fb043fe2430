package debezium

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/internal/format/rawjson"
)

// structFields has, for each field that JSON can fill, its name, its key with the colon, and its shape.
type structFields struct {
	list   []reflect.StructField
	names  *naming.Names
	keys   []string
	shapes []*Shape
}

// fieldsOf does without reflect.VisibleFields, which hides a field by its name in Go where encoding/json goes by its tag.
func fieldsOf(t reflect.Type, made map[reflect.Type]*Shape) *structFields {
	var f structFields
	var list []string
	for queue, entered := slices.Collect(t.Fields()), []reflect.Type{t}; len(queue) > 0; queue = queue[1:] {
		field, tag, inner := queue[0], queue[0].Tag.Get("json"), pointee(reflect.New(queue[0].Type)).Type()
		name, _, _ := strings.Cut(tag, ",")
		shape, embeds := newShape(field.Type, made), field.Anonymous && inner.Kind() == reflect.Struct
		if embeds && name == "" && !slices.Contains(entered, inner) {
			entered = append(entered, inner)
			for deep := range inner.Fields() {
				deep.Index = slices.Concat(field.Index, deep.Index)
				queue = append(queue, deep)
			}
		}
		if tag == "-" || embeds && name == "" || !embeds && !field.IsExported() || slices.Contains(list, cmp.Or(name, field.Name)) {
			continue
		} else if strings.Contains(tag, ",string") {
			shape = &Shape{Kind: Numeral}
		}
		name = cmp.Or(name, field.Name)
		key, _ := json.Marshal(name) // A string never fails.
		f.list, list, f.keys, f.shapes = append(f.list, field), append(list, name), append(f.keys, string(key)+":"), append(f.shapes, shape)
	}
	f.names = naming.NewNames(list)
	return &f
}

// rewrite replaces an object's values and gives each the key of its field, since encoding/json would pass over unit_price for
// UnitPrice. If no key names a field, stray is one of them.
func (f *structFields) rewrite(object rawjson.Value, replace func(name string, value rawjson.Value, want *Shape) (rawjson.Value, error)) (text []byte, stray string, err error) {
	type member struct {
		name  string
		value rawjson.Value
		match naming.Match
	}
	members, next := make([]member, len(f.list)), 0
	for name, value := range object.Members() {
		if i, match := f.names.FindKey(name, next); match != naming.NoMatch && match >= members[i].match {
			members[i], next, stray = member{name, value, match}, i+1, ""
		} else if next == 0 && len(members) > 0 {
			stray = cmp.Or(stray, name)
		}
	}
	text = append(make([]byte, 0, 2*len(object)), '{')
	for i, m := range members {
		if m.match == naming.NoMatch {
			continue
		}
		value, err := replace(m.name, m.value, f.shapes[i])
		if err != nil {
			return nil, "", err
		}
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = append(append(text, f.keys[i]...), value...)
	}
	return append(text, '}'), stray, nil
}
