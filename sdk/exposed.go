package sdk

import (
	"context"
	"iter"

	"github.com/penstock-go/penstock/internal/engine/livetable"
	"github.com/penstock-go/penstock/sdk/coder"
)

// Exposed reads a table of a pipeline that runs in this process: see table.Expose. It is safe for concurrent use, and
// no reader holds the pipeline up. Keys and values that it gives must not be changed.
type Exposed[K, V any] struct {
	table *livetable.Table[KV[K, V]]
	keys  *coder.Coder[K]
}

// Snapshot is a table at one tick. It never changes, and costs nothing to take.
type Snapshot[K, V any] struct {
	rows livetable.Snapshot[KV[K, V]]
	keys *coder.Coder[K]
}

// Read returns the table at the latest tick that the watermark has passed.
func (e *Exposed[K, V]) Read() Snapshot[K, V] { return Snapshot[K, V]{e.table.Read(), e.keys} }

// At returns the tick's last millisecond. It is MinTime before the first tick, when there are no rows, and MaxTime once the
// table is final.
func (s Snapshot[K, V]) At() Time { return s.rows.At }

// Len returns the number of rows.
func (s Snapshot[K, V]) Len() int { return s.rows.Len() }

// Get returns the value of a key, or the least if it has several.
func (s Snapshot[K, V]) Get(key K) (value V, found bool) {
	for row := range s.seek(&key) {
		if s.keys.Equal(&row.Key, &key) {
			return row.Value, true
		}
		break
	}
	return value, false
}

func (s Snapshot[K, V]) seek(key *K) iter.Seq[*KV[K, V]] {
	return s.rows.Seek(func(row *KV[K, V]) bool { return s.keys.Compare(&row.Key, key) < 0 })
}

// All yields the rows in order of key, or in that of [TableFormat].
func (s Snapshot[K, V]) All() iter.Seq2[K, V] { return pairs(s.rows.Rows(0)) }

// From yields the rows in order of key, from the first whose key is not less than the given one.
func (s Snapshot[K, V]) From(key K) iter.Seq2[K, V] { return pairs(s.seek(&key)) }

func pairs[K, V any](rows iter.Seq[*KV[K, V]]) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for row := range rows {
			if !yield(row.Key, row.Value) {
				return
			}
		}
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
func (e *Exposed[K, V]) Watch(ctx context.Context) iter.Seq2[Update[K, V], error] {
	return func(yield func(Update[K, V], error) bool) {
		for tick, err := range e.table.Watch(ctx) {
			update := Update[K, V]{Snapshot: Snapshot[K, V]{tick.Snapshot, e.keys}, Fresh: tick.Fresh}
			for _, change := range tick.Changes {
				for range change.Weight {
					update.Inserted = append(update.Inserted, change.Row)
				}
				for range -change.Weight {
					update.Deleted = append(update.Deleted, change.Row)
				}
			}
			if !yield(update, err) {
				return
			}
		}
	}
}

// AnyExposed is an [Exposed] of any types.
type AnyExposed interface{ history() *livetable.History }

func (e *Exposed[K, V]) history() *livetable.History { return e.table.History }

// Moment is several tables at one tick.
type Moment struct{ tables livetable.Moment }

// ReadTogether returns tables of one pipeline at the latest tick that all of them have reached.
func ReadTogether(tables ...AnyExposed) (Moment, error) {
	histories := make([]*livetable.History, len(tables))
	for i, table := range tables {
		histories[i] = table.history()
	}
	moment, err := livetable.Together(histories...)
	return Moment{moment}, err
}

// In returns the table as a moment has it. It panics if the table was not among those read.
func (e *Exposed[K, V]) In(m Moment) Snapshot[K, V] {
	rows, ok := e.table.In(m.tables)
	if !ok {
		panic("sdk: the table is not among those that ReadTogether was given")
	}
	return Snapshot[K, V]{rows, e.keys}
}
