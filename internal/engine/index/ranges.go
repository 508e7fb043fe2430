package index

import (
	"cmp"
	"iter"
	"math/rand/v2"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Range is a pair of bounds. Two ranges meet if the Low of each is at most the High of the other, so a Low is only
// ever compared with a High, and need not be less than its own.
type Range struct{ Low, High string }

// Ranges finds the values whose ranges meet a range, in logarithmic time for each. It is a treap by Low, whose nodes know the greatest High below them.
type Ranges struct {
	root *rangeNode
	// order tells apart the values that have one Low.
	order Order
}

type rangeNode struct {
	Range
	value       mem.Pointer
	left, right *rangeNode
	greatest    string
	priority    uint32
}

// NewRanges returns an empty index of values that have an order.
func NewRanges(order Order) *Ranges { return &Ranges{order: order} }

// Insert adds a value that is not there, and keeps the pointer.
func (r *Ranges) Insert(bounds Range, value mem.Pointer) {
	r.root = r.insert(r.root, &rangeNode{Range: bounds, value: value, greatest: bounds.High, priority: rand.Uint32()})
}

func (r *Ranges) compare(low string, value mem.Pointer, n *rangeNode) int {
	if sign := cmp.Compare(low, n.Low); sign != 0 {
		return sign
	}
	return r.order(value, n.value)
}

func (r *Ranges) insert(n, added *rangeNode) *rangeNode {
	if n == nil {
		return added
	}
	top := n
	if r.compare(added.Low, added.value, n) < 0 {
		n.left = r.insert(n.left, added)
		if n.left.priority > n.priority {
			top = n.left
			n.left, top.right = top.right, n
		}
	} else {
		n.right = r.insert(n.right, added)
		if n.right.priority > n.priority {
			top = n.right
			n.right, top.left = top.left, n
		}
	}
	n.update()
	return top.update()
}

// Delete removes a value, if it is there with those bounds.
func (r *Ranges) Delete(bounds Range, value mem.Pointer) {
	r.root = r.delete(r.root, bounds.Low, value)
}

func (r *Ranges) delete(n *rangeNode, low string, value mem.Pointer) *rangeNode {
	if n == nil {
		return nil
	}
	switch sign := r.compare(low, value, n); {
	case sign < 0:
		n.left = r.delete(n.left, low, value)
	case sign > 0:
		n.right = r.delete(n.right, low, value)
	default:
		return concat(n.left, n.right)
	}
	return n.update()
}

func concat(left, right *rangeNode) *rangeNode {
	switch {
	case left == nil || right == nil:
		return cmp.Or(left, right)
	case left.priority > right.priority:
		left.right = concat(left.right, right)
		return left.update()
	}
	right.left = concat(left, right.left)
	return right.update()
}

func (n *rangeNode) update() *rangeNode {
	n.greatest = n.High
	if n.left != nil {
		n.greatest = max(n.greatest, n.left.greatest)
	}
	if n.right != nil {
		n.greatest = max(n.greatest, n.right.greatest)
	}
	return n
}

// Meeting yields the ranges that meet one, with their values. The index must not change meanwhile.
func (r *Ranges) Meeting(bounds Range) iter.Seq2[Range, mem.Pointer] {
	return func(yield func(Range, mem.Pointer) bool) { r.root.visit(bounds, yield) }
}

func (n *rangeNode) visit(bounds Range, yield func(Range, mem.Pointer) bool) (more bool) {
	for ; n != nil && bounds.Low <= n.greatest; n = n.right {
		if !n.left.visit(bounds, yield) {
			return false
		}
		if n.Low > bounds.High {
			break
		}
		if bounds.Low <= n.High && !yield(n.Range, n.value) {
			return false
		}
	}
	return true
}
