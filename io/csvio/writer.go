package csvio

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/jszwec/csvutil"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/format/spreadsheet"
	"github.com/penstock-go/penstock/io/internal/files"
)

func newLayout(elem reflect.Type, d dialect) (files.Layout, error) {
	header := &rowWriter{dialect: d}
	layout := files.Layout{Kind: "WriteCSV", Suffix: ".csv", NewEncoder: func() files.Encoder {
		return newEncoder(elem, &rowWriter{dialect: d, header: strings.TrimSuffix(string(header.text), "\n")})
	}}
	if _, _, err := fieldsOf(elem); err != nil {
		return layout, err
	}
	if err := csvutil.NewEncoder(header).EncodeHeader(reflect.New(elem).Interface()); err != nil {
		return layout, fmt.Errorf("%w; give the type a MarshalText method, or tag the field `csv:\"-\"`", err)
	}
	if !d.noHeader {
		layout.Header = header.text
	}
	return layout, nil
}

func newEncoder(elem reflect.Type, rows *rowWriter) files.Encoder {
	layout, scratch := mem.LayoutOf(elem), reflect.New(elem)
	encoder, value := csvutil.NewEncoder(rows), scratch.Interface()
	encoder.AutoHeader = false
	// By itself csvutil writes a million as 1E+06.
	encoder.WithMarshalers(csvutil.NewMarshalers(
		csvutil.MarshalFunc(func(f float64) ([]byte, error) { return strconv.AppendFloat(nil, f, 'f', -1, 64), nil }),
		csvutil.MarshalFunc(func(f float32) ([]byte, error) { return strconv.AppendFloat(nil, float64(f), 'f', -1, 32), nil }),
	))
	return func(text []byte, v mem.Pointer) ([]byte, error) {
		rows.text = text
		layout.Copy(scratch.UnsafePointer(), v)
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
