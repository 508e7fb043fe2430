package runs

import "bytes"

// Group is the values of one key. It holds the first of them in memory, and knows where the rest are.
type Group struct {
	store     *Store
	key       []byte
	len       int
	held      []byte
	heldCount int
	// rest has at most one extent for each run.
	rest []extent
}

// Key returns the key as it was written.
func (g *Group) Key() []byte { return g.key }

// Len returns the number of values.
func (g *Group) Len() int { return g.len }

func (g *Group) reset(key []byte) {
	*g = Group{store: g.store, key: append(g.key[:0], key...), held: g.held[:0], rest: g.rest[:0]}
}

// take moves c past its records of the key.
func (g *Group) take(c *cursor) (err error) {
	left := extent{c.start, c.start}
	for !c.done() && bytes.Equal(c.key, g.key) {
		g.len += c.count
		if left.start == left.end && len(g.held)+c.values.size() <= g.store.held {
			if g.held, err = c.appendExtent(g.held, c.values); err != nil {
				return err
			}
			g.heldCount += c.count
			left.start = c.values.end
		}
		left.end = c.values.end
		if err := c.next(); err != nil {
			return err
		}
	}
	if left.start < left.end {
		g.rest = append(g.rest, left)
	}
	return nil
}

// Each calls decode once for each value, until it reports false. decode takes a value off the front of
// src, which it must not keep or change, and returns the rest. It may call Each itself.
func (g *Group) Each(decode func(src []byte) (rest []byte, more bool)) error {
	if more, err := decodeAll(g.held, g.heldCount, decode); !more || len(g.rest) == 0 {
		return err
	}
	c := &cursor{store: g.store}
	for _, e := range g.rest {
		err := c.open(e)
		for ; err == nil && !c.done(); err = c.next() {
			values, err := c.peek(c.values)
			if err != nil {
				return err
			}
			if more, err := decodeAll(values, c.count, decode); !more {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func decodeAll(src []byte, count int, decode func([]byte) ([]byte, bool)) (more bool, err error) {
	for range count {
		if src, more = decode(src); !more {
			return false, nil
		}
	}
	if len(src) > 0 {
		return false, errDamaged
	}
	return true, nil
}
