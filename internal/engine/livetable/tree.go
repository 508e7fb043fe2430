package livetable

import "iter"

// node is of a treap. One of an earlier generation is never changed, since readers may have it.
type node[T any] struct {
	row T
	// count is negative for a delete that has met no row. size counts the rows below and here.
	count, size    int64
	id, generation uint64
	left, right    *node[T]
}

func (n *node[T]) len() int64 {
	if n == nil {
		return 0
	}
	return n.size
}

func (n *node[T]) resized() *node[T] {
	n.size = n.left.len() + max(n.count, 0) + n.right.len()
	return n
}

// priority is random enough, and the same in every run.
func priority(id uint64) uint64 {
	id = (id ^ id>>30) * 0xbf58476d1ce4e5b9
	id = (id ^ id>>27) * 0x94d049bb133111eb
	return id ^ id>>31
}

// tree is a sorted bag of rows that can be frozen in no time.
type tree[T any] struct {
	root       *node[T]
	compare    func(a, b *T) int
	generation uint64
}

func (t *tree[T]) freeze() *node[T] {
	t.generation++
	return t.root
}

func (t *tree[T]) own(n *node[T]) *node[T] {
	if n.generation != t.generation {
		n = new(*n)
		n.generation = t.generation
	}
	return n
}

// add returns the row's id, which is the given one if the row is new, and how often it now occurs.
func (t *tree[T]) add(row *T, weight int64, id uint64) (_ uint64, count int64) {
	t.root, id, count = t.addBelow(t.root, row, weight, id)
	return id, count
}

func (t *tree[T]) addBelow(n *node[T], row *T, weight int64, id uint64) (_ *node[T], _ uint64, count int64) {
	if n == nil {
		return &node[T]{row: *row, count: weight, size: max(weight, 0), id: id, generation: t.generation}, id, weight
	}
	order := t.compare(row, &n.row)
	if order == 0 && n.count+weight == 0 {
		return t.join(n.left, n.right), n.id, 0
	}
	switch n = t.own(n); {
	case order == 0:
		n.count += weight
		id, count = n.id, n.count
	case order < 0:
		// Only a new node can outrank its parent, and that is this generation's.
		if n.left, id, count = t.addBelow(n.left, row, weight, id); n.left != nil && priority(n.left.id) > priority(n.id) {
			top := n.left
			n.left = top.right
			top.right, n = n.resized(), top
		}
	default:
		if n.right, id, count = t.addBelow(n.right, row, weight, id); n.right != nil && priority(n.right.id) > priority(n.id) {
			top := n.right
			n.right = top.left
			top.left, n = n.resized(), top
		}
	}
	return n.resized(), id, count
}

func (t *tree[T]) join(left, right *node[T]) *node[T] {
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
func (n *node[T]) rank(before func(*T) bool) (rank int64) {
	for n != nil {
		if before(&n.row) {
			rank, n = rank+n.size-n.right.len(), n.right
		} else {
			n = n.left
		}
	}
	return rank
}

// from yields the rows after the first so many.
func (n *node[T]) from(skip int64) iter.Seq[*T] {
	return func(yield func(*T) bool) { n.walk(skip, yield) }
}

func (n *node[T]) walk(skip int64, yield func(*T) bool) bool {
	if skip >= n.len() {
		return true
	}
	if !n.left.walk(skip, yield) {
		return false
	}
	skip = max(skip-n.left.len(), 0)
	for i := skip; i < n.count; i++ {
		if !yield(&n.row) {
			return false
		}
	}
	return n.right.walk(max(skip-max(n.count, 0), 0), yield)
}

// each also visits the rows whose count is negative.
func (n *node[T]) each(visit func(id uint64, row *T, count int64)) {
	if n != nil {
		n.left.each(visit)
		visit(n.id, &n.row, n.count)
		n.right.each(visit)
	}
}
