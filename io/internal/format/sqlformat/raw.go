package sqlformat

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// rawStyle is the format raw, in which a message is the bytes of one value, and a file has a string on each line.
type rawStyle struct {
	declaration
	kind row.Kind
	// width is the number of bytes of a number or a boolean.
	width        int
	littleEndian bool
}

var rawWidths = map[row.Kind]int{row.Boolean: 1, row.TinyInt: 1, row.SmallInt: 2, row.Int: 4, row.BigInt: 8, row.Float: 4, row.Double: 8}

func rawFormat(d declaration) Format {
	o := d.Options
	s := &rawStyle{declaration: d, littleEndian: o.OneOf(d.prefix+"endianness", "", "big-endian", "little-endian") == "little-endian"}
	f := Format{Suffix: ".txt", newParser: s.newParser, encode: s.encode}
	charset := map[string]encoding.Encoding{
		"UTF-16": unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "ISO-8859-1": charmap.ISO8859_1,
	}[o.OneOf(d.prefix+"charset", "", "UTF-8", "UTF-16", "UTF-16BE", "UTF-16LE", "ISO-8859-1")]
	if len(d.Columns) != 1 {
		o.Refuse(d.option, "is raw, which holds one column, and not %d", len(d.Columns))
		return Format{}
	}
	s.kind = d.Columns[0].Type.Kind
	s.width = rawWidths[s.kind]
	switch {
	case d.inFile && charset != nil:
		o.Refuse(d.prefix+"charset", "must be UTF-8 for files")
	case s.kind.IsString():
		f.charset = charset
	case !s.kind.IsBytes() && (s.width == 0 || d.inFile):
		o.Refuse(d.option, "is raw, which cannot hold the column %q of type %v", d.Columns[0].Name, d.Columns[0].Type)
	}
	return f
}

func (s *rawStyle) newParser(_ []byte, rows *rowBuilder) files.Parser {
	rows.column = &s.Columns[0]
	return files.Parser{Parse: func(batch *files.Batch) {
		for i := range batch.Records {
			record, r := &batch.Records[i], rows.newRow()
			rows.fault = nil
			if rows.slots[0] >= 0 && record.Text != nil {
				r[rows.slots[0]] = s.value(rows, record.Text)
			}
			record.Fault = cmp.Or(rows.fault, rows.checkNulls(r, false))
			if record.Fault == nil {
				record.Fault = rows.checkRow(connector.Record{Row: r})
			}
			if record.Fault == nil {
				files.Add(batch, connector.Record{Row: r})
			}
		}
	}}
}

func (s *rawStyle) value(rows *rowBuilder, data []byte) row.Value {
	switch {
	case s.kind.IsBytes():
		return row.TextValue(string(data))
	case s.kind.IsString():
		return rows.scalar(&rows.column.Type, string(data))
	case len(data) != s.width:
		return rows.spoil(fmt.Errorf("a raw %v has %d bytes, and the message has %d", s.kind, s.width, len(data)))
	}
	var word [8]byte
	copy(word[:], data)
	s.reorder(word[:s.width])
	bits := int64(binary.BigEndian.Uint64(word[:])) >> (64 - 8*s.width)
	switch s.kind {
	case row.Boolean:
		return row.BoolValue(bits != 0)
	case row.Float:
		return row.FloatValue(float64(math.Float32frombits(uint32(bits))))
	case row.Double:
		return row.FloatValue(math.Float64frombits(uint64(bits)))
	}
	return row.IntValue(bits)
}

// reorder turns the bytes of a number from big-endian to the format's order, or back.
func (s *rawStyle) reorder(number []byte) {
	if s.littleEndian {
		slices.Reverse(number)
	}
}

func (s *rawStyle) encode(data []byte, record connector.Record) ([]byte, error) {
	v := record.Row[0]
	bits := uint64(v.Int())
	switch {
	case s.inFile && (v.IsNull() || strings.ContainsAny(v.Text(), "\r\n")):
		return data, errors.New("the format raw has a line for each value, so it cannot hold NULL or a line ending")
	case v.IsNull():
		return nil, nil
	case s.width == 0 && data == nil:
		return []byte(v.Text()), nil // Even an empty one is not nil.
	case s.width == 0:
		return append(data, v.Text()...), nil
	case s.kind == row.Float:
		bits = uint64(math.Float32bits(float32(v.Float())))
	case s.kind == row.Double:
		bits = math.Float64bits(v.Float())
	}
	start := len(data)
	data = binary.BigEndian.AppendUint64(data, bits<<(64-8*s.width))[:start+s.width]
	s.reorder(data[start:])
	return data, nil
}
