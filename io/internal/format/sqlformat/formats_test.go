package sqlformat

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func drawValue(t *rapid.T, of row.Type, nullable bool) row.Value {
	if nullable && rapid.IntRange(0, 7).Draw(t, "null") == 0 {
		return row.Value{}
	}
	switch of.Kind {
	case row.VarChar:
		return row.TextValue(rapid.StringOf(rapid.RuneFrom([]rune("a ,\"'\\|#=\n\r\té0n"))).Draw(t, "text"))
	case row.VarBinary:
		return row.TextValue(string(rapid.SliceOfN(rapid.Byte(), 1, 5).Draw(t, "bytes")))
	case row.Boolean:
		return row.BoolValue(rapid.Bool().Draw(t, "boolean"))
	case row.Double:
		return row.FloatValue(rapid.Float64().Draw(t, "double"))
	case row.Decimal:
		return row.DecimalValue(rapid.Int64().Draw(t, "digits"), of.Scale)
	case row.Timestamp, row.TimestampLTZ:
		return row.TimeValue(time.Unix(0, rapid.Int64().Draw(t, "nanos")), of.Precision)
	case row.Array, row.Struct:
		return row.ListValue(drawValue(t, of.ItemType(0), true), drawValue(t, of.ItemType(1), true))
	default:
		return row.IntValue(rapid.Int64Range(-100_000, 100_000).Draw(t, "number"))
	}
}

func TestWrittenRowsAreReadBack(t *testing.T) {
	var columns []row.Column
	for i, of := range []row.Type{
		row.Of(row.VarChar), row.Of(row.VarBinary), row.Of(row.Boolean), row.Of(row.Double), row.DecimalOf(20, 3), row.Of(row.Date),
		row.Of(row.Timestamp), row.Of(row.TimestampLTZ), row.ArrayOf(row.Of(row.Int)),
		row.StructOf(row.Column{Name: "x", Type: row.Of(row.VarChar)}, row.Column{Name: "y", Type: row.Of(row.Timestamp)}),
	} {
		columns = append(columns, row.Column{Name: strings.Repeat(`"`, i+1), Type: of})
	}
	styles := []map[string]string{
		{"format": "json"},
		{"format": "json", "json.timestamp-format.standard": "ISO-8601", "json.encode.ignore-null-fields": "true"},
		{"format": "debezium-json", "debezium-json.schema-include": "true"},
		{"format": "csv", "csv.null-literal": "NULL", "csv.allow-comments": "true", "csv.escape-formulas": "true"},
		{"format": "csv", "csv.null-literal": "NULL", "csv.field-delimiter": `\t`, "csv.quote-character": "'", "csv.escape-character": `\`},
		{"format": "csv", "csv.null-literal": "NULL", "csv.disable-quote-character": "true", "csv.escape-character": "|"},
	}
	rapid.Check(t, func(t *rapid.T) {
		declared := connector.Table{Columns: columns, Options: connector.NewOptions(rapid.SampledFrom(styles).Draw(t, "style"))}
		f := File(declared)
		var want row.Row
		var all []int
		for i, column := range columns {
			// In CSV, as in Flink's, an array is never NULL.
			want, all = append(want, drawValue(t, column.Type, column.Type.Kind != row.Array)), append(all, i)
		}
		writing, _ := f.Writing()
		text, err := writing.NewEncoder()(nil, mem.Pointer(&connector.Record{Row: want}))
		if err != nil {
			t.Fatal(err)
		}
		reading, _ := f.Reading(connector.Scan{Columns: all}, func(*files.Origin) (Given, error) {
			return Given{make(row.Row, len(all)), make([]*files.Folder, len(all))}, nil
		})
		parser, _ := reading.NewParser(&files.Origin{}, text[:1+len(text)/2])
		if parser.Framer != nil && parser.Framer.End(text) != len(text) {
			t.Fatalf("%q is not framed as one record", text)
		}
		batch := files.NewBatch(recordType, files.Record{Text: text[:len(text)-1]})
		rows := NewVectors()
		batch.Columns = rows
		parser.Parse(batch)
		values := files.Values[connector.Record](batch)
		for i := range rows.Len() {
			values = append(values, connector.Record{Row: rows.Row(nil, i)})
		}
		clear(text)
		if len(values) != 1 || !slices.Equal(values[0].Row[:len(want)], want) {
			t.Fatalf("got %v, %v, want %v", values, batch.Records[0].Fault, want)
		}
		f = Message(declared, "format")
		message, err := f.Append(nil, connector.Record{Row: want})
		records, failure := f.NewDecoder(append(all, -1))(nil, message)
		if err != nil || failure != nil || len(records) != 1 || !slices.Equal(records[0].Row[:len(want)+1], append(want, row.Value{})) {
			t.Fatalf("the message %q gives %v, %v, %v, want %v", message, records, err, failure, want)
		}
	})
}
