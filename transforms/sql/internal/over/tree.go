package over

import (
	"slices"
	"sort"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// maxFanout is the most entries or children of a node. Nodes are never merged, and go only when they are empty.
const maxFanout = 32

// partition is the state of a key. The names of its fields, and of theirs, are part of the format of checkpoints.
type partition struct {
	// Root is kept here, so that a small partition needs no sorted map.
	Root node
	Rows int
	// LastID is the last number that a node was given. That of the root is 0.
	LastID int64
	Kept   kept
}

// node is a leaf, which has entries, or has children.
type node struct {
	Entries  []entry
	Children []child
}

type entry struct {
	Row item
	// Shown has the results with which the row is in the output, and is empty if it is not.
	Shown row.Key
}

type child struct {
	ID int64
	// Least is at most the keys in this child, and at least those before it. It is not used in a node's first child.
	Least string
	Rows  int
	// Sums has a partial aggregate for each call that merges. It is dropped by a change, and made again when it is needed.
	Sums []agg.Partial
}

// nodeStore has the nodes of a partition but the root. A node that has changed must be put again.
type nodeStore interface {
	Get(id int64) (node, bool)
	Put(id int64, n node)
	Delete(id int64)
	Clear()
}

type nodesInMemory map[int64]node

func (m nodesInMemory) Get(id int64) (node, bool) { n, ok := m[id]; return n, ok }
func (m nodesInMemory) Put(id int64, n node)      { m[id] = n }
func (m nodesInMemory) Delete(id int64)           { delete(m, id) }
func (m nodesInMemory) Clear()                    { clear(m) }

// tree works on the rows of one partition at a time, and knows them by their indexes.
type tree struct {
	*partition
	nodes nodeStore
	// merging are the calls that [child.Sums] is for.
	merging []agg.Call
	// recent are the leaves that were read last. A frame's ends and its row mostly stay within those.
	recent   [4]leaf
	replaced int
	decoded  row.Row
}

type leaf struct {
	id      int64
	first   int
	entries []entry
}

func (t *tree) enter(p *partition) {
	t.partition = p
	clear(t.recent[:])
}

func (t *tree) get(id int64) node {
	n, _ := t.nodes.Get(id)
	return n
}

// leafOf returns the leaf that has row i. No leaf is twice among the recent ones, so a change to it is never lost,
// even if the store has meanwhile moved its own copy to disk.
func (t *tree) leafOf(i int) *leaf {
	for at := range t.recent {
		if l := &t.recent[at]; uint(i-l.first) < uint(len(l.entries)) {
			return l
		}
	}
	n, id, within := t.Root, int64(0), i
	for len(n.Children) > 0 {
		var at int
		at, within = childOf(n, within)
		id = n.Children[at].ID
		n = t.get(id)
	}
	t.replaced = (t.replaced + 1) % len(t.recent)
	t.recent[t.replaced] = leaf{id, i - within, n.Entries}
	return &t.recent[t.replaced]
}

// childOf returns which child has row i of a node, and the row's index there.
func childOf(n node, i int) (at, within int) {
	for ; i >= n.Children[at].Rows; at++ {
		i -= n.Children[at].Rows
	}
	return at, i
}

func (t *tree) at(i int) entry {
	l := t.leafOf(i)
	return l.entries[i-l.first]
}

func (t *tree) setShown(i int, shown row.Key) {
	l := t.leafOf(i)
	l.entries[i-l.first].Shown = shown
	if l.id != 0 {
		t.nodes.Put(l.id, node{Entries: l.entries})
	}
}

// decode returns a row that is valid until the next one is decoded.
func (t *tree) decode(it item) row.Row {
	t.decoded = it.appendTo(t.decoded[:0])
	return t.decoded
}

// Row implements a part of [agg.Rows].
func (t *tree) Row(i int) row.Row { return t.decode(t.at(i).Row) }

// search returns the index of the first row whose key is past a point, or else the number of rows.
func (t *tree) search(past func(key string) bool) (index int) {
	n := t.Root
	for len(n.Children) > 0 {
		at, before := descend(n, past)
		n, index = t.get(n.Children[at].ID), index+before
	}
	return index + sort.Search(len(n.Entries), func(i int) bool { return past(n.Entries[i].Row.Key) })
}

// descend returns the last child that can have a key which is not past a point, and the number of rows before that child.
func descend(n node, past func(key string) bool) (at, before int) {
	at = sort.Search(len(n.Children)-1, func(i int) bool { return past(n.Children[i+1].Least) })
	for i := range at {
		before += n.Children[i].Rows
	}
	return at, before
}

// insert adds a row after any equal ones, and returns its index.
func (t *tree) insert(it item) int {
	it.Key = strings.Clone(it.Key)
	t.Rows++
	clear(t.recent[:])
	index, split := t.insertInto(&t.Root, it, 0)
	if split.Rows > 0 {
		t.Root = node{Children: []child{{ID: t.add(t.Root), Rows: t.Rows - split.Rows}, split}}
	}
	return index
}

// insertInto takes the index of the node's first row. If the node overflows, it returns a new sibling to follow it.
func (t *tree) insertInto(n *node, it item, first int) (index int, split child) {
	past := func(key string) bool { return key > it.Key }
	if len(n.Children) == 0 {
		at := sort.Search(len(n.Entries), func(i int) bool { return past(n.Entries[i].Row.Key) })
		n.Entries, index = slices.Insert(n.Entries, at, entry{Row: it}), first+at
		if len(n.Entries) > maxFanout {
			moved := cutOff(&n.Entries, index == t.Rows-1)
			split = child{ID: t.add(node{Entries: moved}), Least: moved[0].Row.Key, Rows: len(moved)}
		}
		return index, split
	}
	at, before := descend(*n, past)
	c := &n.Children[at]
	below := t.get(c.ID)
	index, sibling := t.insertInto(&below, it, first+before)
	t.nodes.Put(c.ID, below)
	c.Rows, c.Sums = c.Rows+1-sibling.Rows, nil
	if sibling.Rows > 0 {
		n.Children = slices.Insert(n.Children, at+1, sibling)
	}
	if len(n.Children) > maxFanout {
		moved := cutOff(&n.Children, index == t.Rows-1)
		split = child{ID: t.add(node{Children: moved}), Least: moved[0].Least}
		for _, c := range moved {
			split.Rows += c.Rows
		}
	}
	return index, split
}

// cutOff takes the second half from a node that has overflowed. If rows are being appended it takes only the last, so that nodes stay full.
func cutOff[T any](all *[]T, appending bool) []T {
	at := len(*all) / 2
	if appending {
		at = len(*all) - 1
	}
	moved := slices.Clone((*all)[at:])
	*all = slices.Clone((*all)[:at])
	return moved
}

func (t *tree) add(n node) int64 {
	t.LastID++
	t.nodes.Put(t.LastID, n)
	return t.LastID
}

// remove takes out row i and returns it.
func (t *tree) remove(i int) entry {
	t.Rows--
	clear(t.recent[:])
	gone := t.removeFrom(&t.Root, i)
	for len(t.Root.Children) == 1 {
		id := t.Root.Children[0].ID
		t.Root = t.get(id)
		t.nodes.Delete(id)
	}
	return gone
}

func (t *tree) removeFrom(n *node, i int) entry {
	if len(n.Children) == 0 {
		gone := n.Entries[i]
		n.Entries = slices.Delete(n.Entries, i, i+1)
		return gone
	}
	at, within := childOf(*n, i)
	c := &n.Children[at]
	below := t.get(c.ID)
	gone := t.removeFrom(&below, within)
	c.Rows, c.Sums = c.Rows-1, nil
	if c.Rows > 0 {
		t.nodes.Put(c.ID, below)
	} else {
		t.nodes.Delete(c.ID)
		n.Children = slices.Delete(n.Children, at, at+1)
	}
	return gone
}

// callRows are the rows of a tree as one call sees them. sums is the call's place in [tree.merging], if it has one.
type callRows struct {
	*tree
	sums int
}

// Fold implements a part of [agg.Rows].
func (r callRows) Fold(into *agg.Partial, start, end int) { r.fold(into, r.Root, start, end) }

// fold adds the rows of a node from start up to end, which may lie outside it. It reports whether it has changed the node.
func (r callRows) fold(into *agg.Partial, n node, start, end int) (changed bool) {
	call := &r.merging[r.sums]
	for i := max(start, 0); i < min(end, len(n.Entries)); i++ {
		call.Add(into, r.decode(n.Entries[i].Row))
	}
	for i := 0; i < len(n.Children) && end > 0; i++ {
		c := &n.Children[i]
		if start <= 0 && c.Rows <= end {
			changed = r.sum(c) || changed
			call.Merge(into, &c.Sums[r.sums])
		} else if start < c.Rows {
			below := r.get(c.ID)
			if r.fold(into, below, start, end) {
				r.nodes.Put(c.ID, below)
			}
		}
		start, end = start-c.Rows, end-c.Rows
	}
	return changed
}

// sum makes the sums of a child, and reports false if it had them.
func (t *tree) sum(c *child) bool {
	if len(c.Sums) > 0 {
		return false
	}
	n, sums, changed := t.get(c.ID), make([]agg.Partial, len(t.merging)), false
	for _, e := range n.Entries {
		r := t.decode(e.Row)
		for k := range sums {
			t.merging[k].Add(&sums[k], r)
		}
	}
	for i := range n.Children {
		changed = t.sum(&n.Children[i]) || changed
		for k := range sums {
			t.merging[k].Merge(&sums[k], &n.Children[i].Sums[k])
		}
	}
	if changed {
		t.nodes.Put(c.ID, n)
	}
	c.Sums = sums
	return true
}
