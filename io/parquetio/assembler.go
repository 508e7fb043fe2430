package parquetio

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/io/internal/files"
)

// assembler puts the rows of a file together from the columns that are bound.
type assembler struct {
	*contents
	source  *watchedFile
	size    int64
	columns []*column
	spare   *buffers
	// misfit is the first reason why the columns cannot be bound. What the binding returns after it is not to be used.
	misfit error

	// next is the row group to open when no rows are left in this one.
	next int
	left int64
	// row changes whenever a row starts.
	row int64
	// items counts those of the current row's lists and maps.
	items int
	// fault spoils the current row, and damage all that follow.
	fault, damage error
}

// watchedFile keeps a failure to read, so that it is not taken for damage.
type watchedFile struct {
	io.ReaderAt
	failure error
}

func (w *watchedFile) ReadAt(into []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(into, offset)
	if err != nil && err != io.EOF { // A wrapped EOF is a failure.
		w.failure = err
	}
	return n, err
}

// buffers are the memory of a reader, which a later one takes over.
type buffers struct {
	columns []*column
	// scratch has a large page until it is decompressed.
	scratch []byte
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// maxSpareBytes is the most that a reader leaves to the next, whose columns may be others.
const maxSpareBytes = 32 << 20

func newAssembler(file files.File) (*assembler, error) {
	a := &assembler{source: &watchedFile{ReaderAt: file}, size: file.Info.Size(), spare: spareBuffers.Get().(*buffers)}
	if file.Shared != nil {
		a.contents, _ = file.Shared.Load().(*contents)
	}
	if a.contents == nil {
		a.contents, a.damage = readContents(a.source, a.size)
		if file.Shared != nil && a.failure() == nil {
			file.Shared.Store(a.contents)
		}
	}
	return a, a.failure()
}

func (a *assembler) Release() {
	if a.spare == nil {
		return
	}
	held := cap(a.spare.scratch)
	for _, c := range a.spare.columns {
		held, c.owner, c.chunk = held+c.held(), nil, nil
	}
	if held <= maxSpareBytes {
		spareBuffers.Put(a.spare)
	}
	a.spare, a.columns = nil, nil
}

// failure returns why no more can be read, or nil.
func (a *assembler) failure() error {
	switch {
	case a.source.failure != nil:
		return a.source.failure
	case a.damage == nil || errors.As(a.damage, new(unsupported)):
		return a.damage
	}
	return fmt.Errorf("the file is damaged, or is not Parquet: %w", a.damage)
}

// setter converts a value as [values] hold it. It and a filler write to a zero of the type that they were made for.
type setter func(into unsafe.Pointer, v []byte) error

// filler reads the next value of a node.
type filler func(into unsafe.Pointer)

// setting returns the setter of a V.
func setting[V any](convert func([]byte) (V, error)) setter {
	return func(into unsafe.Pointer, v []byte) (err error) {
		*(*V)(into), err = convert(v)
		return err
	}
}

// always is setting for a conversion that cannot fail.
func always[V any](convert func([]byte) V) setter {
	return func(into unsafe.Pointer, v []byte) error {
		*(*V)(into) = convert(v)
		return nil
	}
}

func (a *assembler) addColumn(leaf *node) *column {
	if len(a.spare.columns) == len(a.columns) {
		a.spare.columns = append(a.spare.columns, new(column))
	}
	c := a.spare.columns[len(a.columns)]
	*c = column{pages: c.pages, owner: a}
	c.leaf, c.shared, c.defs, c.promised = leaf, a.spare, c.defs[:0], 0
	a.columns = append(a.columns, c)
	return c
}

// bindLeaf has a leaf read. set is nil if it does not fit the target.
func (a *assembler) bindLeaf(n *node, target fmt.Stringer, set setter) filler {
	c := a.addColumn(n)
	if n.Class == nulls {
		return func(unsafe.Pointer) { c.fail(errors.New("it has a value, and its type has none")) }
	} else if set == nil {
		a.refuse(n.misfit(target))
	}
	return func(into unsafe.Pointer) {
		if v, ok := c.value(); ok {
			if err := set(into, v); err != nil {
				a.spoil(n, err)
			}
		}
	}
}

// passingNulls calls fill only for values that are not null. A null spoils its row if ifNull is set.
func (s span) passingNulls(fill filler, ifNull error) filler {
	if !s.Optional {
		return fill
	}
	return func(into unsafe.Pointer) {
		if !s.passBelow(s.def) {
			fill(into)
		} else if ifNull != nil {
			s.columns[0].owner.spoil(s.node, ifNull)
		}
	}
}

// spanOf returns n with the columns that were bound after the first count.
func (a *assembler) spanOf(n *node, count int) span {
	if len(a.columns) == count {
		a.refuse(fmt.Errorf("column %q has none of the fields that are asked for", n.path))
	}
	return span{n, slices.Clone(a.columns[count:])}
}

func (a *assembler) refuse(err error) { a.misfit = cmp.Or(a.misfit, err) }

// spoil notes why the current row cannot be used. The rest of it must still be read.
func (a *assembler) spoil(n *node, cause error) {
	if a.fault == nil {
		a.fault = fmt.Errorf("column %q: %w", n.path, cause)
	}
}

func (a *assembler) Groups() []files.Group { return a.groups }

func (a *assembler) Start(row int64) error {
	for ; a.next < len(a.groups) && row >= a.groups[a.next].Rows; a.next++ {
		row -= a.groups[a.next].Rows
	}
	if row == 0 {
		return nil
	}
	a.openGroup()
	a.left -= row
	for _, c := range a.columns {
		for i := int64(0); i < row && a.damage == nil; i++ {
			c.skipRow()
		}
	}
	return a.failure()
}

func (a *assembler) openGroup() {
	for _, c := range a.columns {
		if err := c.open(a.source, a.size, &a.footer.RowGroups[a.next].Columns[c.leaf.column].MetaData, len(a.columns)); err != nil {
			c.fail(err)
		}
	}
	a.left = a.groups[a.next].Rows
	a.next++
}

func (a *assembler) Sum(rows int64) (sum uint32, _ error) {
	a.columns = nil
	for _, leaf := range a.root.leaves {
		a.addColumn(leaf)
	}
	for ; rows > 0 && a.damage == nil; rows, a.left = rows-1, a.left-1 {
		a.row++
		for a.left == 0 {
			a.openGroup()
		}
		for _, c := range a.columns {
			for items := 0; items <= maxRowItems && c.ready() && (items == 0 || c.reps[c.at] > 0); items++ {
				sum = sum*31 + 1
				if int(c.defs[c.at]) < c.leaf.def {
					c.take()
				} else if v, ok := c.value(); ok {
					sum = crc32.Update(sum+1, crc32.IEEETable, v)
				}
			}
		}
	}
	return sum, a.failure()
}

// pass notes that rows have been read, and returns any damage.
func (a *assembler) pass(rows int) error {
	a.left -= int64(rows)
	if a.left == 0 {
		for _, c := range a.columns {
			if c.ready() {
				c.fail(errors.New("it has too many values"))
			}
		}
	}
	return a.failure()
}

func (a *assembler) startRow() { a.fault, a.items, a.row = nil, 0, a.row+1 }

// rows implements files.Rows for structs.
type rows struct {
	*assembler
	elem     reflect.Type
	assemble filler
}

func (r *rows) Read(into *batch.Batch, _ int) (int64, error) {
	err := r.Next(into.Push())
	if err != nil {
		into.Truncate(into.Len() - 1)
	}
	return 1, err
}

// Next fills in a zero value.
func (r *rows) Next(into unsafe.Pointer) error {
	for r.left == 0 {
		r.openGroup()
	}
	r.startRow()
	r.assemble(into)
	if err := r.pass(1); err != nil || r.fault == nil {
		return err
	}
	return &files.BadRow{Record: fmt.Sprintf("%+v", reflect.NewAt(r.elem, into).Elem().Interface()), Cause: r.fault}
}
