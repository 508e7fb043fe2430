package streams

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// jsonOf returns the format of values.
func jsonOf(columns []row.Column) sqlformat.Format {
	options := connector.NewOptions(map[string]string{"format": "json", "json.timestamp-format.standard": "ISO-8601"})
	format := sqlformat.Message(connector.Table{Columns: columns, Options: options}, "format")
	format.ExactKeys = true
	return format
}

// encoder makes the values of rows, for one goroutine.
type encoder struct {
	columns []row.Column
	format  sqlformat.Format
	// spare is the unused end of the block that the last values are in.
	spare []byte
}

const blockBytes = 32 << 10

var replacement = []byte(string(utf8.RuneError))

func (e *encoder) encode(r row.Row) ([]byte, error) {
	if cap(e.spare) < blockBytes/32 {
		e.spare = make([]byte, 0, blockBytes)
	}
	value, err := e.format.Append(e.spare, connector.Record{Row: r})
	if err != nil {
		return nil, err
	}
	// JSON has put this character in the place of any byte that is not UTF-8.
	if bytes.Contains(value, replacement) {
		for i, c := range e.columns {
			if !isText(c.Type, r[i]) {
				return nil, fmt.Errorf("column %q holds a string that is not UTF-8; publish it as bytes", c.Name)
			}
		}
	}
	e.spare = value[len(value):]
	return slices.Clip(value), nil
}

func isText(t row.Type, v row.Value) bool {
	if !t.Kind.IsNested() {
		return !t.Kind.IsString() || utf8.ValidString(v.Text())
	}
	if t.Key != nil {
		for key, value := range v.Entries() {
			if !isText(*t.Key, key) || t.Kind == row.Map && !isText(*t.Elem, value) {
				return false
			}
		}
		return true
	}
	for i, item := range v.All() {
		if !isText(t.ItemType(i), item) {
			return false
		}
	}
	return true
}

func checkSize(r *streamlog.Record) error {
	if size := r.Size(); size > streamlog.MaxRecord {
		return fmt.Errorf("the record takes %d bytes, and the limit is %d", size, streamlog.MaxRecord)
	}
	return nil
}

// bareColumn is the column of a value that is no object.
const bareColumn = "value"

// newDecoder returns a function, for one goroutine, that reads some columns of a value. A number of wanted that is
// no column leaves a NULL.
func newDecoder(columns []row.Column, wanted []int) func(value []byte) (row.Row, error) {
	decode := jsonOf(columns).NewDecoder(wanted)
	var records []connector.Record
	return func(value []byte) (_ row.Row, err error) {
		if !bytes.HasPrefix(value, []byte("{")) {
			value = fmt.Appendf(nil, "{%q:%s}", bareColumn, value)
		}
		if records, err = decode(records[:0], value); err != nil {
			return nil, err
		} else if len(records) != 1 {
			return nil, errors.New("the value is not one JSON object")
		}
		return records[0].Row, nil
	}
}

func allOf(columns []row.Column) []int {
	numbers := make([]int, len(columns))
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
