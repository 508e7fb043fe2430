package pgio

import (
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func checkTypes(columns []row.Column) error {
	for _, c := range columns {
		kind := c.Type.Kind
		if kind == row.Array {
			kind = c.Type.Elem.Kind
		}
		if kind.IsNested() || kind.IsInterval() {
			return fmt.Errorf("the column %q is a %v, which Postgres's connectors do not take; a STRING holds any value of Postgres as text", c.Name, c.Type)
		}
	}
	return nil
}

// rowCodec is that of rows with these columns.
func rowCodec(declared []row.Column) codec {
	return codec{
		elem:    reflect.TypeFor[row.Row](),
		wanted:  mapped(declared, func(c row.Column) wanted { return wanted{name: c.Name} }),
		decoder: func(columns []column) decoder { return rowDecoder(declared, columns) },
		encoder: func([]column) encoder { return rowEncoder(declared) },
	}
}

func rowDecoder(declared []row.Column, columns []column) decoder {
	types := pgtype.NewMap()
	var decoded row.Row
	return func(cells [][]byte) (_ mem.Pointer, err error) {
		decoded = make(row.Row, len(cells))
		for i, cell := range cells {
			if t := &declared[i].Type; t.Kind == row.Array && cell != nil {
				decoded[i], err = parseArray(types, t.Elem, cell)
			} else {
				decoded[i], err = parseValue(t, string(cell), cell == nil)
			}
			if err != nil {
				return nil, inColumn(columns[i], err)
			}
		}
		return mem.Pointer(&decoded), nil
	}
}

func parseArray(types *pgtype.Map, of *row.Type, cell []byte) (_ row.Value, err error) {
	var array pgtype.Array[pgtype.Text]
	if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, cell, &array); err != nil {
		return row.Value{}, err
	}
	if len(array.Dims) > 1 {
		return row.Value{}, errors.New("the array has more than one dimension")
	}
	items := make([]row.Value, len(array.Elements))
	for i, element := range array.Elements {
		if items[i], err = parseValue(of, element.String, !element.Valid); err != nil {
			return row.Value{}, err
		}
	}
	return row.ListValue(items...), nil
}

func parseValue(t *row.Type, text string, null bool) (row.Value, error) {
	switch {
	case null && t.NotNull:
		return row.Value{}, errors.New("it is declared NOT NULL, and has no value")
	case null:
		return row.Value{}, nil
	case t.Kind.IsBytes():
		digits, isBytea := strings.CutPrefix(text, `\x`)
		decoded, err := hex.DecodeString(digits)
		if !isBytea || err != nil {
			return row.Value{}, fmt.Errorf("%.40q is no bytea", text)
		}
		return row.TextValue(string(decoded)), nil
	case t.Kind.IsTimestamp():
		// The session is in UTC.
		text = strings.TrimSuffix(text, "+00")
	}
	return t.Parse(text)
}

func rowEncoder(declared []row.Column) encoder {
	buffers := mapped(declared, func(row.Column) []byte { return []byte{} })
	return func(from mem.Pointer, cells [][]byte) error {
		r := *(*row.Row)(from)
		for i := range declared {
			cells[i] = appendValue(buffers[i][:0], &declared[i].Type, r[i])
			if cells[i] != nil {
				buffers[i] = cells[i]
			}
		}
		return nil
	}
}

// appendValue returns nil for NULL.
func appendValue(text []byte, t *row.Type, v row.Value) []byte {
	switch {
	case v.IsNull():
		return nil
	case t.Kind.IsBytes():
		return hex.AppendEncode(append(text, `\x`...), []byte(v.Text()))
	case t.Kind != row.Array:
		return t.AppendText(text, v, time.UTC)
	}
	empty := len(text)
	for i, item := range v.All() {
		text = appendElement(text, i == 0, appendValue([]byte{}, t.Elem, item))
	}
	if len(text) == empty {
		text = append(text, '{')
	}
	return append(text, '}')
}
