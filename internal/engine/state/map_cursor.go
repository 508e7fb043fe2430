package state

import (
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Cursor walks over entries in one direction. The map may be changed between its steps.
type Cursor struct {
	// Key and Value are those of the current entry, or nil at the end. They are valid until the next call of the map.
	Key, Value mem.Pointer

	entries  *Entries
	data     *mapData
	at       index.Cursor
	version  uint32
	backward bool
}

// First returns a cursor that ascends from the least key.
func (e *Entries) First() Cursor {
	c := Cursor{entries: e, data: e.data()}
	c.settle()
	return c
}

// From returns a cursor that ascends from the first key that is at least key.
func (e *Entries) From(key mem.Pointer) Cursor {
	c := Cursor{entries: e, data: e.data()}
	c.at, _ = e.seek(c.data, key)
	c.settle()
	return c
}

// Last returns a cursor that descends from the greatest key.
func (e *Entries) Last() Cursor {
	data := e.data()
	c := Cursor{entries: e, data: data, at: data.items.Previous(data.items.End()), backward: true}
	c.settle()
	return c
}

// Before returns a cursor that descends from the last key that is less than key.
func (e *Entries) Before(key mem.Pointer) Cursor {
	c := Cursor{entries: e, data: e.data(), backward: true}
	at, _ := e.seek(c.data, key)
	c.at = c.data.items.Previous(at)
	c.settle()
	return c
}

// Step moves to the next entry. key is the caller's copy of the current one's, by which the cursor finds its place if entries have moved.
func (c *Cursor) Step(key mem.Pointer) {
	there := true
	if c.data.version != c.version {
		c.at, there = c.entries.seek(c.data, key)
	}
	if c.backward {
		c.at = c.data.items.Previous(c.at)
	} else if there {
		c.at = c.data.items.Next(c.at)
	}
	c.settle()
}

// settle loads the entry at the cursor's place, which may have to be paged in.
func (c *Cursor) settle() {
	e, entry := c.entries, c.data.items.At(c.at)
	if e.isStub(entry) {
		if c.backward {
			c.at = e.pageIn(c.data, entry)
		} else {
			c.at, _ = e.seek(c.data, entry)
		}
		entry = c.data.items.At(c.at)
	}
	c.Key, c.Value, c.version = entry, nil, c.data.version
	if entry != nil {
		c.Value = e.of.valueOf(entry)
	}
}
