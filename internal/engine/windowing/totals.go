package windowing

import (
	"github.com/penstock-go/penstock/internal/engine/keytable"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
)

// totals is each key's merge of a shard's slices that start before end. It follows from the slices,
// so it is saved as nothing and built again after a restore.
type totals[K, A any] struct {
	keys            *keytable.Table[K, total[A]]
	merge, subtract func(*A, A)
	end             sdk.Time
	// indexes has, for each slice that is merged, where in keys each of its rows went.
	indexes map[sdk.Time][]int32
	spare   []int32
	// reopened are the slices before end that have been taken out, or are new, because of late rows.
	reopened map[sdk.Time]struct{}
	// stale says that a slice was taken out with no way to subtract it.
	stale bool
}

type total[A any] struct {
	acc A
	// rows counts what is merged into acc, so that a key leaves with its last slice.
	rows int32
}

func newTotals[K, V, A, R any](keys *coder.Coder[K], combiner sdk.Combiner[V, A, R]) totals[K, A] {
	return totals[K, A]{
		keys: keytable.New[K, total[A]](keys), merge: combiner.Merge, subtract: combiner.Subtract, end: 2 * sdk.MinTime,
		indexes: map[sdk.Time][]int32{}, reopened: map[sdk.Time]struct{}{},
	}
}

// MarshalBinary implements encoding.BinaryMarshaler.
func (*totals[K, A]) MarshalBinary() ([]byte, error) { return nil, nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (*totals[K, A]) UnmarshalBinary([]byte) error { return nil }

// reopen must be called before a slice changes.
func (t *totals[K, A]) reopen(start sdk.Time, rows []sdk.KV[K, A]) {
	if t.keys != nil && start < t.end {
		t.remove(start, rows)
		t.reopened[start] = struct{}{}
	}
}

// remove takes a slice out, if it is merged.
func (t *totals[K, A]) remove(start sdk.Time, rows []sdk.KV[K, A]) {
	for i, index := range t.indexes[start] {
		switch sum := t.keys.Value(index); {
		case sum.rows == 1:
			t.keys.Delete(index)
		case t.subtract != nil:
			t.subtract(&sum.acc, rows[i].Value)
			sum.rows--
		default:
			t.stale = true
			sum.rows--
		}
	}
	t.spare = t.indexes[start]
	delete(t.indexes, start)
}

// extend brings the totals up to date, with the slices that start before end.
func (t *totals[K, A]) extend(slices *sdk.Entries[sdk.Time, slice[K, A]], end sdk.Time) {
	if t.stale {
		t.recompute(slices)
	}
	for start := range t.reopened {
		kept, _ := slices.Get(start)
		t.include(start, kept.Rows)
	}
	clear(t.reopened)
	for start, kept := range slices.From(t.end) {
		if start >= end {
			break
		}
		t.include(start, kept.Rows)
	}
	t.end = end
}

func (t *totals[K, A]) include(start sdk.Time, rows []sdk.KV[K, A]) {
	indexes := t.spare[:0]
	if cap(indexes) < len(rows) || cap(indexes) > 4*len(rows) {
		indexes = make([]int32, 0, len(rows)+len(rows)/4)
	}
	indexes = keytable.InsertEach(t.keys, indexes, rows, func(row *sdk.KV[K, A]) *K { return &row.Key })
	for i, index := range indexes {
		sum := t.keys.Value(index)
		t.merge(&sum.acc, rows[i].Value)
		sum.rows++
	}
	t.indexes[start], t.spare = indexes, nil
}

func (t *totals[K, A]) recompute(slices *sdk.Entries[sdk.Time, slice[K, A]]) {
	for index := range t.keys.Indexes() {
		t.keys.Value(index).acc = *new(A)
	}
	for start, kept := range slices.All() {
		if start >= t.end {
			break
		}
		for i, index := range t.indexes[start] {
			t.merge(&t.keys.Value(index).acc, kept.Rows[i].Value)
		}
	}
	t.stale = false
}
