package sqlformat

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc64"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/internal/format/debezium"
	"github.com/penstock-go/penstock/internal/format/rawjson"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// debeziumFormat reads a table that has a key as upserts, which need no "before", and any other as retractions.
func debeziumFormat(t declaration) Format {
	s := newJSONStyle(t.Options, t.prefix)
	wrapped := t.Options.Bool(t.prefix+"schema-include", false)
	prefix, metadata := "value.", map[string]row.Type{}
	if t.inFile {
		prefix = ""
	}
	for key, fact := range eventFacts {
		metadata[prefix+key] = fact.Type
	}
	return Format{
		Reads: ChangelogOf(t.Table), Writes: connector.Retract, Lenient: s.lenient, Suffix: ".json", metadata: metadata, finish: followLog,
		newParser: func(head []byte, rows *rowBuilder) files.Parser {
			p := newDebeziumParser(rows, prefix)
			return p.parser(head, p.change)
		},
		encode: func(text []byte, record connector.Record) ([]byte, error) {
			before, after := `{"before":null,"after":`, `,"op":"c"}`
			if record.Op == table.Delete {
				before, after = `{"before":`, `,"after":null,"op":"d"}`
			}
			if wrapped {
				before, after = `{"payload":`+before, after+"}"
			}
			text, err := s.appendObject(append(text, before...), t.Columns, record.Row)
			return append(text, after...), err
		},
	}
}

// eventFact is a kind of metadata column.
type eventFact struct {
	row.Type
	of func(*debezium.Event) row.Value
}

var eventFacts = map[string]eventFact{
	"schema":              textFact(func(e *debezium.Event) string { return strings.TrimPrefix(string(e.RawSchema), "null") }),
	"source.database":     textFact(func(e *debezium.Event) string { return e.Source.Database }),
	"source.schema":       textFact(func(e *debezium.Event) string { return e.Source.Schema }),
	"source.table":        textFact(func(e *debezium.Event) string { return e.Source.Table }),
	"ingestion-timestamp": timeFact(func(e *debezium.Event) int64 { return e.Millis }),
	"source.timestamp":    timeFact(func(e *debezium.Event) int64 { return e.Source.Millis }),
	"source.properties":   {row.MapOf(row.Of(row.VarChar), row.Of(row.VarChar)), sourceProperties},
}

func textFact(of func(*debezium.Event) string) eventFact {
	return eventFact{row.Of(row.VarChar), func(e *debezium.Event) (v row.Value) {
		if text := of(e); text != "" {
			v = row.TextValue(strings.Clone(strings.ToValidUTF8(text, "\uFFFD")))
		}
		return v
	}}
}

func timeFact(of func(*debezium.Event) int64) eventFact {
	return eventFact{row.Type{Kind: row.TimestampLTZ, Precision: 3}, func(e *debezium.Event) (v row.Value) {
		// MySQL's connector dates the rows of a snapshot at 0.
		if millis := of(e); millis != 0 || e.Op == "r" && e.RawSource() != "" {
			v = row.TimeValue(time.UnixMilli(millis), 3)
		}
		return v
	}}
}

func sourceProperties(e *debezium.Event) row.Value {
	if e.RawSource() == "" {
		return row.Value{}
	}
	var entries []row.Entry
	for name, value := range rawjson.Value(strings.ToValidUTF8(string(e.RawSource()), "\uFFFD")).Members() {
		entry := row.Entry{Key: row.TextValue(name)}
		if !value.IsNull() {
			entry.Value = row.TextValue(value.Text())
		}
		entries = append(entries, entry)
	}
	return row.MapValue(entries...)
}

// shapeOf says how the values of a type are to be written for the JSON parser.
func shapeOf(t row.Type) *debezium.Shape {
	s := &debezium.Shape{Whole: t.Kind == row.Decimal && t.Scale == 0}
	switch k := t.Kind; {
	case k.IsInteger():
		s.Kind = debezium.Integer
	case k.IsNumber():
		s.Kind = debezium.Number
	case k.IsString():
		s.Kind = debezium.Text
	case k == row.Date:
		s.Kind = debezium.Date
	case k == row.Time:
		s.Kind = debezium.Clock
	case k.IsTimestamp():
		s.Kind = debezium.Timestamp
	case k == row.Array:
		s.Kind, s.Item = debezium.List, shapeOf(*t.Elem)
	case k == row.Struct:
		s = objectShape(t.Fields)
	}
	return s
}

// objectShape finds the fields of a ROW as the JSON parser does.
func objectShape(fields []row.Column) *debezium.Shape {
	keys, shapes := namesOf(fields), make([]*debezium.Shape, len(fields))
	for i, field := range fields {
		shapes[i] = shapeOf(field.Type)
	}
	return &debezium.Shape{Kind: debezium.Object, Member: func(name string) *debezium.Shape {
		if i, _ := keys.FindKey(name, 0); i >= 0 {
			return shapes[i]
		}
		return nil
	}}
}

// debeziumParser gives records whose rows end with a [logNote].
type debeziumParser struct {
	*jsonParser
	// shapes has nil for a column that is not read.
	shapes []*debezium.Shape
	// facts has the metadata of each place in a row, or nil.
	facts []func(*debezium.Event) row.Value
	// texts are the places of strings, which would keep all of an event in memory while they wait for the end of their tick.
	texts []int
	// owned has those strings and the notes, and values the rows. They all wait together, so none pins the others for long.
	owned  arena.Strings
	values arena.Slices[row.Value]
	event  debezium.Event
}

func newDebeziumParser(rows *rowBuilder, prefix string) *debeziumParser {
	p := &debeziumParser{jsonParser: newJSONParser(rows), facts: make([]func(*debezium.Event) row.Value, len(rows.wanted))}
	p.blank = append(slices.Clip(p.blank), row.Value{})
	p.shapes = make([]*debezium.Shape, len(rows.Columns))
	for slot, column := range rows.wanted {
		if rows.isColumn(column) {
			p.shapes[column] = shapeOf(rows.Columns[column].Type)
		}
		if rows.isColumn(column) && rows.Columns[column].Type.Kind.IsString() {
			p.texts = append(p.texts, slot)
		}
		if at := column - len(rows.Columns); at >= 0 && at < len(rows.Metadata) {
			if key, ok := strings.CutPrefix(rows.Metadata[at].Key, prefix); ok {
				p.facts[slot] = eventFacts[key].of
			}
		}
	}
	return p
}

func (p *debeziumParser) newRow() row.Row { return append(p.values.Take(len(p.blank))[:0], p.blank...) }

func (p *debeziumParser) change(text rawjson.Value) (err error) {
	e := &p.event
	if *e, err = debezium.Open(string(text)); err != nil || e.Tombstone {
		return err // A tombstone only repeats the delete before it.
	}
	op, err := debezium.OpOf(e.Op, !e.Before.IsNull(), !e.After.IsNull())
	note, keyed := logNote{Op: op, Place: e.Place()}, len(p.Key) > 0
	switch {
	case err != nil:
		return err
	case op == debezium.Truncate:
		p.add(p.newRow(), note)
		return nil
	case op == debezium.Update && !keyed && e.Before.IsNull():
		return errors.New(`the event has no "before"; declare the table's PRIMARY KEY or, in Postgres, set REPLICA IDENTITY FULL`)
	case !keyed && e.Nanos != 0 && strings.HasPrefix(e.Source.Snapshot, "first"):
		// A snapshot that was interrupted starts again, and no key says which rows it replaces.
		start := logNote{Op: debezium.Truncate, Place: note.Place}
		start.Place.Read--
		p.add(p.newRow(), start)
	}
	var before, after row.Row
	gone := logNote{Op: debezium.Delete, Place: note.Place}
	if op != debezium.Insert && !e.Before.IsNull() {
		if before, err = p.image(e.Before, &gone); err != nil {
			return fmt.Errorf(`"before": %w`, err)
		}
	}
	if op != debezium.Delete {
		if after, err = p.image(e.After, &note); err != nil {
			return fmt.Errorf(`"after": %w`, err)
		}
	}
	note.Move = debezium.MoveOf(e, note.Unchanged)
	// A delete of the same key would be due at the old row's time, and show the key without a row until the new one is due.
	gone.Move = note.Move
	if before != nil && (after == nil || !keyed || !p.sameKey(before, after)) {
		p.add(before, gone)
	}
	if after != nil {
		p.add(after, note)
	}
	return nil
}

func (p *debeziumParser) sameKey(a, b row.Row) bool {
	return !slices.ContainsFunc(p.Key, func(column int) bool { return row.Compare(a[p.slots[column]], b[p.slots[column]]) != 0 })
}

var imageHash = crc64.MakeTable(crc64.ECMA)

// image reads a row of the current event, and adds to its note.
func (p *debeziumParser) image(text rawjson.Value, note *logNote) (row.Row, error) {
	if err := p.match(text); err != nil {
		return nil, err
	}
	var unchanged []int
	for i, value := range p.top.values {
		var aside debezium.Aside
		plain, fault := p.event.Column(&aside, p.top.names[i], value, p.shapes[i])
		if fault != nil && !p.lenient {
			return nil, fault
		}
		p.top.values[i], p.fault = plain, cmp.Or(p.fault, fault)
		if aside.Unchanged != nil {
			unchanged = append(unchanged, i)
		}
	}
	switch {
	case len(p.Key) == 0 && unchanged != nil:
		return nil, fmt.Errorf("the event leaves out the large value of %q; declare the table's PRIMARY KEY or, in Postgres, set REPLICA IDENTITY FULL", p.top.names[unchanged[0]])
	case len(p.Key) == 0:
		note.Image = crc64.Checksum([]byte(text), imageHash)
		return p.row(p.newRow(), false)
	case note.Op == debezium.Delete:
		return p.row(p.newRow(), true)
	}
	r, err := p.row(p.newRow(), unchanged != nil)
	if err != nil || unchanged == nil {
		return r, err
	}
	// The columns that are still to be filled in count as having values.
	filled := slices.Clone(r)
	for _, i := range unchanged {
		filled[p.slots[i]], note.Unchanged = row.IntValue(0), append(note.Unchanged, p.Columns[i].Name)
	}
	return r, p.checkNulls(filled, false)
}

func (p *debeziumParser) add(r row.Row, note logNote) {
	for slot, of := range p.facts {
		if of != nil {
			r[slot] = of(&p.event)
		}
	}
	for _, slot := range p.texts {
		if text := r[slot].Text(); text != "" {
			r[slot] = row.TextValue(p.owned.Clone(text))
		}
	}
	r[len(r)-1] = note.pack(&p.owned)
	record := connector.Record{Op: table.Delete, Row: r, Version: p.rank}
	if note.Op == debezium.Insert || note.Op == debezium.Update {
		record.Op = table.Insert
	}
	// An event is longer in bytes than it has changes, so those of two records never share a sequence.
	record.Sequence = p.offset + int64(len(p.records))
	p.records = append(p.records, record)
}
