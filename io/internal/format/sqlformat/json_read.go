package sqlformat

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/internal/format/naming"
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
}

func newJSONParser(rows *rowBuilder) *jsonParser {
	return &jsonParser{
		rowBuilder: rows, top: newMembers(rows.Columns, rows.exactKeys), nested: map[*row.Type]*members{},
		mayLackAll: rows.exactKeys || rows.inFile && !slices.Contains(rows.folders, nil),
	}
}

// parser hands each value of a file to decode, which adds to p.records. It must check the syntax of an object itself.
func (p *jsonParser) parser(head []byte, decode func(rawjson.Value) error) files.Parser {
	return jsontext.NewParser(head, jsontext.Objects, func(batch *files.Batch, i int, text []byte) (unusable error) {
		p.offset, p.records, p.fault = batch.Records[i].Offset, p.records[:0], nil
		if err := p.decodeAll(string(text), decode); err != nil {
			return jsontext.ExplainSyntax(err, p.remedies)
		}
		if p.fault != nil && !p.lenient {
			return p.fault
		}
		for _, made := range p.records {
			if err := p.checkRow(made); err != nil {
				unusable = cmp.Or(unusable, err)
			} else {
				files.Add(batch, i, made)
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
	r, err := p.row(p.newRow(), false)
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
		return jsontext.NoKeyMatches(stray, p.top.keys.Names, p.remedies)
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
			p.column = &p.Columns[i]
			r[slot] = p.value(&p.column.Type, value)
		case p.unfit[i] != nil && !keyOnly:
			return nil, p.unfit[i]
		case p.needsAll && r[slot].IsNull():
			return nil, fmt.Errorf("the field %q is missing", p.Columns[i].Name)
		}
	}
	return r, p.checkNulls(r, keyOnly)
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

// members finds the value of each of some columns in an object.
type members struct {
	keys    jsontext.Keys
	least   naming.Match
	values  []rawjson.Value
	matches []naming.Match
	// names are the keys of the values, as they are written.
	names []string
}

func newMembers(columns []row.Column, exact bool) *members {
	m := &members{keys: jsontext.NewKeys(namesOf(columns)), least: naming.Folded, values: make([]rawjson.Value, len(columns)), matches: make([]naming.Match, len(columns))}
	m.names = make([]string, len(columns))
	if exact {
		m.least = naming.Exact
	}
	return m
}

// find fills values, and checks the object. If none of its keys names a column, stray is one of them.
func (m *members) find(object rawjson.Value) (stray string, err error) {
	clear(m.values)
	clear(m.matches)
	s, next := rawjson.Scan(string(object)), 0
	for more := s.Open('}'); more; more = s.More('}') {
		key, i, match := m.keys.Next(&s, next)
		if value := s.Value(); match >= m.least && match >= m.matches[i] {
			m.values[i], m.matches[i], m.names[i], next = value, match, key, i+1
		} else {
			stray = cmp.Or(stray, key)
		}
	}
	if next > 0 {
		stray = ""
	}
	return stray, s.End()
}
