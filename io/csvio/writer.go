package csvio

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/jszwec/csvutil"

	"github.com/penstock-go/penstock/internal/format/spreadsheet"
	"github.com/penstock-go/penstock/io/internal/files"
)

func newLayout[T any](d dialect) (files.Layout[T], error) {
	header := &rowWriter{dialect: d}
	layout := files.Layout[T]{Kind: "WriteCSV", Suffix: ".csv", NewEncoder: func() files.Encoder[T] {
		return newEncoder[T](&rowWriter{dialect: d, header: strings.TrimSuffix(string(header.text), "\n")})
	}}
	if _, _, err := fieldsOf(reflect.TypeFor[T]()); err != nil {
		return layout, err
	}
	if err := csvutil.NewEncoder(header).EncodeHeader(new(T)); err != nil {
		return layout, fmt.Errorf("%w; give the type a MarshalText method, or tag the field `csv:\"-\"`", err)
	}
	if !d.noHeader {
		layout.Header = header.text
	}
	return layout, nil
}

func newEncoder[T any](rows *rowWriter) files.Encoder[T] {
	value := new(T)
	encoder := csvutil.NewEncoder(rows)
	encoder.AutoHeader = false
	// By itself csvutil writes a million as 1E+06.
	encoder.WithMarshalers(csvutil.NewMarshalers(
		csvutil.MarshalFunc(func(f float64) ([]byte, error) { return strconv.AppendFloat(nil, f, 'f', -1, 64), nil }),
		csvutil.MarshalFunc(func(f float32) ([]byte, error) { return strconv.AppendFloat(nil, float64(f), 'f', -1, 32), nil }),
	))
	return func(text []byte, v T) ([]byte, error) {
		rows.text, *value = text, v
		err := encoder.Encode(value)
		return rows.text, err
	}
}

// rowWriter is a csvutil.Writer that appends to text.
type rowWriter struct {
	dialect
	header string
	text   []byte
}

func (w *rowWriter) Write(cells []string) error {
	start, dialect := len(w.text), w.dialect.text()
	for i, cell := range cells {
		if !w.verbatim {
			cell = spreadsheet.Guard(cell)
		}
		w.text, _ = dialect.AppendCell(w.text, i, cell) // With quotes it cannot fail.
	}
	w.text = append(dialect.EndRow(w.text, start, true, w.header), '\n')
	return nil
}
