// Package debezium has the rules by which Go and SQL read Debezium's change events.
//
// [Open] takes an event out of its envelope. [Event.Column] then rewrites each value as plain JSON, by the event's schema and the
// [Shape] that the reader wants, and the reader decodes that as any other JSON. Its results go, as [Change] values,
// through [Keyed] or [Keyless]. Those steps keep a copy of the table, with which they pass over events that come again,
// fill in the large values that an update leaves out, and turn a TRUNCATE into deletes.
package debezium

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/format/rawjson"
)

// Event is a change event. Its parts share the memory of its text.
type Event struct {
	Op            string
	Before, After rawjson.Value
	// Millis and Nanos say when the connector read the change. Older connectors give no Nanos.
	Millis, Nanos int64
	Source        Source
	RawSchema     rawjson.Value
	// Unchanged is no part of Debezium's format. A table.Debezium that has been written as JSON has it.
	Unchanged rawjson.Value
	// Tombstone marks the null that follows a delete.
	Tombstone bool

	// columns is the schema of the rows, or nil.
	columns *field
	// source stands before the "source", if there is one.
	source rawjson.Scanner
	fault  error
}

// Source says where a change comes from.
type Source struct {
	Connector, Database, Schema, Table, Snapshot, File string
	Millis, LSN, Pos, Row                              int64
}

// Open reads an event, with or without the wrapping that carries its schema, and checks that it is JSON.
func Open(text string) (e Event, err error) {
	const opening = `{"schema":`
	s, last := rawjson.Scan(text), lastSchema.Load()
	// A schema is most of an event's text, and mostly that of the event before.
	if rest, ok := strings.CutPrefix(text, opening); ok && last != nil && strings.HasPrefix(rest, string(last.text)) {
		s, e.RawSchema = rawjson.Scan(rest[len(last.text):]), last.text
		e.readMembers(&s, s.More('}'), true)
		if s.End() == nil && e.fault == nil && e.RawSchema == last.text {
			e.columns = last.columns
			return e, nil
		}
		s, e = rawjson.Scan(text), Event{}
	}
	e.read(&s, true)
	if err := cmp.Or(s.End(), e.fault); err != nil || e.RawSchema.IsNull() {
		return e, err
	}
	e.columns, err = columnsOf(e.RawSchema)
	return e, err
}

func (e *Event) read(s *rawjson.Scanner, outer bool) {
	if s.Peek() == '{' {
		e.readMembers(s, s.Open('}'), outer)
	} else if value := s.Value(); value.IsNull() {
		e.Tombstone = true
	} else {
		e.fault = fmt.Errorf("expected a change event, and found %s", value.Kind())
	}
}

func (e *Event) readMembers(s *rawjson.Scanner, more, outer bool) {
	for ; more; more = s.More('}') {
		switch name := s.Key(); {
		case name == "op":
			e.Op = s.Value().Text()
		case name == "before":
			e.Before = s.Value()
		case name == "after":
			e.After = s.Value()
		case name == "ts_ms":
			e.Millis = nextInteger(s)
		case name == "ts_ns":
			e.Nanos = nextInteger(s)
		case name == "source" && s.Peek() == '{':
			e.source = *s
			e.Source.read(s)
		case name == "unchanged":
			e.Unchanged = s.Value()
		case name == "schema" && outer:
			e.RawSchema = s.Value()
		case name == "payload" && outer:
			e.read(s, false)
		default:
			s.Value()
		}
	}
}

// RawSource returns the text of the event's "source", which is empty if it has none.
func (e *Event) RawSource() rawjson.Value {
	s := e.source
	return s.Value()
}

func (s *Source) read(from *rawjson.Scanner) {
	for more := from.Open('}'); more; more = from.More('}') {
		switch from.Key() {
		case "connector":
			s.Connector = nextText(from)
		case "db":
			s.Database = nextText(from)
		case "schema":
			s.Schema = nextText(from)
		case "table":
			s.Table = nextText(from)
		case "snapshot":
			s.Snapshot = nextText(from)
		case "file":
			s.File = nextText(from)
		case "ts_ms":
			s.Millis = nextInteger(from)
		case "lsn":
			s.LSN = nextInteger(from)
		case "pos":
			s.Pos = nextInteger(from)
		case "row":
			s.Row = nextInteger(from)
		default:
			from.Value()
		}
	}
}

// nextText passes a value, and returns its text, or none for null.
func nextText(s *rawjson.Scanner) (text string) {
	if s.Peek() == '"' {
		text, _ = s.Text()
	} else if value := s.Value(); !value.IsNull() {
		text = string(value)
	}
	return text
}

// nextInteger passes a value, and returns its [integer].
func nextInteger(s *rawjson.Scanner) int64 {
	const mostDigits = 19
	start := *s
	if n, ok := s.Digits(mostDigits); ok && n >= 0 {
		return n
	}
	*s = start
	return integer(s.Value())
}

// integer returns 0 for what is not one, which stands for a missing number.
func integer(value rawjson.Value) int64 {
	n, _ := strconv.ParseInt(value.Text(), 10, 64)
	return n
}

// Op is what a change does. The first three have the values of table.Op.
type Op int8

// The operations.
const (
	Delete Op = iota - 1
	Insert
	Update
	Truncate
)

// Letter returns the "op" of an event that does this.
func (op Op) Letter() string { return "dcut"[op-Delete:][:1] }

// OpOf returns the operation of an event that has the rows that it needs.
func OpOf(op string, hasBefore, hasAfter bool) (Op, error) {
	switch {
	case op == "t":
		return Truncate, nil
	case op == "d" && hasBefore:
		return Delete, nil
	case op == "d":
		return 0, errors.New(`the event has no "before"; in Postgres, give the table a primary key or REPLICA IDENTITY FULL`)
	case op != "c" && op != "r" && op != "u":
		return 0, fmt.Errorf(`the event's "op" is %.20q, and must be c, r, u, d or t`, op)
	case !hasAfter:
		return 0, errors.New(`the event has no "after"`)
	case op == "u":
		return Update, nil
	}
	return Insert, nil
}

// Place returns what the event tells of its order. It leaves Version and Sequence to the caller.
func (e *Event) Place() Place {
	s := &e.Source
	p := Place{Log: s.LSN, Read: cmp.Or(e.Nanos, cmp.Or(e.Millis, s.Millis)*int64(time.Millisecond)), Snapshot: e.Op == "r"}
	if s.LSN != 0 {
		p.Commit = s.Millis
	} else if s.File != "" || s.Pos != 0 {
		const posBits, rowBits = 32, 11
		file, _ := strconv.ParseInt(cmp.Or(strings.TrimPrefix(path.Ext(s.File), "."), "0"), 10, 64) // A log without a number is the only one.
		p.Log = file<<(posBits+rowBits) | s.Pos<<rowBits | min(s.Row, 1<<rowBits-1)
	}
	if s.Table != "" {
		name := fnv.New32a()
		_, _ = name.Write([]byte(s.Database + "." + s.Schema + "." + s.Table)) // It cannot fail.
		p.Table = name.Sum32()
	}
	return p
}
