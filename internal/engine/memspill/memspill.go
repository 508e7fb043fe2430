// Package memspill is a [driver.Spill] that is short of memory at a set pace and never touches a disk,
// so that small tests take the paths that large data would.
package memspill

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

type spill struct {
	// shortages gives their count after so many looks.
	shortages func(looks uint64) uint64
	asked     atomic.Uint64
}

// New returns a Spill that reports a new shortage each time that it has been asked so many times.
func New(every int) driver.Spill {
	return &spill{shortages: func(looks uint64) uint64 { return looks / uint64(every) }}
}

// Easing returns a Spill whose shortages come ever more seldom. Each costs as much as the state is large,
// so a steady pace would make a long test quadratic.
func Easing() driver.Spill {
	return &spill{shortages: func(looks uint64) uint64 { return uint64(math.Sqrt(float64(looks))) }}
}

func (s *spill) Shortages() uint64 { return s.shortages(s.asked.Add(1)) }
func (*spill) NewMap() (driver.DiskMap, error) {
	return &orderedMap{index.NewSorted(mem.LayoutOf(reflect.TypeFor[item]()))}, nil
}
func (*spill) NewFile() (driver.DiskFile, error) { return new(file), nil }

type file struct{ bytes.Buffer }

func (f *file) ReadAt(p []byte, at int64) (int, error) {
	return bytes.NewReader(f.Bytes()).ReadAt(p, at)
}

func (f *file) Close() error {
	f.Reset()
	return nil
}

type item struct {
	Key   string
	Value []byte
}

type orderedMap struct{ items index.Sorted }

func (m *orderedMap) at(at index.Cursor) *item { return (*item)(m.items.At(at)) }

func (m *orderedMap) seek(key []byte) (index.Cursor, bool) {
	return m.items.Seek(mem.Pointer(new(string(key))), func(a, b mem.Pointer) int { return strings.Compare(*(*string)(a), *(*string)(b)) })
}

func (m *orderedMap) Get(dst, key []byte) ([]byte, bool, error) {
	at, found := m.seek(key)
	if found {
		dst = append(dst, m.at(at).Value...)
	}
	return dst, found, nil
}

func (m *orderedMap) Set(key, value []byte) error {
	if at, found := m.seek(key); found {
		m.at(at).Value = bytes.Clone(value)
	} else {
		*(*item)(m.items.Insert(at)) = item{string(key), bytes.Clone(value)}
	}
	return nil
}

func (m *orderedMap) Delete(key []byte) error {
	if at, found := m.seek(key); found {
		m.items.Delete(at)
	}
	return nil
}

func (m *orderedMap) DeleteRange(first, end []byte) error {
	for at, _ := m.seek(first); m.before(at, end); at, _ = m.seek(first) {
		m.items.Delete(at)
	}
	return nil
}

func (m *orderedMap) Scan(first, end []byte, visit func(key, value []byte) bool) error {
	for at, _ := m.seek(first); m.before(at, end); at = m.items.Next(at) {
		if item := m.at(at); !visit([]byte(item.Key), item.Value) {
			break
		}
	}
	return nil
}

func (m *orderedMap) before(at index.Cursor, end []byte) bool {
	return m.items.At(at) != nil && m.at(at).Key < string(end)
}
