package sqlformat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/format/rawjson"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// maxTypeDepth is how deep the values that [TypeOfJSON] takes may nest.
const maxTypeDepth = 32

// TypeOfJSON returns a type that holds a JSON value, and the value without white space. A null has the kind Null,
// and an integer is a BIGINT. join gives the type that holds two items of an array.
func TypeOfJSON(text []byte, join func(a, b row.Type) (row.Type, error)) (_ row.Type, compact []byte, _ error) {
	if !utf8.Valid(text) {
		return row.Type{}, nil, errors.New("the text is not UTF-8; have it written in that encoding")
	}
	var buffer bytes.Buffer
	if err := json.Compact(&buffer, text); err != nil {
		return row.Type{}, nil, fmt.Errorf("it is not one JSON value: %w", err)
	}
	t, err := typeOf(rawjson.Value(buffer.String()), join, maxTypeDepth)
	return t, buffer.Bytes(), err
}

func typeOf(j rawjson.Value, join func(a, b row.Type) (row.Type, error), depth int) (t row.Type, err error) {
	if depth < 0 {
		return t, fmt.Errorf("it nests more than %d deep", maxTypeDepth)
	}
	switch j[0] {
	case 'n':
	case 't', 'f':
		t = row.Of(row.Boolean)
	case '"':
		t = row.Of(row.VarChar)
	case '{':
		t = row.StructOf()
		for name, value := range j.Members() {
			field, err := typeOf(value, join, depth-1)
			if err != nil {
				return t, err
			}
			t.Fields = append(t.Fields, row.Column{Name: name, Type: field})
		}
	case '[':
		for item := range j.Items() {
			next, err := typeOf(item, join, depth-1)
			if err == nil {
				t, err = join(t, next)
			}
			if err != nil {
				return t, err
			}
		}
		t = row.ArrayOf(t)
	default:
		t = row.Of(row.BigInt)
		if _, err := strconv.ParseInt(string(j), 10, 64); err != nil {
			t = row.Of(row.Double)
		}
	}
	return t, nil
}
