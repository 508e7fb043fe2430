package livetable

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Format is sdk.TableFormat for rows and keys that are given by pointer. Each field may be nil.
type Format struct {
	AppendRow func(dst []byte, row mem.Pointer) ([]byte, error)
	Columns   []string
	ParseKey  func(text string, key mem.Pointer) error
	Compare   func(a, b mem.Pointer) int
}

// orJSON fills in what f lacks from package encoding/json.
func (f Format) orJSON(pair reflect.Type) Format {
	key := pair.Field(0).Type
	if f.AppendRow == nil {
		tagged := reflect.StructOf([]reflect.StructField{{Name: "Key", Type: key, Tag: `json:"key"`}, {Name: "Value", Type: pair.Field(1).Type, Tag: `json:"value"`}})
		f.Columns = []string{"key", "value"}
		f.AppendRow = func(dst []byte, row mem.Pointer) ([]byte, error) {
			value := reflect.NewAt(tagged, row).Elem()
			text, err := json.Marshal(value.Interface())
			if err != nil {
				return dst, fmt.Errorf("the row of the key %+v: %w", value.Field(0).Interface(), err)
			}
			return append(dst, text...), nil
		}
	}
	if f.ParseKey == nil {
		f.ParseKey = func(text string, to mem.Pointer) error { return parseKey(text, reflect.NewAt(key, to)) }
	}
	return f
}

// parseKey reads a key's JSON or, if that is a string, the text of that. key points at a zero value.
func parseKey(text string, key reflect.Value) error {
	data := []byte(text)
	zero, _ := json.Marshal(key.Elem().Interface())
	if bytes.HasPrefix(zero, []byte(`"`)) {
		data, _ = json.Marshal(text)
	} else if text == "null" && string(zero) != text {
		return errors.New("no key is null")
	}
	return json.Unmarshal(data, key.Interface())
}

// jsonTable implements [driver.Table].
type jsonTable struct {
	table  *Table
	name   string
	format Format
}

func (t *jsonTable) Name() string      { return t.name }
func (t *jsonTable) Columns() []string { return t.format.Columns }

func (t *jsonTable) Read(others ...driver.Table) ([]driver.TableRows, error) {
	if len(others) == 0 {
		return []driver.TableRows{jsonRows{t.table.Read(), t}}, nil
	}
	all, tables := []*jsonTable{t}, []*Table{t.table}
	for _, other := range others {
		exposed, ok := other.(*jsonTable)
		if !ok {
			return nil, errors.New("a table is not that of a step")
		}
		all, tables = append(all, exposed), append(tables, exposed.table)
	}
	moment, err := Together(tables...)
	if err != nil {
		return nil, err
	}
	rows := make([]driver.TableRows, len(all))
	for i, exposed := range all {
		snapshot, _ := exposed.table.In(moment)
		rows[i] = jsonRows{snapshot, exposed}
	}
	return rows, nil
}

func (t *jsonTable) Watch(ctx context.Context) iter.Seq2[driver.TableUpdate, error] {
	return func(yield func(driver.TableUpdate, error) bool) {
		for tick, err := range t.table.Watch(ctx) {
			update := driver.TableUpdate{TableRows: jsonRows{tick.Snapshot, t}, Fresh: tick.Fresh, Deleted: t.encode(tick.Deleted()), Inserted: t.encode(tick.Inserted())}
			if !yield(update, err) {
				return
			}
		}
	}
}

func (t *jsonTable) encode(rows iter.Seq[mem.Pointer]) driver.JSONRows {
	return func(yield func([]byte, error) bool) {
		var text []byte
		var err error
		for row := range rows {
			text, err = t.format.AppendRow(text[:0], row)
			if !yield(text, err) {
				return
			}
		}
	}
}

// jsonRows implements [driver.TableRows].
type jsonRows struct {
	Snapshot
	of *jsonTable
}

func (r jsonRows) From(skip int) driver.JSONRows { return r.of.encode(r.Rows(skip)) }

func (r jsonRows) Find(text string) (driver.JSONRows, error) {
	key := r.of.table.keys.Layout().New()
	err := r.of.format.ParseKey(text, key)
	return r.of.encode(r.Snapshot.Find(key)), err
}
