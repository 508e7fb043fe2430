package lower

import (
	"fmt"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"

	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// elementBytes is the size at which the blocks for one key group leave as an element.
	elementBytes = 256 << 10
	// maxBlockBytes is the size from which a batch is cut into several blocks, since engines limit an element.
	maxBlockBytes = 4 << 20
	// outboxBytes bounds what an exit holds for all its key groups.
	outboxBytes = 16 << 20
	// maxSpareParcels bounds the buffers that it keeps for reuse.
	maxSpareParcels = 16
)

// parcel is the blocks that wait for one key group.
type parcel struct {
	blocks []byte
	due    driver.Time
}

// outbox encodes the rows that leave a task by one exit.
type outbox struct {
	exit
	task  *task
	index int
	// parcels are indexed by key group, and held is their size.
	parcels []parcel
	held    int
	// spare are the buffers of parcels that have been sent. The engine has copied an element when emit returns.
	spare [][]byte

	selected driver.Batch
	hashes   []uint32
	byGroup  [][]int32
}

func newOutbox(t *task, index int) *outbox {
	o := &outbox{exit: t.exits[index], task: t, index: index}
	groups := 1
	if o.step != nil && o.step.Hash != nil {
		groups = t.job.groups(o.step)
	}
	o.parcels, o.byGroup, o.selected = make([]parcel, groups), make([][]int32, groups), o.collections()[0].NewBatch()
	return o
}

// collections returns those whose rows take the exit.
func (o *outbox) collections() []*driver.Collection {
	if o.view != nil {
		return []*driver.Collection{o.view}
	}
	return o.step.Inputs
}

func (o *outbox) receive(rows driver.Batch) error {
	switch {
	case o.step != nil && o.step.Hash != nil:
		return o.addByKey(rows)
	case o.step != nil && o.step.Kind == driver.Source:
		return o.sendEach(rows)
	}
	return o.add(0, rows)
}

func (o *outbox) addByKey(rows driver.Batch) (err error) {
	if o.hashes, err = o.step.Hash(rows, o.hashes[:0]); err != nil {
		return err
	}
	for row, hash := range o.hashes {
		group := driver.Owner(hash, len(o.byGroup))
		o.byGroup[group] = append(o.byGroup[group], int32(row))
	}
	for _, hash := range o.hashes {
		group := driver.Owner(hash, len(o.byGroup))
		if len(o.byGroup[group]) == 0 {
			continue
		}
		if err := o.addRows(group, rows, o.byGroup[group]); err != nil {
			return err
		}
		o.byGroup[group] = o.byGroup[group][:0]
	}
	return nil
}

// sendEach makes an element of each split, so that the engine can share them out.
func (o *outbox) sendEach(splits driver.Batch) error {
	for row := range splits.Len() {
		if err := o.addRows(0, splits, []int32{int32(row)}); err != nil {
			return err
		}
		o.send(0)
	}
	return nil
}

func (o *outbox) addRows(group int, from driver.Batch, rows []int32) error {
	defer o.selected.Reset()
	o.selected.Gather(from, rows)
	return o.add(group, o.selected)
}

func (o *outbox) add(group int, rows driver.Batch) (err error) {
	p := &o.parcels[group]
	before := len(p.blocks)
	if before == 0 {
		p.due = driver.MaxTime
		if last := len(o.spare) - 1; last >= 0 && p.blocks == nil {
			p.blocks, o.spare = o.spare[last], o.spare[:last]
		}
	}
	if p.blocks, err = rows.Encode(p.blocks); err != nil {
		of := o.collections()[0]
		return of.Producer.Wrap(fmt.Errorf("encoding an element of type %s: %w", of.Type, err))
	}
	if size := len(p.blocks) - before; size > maxBlockBytes && rows.Len() > 1 {
		p.blocks = p.blocks[:before]
		return inPieces(o.collections()[0], rows, size, func(piece driver.Batch) error { return o.add(group, piece) })
	}
	p.due = min(p.due, rows.Stamps().EarliestDue())
	o.held += len(p.blocks) - before
	if o.held >= outboxBytes {
		o.sendAll()
	} else if len(p.blocks) >= elementBytes {
		o.send(group)
	}
	return nil
}

// inPieces gives add the rows of a batch of that encoded size in smaller batches.
func inPieces(of *driver.Collection, rows driver.Batch, size int, add driver.Receiver) error {
	all := make([]int32, rows.Len())
	for row := range all {
		all[row] = int32(row)
	}
	piece := of.NewBatch()
	for some := range slices.Chunk(all, max(rows.Len()*elementBytes/size, 1)) {
		piece.Gather(rows, some)
		if err := add(piece); err != nil {
			return err
		}
		piece.Reset()
	}
	return nil
}

func (o *outbox) send(group int) {
	p := o.parcels[group]
	if len(p.blocks) == 0 {
		return
	}
	o.parcels[group], o.held = parcel{}, o.held-len(p.blocks)
	// Bounded rows may be stamped anew anywhere, so they hold the watermark at its start until all have passed.
	// That is Beam's start and not MinTime, at which Prism would take a side input that is under way for complete.
	at := beam.EventTime(p.due)
	if o.task.root.Bounded() {
		at = mtime.MinTimestamp
	} else if o.step != nil {
		// The engine's watermark may be further on in the tick than that of the step.
		at = beam.EventTime(o.step.Awaits(p.due))
	}
	key := address(o.index, group)
	if o.view != nil {
		key |= viewKey(o.view)
	}
	o.task.send(at, key, p.blocks)
	if len(o.spare) < maxSpareParcels && cap(p.blocks) <= maxBlockBytes {
		o.spare = append(o.spare, p.blocks[:0])
	}
}

func (o *outbox) sendAll() {
	for group := range o.parcels {
		o.send(group)
	}
}
