package runs

import (
	"bytes"
	"slices"
)

// Merge calls visit for each key, in the order of their bytes. The Group is valid during the call.
// It is the last call before Close.
func (s *Store) Merge(visit func(*Group) error) error {
	for len(s.runs) > s.fanIn {
		if err := s.compact(min(s.fanIn, len(s.runs)-s.fanIn+1)); err != nil {
			return err
		}
	}
	heads, err := s.openRuns(s.runs)
	if err != nil {
		return err
	}
	g := &Group{store: s}
	for len(heads) > 0 {
		g.reset(heads[0].key)
		for len(heads) > 0 && bytes.Equal(heads[0].key, g.key) {
			if err := g.take(heads[0]); err != nil {
				return err
			}
			heads = heads.settle()
		}
		if err := visit(g); err != nil {
			return err
		}
	}
	return nil
}

// compact replaces the n oldest runs with one.
func (s *Store) compact(n int) error {
	heads, err := s.openRuns(s.runs[:n])
	if err != nil {
		return err
	}
	start := s.written
	var values []byte
	for ; len(heads) > 0; heads = heads.settle() {
		c := heads[0]
		if values, err = c.appendExtent(values[:0], c.values); err != nil {
			return err
		}
		if err := s.put(c.key, c.count, values); err != nil {
			return err
		}
		if err := c.next(); err != nil {
			return err
		}
	}
	s.runs = s.runs[n:]
	return s.endRun(start)
}

// cursorHeap has the cursor with the least key first.
type cursorHeap []*cursor

func (s *Store) openRuns(runs []extent) (cursorHeap, error) {
	var h cursorHeap
	for _, run := range runs {
		c := &cursor{store: s}
		if err := c.open(run); err != nil {
			return nil, err
		}
		if !c.done() {
			h = append(h, c)
		}
	}
	for i := range slices.Backward(h) {
		h.sink(i)
	}
	return h, nil
}

// settle restores the order after the first cursor has moved.
func (h cursorHeap) settle() cursorHeap {
	if last := len(h) - 1; h[0].done() {
		h[0], h = h[last], h[:last]
	}
	h.sink(0)
	return h
}

func (h cursorHeap) sink(at int) {
	for child := 2*at + 1; child < len(h); at, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(h[at]) {
			return
		}
		h[at], h[child] = h[child], h[at]
	}
}
