package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func jsonReadLibrary() library {
	return library{
		"IS JSON":      {{"sk", func(c *call) (*Expr, error) { return c.node(typeBoolean.WithNull(false), lenient(isJSON)) }}},
		"JSON_EXISTS":  {{"ssk", bindJSONExists}},
		"JSON_VALUE":   {{"ss**|*k", bindJSONValue}},
		"JSON_QUERY":   {{"sskkk|*", bindJSONQuery}},
		"JSON_UNQUOTE": {ofString(unquote)},
	}
}

func decodeJSON(s string) (document any, _ error) {
	if len(s) > smallDocument {
		if err := raw.CheckWork(decodedSize(s)); err != nil {
			return nil, fmt.Errorf("reading JSON: %w", err)
		}
	}
	decoder := json.NewDecoder(strings.NewReader(s))
	decoder.UseNumber()
	err := decoder.Decode(&document)
	if _, end := decoder.Token(); err != nil || !errors.Is(end, io.EOF) {
		return nil, fmt.Errorf("%.80q is not JSON", s)
	}
	return document, nil
}

const smallDocument = 1 << 14

// decodedSize estimates the memory that a document takes while it is decoded.
func decodedSize(s string) int {
	const itemBytes, memberBytes, objectBytes = 64, 48, 336
	size, quoted := 3*len(s), false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == ',' || c == '[':
			size += itemBytes
		case c == ':':
			size += memberBytes
		case c == '{':
			size += objectBytes
		}
	}
	return size
}

// isBeyondLimit reports an error that says nothing of the document, so that ON ERROR must not hide it.
func isBeyondLimit(err error) bool {
	return errors.Is(err, raw.ErrTooLarge) || errors.Is(err, errTooMany) || errors.Is(err, errTooLong)
}

func shapeOf(document any) string {
	switch document.(type) {
	case map[string]any:
		return "OBJECT"
	case []any:
		return "ARRAY"
	}
	return "SCALAR"
}

func isJSON(a operands) (row.Value, error) {
	s := a.text(0)
	if !json.Valid([]byte(s)) {
		return boolean(false)
	}
	shape := "SCALAR"
	switch strings.TrimSpace(s)[0] {
	case '{':
		shape = "OBJECT"
	case '[':
		shape = "ARRAY"
	}
	return boolean(a.text(1) == "VALUE" || a.text(1) == shape)
}

func unquote(s string) string {
	var unquoted string
	if strings.HasPrefix(s, `"`) && json.Unmarshal([]byte(s), &unquoted) == nil {
		return unquoted
	}
	return s
}

// errJSONEmpty is what ON EMPTY is for. It is what any failure to find a value comes to in lax mode.
var errJSONEmpty = errors.New("the path finds nothing")

// querying binds a function of a document and a path. pick may refuse a value that was found.
// failed gets the reason why there is no value.
func (c *call) querying(t row.Type, pick func(found any, a operands) (row.Value, error), failed func(why error, a operands) (row.Value, error)) (*Expr, error) {
	compile, err := checked(c, 1, compilePath)
	if err != nil {
		return nil, err
	}
	return c.partial(t, lenient(func(a operands) (row.Value, error) {
		if a[0].IsNull() || a[1].IsNull() {
			return null, nil
		}
		path, err := compile(a.text(1))
		if err != nil {
			return null, err
		}
		v := null
		found, err := decodeJSON(a.text(0))
		if err == nil {
			found, err = path.find(found, len(a.text(0)))
		}
		if err == nil && found == nil {
			err = errors.New("there is no value")
		} else if err == nil {
			v, err = pick(found, a)
		}
		switch {
		case err == nil:
			return v, nil
		case isBeyondLimit(err):
			return null, fmt.Errorf("%s at %.80s: %w", c.name, a.text(1), err)
		case path.lax:
			err = errJSONEmpty
		}
		return failed(fmt.Errorf("%s at %s: %w", c.name, a.text(1), err), a)
	}))
}

func bindJSONExists(c *call) (*Expr, error) {
	return c.querying(typeBoolean, func(any, operands) (row.Value, error) { return boolean(true) }, func(why error, a operands) (row.Value, error) {
		switch onError := a.text(2); {
		case errors.Is(why, errJSONEmpty) || onError == "FALSE":
			return boolean(false)
		case onError == "TRUE":
			return boolean(true)
		case onError == "ERROR":
			return null, why
		}
		return null, nil
	})
}

// returning takes the argument that stands for RETURNING, if the call has more than so many.
func (c *call) returning(usual int) row.Type {
	if len(c.args) == usual {
		return typeString
	}
	return c.typeOf(usual)
}

// behaviour returns the argument for ON EMPTY, or the one after it for ON ERROR.
func behaviour(why error, onEmpty int) int {
	if errors.Is(why, errJSONEmpty) {
		return onEmpty
	}
	return onEmpty + 1
}

// scalarText is JSON text, but for a string, which loses its quotes.
func scalarText(found any) row.Value {
	switch found := found.(type) {
	case nil:
		return null
	case string:
		return row.TextValue(found)
	}
	return row.TextValue(encodeJSON(found))
}

// bindJSONValue finds a string, and casts that.
func bindJSONValue(c *call) (*Expr, error) {
	t := c.returning(4)
	c.args = c.args[:4]
	for i := 2; i < len(c.args); i++ {
		if c.args[i].Op != OpSymbol {
			c.args[i] = c.widen(c.args[i], typeString)
		}
	}
	found, err := c.querying(typeString, func(found any, _ operands) (row.Value, error) {
		if shapeOf(found) != "SCALAR" {
			return null, errors.New("the value is not a scalar")
		}
		return scalarText(found), nil
	}, func(why error, a operands) (row.Value, error) {
		switch i := behaviour(why, 2); {
		case c.args[i].Op != OpSymbol:
			return a[i], nil
		case a.text(i) == "ERROR":
			return null, why
		}
		return null, nil
	})
	if err != nil {
		return nil, err
	}
	return c.Cast(found, t)
}

func bindJSONQuery(c *call) (*Expr, error) {
	t := c.returning(5)
	c.args = c.args[:5]
	asArray := t.Kind == row.Array && t.Elem.Kind.IsString()
	if asArray {
		t, c.name = row.ArrayOf(typeString), c.name+"_ARRAY"
	} else if !t.Kind.IsString() {
		return nil, fmt.Errorf("JSON_QUERY returns a STRING or an ARRAY<STRING>, not %v", t)
	}
	result := func(found any) (row.Value, error) {
		array, isArray := found.([]any)
		switch {
		case shapeOf(found) == "SCALAR" || asArray && !isArray:
			return null, fmt.Errorf("the value is a JSON %s", strings.ToLower(shapeOf(found)))
		case !asArray:
			return made(encodeJSON(found))
		}
		return listOf(func(yield func(row.Value) bool) {
			for i := 0; i < len(array) && yield(scalarText(array[i])); {
				i++
			}
		})
	}
	return c.querying(t, func(found any, a operands) (row.Value, error) {
		// What a path finds may hold one part of the document many times.
		for size := max(2*len(a.text(0)), smallDocument); spendOnJSON(found, size) < 0; size *= 2 {
			if err := checkLength("its result", size+1); err != nil {
				return null, err
			}
		}
		if wrapper := a.text(2); wrapper == "UNCONDITIONAL" || wrapper == "CONDITIONAL" && shapeOf(found) != "ARRAY" {
			found = []any{found}
		}
		return result(found)
	}, func(why error, a operands) (row.Value, error) {
		switch a.text(behaviour(why, 3)) {
		case "ERROR":
			return null, why
		case "EMPTY ARRAY":
			return result([]any{})
		case "EMPTY OBJECT":
			return result(map[string]any{})
		}
		return null, nil
	})
}
