// Package untyped lets a connector be compiled once, and not again for each type of record that a program reads or writes.
//
// The connector writes an ordinary sdk.Source of [Record], and tells [Read] the true type. Its readers never call
// Fetch.Add. They fill in values of the true type where [Rows] has room for them, or call [Add] from typed code.
package untyped

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/sdk"
)

// Record stands for the type of a source's records. There are no values of it.
type Record struct{}

// Fetch is the fetch of a reader of [Record].
type Fetch = sdk.Fetch[Record]

// Read is sdk.Read for records of type elem.
func Read[S, P any](p *sdk.Pipeline, elem reflect.Type, src sdk.Source[S, P, Record], opts []sdk.Option) graph.Collection {
	return graph.Collection(sdk.Read(p, src, graph.With(opts, source.RecordType{Type: elem})...))
}

// ReadEach is sdk.ReadEach for records of type elem.
func ReadEach[S, P any](splits sdk.PCollection[S], elem reflect.Type, src sdk.Source[S, P, Record], opts []sdk.Option) graph.Collection {
	return graph.Collection(sdk.ReadEach(splits, src, graph.With(opts, source.RecordType{Type: elem})...))
}

// Rows returns the records that a fetch has so far.
func Rows(fetch *Fetch) *batch.Batch { return (*source.Fetch)(fetch).Rows() }

// Room returns how many more records would make a fetch full.
func Room(fetch *Fetch) int { return (*source.Fetch)(fetch).Room() }

// Add adds a record. It panics if T is not the true type.
func Add[T any](fetch *Fetch, v T) {
	records := Rows(fetch).Typed().(*[]T)
	*records = append(*records, v)
}

// StampLast gives the record that has just been added its event time, as Fetch.AddAt does.
func StampLast(fetch *Fetch, t sdk.Time) { (*source.Fetch)(fetch).StampLast(t) }

// AddCopy adds a shallow copy of *v, which has the true type.
func AddCopy(fetch *Fetch, v mem.Pointer) {
	rows := Rows(fetch)
	rows.Type().Layout().Copy(rows.Push(), v)
}
