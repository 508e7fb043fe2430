package agg

import (
	"reflect"
	"sort"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// queueHead is the start of the saved struct of a [SliceQueue]. The accumulator Back follows it.
type queueHead struct {
	// slices are pairs of a start and an accumulator, in order of start. Each of the first summed also holds those after it among these.
	slices mem.Slice
	summed int
	// Back holds the slices from summed up to taken. Those after that are in no window that has closed.
	taken int
}

// SliceQueue works on the slices of one key at a time, which it keeps as a queue made of two stacks. A window then costs a few
// merges on average, however many slices it has and whether or not they can be subtracted. It is for one task.
type SliceQueue struct {
	*queueHead
	merge         func(acc, other mem.Pointer)
	slice, acc    *mem.Layout
	accAt, backAt uintptr
	whole         mem.Pointer
}

// SliceQueueOf returns the type of a key's state, for accumulators of a type.
func SliceQueueOf(acc reflect.Type) reflect.Type {
	slice, count := mem.StructOf(mem.Field{Name: "Time", Type: reflect.TypeFor[driver.Time]()}, mem.Field{Name: "Value", Type: acc}), reflect.TypeFor[int]()
	return mem.StructOf(mem.Field{Name: "Slices", Type: reflect.SliceOf(slice)}, mem.Field{Name: "Summed", Type: count},
		mem.Field{Name: "Taken", Type: count}, mem.Field{Name: "Back", Type: acc})
}

// NewSliceQueue returns a queue of c's accumulators. It needs [SliceQueue.Enter] before it is used.
func NewSliceQueue(c Combiner) *SliceQueue {
	saved, acc := SliceQueueOf(c.Acc), mem.LayoutOf(c.Acc)
	slice := saved.Field(0).Type.Elem()
	return &SliceQueue{merge: c.Merge, slice: mem.LayoutOf(slice), acc: acc, accAt: slice.Field(1).Offset, backAt: saved.Field(3).Offset, whole: acc.New()}
}

// Enter makes q work on the state of a key.
func (q *SliceQueue) Enter(state mem.Pointer) { q.queueHead = (*queueHead)(state) }

// Len returns the number of slices.
func (q *SliceQueue) Len() int { return q.slices.Len() }

// Start returns the start of slice i.
func (q *SliceQueue) Start(i int) driver.Time { return *(*driver.Time)(q.slice.View(&q.slices).At(i)) }

func (q *SliceQueue) at(i int) mem.Pointer { return mem.Add(q.slice.View(&q.slices).At(i), q.accAt) }
func (q *SliceQueue) back() mem.Pointer    { return mem.Add(mem.Pointer(q.queueHead), q.backAt) }

// Add merges an accumulator into the slice with a start.
func (q *SliceQueue) Add(start driver.Time, acc mem.Pointer) {
	i := q.place(start)
	q.merge(q.at(i), acc)
	// Only a change that has missed a window finds its slice in a stack.
	for earlier := 0; i < q.summed && earlier < i; earlier++ {
		q.merge(q.at(earlier), acc)
	}
	if q.summed <= i && i < q.taken {
		q.merge(q.back(), acc)
	}
}

// place returns where the slice with a start is, and adds it if it is not there.
func (q *SliceQueue) place(start driver.Time) int {
	i := q.Len()
	if i > 0 && q.Start(i-1) >= start {
		i = sort.Search(i, func(i int) bool { return q.Start(i) >= start })
		if q.Start(i) == start {
			return i
		}
	}
	*(*driver.Time)(q.slice.Insert(&q.slices, i)) = start
	if i < q.taken {
		q.taken++
	}
	if i < q.summed {
		q.summed++
		q.merge(q.at(i), q.at(i+1))
	}
	return i
}

// Drop removes the first n slices.
func (q *SliceQueue) Drop(n int) {
	for range n {
		q.slice.Delete(&q.slices, 0)
	}
	q.summed, q.taken = q.summed-n, max(q.taken-n, 0)
	if q.summed >= 0 {
		return
	}
	// Back holds a slice that has gone, so the rest of its slices become the front stack.
	q.summed = q.taken
	q.acc.Clear(q.back())
	for i := q.summed - 2; i >= 0; i-- {
		q.merge(q.at(i), q.at(i+1))
	}
}

// Sum returns the merge of the first slices, as far as inWindow accepts their starts. It must accept all that it has
// accepted before. The result is valid until the next call.
func (q *SliceQueue) Sum(inWindow func(start driver.Time) bool) mem.Pointer {
	for ; q.taken < q.Len() && inWindow(q.Start(q.taken)); q.taken++ {
		q.merge(q.back(), q.at(q.taken))
	}
	if q.summed == 0 {
		return q.back()
	}
	q.acc.Clear(q.whole)
	q.merge(q.whole, q.at(0))
	q.merge(q.whole, q.back())
	return q.whole
}
