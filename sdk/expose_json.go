package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/penstock-go/penstock/internal/engine/livetable"
	"github.com/penstock-go/penstock/sdk/driver"
)

// TableFormat is an option that says how an exposed table is served. Without it a row is {"key":…,"value":…}, by encoding/json,
// and a key is given as its JSON or, if that is a string, as the text of that.
type TableFormat[K, V any] struct {
	// AppendRow appends a row as an object of JSON, which has the fields in Columns.
	AppendRow func(dst []byte, key K, value V) ([]byte, error)
	Columns   []string
	ParseKey  func(text string) (K, error)
	// Compare sets another order of the rows than that of their keys, which doubles the table's memory.
	Compare func(a, b KV[K, V]) int
}

// OptionName implements Option.
func (TableFormat[K, V]) OptionName() string { return "TableFormat, with these types," }

func (f TableFormat[K, V]) orJSON() TableFormat[K, V] {
	if f.AppendRow == nil {
		f.Columns, f.AppendRow = []string{"key", "value"}, appendPair
	}
	if f.ParseKey == nil {
		f.ParseKey = parseKey
	}
	return f
}

func appendPair[K, V any](dst []byte, key K, value V) ([]byte, error) {
	text, err := json.Marshal(struct {
		Key   K `json:"key"`
		Value V `json:"value"`
	}{key, value})
	if err != nil {
		return dst, fmt.Errorf("the row of the key %+v: %w", key, err)
	}
	return append(dst, text...), nil
}

func parseKey[K any](text string) (key K, err error) {
	data := []byte(text)
	zero, _ := json.Marshal(key)
	if bytes.HasPrefix(zero, []byte(`"`)) {
		data, _ = json.Marshal(text)
	} else if text == "null" && string(zero) != text {
		return key, errors.New("no key is null")
	}
	err = json.Unmarshal(data, &key)
	return key, err
}

// jsonTable implements driver.Table.
type jsonTable[K, V any] struct {
	*Exposed[K, V]
	name   string
	format TableFormat[K, V]
}

// joinable is a jsonTable of any types.
type joinable interface {
	AnyExposed
	rowsIn(Moment) driver.TableRows
}

func (t *jsonTable[K, V]) Name() string      { return t.name }
func (t *jsonTable[K, V]) Columns() []string { return t.format.Columns }

func (t *jsonTable[K, V]) rowsIn(m Moment) driver.TableRows { return jsonRows[K, V]{t.In(m), t} }

func (t *jsonTable[K, V]) Read(others ...driver.Table) ([]driver.TableRows, error) {
	if len(others) == 0 {
		return []driver.TableRows{jsonRows[K, V]{t.Exposed.Read(), t}}, nil
	}
	return readJoined(append([]driver.Table{t}, others...))
}

func readJoined(tables []driver.Table) (rows []driver.TableRows, _ error) {
	var all []AnyExposed
	for _, table := range tables {
		exposed, ok := table.(joinable)
		if !ok {
			return nil, errors.New("a table is not that of a step")
		}
		all = append(all, exposed)
	}
	moment, err := ReadTogether(all...)
	for i := 0; i < len(all) && err == nil; i++ {
		rows = append(rows, all[i].(joinable).rowsIn(moment))
	}
	return rows, err
}

func (t *jsonTable[K, V]) Watch(ctx context.Context) iter.Seq2[driver.TableUpdate, error] {
	return func(yield func(driver.TableUpdate, error) bool) {
		for tick, err := range t.table.Watch(ctx) {
			rows := jsonRows[K, V]{Snapshot[K, V]{tick.Snapshot, t.keys}, t}
			update := driver.TableUpdate{TableRows: rows, Fresh: tick.Fresh, Deleted: t.encode(signed(tick.Changes, -1)), Inserted: t.encode(signed(tick.Changes, 1))}
			if !yield(update, err) {
				return
			}
		}
	}
}

func signed[T any](changes []livetable.Change[T], sign int64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := range changes {
			for range sign * changes[i].Weight {
				if !yield(&changes[i].Row) {
					return
				}
			}
		}
	}
}

func (t *jsonTable[K, V]) encode(rows iter.Seq[*KV[K, V]]) driver.JSONRows {
	return func(yield func([]byte, error) bool) {
		var text []byte
		var err error
		for row := range rows {
			if text, err = t.format.AppendRow(text[:0], row.Key, row.Value); !yield(text, err) {
				return
			}
		}
	}
}

type jsonRows[K, V any] struct {
	Snapshot[K, V]
	of *jsonTable[K, V]
}

func (r jsonRows[K, V]) From(skip int) driver.JSONRows { return r.of.encode(r.rows.Rows(skip)) }

func (r jsonRows[K, V]) Find(text string) (driver.JSONRows, error) {
	key, err := r.of.format.ParseKey(text)
	return r.of.encode(func(yield func(*KV[K, V]) bool) {
		for row := range r.seek(&key) {
			if !r.keys.Equal(&row.Key, &key) || !yield(row) {
				return
			}
		}
	}), err
}
