package livetable

import (
	"iter"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// entry is a row with its count, which is negative for a delete that has met no row. The row is never changed.
type entry struct {
	row   mem.Pointer
	count int64
	// id names the row's saved entry, and gives its priority.
	id uint64
}

// node is a node of a treap. One of an earlier generation is never changed, since readers may have it.
type node struct {
	entry
	// size counts the rows here and below.
	size        int64
	generation  uint64
	left, right *node
}

func (n *node) len() int64 {
	if n == nil {
		return 0
	}
	return n.size
}

func (n *node) resized() *node {
	n.size = n.left.len() + max(n.count, 0) + n.right.len()
	return n
}

// priority mixes an id into a number that is random enough for balance, and the same in every run.
func priority(id uint64) uint64 {
	id = (id ^ id>>30) * 0xbf58476d1ce4e5b9
	id = (id ^ id>>27) * 0x94d049bb133111eb
	return id ^ id>>31
}

// tree is a sorted bag of rows. A change copies the nodes on its path, unless they are newer than the last freeze.
type tree struct {
	root       *node
	compare    func(a, b mem.Pointer) int
	generation uint64
	// copies, if set, makes the tree keep a copy of each new row in place of the pointer that it is given.
	copies *mem.Layout
}

// freeze returns a root that no later change will touch.
func (t *tree) freeze() *node {
	t.generation++
	return t.root
}

// own returns a node that may be changed in place of n.
func (t *tree) own(n *node) *node {
	if n.generation != t.generation {
		n = new(*n)
		n.generation = t.generation
	}
	return n
}

// add changes the count of a row, and returns its entry. A row that is new gets the given id.
func (t *tree) add(row mem.Pointer, weight int64, id uint64) entry {
	found := entry{row, weight, id}
	t.root = t.addBelow(t.root, &found)
	return found
}

// addBelow adds the count of e to its row, and sets e to the row's entry.
func (t *tree) addBelow(n *node, e *entry) *node {
	if n == nil {
		if t.copies != nil {
			e.row = t.copies.Box(e.row)
		}
		return &node{entry: *e, size: max(e.count, 0), generation: t.generation}
	}
	order := t.compare(e.row, n.row)
	if order == 0 {
		*e = entry{n.row, n.count + e.count, n.id}
		if e.count == 0 {
			return t.join(n.left, n.right)
		}
	}
	n = t.own(n)
	switch {
	case order == 0:
		n.count = e.count
	case order < 0:
		n.left = t.addBelow(n.left, e)
		// Only a new node can outrank its parent, and that is this generation's.
		if top := n.left; top != nil && top.id == e.id && priority(top.id) > priority(n.id) {
			n.left = top.right
			top.right, n = n.resized(), top
		}
	default:
		n.right = t.addBelow(n.right, e)
		if top := n.right; top != nil && top.id == e.id && priority(top.id) > priority(n.id) {
			n.right = top.left
			top.left, n = n.resized(), top
		}
	}
	return n.resized()
}

func (t *tree) join(left, right *node) *node {
	switch {
	case left == nil:
		return right
	case right == nil:
		return left
	case priority(left.id) > priority(right.id):
		left = t.own(left)
		left.right = t.join(left.right, right)
		return left.resized()
	}
	right = t.own(right)
	right.left = t.join(left, right.left)
	return right.resized()
}

// rank returns the number of rows at the start for which before holds.
func (n *node) rank(before func(mem.Pointer) bool) (rank int64) {
	for n != nil {
		if before(n.row) {
			rank, n = rank+n.size-n.right.len(), n.right
		} else {
			n = n.left
		}
	}
	return rank
}

// from yields the rows after the first so many.
func (n *node) from(skip int64) iter.Seq[mem.Pointer] {
	return func(yield func(mem.Pointer) bool) { n.walk(skip, yield) }
}

func (n *node) walk(skip int64, yield func(mem.Pointer) bool) bool {
	if skip >= n.len() {
		return true
	}
	if !n.left.walk(skip, yield) {
		return false
	}
	skip = max(skip-n.left.len(), 0)
	for i := skip; i < n.count; i++ {
		if !yield(n.row) {
			return false
		}
	}
	return n.right.walk(max(skip-max(n.count, 0), 0), yield)
}

// each also visits the rows whose count is negative.
func (n *node) each(visit func(entry)) {
	if n != nil {
		n.left.each(visit)
		visit(n.entry)
		n.right.each(visit)
	}
}
