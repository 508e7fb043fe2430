package parquetio

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

const (
	// maxBatchBytes is about the most text that a batch has, and maxBatchValues the most values, unless it is one row.
	maxBatchBytes  = 1 << 20
	maxBatchValues = 1 << 17
)

// vectors implements files.Rows for SQL. A batch ends where the page of any flat column does.
type vectors struct {
	*assembler
	width     int
	flat      []*flatColumn
	nested    []nestedColumn
	constants []constantColumn
	filters   []groupFilter
}

// Each column has a slot, which is its number in the batches.
type (
	nestedColumn struct {
		slot int
		tag  raw.Tag
		fill filler
	}
	constantColumn struct {
		slot  int
		value *vector.Vector
	}
)

func openVectors(file files.File, columns []row.Column, scan connector.Scan, given sqlformat.Given) (*vectors, error) {
	a, err := newAssembler(file)
	if err != nil {
		return nil, err
	}
	r := &vectors{assembler: a, width: len(scan.Columns)}
	for slot, number := range scan.Columns {
		value := given.Row[slot]
		if number < len(columns) {
			column := &columns[number]
			if n, err := a.root.child(column.Name); !errors.Is(err, errNoColumn) || given.Folders[number] == nil {
				a.refuse(err)
				if err == nil {
					r.bind(slot, n, column.Type)
				}
				continue
			}
			if value, err = sqlformat.FolderValue(column, given.Folders[number]); err != nil {
				return nil, err
			} else if value.IsNull() && column.Type.NotNull {
				return nil, fmt.Errorf("column %q is NOT NULL, and the file is in the folder of NULL", column.Name)
			}
		}
		constant := constantColumn{slot, new(vector.Vector)}
		constant.value.Repeat(value, 1)
		r.constants = append(r.constants, constant)
	}
	for _, filter := range scan.Filters {
		if s := a.statisticsOf(columns[filter.Column]); s != nil {
			r.filters = append(r.filters, groupFilter{s, filter})
		}
	}
	return r, a.misfit
}

func (r *vectors) bind(slot int, n *node, t row.Type) {
	if set := converterOf(n, t); set != nil {
		r.flat = append(r.flat, &flatColumn{column: r.addColumn(n), slot: slot, tag: vector.TagOf(t), notNull: t.NotNull, set: set, convert: loopOf(n, t)})
	} else {
		r.nested = append(r.nested, nestedColumn{slot, vector.TagOf(t), r.bindType(n, t)})
	}
}

// pooledBatch is a batch with the function that gives it back.
type pooledBatch struct {
	vector.Batch
	release func()
}

var spareBatches sync.Pool

func newBatch() *pooledBatch {
	b, _ := spareBatches.Get().(*pooledBatch)
	if b == nil {
		b = new(pooledBatch)
		b.release = func() { spareBatches.Put(b) }
	}
	return b
}

// spoilt is the first value of a batch that does not fit its column. Its err is nil if there is none.
type spoilt struct {
	row, slot int
	err       error
}

func (s *spoilt) note(other spoilt) {
	if other.err != nil && (s.err == nil || other.row < s.row || other.row == s.row && other.slot < s.slot) {
		*s = other
	}
}

func (r *vectors) Read(into *batch.Batch, most int) (int64, error) {
	for r.left == 0 {
		if group := r.next; slices.ContainsFunc(r.filters, func(f groupFilter) bool { return f.excludes(group) }) {
			r.next++
			return r.groups[group].Rows, nil
		}
		r.openGroup()
	}
	n := int(min(int64(most), r.left, int64(max(maxBatchValues/max(r.width, 1), 1))))
	for _, c := range r.flat {
		n = c.reach(n, maxBatchBytes/len(r.flat))
	}
	if err := r.failure(); err != nil {
		return 0, err
	}

	b := newBatch()
	b.Reset(r.width, n)
	for _, c := range r.constants {
		clear(b.MakeCoded(c.slot, c.value))
	}
	var first spoilt
	for _, c := range r.flat {
		first.note(c.fill(&b.Batch))
	}
	if len(r.nested) > 0 {
		n = r.fillNested(&b.Batch, &first)
	}
	var bad error
	kept := n
	if first.err != nil && first.row < n {
		n, kept = first.row+1, first.row
		bad = badRow(&b.Batch, first)
	}
	for _, c := range r.flat {
		c.advance(n)
	}
	if err := r.pass(n); err != nil {
		return 0, err
	}
	if kept < b.Len() {
		b.Truncate(kept)
	}
	if kept > 0 {
		into.SetColumns(&b.Batch, b.release)
	}
	return int64(n), bad
}

// fillNested puts rows together up to the first that is spoilt, or until they are large. It returns their number.
func (r *vectors) fillNested(b *vector.Batch, first *spoilt) (n int) {
	for _, c := range r.nested {
		b.Make(c.slot, c.tag)
	}
	value := new(row.Value)
	for bytes := 0; n < b.Len() && bytes < maxBatchBytes && r.damage == nil && (first.err == nil || n <= first.row); n++ {
		r.startRow()
		for _, c := range r.nested {
			*value = row.Value{}
			c.fill(unsafe.Pointer(value))
			b.Column(c.slot).Set(n, *value)
			bytes += len(value.Text())
			first.note(spoilt{n, c.slot, r.fault})
		}
	}
	return n
}

func badRow(b *vector.Batch, s spoilt) error {
	record := connector.Record{Row: make(row.Row, b.Width())}
	for i := range record.Row {
		record.Row[i] = b.Column(i).Value(s.row)
	}
	return &files.BadRow{Record: fmt.Sprintf("%+v", record), Cause: s.err}
}
