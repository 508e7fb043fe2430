package sqlformat

import (
	"cmp"
	"strings"

	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/internal/format/rawjson"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Keys that are data, such as ids, must not fill the memory.
const maxKnownKeys, maxKnownKeyBytes = 1024, 128

// members finds the value of each of some columns in an object.
type members struct {
	columns *naming.Names
	least   naming.Match
	values  []rawjson.Value
	matches []naming.Match
	// names are the keys of the values, as they are written.
	names []string
	// known has the keys that have been met, and start stands before the first of an object.
	known map[string]*knownKey
	start knownKey
}

// knownKey is a key, and the column that it names or -1.
type knownKey struct {
	name   string
	column int
	match  naming.Match
	// written is its text, with the colon. next is the key that followed it last, and most likely will again.
	written string
	next    *knownKey
}

func newMembers(columns []row.Column, exact bool) *members {
	m := &members{
		columns: namesOf(columns), least: naming.Folded, known: map[string]*knownKey{},
		values: make([]rawjson.Value, len(columns)), matches: make([]naming.Match, len(columns)), names: make([]string, len(columns)),
	}
	if exact {
		m.least = naming.Exact
	}
	return m
}

// find fills values, and checks the object. If none of its keys names a column, stray is one of them.
func (m *members) find(object rawjson.Value) (stray string, err error) {
	clear(m.values)
	clear(m.matches)
	s, key, found := rawjson.Scan(string(object)), &m.start, false
	var other knownKey
	for more := s.Open('}'); more; more = s.More('}') {
		if key.next != nil && s.KeyIs(key.next.written) {
			key = key.next
		} else if key.next = m.readKey(&s, object, &other); key.next != nil {
			key = key.next
		} else {
			key = &other
		}
		if value, i := s.Value(), key.column; key.match >= m.least && key.match >= m.matches[i] {
			m.values[i], m.matches[i], m.names[i], found = value, key.match, key.name, true
		} else {
			stray = cmp.Or(stray, key.name)
		}
	}
	if found {
		stray = ""
	}
	return stray, s.End()
}

// readKey passes a key. If that is not one to remember, it fills other and returns nil.
func (m *members) readKey(s *rawjson.Scanner, object rawjson.Value, other *knownKey) *knownKey {
	s.Peek()
	start := s.Offset()
	name := s.Key()
	written := string(object[start:s.Offset()])
	if key := m.known[written]; key != nil {
		return key
	}
	column, match := m.columns.FindKey(name, 0)
	// After a mistake the scanner is at the end of the text.
	if len(m.known) == maxKnownKeys || len(written) > maxKnownKeyBytes || s.Offset() == len(object) {
		*other = knownKey{name: name, column: column, match: match}
		return nil
	}
	key := &knownKey{name: strings.Clone(name), column: column, match: match, written: strings.Clone(written)}
	m.known[key.written] = key
	return key
}
