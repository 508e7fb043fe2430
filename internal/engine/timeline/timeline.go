// Package timeline is a priority queue for many items that share few times.
package timeline

import (
	"container/heap"
	"iter"

	"github.com/penstock-go/penstock/sdk/driver"
)

// maxSpare bounds the emptied buckets kept for reuse.
const maxSpare = 64

// Bucket holds the items of one time, in the order in which they were added.
type Bucket[T any] struct {
	Time  driver.Time
	Items []T
}

// Queue holds items by time. The zero value is empty.
type Queue[T any] struct {
	byTime map[driver.Time]*Bucket[T]
	order  bucketHeap[T]
	recent *Bucket[T]
	spare  []*Bucket[T]
	items  int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.items }

// Add queues an item.
func (q *Queue[T]) Add(t driver.Time, item T) {
	if q.recent == nil || q.recent.Time != t {
		q.recent = q.bucket(t)
	}
	q.recent.Items = append(q.recent.Items, item)
	q.items++
}

func (q *Queue[T]) bucket(t driver.Time) *Bucket[T] {
	b := q.byTime[t]
	if b != nil {
		return b
	}
	if last := len(q.spare) - 1; last >= 0 {
		b, q.spare = q.spare[last], q.spare[:last]
	} else {
		b = new(Bucket[T])
	}
	if q.byTime == nil {
		q.byTime = map[driver.Time]*Bucket[T]{}
	}
	b.Time = t
	q.byTime[t] = b
	heap.Push(&q.order, b)
	return b
}

// Next returns the earliest time, or Done if the queue is empty.
func (q *Queue[T]) Next() driver.Time {
	if len(q.order) == 0 {
		return driver.Done
	}
	return q.order[0].Time
}

// Pop removes the earliest bucket. Items added for its time from then on go to a new one.
func (q *Queue[T]) Pop() *Bucket[T] {
	b := heap.Pop(&q.order).(*Bucket[T])
	delete(q.byTime, b.Time)
	q.items -= len(b.Items)
	q.recent = nil
	return b
}

// Recycle gives a popped bucket's memory back.
func (q *Queue[T]) Recycle(b *Bucket[T]) {
	if len(q.spare) < maxSpare && len(b.Items) >= cap(b.Items)/8 {
		clear(b.Items)
		b.Items = b.Items[:0]
		q.spare = append(q.spare, b)
	}
}

// Buckets yields every bucket, in no order.
func (q *Queue[T]) Buckets() iter.Seq[*Bucket[T]] {
	return func(yield func(*Bucket[T]) bool) {
		for _, b := range q.order {
			if !yield(b) {
				return
			}
		}
	}
}

// At returns the items queued for a time.
func (q *Queue[T]) At(t driver.Time) []T {
	if b := q.byTime[t]; b != nil {
		return b.Items
	}
	return nil
}

type bucketHeap[T any] []*Bucket[T]

func (h bucketHeap[T]) Len() int           { return len(h) }
func (h bucketHeap[T]) Less(i, j int) bool { return h[i].Time < h[j].Time }
func (h bucketHeap[T]) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *bucketHeap[T]) Push(b any)        { *h = append(*h, b.(*Bucket[T])) }

func (h *bucketHeap[T]) Pop() any {
	last := len(*h) - 1
	b := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return b
}
