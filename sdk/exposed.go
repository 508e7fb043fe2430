package sdk

import (
	"context"
	"iter"

	"github.com/penstock-go/penstock/internal/engine/livetable"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Exposed reads a table of a pipeline that runs in this process: see table.Expose. It is safe for concurrent use, and
// no reader holds the pipeline up. Keys and values that it gives must not be changed.
type Exposed[K, V any] livetable.Table

// Snapshot is a table at one tick. It never changes, and costs nothing to take.
type Snapshot[K, V any] livetable.Snapshot

// Read returns the table at the latest tick that the watermark has passed.
func (e *Exposed[K, V]) Read() Snapshot[K, V] {
	return Snapshot[K, V]((*livetable.Table)(e).Read())
}

// At returns the tick's last millisecond. It is MinTime before the first tick, when there are no rows, and MaxTime once the
// table is final.
func (s Snapshot[K, V]) At() Time {
	return livetable.Snapshot(s).At()
}

// Len returns the number of rows.
func (s Snapshot[K, V]) Len() int {
	return livetable.Snapshot(s).Len()
}

// Get returns the value of a key, or the least if it has several.
func (s Snapshot[K, V]) Get(key K) (value V, found bool) {
	if row := livetable.Snapshot(s).Get(mem.Pointer(&key)); row != nil {
		return (*KV[K, V])(row).Value, true
	}
	return value, false
}

// All yields the rows in order of key, or in that of [TableFormat].
func (s Snapshot[K, V]) All() iter.Seq2[K, V] {
	return pairs[K, V](livetable.Snapshot(s).Rows(0))
}

// From yields the rows in order of key, from the first whose key is not less than the given one.
func (s Snapshot[K, V]) From(key K) iter.Seq2[K, V] {
	return pairs[K, V](livetable.Snapshot(s).From(mem.Pointer(&key)))
}

//go:noinline
func pairs[K, V any](rows iter.Seq[mem.Pointer]) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		rows(func(row mem.Pointer) bool { return yield((*KV[K, V])(row).Key, (*KV[K, V])(row).Value) })
	}
}

// Update is a table after a tick, with the net change.
type Update[K, V any] struct {
	Snapshot[K, V]
	// Fresh says that the snapshot replaces all that came before, as at first and after the job has gone back to a
	// checkpoint. There are no changes then.
	Fresh             bool
	Deleted, Inserted []KV[K, V]
}

var (
	// ErrTooSlow ends a watch that has more than 100,000 changes waiting when another tick comes.
	ErrTooSlow = livetable.ErrTooSlow
	// ErrApart is the error of [ReadTogether] while one table is more than about 260,000 changes ahead of another, or has resumed ahead of it.
	ErrApart = livetable.ErrApart
)

// Watch yields the table as it is, and then each tick that changes it. It ends when the table is final, and otherwise
// with the error of ctx or [ErrTooSlow].
//
//go:noinline
func (e *Exposed[K, V]) Watch(ctx context.Context) iter.Seq2[Update[K, V], error] {
	return func(yield func(Update[K, V], error) bool) {
		(*livetable.Table)(e).Watch(ctx)(func(tick livetable.Update, err error) bool {
			update := Update[K, V]{Snapshot: Snapshot[K, V](tick.Snapshot), Fresh: tick.Fresh}
			for _, change := range tick.Changes {
				for range change.Weight {
					update.Inserted = append(update.Inserted, *(*KV[K, V])(change.Row))
				}
				for range -change.Weight {
					update.Deleted = append(update.Deleted, *(*KV[K, V])(change.Row))
				}
			}
			return yield(update, err)
		})
	}
}

// AnyExposed is an [Exposed] of any types.
type AnyExposed interface{ engine() *livetable.Table }

func (e *Exposed[K, V]) engine() *livetable.Table { return (*livetable.Table)(e) }

// Moment is several tables at one tick.
type Moment struct{ tables livetable.Moment }

// ReadTogether returns tables of one pipeline at the latest tick that all of them have reached.
func ReadTogether(tables ...AnyExposed) (Moment, error) {
	plain := make([]*livetable.Table, len(tables))
	for i, table := range tables {
		plain[i] = table.engine()
	}
	moment, err := livetable.Together(plain...)
	return Moment{moment}, err
}

// In returns the table as a moment has it. It panics if the table was not among those read.
func (e *Exposed[K, V]) In(m Moment) Snapshot[K, V] {
	rows, ok := (*livetable.Table)(e).In(m.tables)
	if !ok {
		panic("sdk: the table is not among those that ReadTogether was given")
	}
	return Snapshot[K, V](rows)
}

// TableFormat is an option that says how an exposed table is served. Without it a row is {"key":…,"value":…}, by encoding/json,
// and a key is given as its JSON or, if that is a string, as the text of that.
type TableFormat[K, V any] struct {
	// AppendRow appends a row as an object of JSON, which has the fields in Columns.
	AppendRow func(dst []byte, key K, value V) ([]byte, error)
	Columns   []string
	ParseKey  func(text string) (K, error)
	// Compare sets another order of the rows than that of their keys, for which the table keeps a second index.
	Compare func(a, b KV[K, V]) int
}

// OptionName implements Option.
func (TableFormat[K, V]) OptionName() string { return "TableFormat, with these types," }
