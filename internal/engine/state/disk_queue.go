package state

import (
	"bytes"
	"encoding/binary"

	"github.com/penstock-go/penstock/sdk/driver"
)

// diskQueue holds items in order of time and then of name, under one prefix of a map on disk.
type diskQueue struct {
	prefix byte
	// first is the least key, or nil if there is none. A scan starts there, past all that was deleted.
	first []byte
	key   []byte
}

const queueHeadSize = 1 + 8

func queuedTime(key []byte) driver.Time { return driver.Time(binary.BigEndian.Uint64(key[1:]) ^ 1<<63) }

// next returns the earliest time, or Done.
func (q *diskQueue) next() driver.Time {
	if q.first == nil {
		return driver.Done
	}
	return queuedTime(q.first)
}

// push replaces an item of the same time and name.
func (q *diskQueue) push(disk driver.DiskMap, t driver.Time, name, value []byte) error {
	q.key = append(binary.BigEndian.AppendUint64(append(q.key[:0], q.prefix), uint64(t)^1<<63), name...)
	if q.first == nil || bytes.Compare(q.key, q.first) < 0 {
		q.first = bytes.Clone(q.key)
	}
	return disk.Set(q.key, value)
}

// pop removes items for as long as take reports true. take must not keep its arguments or use disk.
func (q *diskQueue) pop(disk driver.DiskMap, take func(t driver.Time, name, value []byte) bool) error {
	var taken [][]byte
	from := q.first
	q.first = nil
	err := disk.Scan(from, []byte{q.prefix + 1}, func(key, value []byte) bool {
		if !take(queuedTime(key), key[queueHeadSize:], value) {
			q.first = bytes.Clone(key)
			return false
		}
		taken = append(taken, bytes.Clone(key))
		return true
	})
	for i := 0; i < len(taken) && err == nil; i++ {
		err = disk.Delete(taken[i])
	}
	return err
}
