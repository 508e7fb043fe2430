package sdk

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

// sampledKeys bounds the work of counting the entries of sorted maps.
const sampledKeys = 2048

func (o *keyedOperator) Size() driver.StateSize {
	size, sampled := driver.StateSize{Spilled: o.store.disk.DiskMap != nil, Next: o.next()}, int64(0)
	for _, table := range o.store.tables {
		if !table.inMemory() {
			continue
		}
		size.Keys += int64(table.cells.len())
		for index := range table.cells.indexes {
			if len(o.maps) == 0 || sampled == sampledKeys {
				break
			}
			sampled++
			for _, data := range table.cells.visit(index).maps() {
				if data != nil {
					size.Entries += int64(data.len())
				}
			}
		}
	}
	o.code.forgetKey()
	size.Entries = size.Entries * size.Keys / max(sampled, 1)
	for bucket := range o.held.queue.Buckets() {
		size.Waiting += int64(bucket.Items[0].rows.Len())
	}
	return size
}

func (o *groupOperator) Size() driver.StateSize {
	return driver.StateSize{Keys: int64(o.code.len()), Spilled: o.spilled != nil, Next: driver.Done}
}

func (o *parDoOperator) Size() driver.StateSize {
	if o.code.held == nil {
		return driver.StateSize{Next: driver.Done}
	}
	rows, next := o.code.held()
	return driver.StateSize{Waiting: int64(rows), Next: min(next, driver.Done)}
}

func (s *streamSeat[S, P, T]) Splits(most int) ([]driver.SplitState, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, all := s.clock.Now(), slices.Concat(s.open, s.unopened[:min(most, len(s.unopened))])
	holds := func(split *streamSplit[S, P, T]) Time {
		if s.idle(split, now) {
			return driver.Done
		}
		return split.watermark
	}
	slices.SortStableFunc(all, func(a, b *streamSplit[S, P, T]) int { return cmp.Compare(holds(a), holds(b)) })
	states := make([]driver.SplitState, min(most, len(all)))
	for i, split := range all[:len(states)] {
		states[i] = driver.SplitState{
			Name: fmt.Sprintf("%+v", split.split), Watermark: split.watermark, Open: split.reader != nil, CaughtUp: split.caughtUp, Idle: s.idle(split, now),
		}
		if s.spec.byArrival() {
			states[i].Watermark = s.watermark
		}
		if states[i].Open {
			states[i].Quiet = now.Sub(split.lastNews)
		}
	}
	return states, len(s.open) + len(s.unopened)
}
