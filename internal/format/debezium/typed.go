package debezium

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"sync"
	"time"

	"github.com/penstock-go/penstock/internal/format/rawjson"
)

// Decode reads a row of an event into a Go value. It returns nil for a row that the event lacks.
func Decode[T any](e *Event, image rawjson.Value) (v *T, unchanged []string, err error) {
	if image.IsNull() {
		return nil, nil, nil
	}
	var aside Aside
	text, err := e.plainRow(&aside, image, reflect.TypeFor[T]())
	if err != nil {
		return nil, nil, err
	}
	v = new(T)
	if err := json.Unmarshal(text, v); err != nil {
		return nil, nil, err
	}
	for column, f := range aside.NonFinite {
		update(reflect.ValueOf(v), column, func(field reflect.Value) { pointee(field).SetFloat(f) })
	}
	return v, aside.Unchanged, nil
}

// plainRow rewrites a row as JSON that encoding/json reads into a type.
func (e *Event) plainRow(aside *Aside, image rawjson.Value, t reflect.Type) (text []byte, err error) {
	shape := shapeFor(t)
	switch {
	case image[0] != '{':
		return []byte(image), nil
	case shape.fields != nil:
		text, stray, err := shape.fields.rewrite(image, func(name string, value rawjson.Value, want *Shape) (rawjson.Value, error) {
			return e.Column(aside, name, value, want)
		})
		if stray != "" {
			err = fmt.Errorf("no column of the row, such as %.40q, names one of the fields %.200s; check the json tags", stray, fmt.Sprintf("%q", shape.fields.names.List))
		}
		return text, err
	}
	plain := rewrite(image, func(name string, value rawjson.Value) rawjson.Value {
		var fault error
		if shape.Kind == Object {
			value, fault = e.Column(aside, name, value, shape.Member(name))
		} else if isPlaceholder(value) {
			fault = fmt.Errorf("the event leaves out the large value of %q, which a type that decodes itself cannot keep; set REPLICA IDENTITY FULL on the table", name)
		}
		err = cmp.Or(err, fault)
		return value
	})
	return []byte(plain), err
}

// CopyField is [Table.Copy] for what [Decode] has read.
func CopyField[T any](to, from *T, column string) {
	update(reflect.ValueOf(to), column, func(field reflect.Value) {
		if row := reflect.Indirect(reflect.ValueOf(*from)); row.Kind() == reflect.Map {
			field.Set(cmp.Or(row.MapIndex(reflect.ValueOf(column).Convert(row.Type().Key())), reflect.Zero(field.Type())))
		} else if old, err := row.FieldByIndexErr(fieldOf(row.Type(), column).Index); err == nil {
			field.Set(old)
		}
	})
}

// update calls change with the field of a struct, or the element of a map, that holds a column.
func update(row reflect.Value, column string, change func(reflect.Value)) {
	row = pointee(row)
	switch row.Kind() {
	case reflect.Map:
		element := reflect.New(row.Type().Elem()).Elem()
		change(element)
		if row.IsNil() {
			row.Set(reflect.MakeMap(row.Type()))
		}
		row.SetMapIndex(reflect.ValueOf(column).Convert(row.Type().Key()), element)
	case reflect.Struct:
		if field := fieldOf(row.Type(), column); field.Index != nil {
			for _, i := range field.Index {
				row = pointee(row).Field(i)
			}
			change(row)
		}
	default:
	}
}

// pointee follows pointers, and allocates what those that are nil lack.
func pointee(v reflect.Value) reflect.Value {
	for ; v.Kind() == reflect.Pointer; v = v.Elem() {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
	}
	return v
}

// fieldOf returns the field that a column is read into, or one without an Index.
func fieldOf(t reflect.Type, column string) (found reflect.StructField) {
	f := shapeFor(t).fields
	if f == nil { // The type decodes itself.
		f = fieldsOf(t, map[reflect.Type]*Shape{})
	}
	if i, _ := f.names.FindKey(column, 0); i >= 0 {
		return f.list[i]
	}
	return found
}

// shapes has an entry for each type that has been asked about.
var shapes sync.Map

func shapeFor(t reflect.Type) *Shape {
	known, ok := shapes.Load(t)
	if !ok {
		known = newShape(t, map[reflect.Type]*Shape{})
		shapes.Store(t, known)
	}
	return known.(*Shape)
}

// newShape finds in made the shapes of the types that hold themselves.
func newShape(t reflect.Type, made map[reflect.Type]*Shape) *Shape {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if made[t] != nil {
		return made[t]
	}
	s := new(Shape)
	made[t] = s
	takesJSON := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	takesText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	switch zero, kind := reflect.Zero(t), t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		s.Kind = Timestamp
	case t == reflect.TypeFor[time.Duration]():
		s.Kind = Duration
	case t == reflect.TypeFor[json.Number]():
		s.Kind = Number
	case t == reflect.TypeFor[big.Int]():
		s.Kind = Integer
	case takesJSON && takesText:
		s.Kind = Numeral
	case takesJSON, kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !takesText:
	case takesText, kind == reflect.String:
		s.Kind = Text
	case zero.CanInt(), zero.CanUint():
		s.Kind = Integer
	case zero.CanFloat():
		s.Kind = Float
	case kind == reflect.Slice, kind == reflect.Array:
		s.Kind, s.Item = List, newShape(t.Elem(), made)
	case kind == reflect.Map:
		element := newShape(t.Elem(), made)
		s.Kind, s.Member = Object, func(string) *Shape { return element }
	case kind == reflect.Struct:
		s.Kind = Object
		s.fields = fieldsOf(t, made)
	}
	return s
}
