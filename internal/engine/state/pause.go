package state

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/sdk/driver"
)

// pauseRows is about how many waiting rows are released between two chances to pause.
const pauseRows = 128

// requeue puts back the timers of one time that a pause has left.
func (s *Store) requeue(left []timerRef, at driver.Time, clock bool) {
	for _, ref := range left {
		s.queue(clock).Add(at, ref)
	}
}

// releaseInParts releases the rows of one due time a few keys at a time, and queues those again that a pause leaves.
func (o *operator) releaseInParts(bucket *timeline.Bucket[*dueRows]) (err error) {
	parts := bucket.Items
	if len(parts) == 1 {
		if parts, err = o.divideByKey(parts[0]); err != nil {
			return err
		}
	}
	for _, part := range parts {
		if o.store.paused {
			o.held.queue.Add(bucket.Time, part)
			continue
		}
		if err := o.release(part, bucket.Time, false); err != nil {
			return err
		}
		o.store.Pausing(part.rows.Len())
	}
	return nil
}

// divideByKey keeps the rows of each key together, and in their order.
func (o *operator) divideByKey(all *dueRows) ([]*dueRows, error) {
	rowsOf := make([][]int32, all.rows.Len()/pauseRows)
	if len(rowsOf) < 2 {
		return []*dueRows{all}, nil
	}
	hashes, err := o.ctx.Node().Hash(all.rows, nil)
	if err != nil {
		return nil, err
	}
	for row, hash := range hashes {
		part := hash % uint32(len(rowsOf))
		rowsOf[part] = append(rowsOf[part], int32(row))
	}
	var parts []*dueRows
	for _, rows := range rowsOf {
		if len(rows) == 0 {
			continue
		}
		saved, _ := slices.BinarySearch(rows, int32(len(all.serials)))
		part := &dueRows{rows: batch.New(o.held.typ)}
		for _, row := range rows[:saved] {
			part.serials = append(part.serials, all.serials[row])
		}
		part.rows.Gather(all.rows, rows)
		parts = append(parts, part)
	}
	return parts, nil
}
