package scratch

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
)

const (
	batchBytes = 64 << 10

	// shortRange is the most keys, live or deleted, of a range that is deleted key by key.
	shortRange = 256
)

// diskMap is the keys of the database that start with its number.
type diskMap struct {
	space      *Space
	db         *database
	prefix     int
	first, end []byte // start with the prefix
	pending    pebble.Batch
}

func newDiskMap(s *Space, number uint64) *diskMap {
	prefix := binary.AppendUvarint(nil, number)
	return &diskMap{space: s, db: s.db, prefix: len(prefix), first: prefix, end: bytes.Clone(prefix)}
}

// stored returns a key as the database has it, until the next call.
func (m *diskMap) stored(key []byte) []byte {
	m.first = append(m.first[:m.prefix], key...)
	return m.first
}

func (m *diskMap) Get(dst, key []byte) (value []byte, found bool, err error) {
	key = m.stored(key)
	if !m.db.everSet.mayHave(key) {
		return dst, false, nil
	}
	if err := m.flush(); err != nil {
		return dst, false, m.space.explain(err)
	}
	value, found, err = m.db.Get(dst, key)
	return value, found, m.space.explain(err)
}

func (m *diskMap) Set(key, value []byte) error {
	key = m.stored(key)
	m.db.everSet.add(key)
	return m.wrote(m.pending.Set(key, value, nil))
}

func (m *diskMap) Delete(key []byte) error { return m.wrote(m.pending.Delete(m.stored(key), nil)) }

func (m *diskMap) DeleteRange(first, end []byte) error {
	var long bool
	var deleteErr error
	err := m.readRange(first, end, func(iter *pebble.Iterator) {
		for ok := iter.First(); ; ok = iter.Next() {
			long = iter.Stats().ForwardStepCount[pebble.InternalIterCall] > shortRange
			if long || !ok {
				return
			}
			deleteErr = cmp.Or(deleteErr, m.pending.Delete(iter.Key(), nil))
		}
	})
	if err != nil || !long {
		return cmp.Or(err, m.wrote(deleteErr))
	}
	return m.space.explain(cmp.Or(m.pending.DeleteRange(m.first, m.end, nil), m.flush(), m.db.rangeDeleted()))
}

func (m *diskMap) Scan(first, end []byte, visit func(key, value []byte) bool) error {
	return m.readRange(first, end, func(iter *pebble.Iterator) {
		for ok := iter.First(); ok && visit(iter.Key()[m.prefix:], iter.Value()); {
			ok = iter.Next()
		}
	})
}

func (m *diskMap) readRange(first, end []byte, read func(*pebble.Iterator)) error {
	if bytes.Compare(first, end) >= 0 {
		return nil
	}
	if err := m.flush(); err != nil {
		return m.space.explain(err)
	}
	m.end = append(m.end[:m.prefix], end...)
	return m.space.explain(m.db.Read(&pebble.IterOptions{LowerBound: m.stored(first), UpperBound: m.end}, read))
}

func (m *diskMap) wrote(err error) error {
	if err == nil && m.pending.Len() >= batchBytes {
		err = m.flush()
	}
	return m.space.explain(err)
}

func (m *diskMap) flush() error {
	if m.pending.Empty() {
		return nil
	}
	defer m.pending.Reset()
	return m.db.Apply(&m.pending, pebble.NoSync)
}
