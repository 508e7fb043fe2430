// Package runs groups encoded values by key when they do not fit in memory. Tables are written to one
// file as runs, each sorted by key, and the runs are merged at the end.
//
// A run is a sequence of records. A record is three uvarints (the size of the key, the number of values
// and their size), the key, and the values. A key with many values has many records in a row.
package runs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

// limits bound the memory of a Store. All but fanIn are in bytes.
type limits struct {
	sortedKeys int // a table with more is cut into several runs
	chunk      int // a record ends with the value that takes it this far
	window     int // what is read ahead in each run
	held       int // what a Group keeps in memory
	fanIn      int // the most runs that are read at once
}

// Store is the runs in one file, for one goroutine at a time. After an error it can only be closed.
type Store struct {
	limits
	ctx  context.Context
	file driver.DiskFile
	runs []extent
	// written is the size of the file, which pending is to follow.
	written int64
	pending []byte
}

// An extent is a stretch of the file that holds whole records.
type extent struct{ start, end int64 }

// New returns a Store that owns file. Its calls fail once ctx has ended.
func New(ctx context.Context, file driver.DiskFile) *Store {
	return &Store{limits: limits{sortedKeys: 16 << 20, chunk: 128 << 10, window: 32 << 10, held: 1 << 20, fanIn: 256}, ctx: ctx, file: file}
}

// Close removes the file.
func (s *Store) Close() error { return s.file.Close() }

// Table is entries to be written, numbered from 0.
type Table struct {
	Len       int
	AppendKey func(dst []byte, entry int32) ([]byte, error)
	// Values gives the values of an entry to w. It is the last call for that entry.
	Values func(entry int32, w *Writer)
}

// Write adds the entries of a table.
func (s *Store) Write(t Table) error {
	w := &Writer{store: s}
	keys := sortedKeys{places: make([]place, 0, min(t.Len, s.sortedKeys/minKeyCost+1))}
	var key []byte
	for entry := range int32(t.Len) {
		var err error
		if key, err = t.AppendKey(key[:0], entry); err != nil {
			return err
		}
		keys.add(key, entry)
		if keys.cost() < s.sortedKeys && int(entry) < t.Len-1 {
			continue
		}
		if err := w.writeRun(&keys, t); err != nil {
			return err
		}
		keys.text, keys.places = keys.text[:0], keys.places[:0]
	}
	return nil
}

// minKeyCost keeps short keys from making the places many times as large as the text.
const minKeyCost = 16

// sortedKeys is the keys of one run, each after its size in text.
type sortedKeys struct {
	text   []byte
	places []place
}

type place struct {
	prefix prefix
	start  uint32
	entry  int32
}

// A prefix is the start of a key. It settles most comparisons without a wait for the key's memory.
type prefix struct{ high, low uint64 }

func prefixOf(key []byte) prefix {
	var first [16]byte
	copy(first[:], key)
	return prefix{binary.BigEndian.Uint64(first[:]), binary.BigEndian.Uint64(first[8:])}
}

func (p prefix) before(q prefix) bool { return p.high < q.high || p.high == q.high && p.low < q.low }

func (k *sortedKeys) cost() int { return max(len(k.text), minKeyCost*len(k.places)) }

func (k *sortedKeys) add(key []byte, entry int32) {
	k.places = append(k.places, place{prefixOf(key), uint32(len(k.text)), entry})
	k.text = append(binary.AppendUvarint(k.text, uint64(len(key))), key...)
}

func (k *sortedKeys) at(p place) []byte {
	size, n := binary.Uvarint(k.text[p.start:])
	return k.text[int(p.start)+n:][:size]
}

func (k *sortedKeys) sort() {
	slices.SortFunc(k.places, func(a, b place) int {
		switch {
		case a.prefix == b.prefix:
			return bytes.Compare(k.at(a), k.at(b))
		case a.prefix.before(b.prefix):
			return -1
		}
		return 1
	})
}

// Writer takes the values of one key.
type Writer struct {
	store  *Store
	key    []byte
	values []byte
	count  int
	err    error
}

// Buffer returns what the next value is to be appended to.
func (w *Writer) Buffer() []byte { return w.values }

// Add takes the results of appending one value to Buffer. It reports whether to go on.
func (w *Writer) Add(buffer []byte, err error) bool {
	w.err = cmp.Or(w.err, err)
	if w.err != nil {
		return false
	}
	w.values = buffer
	w.count++
	if len(buffer) >= w.store.chunk {
		w.endRecord()
	}
	return w.err == nil
}

func (w *Writer) endRecord() {
	if w.err == nil && w.count > 0 {
		w.err = w.store.put(w.key, w.count, w.values)
	}
	w.values, w.count = w.values[:0], 0
}

func (w *Writer) writeRun(keys *sortedKeys, t Table) error {
	keys.sort()
	start := w.store.written
	for _, p := range keys.places {
		w.key = keys.at(p)
		t.Values(p.entry, w)
		w.endRecord()
		if w.err != nil {
			return w.err
		}
	}
	return w.store.endRun(start)
}

func (s *Store) put(key []byte, count int, values []byte) error {
	for _, n := range [...]int{len(key), count, len(values)} {
		s.pending = binary.AppendUvarint(s.pending, uint64(n))
	}
	s.pending = append(append(s.pending, key...), values...)
	if len(s.pending) < s.chunk {
		return nil
	}
	return s.flush()
}

func (s *Store) flush() error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if _, err := s.file.Write(s.pending); err != nil {
		return fmt.Errorf("spilling to disk: %w", err)
	}
	s.written, s.pending = s.written+int64(len(s.pending)), s.pending[:0]
	return nil
}

func (s *Store) endRun(start int64) error {
	err := s.flush()
	s.runs, s.pending = append(s.runs, extent{start, s.written}), nil
	return err
}
