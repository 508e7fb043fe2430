package parquetio

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// flatColumn makes vectors of a leaf that is in no list or struct, so that it has one level for each row, which is 0 for a null.
type flatColumn struct {
	*column
	slot    int
	tag     raw.Tag
	notNull bool
	// set converts one value, and says what is wrong with it. convert, which may be nil, does many at once.
	set     setter
	convert loop

	// entries is dictionary number converted, or nil if one of its values does not fit. It gets a last entry for NULL when one is met.
	entries   *vector.Vector
	converted int
}

// reach returns how many of the next rows, at most n, are in one page and have about so many bytes. It checks their levels and indexes.
func (c *flatColumn) reach(n, budget int) int {
	if !c.ready() {
		c.fail(errFewValues)
		return 0
	}
	n = min(n, len(c.defs)-c.at)
	if v := c.values; c.tag == raw.Text && v == &c.own && c.present(n) > 0 {
		for n > 1 && v.offset(c.taken+c.present(n))-v.offset(c.taken) > budget {
			n /= 2
		}
	}
	switch present := c.present(n); {
	case present < n && bytes.Count(c.defs[c.at:c.at+n], []byte{0}) < n-present:
		c.fail(errMissing)
	case c.indexes.count > 0 && present > 0 && c.indexes.get(c.taken, present) == nil:
		c.fail(errOutside)
	}
	return n
}

// present counts the values that are not null in the next n rows.
func (c *flatColumn) present(n int) int {
	if !c.hasNulls {
		return n
	}
	return bytes.Count(c.defs[c.at:c.at+n], []byte{1})
}

func (c *flatColumn) advance(n int) { c.taken, c.at = c.taken+c.present(n), c.at+n }

// fill sets the column of a batch to the next rows, which it does not pass.
func (c *flatColumn) fill(b *vector.Batch) spoilt {
	levels, present := c.defs[c.at:c.at+b.Len()], c.present(b.Len())
	hasNulls := present < len(levels)
	switch {
	case hasNulls && c.notNull:
	case c.indexes.count > 0:
		entries := c.dictionaryVector(hasNulls)
		if entries == nil {
			break
		}
		codes := b.MakeCoded(c.slot, entries)
		copy(codes, c.indexes.get(c.taken, present))
		if hasNulls {
			spread(codes, present, levels, int32(c.dictionary.count)) //nolint:gosec // It is at most maxPageValues.
		}
		return spoilt{}
	case present > 0 && c.convert != nil:
		out := b.Make(c.slot, c.tag)
		if !c.convert(out, c.values, c.taken, present) {
			break
		}
		if hasNulls {
			spread(out.Words, present, levels, 0)
			spread(out.Texts, present, levels, "")
			nulls := out.NullsToSet()
			for i, level := range levels {
				nulls[i] = level != 1
			}
		}
		return spoilt{}
	}
	return c.fillByValues(b.Make(c.slot, c.tag), levels)
}

// fillByValues is for values that no loop takes. Those after one that is spoilt are NULL.
func (c *flatColumn) fillByValues(out *vector.Vector, levels []byte) (first spoilt) {
	value, taken := new(row.Value), c.taken
	for i, level := range levels {
		var err error
		*value = row.Value{}
		switch {
		case first.err != nil:
		case int(level) == c.leaf.def:
			v, _ := c.valueAt(taken) // reach has checked the indexes.
			err, taken = c.set(unsafe.Pointer(value), v), taken+1
		case c.notNull:
			err = errNotNull
		}
		if err != nil {
			first = spoilt{i, c.slot, fmt.Errorf("column %q: %w", c.leaf.path, err)}
		}
		out.Set(i, *value)
	}
	return first
}

// spread moves the first present elements to the places whose level is 1, and puts absent in the others.
func spread[T any](elements []T, present int, levels []byte, absent T) {
	for i := len(elements) - 1; i >= present; i-- {
		if levels[i] == 1 {
			present--
			elements[i] = elements[present]
		} else {
			elements[i] = absent
		}
	}
}

// dictionaryVector returns the entries. Batches keep them, so they are never changed.
func (c *flatColumn) dictionaryVector(withNull bool) *vector.Vector {
	if c.converted != c.dictionaries {
		c.entries, c.converted = c.convertDictionary(), c.dictionaries
	}
	if withNull && c.entries != nil && len(c.entries.Nulls) == 0 {
		var null vector.Vector
		null.Reset(c.tag, 1)
		null.Set(0, row.Value{})
		longer := *c.entries
		longer.Append(&null)
		c.entries = &longer
	}
	return c.entries
}

func (c *flatColumn) convertDictionary() *vector.Vector {
	entries, value := new(vector.Vector), new(row.Value)
	entries.Reset(c.tag, c.dictionary.count)
	if c.convert != nil && c.convert(entries, &c.dictionary, 0, c.dictionary.count) {
		return entries
	}
	entries.Reset(c.tag, c.dictionary.count)
	for i := range c.dictionary.count {
		if c.set(unsafe.Pointer(value), c.dictionary.at(i)) != nil {
			return nil
		}
		entries.Set(i, *value)
	}
	return entries
}
