package parquetio

import (
	"errors"
	"fmt"
)

const maxRowItems = 1 << 24

var (
	errFewValues = errors.New("it has too few values")
	errMissing   = errors.New("a value is missing")
)

// column walks the values of one leaf in a row group. Its failures are left in the assembler.
type column struct {
	pages
	owner *assembler
	// at is the next place in the page's levels, and taken counts its values so far that are not null.
	at, taken int
	// row is the assembler's as of the last value taken.
	row int64
}

// ready reports whether a value is left, and reads pages until it has one.
func (c *column) ready() bool { return c.at < len(c.defs) || c.refill() }

func (c *column) refill() bool {
	for c.promised > 0 && c.owner.damage == nil {
		if err := c.next(); err != nil {
			c.defs = nil
			c.fail(err)
		}
		c.at, c.taken, c.promised = 0, 0, c.promised-int64(len(c.defs))
		if len(c.defs) > 0 {
			return true
		}
	}
	return false
}

// take passes the next value, and reports whether it is not null.
func (c *column) take() bool {
	if !c.ready() {
		c.fail(errFewValues)
		return false
	}
	if startsRow := c.reps[c.at] == 0; startsRow == (c.row == c.owner.row) {
		c.fail(errors.New("its rows do not start where those of the other columns do"))
	}
	present := int(c.defs[c.at]) == c.leaf.def
	c.at, c.row = c.at+1, c.owner.row
	if present {
		c.taken++
	}
	return present
}

// value takes a value that is not null, as [values] hold it. It is valid until the column moves on.
func (c *column) value() (v []byte, ok bool) {
	if !c.take() {
		c.fail(errMissing)
		return nil, false
	}
	return c.valueAt(c.taken - 1)
}

// valueAt returns one of the page's values that are not null.
func (c *column) valueAt(i int) (v []byte, ok bool) {
	if c.indexes.count == 0 {
		return c.values.at(i), true
	}
	index := c.indexes.get(i, 1)
	if index == nil {
		c.fail(errOutside)
		return nil, false
	}
	return c.values.at(int(index[0])), true
}

func (c *column) fail(cause error) {
	if c.owner.damage == nil {
		c.owner.damage = fmt.Errorf("column %q: %w", c.leaf.path, cause)
	}
}

func (c *column) skipRow() {
	c.owner.row++
	for c.take(); c.ready() && c.reps[c.at] > 0; {
		c.take()
	}
}

// span is a node with those of its columns that are read. The first one tells its shape.
type span struct {
	*node
	columns []*column
}

// first reports whether a list that is not null has an item, and otherwise passes it.
func (s span) first() bool { return !s.passBelow(s.def + 1) }

// more reports, after an item of a list, whether another follows.
func (s span) more() bool {
	c := s.columns[0]
	c.owner.items++
	if c.owner.items > maxRowItems {
		c.fail(fmt.Errorf("a row has more than %d items in its lists and maps", maxRowItems))
	}
	return c.ready() && int(c.reps[c.at]) == s.rep+1 && c.owner.damage == nil
}

func (s span) passBelow(def int) bool {
	if c := s.columns[0]; c.ready() && int(c.defs[c.at]) >= def {
		return false
	}
	for _, c := range s.columns {
		c.take()
	}
	return true
}
