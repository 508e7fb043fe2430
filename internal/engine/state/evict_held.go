package state

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Held rows go to disk in partitions by key, so that those of one time can come back a few partitions
// at once, and each key still has all its rows together.
const (
	heldPartitions = 1 << 10
	// heldSortedTogether rows are sorted into partitions at once.
	heldSortedTogether = 1 << 18
	// Partitions come back until they have heldFetchBytes, and one that goes on to twice that is sorted.
	heldFetchBytes = 1 << 19
)

func (o *operator) spillHeld() error {
	h := &o.held
	for h.queue.Len() > 0 {
		bucket := h.queue.Pop()
		if err := o.spillRows(bucket.Items[0], nil, bucket.Time); err != nil {
			return err
		}
	}
	*h = heldRows{typ: h.typ, unsaved: h.unsaved, serial: h.serial}
	return nil
}

// spillRows writes the given rows, or all for nil.
func (o *operator) spillRows(held *dueRows, rows []int32, due driver.Time) error {
	if err := o.store.openDisk(); err != nil {
		return err
	}
	hashes, err := o.ctx.Node().Hash(held.rows, nil)
	if err != nil {
		return err
	}
	if rows == nil {
		rows = make([]int32, len(hashes))
		for row := range rows {
			rows[row] = int32(row)
		}
	}
	partition := func(row int32) uint16 { return uint16(hashes[row] % heldPartitions) }
	block := batch.New(o.held.typ)
	for rows := range slices.Chunk(rows, heldSortedTogether) {
		slices.SortFunc(rows, func(a, b int32) int { return cmp.Or(cmp.Compare(partition(a), partition(b)), cmp.Compare(a, b)) })
		for len(rows) > 0 {
			n := 1
			for n < min(len(rows), o.store.disk.blocks.Rows()) && partition(rows[n]) == partition(rows[0]) {
				n++
			}
			if err := o.spillBlock(block, held, rows[:n], partition(rows[0]), due); err != nil {
				return err
			}
			rows = rows[n:]
		}
	}
	return nil
}

// spillBlock writes the rows and then their serials, with 0 for none.
func (o *operator) spillBlock(block *batch.Batch, held *dueRows, rows []int32, partition uint16, due driver.Time) (err error) {
	disk := &o.store.disk
	block.Reset()
	block.Gather(held.rows, rows)
	if disk.value, err = block.Encode(disk.value[:0]); err != nil {
		return err
	}
	disk.blocks.Note(len(rows), len(disk.value))
	for _, row := range rows {
		var serial uint64
		if int(row) < len(held.serials) {
			serial = held.serials[row]
		}
		disk.value = binary.AppendUvarint(disk.value, serial)
	}
	disk.names++
	disk.key = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(disk.key[:0], partition), uint64(disk.names))
	return disk.held.push(disk, due, disk.key, disk.value)
}

// releaseFromDisk hands over some of the rows that are due at a time.
func (o *operator) releaseFromDisk(due driver.Time) error {
	if o.held.queue.Next() == due {
		if err := o.spillRows(o.held.queue.Pop().Items[0], nil, due); err != nil {
			return err
		}
	}
	held, cut, err := o.fetchHeld(due, heldFetchBytes)
	if err != nil {
		return err
	} else if !cut {
		return o.release(held, due, false)
	}
	sorted := spool.New(o.ctx, o.held.typ, o.byKey(due))
	defer sorted.Close()
	for {
		if err := cmp.Or(o.forgetSaved(held), o.proceed()); err != nil {
			return err
		}
		sorted.AddAll(held.rows)
		if !cut {
			return o.releaseSorted(sorted.Read(), due)
		}
		if held, cut, err = o.fetchHeld(due, 1); err != nil {
			return err
		}
	}
}

// fetchHeld takes partitions from disk until it has so many bytes. cut says that it has had to leave a part of the last one.
func (o *operator) fetchHeld(due driver.Time, bytes int) (held *dueRows, cut bool, err error) {
	disk, r, shortages := &o.store.disk, new(wire.Reader), spool.ShortagesFrom(o.ctx)
	held = &dueRows{rows: batch.New(o.held.typ)}
	size, last := 0, uint16(0)
	err = disk.held.pop(disk, func(t driver.Time, name, value []byte) bool {
		partition := binary.BigEndian.Uint16(name)
		if t != due || size >= bytes && partition != last {
			return false
		}
		if size > 0 && partition == last && (size >= 2*heldFetchBytes || shortages.New()) {
			cut = true
			return false
		}
		size, last, r.Rest = size+len(value), partition, value
		for r.Read(held.rows.Decode); len(r.Rest) > 0; {
			held.serials = append(held.serials, r.Uvarint())
		}
		return r.Err == nil
	})
	r.Fail(err)
	return held, cut, r.Err
}

// leaveOnDisk is for a release that finds memory short. The rows that it has left come back from disk.
func (o *operator) leaveOnDisk(rows *batch.Batch, left []int32, due driver.Time) error {
	if err := o.spillRows(&dueRows{rows: rows}, left, due); err != nil {
		return err
	}
	return o.evict()
}
