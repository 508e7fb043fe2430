package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func jsonWriteLibrary() library {
	return library{
		"JSON":        {{"s", bindJSON}},
		"JSON_STRING": {{"*", bindJSONString}},
		"JSON_ARRAY":  {{"k|*+", bindJSONArray}},
		"JSON_OBJECT": {{"k|*+", bindJSONObject}},
		"JSON_QUOTE":  {ofString(quoteASCII)},
	}
}

// encodeJSON sorts the keys of objects, as Flink does.
func encodeJSON(document any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		panic(err) // Documents hold only what was decoded, and what toJSON makes.
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func quoteASCII(s string) string {
	var out strings.Builder
	var units [2]uint16
	for _, r := range strings.ReplaceAll(encodeJSON(s), "/", `\/`) {
		if r < utf8.RuneSelf {
			out.WriteByte(byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(units[:0], r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// toJSON returns what encodeJSON takes.
func toJSON(v row.Value, t row.Type) any {
	const isoLayout = "2006-01-02T15:04:05.999999999"
	object := map[string]any{}
	switch k := t.Kind; {
	case v.IsNull():
		return nil
	case k == row.Float:
		return toJSON(v, typeDouble)
	case k == row.Timestamp:
		return v.Time().Format(isoLayout)
	case k == row.TimestampLTZ:
		return v.Time().Format(isoLayout + "Z")
	case k == row.Array:
		array := []any{}
		for _, item := range v.All() {
			array = append(array, toJSON(item, *t.Elem))
		}
		return array
	case k == row.Struct:
		for i, item := range v.All() {
			object[t.Fields[i].Name] = toJSON(item, t.Fields[i].Type)
		}
	case k.IsNested():
		for key, value := range v.Entries() {
			object[t.Key.Format(key)] = toJSON(value, *t.Elem)
		}
	default:
		return json.RawMessage(t.AppendJSON(nil, v))
	}
	return object
}

// json makes a node whose text is JSON.
func (c *call) json(nullable bool, link linker) (*Expr, error) {
	return (&Expr{Op: c.name, Type: typeString.WithNull(nullable), Args: c.args, link: link, json: true}).folded(), nil
}

// writing links a function that turns its arguments into JSON, if there is the memory for their trees.
func (c *call) writing(fn func(values row.Row) (row.Value, error)) linker {
	return variadic(func(values row.Row) (row.Value, error) {
		size := 0
		for i, v := range values {
			size += 3 * len(v.Text())
			if len(v.Text()) > smallDocument {
				size += treeSize(v, c.typeOf(i))
			}
		}
		if err := raw.CheckWork(size); err != nil {
			return null, fmt.Errorf("%s: %w", c.name, err)
		}
		return fn(values)
	})
}

// treeSize estimates the memory of what toJSON returns.
func treeSize(v row.Value, t row.Type) int {
	const valueBytes, objectBytes = 80, 336
	if !t.Kind.IsNested() {
		return valueBytes
	}
	size, parts := objectBytes, partsOf(t)
	for i, item := range v.All() {
		size += treeSize(item, parts[i%len(parts)])
	}
	return size
}

// argumentJSON converts the value of an argument.
func (c *call) argumentJSON(i int, v row.Value) any {
	if c.args[i].json && !v.IsNull() {
		return json.RawMessage(v.Text())
	}
	return toJSON(v, c.typeOf(i))
}

func bindJSON(c *call) (*Expr, error) {
	return c.json(true, unary(func(v row.Value) (row.Value, error) {
		if strings.TrimSpace(v.Text()) == "" {
			return null, nil
		}
		document, err := decodeJSON(v.Text())
		if err != nil {
			return null, err
		}
		return made(encodeJSON(document))
	}))
}

func bindJSONString(c *call) (*Expr, error) {
	return c.total(typeString, c.writing(func(values row.Row) (row.Value, error) {
		if values[0].IsNull() {
			return null, nil
		}
		return made(encodeJSON(c.argumentJSON(0, values[0])))
	}))
}

func bindJSONArray(c *call) (*Expr, error) {
	keepsNulls := c.symbol(0) == "NULL"
	return c.json(false, c.writing(func(values row.Row) (row.Value, error) {
		array := []any{}
		for i := 1; i < len(values); i++ {
			if keepsNulls || !values[i].IsNull() {
				array = append(array, c.argumentJSON(i, values[i]))
			}
		}
		return made(encodeJSON(array))
	}))
}

func bindJSONObject(c *call) (*Expr, error) {
	for i := 1; i < len(c.args); i += 2 {
		if !c.kindOf(i).IsString() || i+1 == len(c.args) {
			return nil, errors.New("JSON_OBJECT takes pairs of a string and a value")
		}
	}
	keepsNulls := c.symbol(0) == "NULL"
	return c.json(false, c.writing(func(values row.Row) (row.Value, error) {
		object := map[string]any{}
		for i := 1; i < len(values); i += 2 {
			if values[i].IsNull() {
				return null, errors.New("a key of JSON_OBJECT is NULL")
			}
			if keepsNulls || !values[i+1].IsNull() {
				object[values[i].Text()] = c.argumentJSON(i+1, values[i+1])
			}
		}
		return made(encodeJSON(object))
	}))
}
