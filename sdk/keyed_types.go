package sdk

import (
	"errors"
	"iter"

	"github.com/penstock-go/penstock/internal/engine/keytable"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/driver"
)

// keyedCode is all of a Keyed operator that depends on its types, so that the rest is compiled only once.
type keyedCode struct {
	// open sets up the user's functions, and those below that call them. Each of these may be nil.
	open       func() error
	process    func(rows driver.Batch, row int) error
	processDue func(rows driver.Batch, group []int32) error
	onTimer    func(Timer) error
	teardown   func() error

	newCells func() cells

	// These work on the current key.
	appendKey   func(dst []byte) (_ []byte, hash uint32, _ error)
	appendState func(dst []byte) ([]byte, error)
	decodeState func(src []byte) (rest []byte, err error)
	clearState  func()
	// forgetKey lets go of the table that the last current key was in.
	forgetKey func()

	// These work on rows of the input.
	compareValues  func(rows driver.Batch, i, j int32) int
	appendRowKey   func(dst []byte, rows driver.Batch, row int) (_ []byte, hash uint32, _ error)
	appendRowValue func(dst []byte, rows driver.Batch, row int) ([]byte, error)
	// decodeRowKey adds a row, and decodeRowValue completes it.
	decodeRowKey, decodeRowValue func(rows driver.Batch, src []byte) (rest []byte, err error)
}

// cells is the keys of one window, each with an index.
type cells struct {
	// insert and decode add the key if it is new.
	insert func(rows driver.Batch, row int) int32
	// insertEach is insert for the rows from start to before end, which overlaps their cache misses.
	insertEach func(rows driver.Batch, start, end int, reuse []int32) []int32
	decode     func(src []byte) (index int32, rest []byte, err error)
	// visit points the user's Key at an entry, so it must not be called during a call of user code.
	visit   func(index int32) *keyCell
	remove  func(index int32)
	indexes iter.Seq[int32]
	len     func() int
}

// typedCell keeps a key's state beside the rest, so that one cache miss finds both.
type typedCell[S any] struct {
	state S
	cell  keyCell
}

func cellsOf[K, V, S any](keys *coder.Coder[K], current *Key[K, S]) cells {
	table := keytable.New[K, typedCell[S]](keys)
	return cells{
		insert: func(rows driver.Batch, row int) int32 { return table.Insert(&rows.(*batch[KV[K, V]]).values[row].Key) },
		insertEach: func(rows driver.Batch, start, end int, reuse []int32) []int32 {
			return keytable.InsertEach(table, reuse, rows.(*batch[KV[K, V]]).values[start:end], func(row *KV[K, V]) *K { return &row.Key })
		},
		decode: func(src []byte) (int32, []byte, error) {
			key := new(K)
			rest, err := keys.Decode(src, key)
			return table.Insert(key), rest, err
		},
		visit: func(index int32) *keyCell {
			entry := table.Value(index)
			current.key, current.state = table.Key(index), &entry.state
			return &entry.cell
		},
		remove:  table.Delete,
		indexes: table.Indexes(),
		len:     table.Len,
	}
}

func bindKeyed[K, V, S, Out any](store *keyedStore, keys *coder.Coder[K], values *coder.Coder[V], states *coder.Coder[S], setup func(*Context) (KeyedFn[K, V, S, Out], error)) *keyedCode {
	ctx, hash := store.ctx, keyHasher(keys)
	key, out := &Key[K, S]{store: store}, newEmitter[Out](ctx, 0)
	code := &keyedCode{
		newCells: func() cells { return cellsOf[K, V](keys, key) },
		appendKey: func(dst []byte) ([]byte, uint32, error) {
			dst, err := keys.AppendCanonical(dst, key.key)
			return dst, hash(key.key), err
		},
		appendState: func(dst []byte) ([]byte, error) { return states.Append(dst, key.state) },
		decodeState: func(src []byte) ([]byte, error) { return states.Decode(src, key.state) },
		clearState:  key.Clear,
		forgetKey:   func() { key.key, key.state = nil, nil },
		compareValues: func(rows driver.Batch, i, j int32) int {
			all := rows.(*batch[KV[K, V]]).values
			return values.Compare(&all[i].Value, &all[j].Value)
		},
		appendRowKey: func(dst []byte, rows driver.Batch, row int) ([]byte, uint32, error) {
			key := &rows.(*batch[KV[K, V]]).values[row].Key
			dst, err := keys.AppendCanonical(dst, key)
			return dst, hash(key), err
		},
		appendRowValue: func(dst []byte, rows driver.Batch, row int) ([]byte, error) {
			return values.Append(dst, &rows.(*batch[KV[K, V]]).values[row].Value)
		},
		decodeRowKey: func(rows driver.Batch, src []byte) ([]byte, error) {
			b := rows.(*batch[KV[K, V]])
			b.values = append(b.values, KV[K, V]{})
			return keys.Decode(src, &b.values[len(b.values)-1].Key)
		},
		decodeRowValue: func(rows driver.Batch, src []byte) ([]byte, error) {
			all := rows.(*batch[KV[K, V]]).values
			return values.Decode(src, &all[len(all)-1].Value)
		},
	}
	code.open = func() error {
		fn, err := setup(ctx)
		if err != nil {
			return err
		}
		if code.teardown = fn.Teardown; (fn.Process == nil) == (fn.ProcessDue == nil) {
			return errProcessOrDue
		}
		if fn.Process != nil {
			code.process = func(rows driver.Batch, row int) error {
				element := &rows.(*batch[KV[K, V]]).values[row]
				if err := fn.Process(ctx, key, element.Value, out); err != nil {
					return Reject(ctx, *element, err)
				}
				return nil
			}
		} else {
			var due []V
			code.processDue = func(rows driver.Batch, group []int32) error {
				all := rows.(*batch[KV[K, V]]).values
				if due = due[:0]; cap(due) > maxIdleRows {
					due = nil
				}
				for _, row := range group {
					due = append(due, all[row].Value)
				}
				err := fn.ProcessDue(ctx, key, due, out)
				clear(due)
				return err
			}
		}
		if fn.OnTimer != nil {
			code.onTimer = func(fired Timer) error {
				if err := fn.OnTimer(ctx, key, fired, out); err != nil {
					return Reject(ctx, KV[K, Timer]{*key.key, fired}, err)
				}
				return nil
			}
		}
		return nil
	}
	return code
}

var errProcessOrDue = errors.New("a KeyedFn needs either Process or ProcessDue")
