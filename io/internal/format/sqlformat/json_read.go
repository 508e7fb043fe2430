package sqlformat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/penstock-go/penstock/internal/format/rawjson"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/io/internal/format/jsontext"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// jsonParser reads the rows in the records of one file.
type jsonParser struct {
	*rowBuilder
	needsAll bool
	// top finds the table's columns, and nested the fields of each ROW.
	top    *members
	nested map[*row.Type]*members
	// mayLackAll says that an object need name no column, as when the file's folders give them all.
	mayLackAll bool
	// offset is that of the current record, and records are its changes.
	offset  int64
	records []connector.Record
	usual   []usualReader
	// borrows says that the text of a record is read where it lies, and that its rows are cut from values, which the next uses again.
	borrows bool
	values  row.Row
}

func newJSONParser(rows *rowBuilder) *jsonParser {
	return &jsonParser{
		rowBuilder: rows, top: newMembers(rows.Columns, rows.exactKeys), nested: map[*row.Type]*members{}, usual: rows.usualReaders(),
		mayLackAll: rows.exactKeys || rows.inFile && !slices.Contains(rows.folders, nil),
	}
}

// parser hands each value of a file to decode, which adds to p.records. It must check the syntax of an object itself.
func (p *jsonParser) parser(head []byte, decode func(rawjson.Value) error) files.Parser {
	return jsontext.NewParser(head, jsontext.Objects, func(batch *files.Batch, i int, text []byte) (unusable error) {
		p.offset, p.records, p.values, p.fault = batch.Records[i].Offset, p.records[:0], p.values[:0], nil
		whole := unsafe.String(unsafe.SliceData(text), len(text))
		if !p.borrows {
			whole = strings.Clone(whole)
		}
		if err := p.decodeAll(whole, decode); err != nil {
			return jsontext.ExplainSyntax(err, p.remedies)
		}
		if p.fault != nil && !p.lenient {
			return p.fault
		}
		for _, made := range p.records {
			if err := p.checkRow(made); err != nil {
				unusable = cmp.Or(unusable, err)
			} else if p.borrows {
				batch.Columns.(*Vectors).Add(made.Row)
			} else {
				files.Add(batch, made)
			}
		}
		return cmp.Or(p.fault, unusable)
	})
}

func (p *jsonParser) decodeAll(text string, decode func(rawjson.Value) error) error {
	if text[0] == '{' {
		return decode(rawjson.Value(text))
	}
	value, err := rawjson.Check(text)
	if err != nil {
		return err
	} else if value[0] != '[' {
		return decode(value)
	}
	for item := range value.Items() {
		before := len(p.records)
		if err := decode(item); err != nil {
			p.records, p.fault = p.records[:before], cmp.Or(p.fault, err)
		}
	}
	return nil
}

func (p *jsonParser) insert(object rawjson.Value) error {
	if err := p.match(object); err != nil {
		return err
	}
	start := len(p.values)
	p.values = append(p.values, p.blank...)
	r, err := p.row(p.values[start:], false)
	p.records = append(p.records, connector.Record{Row: r})
	return err
}

// match finds the table's columns in an object.
func (p *jsonParser) match(object rawjson.Value) error {
	if object[0] != '{' {
		return fmt.Errorf("expected an object, and found %s", object.Kind())
	}
	switch stray, err := p.top.find(object); {
	case err != nil:
		return err
	case stray != "" && !p.mayLackAll:
		return jsontext.NoKeyMatches(stray, p.top.columns, p.remedies)
	case p.holdsColumns():
		return jsontext.ErrByColumn
	}
	return nil
}

// row fills a new row with what match has found. With keyOnly, the columns outside the table's key may be missing even if they are NOT NULL.
func (p *jsonParser) row(r row.Row, keyOnly bool) (row.Row, error) {
	for i, value := range p.top.values {
		switch slot := p.slots[i]; {
		case slot < 0:
		case value != "":
			r[slot] = p.columnValue(i, value)
		case p.unfit[i] != nil && !keyOnly:
			return nil, p.unfit[i]
		case p.needsAll && r[slot].IsNull():
			return nil, fmt.Errorf("the field %q is missing", p.Columns[i].Name)
		}
	}
	return r, p.checkNulls(r, keyOnly)
}

// columnValue reads the commonest values of a column itself, and leaves the others to value.
func (p *jsonParser) columnValue(column int, j rawjson.Value) row.Value {
	p.column = &p.Columns[column]
	t, text := &p.column.Type, string(j)
	if j[0] == '"' {
		text = text[1 : len(text)-1]
	}
	if !t.Kind.IsString() {
		if word, ok := p.usual[column].read(text); ok {
			return row.Value(raw.Of(p.tags[p.slots[column]], word, ""))
		}
		return p.value(t, j)
	}
	if j[0] != '"' || strings.IndexByte(text, '\\') >= 0 || !utf8.ValidString(text) {
		v := p.value(t, j)
		if v.IsNull() {
			return v
		}
		text = v.Text()
	}
	if p.borrows {
		text = p.keep(text)
	}
	return row.TextValue(text)
}

// holdsColumns reports whether each of several plain columns has been given a whole column, which a STRING would take as text.
func (p *jsonParser) holdsColumns() bool {
	for i, value := range p.top.values {
		if !jsontext.IsColumn(value) || p.Columns[i].Type.Kind.IsNested() {
			return false
		}
	}
	return len(p.Columns) > 1 && !p.exactKeys
}

func (p *jsonParser) value(t *row.Type, j rawjson.Value) row.Value {
	// pandas has NaN for any missing value.
	if j.IsNull() || j == "NaN" && t.Kind != row.Float && t.Kind != row.Double {
		return row.Value{}
	}
	switch first := j[0]; {
	case first == '{' && t.Kind == row.Struct:
		return p.fields(t, j)
	case first == '{' && (t.Kind == row.Map || t.Kind == row.Multiset):
		var entries raw.Map[row.Value]
		for key, value := range j.Members() {
			entries.Add(p.scalar(t.Key, key), p.value(t.Elem, value))
		}
		return p.nestedValue(entries.Value())
	case first == '[' && t.Kind == row.Array:
		var items raw.List[row.Value]
		for item := range j.Items() {
			items.Add(p.value(t.Elem, item))
		}
		return p.nestedValue(items.Value())
	case (first == '{' || first == '[') && t.Kind.IsString():
		return p.scalar(t, j.Compact())
	case first == '{' || first == '[' || t.Kind.IsNested():
		return p.spoil(fmt.Errorf("expected %v, and found %s", t, j.Kind()))
	case first != '"' && t.Kind.IsInteger():
		if digits, ok := format.Whole(string(j)); ok {
			return p.scalar(t, digits)
		}
	}
	return p.scalar(t, j.Text())
}

func (p *jsonParser) fields(t *row.Type, object rawjson.Value) row.Value {
	if p.nested[t] == nil {
		p.nested[t] = newMembers(t.Fields, p.exactKeys)
	}
	fields, items := p.nested[t], make(row.Row, len(t.Fields))
	_, _ = fields.find(object) // It has been checked.
	for i, value := range fields.values {
		if value == "" && p.needsAll {
			return p.spoil(fmt.Errorf("the field %q is missing", t.Fields[i].Name))
		}
		items[i] = p.value(&t.Fields[i].Type, value)
	}
	return row.ListValue(items...)
}
