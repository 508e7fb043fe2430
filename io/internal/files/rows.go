package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/io/internal/untyped"
)

// File is an open file of a format that is not text.
type File struct {
	io.ReaderAt
	Origin
	// Shared, which may be nil, keeps what the format has learnt of this version of the file, for its other splits.
	Shared *atomic.Value
}

// lastOpened is the file of [Rows] that an input has opened last.
type lastOpened struct {
	name, version string
	shared        atomic.Value
}

// Rows are those of one file, numbered from 0.
type Rows interface {
	// Groups returns the stretches of rows that can be read apart, in order.
	Groups() []Group
	// Start is called once, before Read, with a number that is at most the count of rows.
	Start(row int64) error
	// Read adds a row or, as the columns of an empty batch, up to most rows. It returns how many it has passed, which includes
	// any that are of no use. It is not called beyond the last row. A [*BadRow] is of the last row passed, and it can go on then.
	Read(into *batch.Batch, most int) (passed int64, _ error)
	// Sum takes the place of Start. It returns a checksum of the first rows, with all their columns, however they are stored.
	Sum(rows int64) (uint32, error)
	// Release lets the memory of the rows be used again. It is the last call.
	Release()
}

// Group is the size of a stretch of rows.
type Group struct{ Rows, Bytes int64 }

// BadRow is an error that spoils one row only.
type BadRow struct {
	// Record is the row as text, for a dead letter.
	Record string
	Cause  error
}

func (b *BadRow) Error() string { return b.Cause.Error() }

// rowWalker walks a split of [Rows]. Its Start is the next row.
type rowWalker struct {
	split
	file    io.Closer
	rows    Rows
	paced   bool
	setName func(v mem.Pointer, name string)
}

func (in *input) openRows(ctx context.Context, s split) (*rowWalker, error) {
	file, err := in.pin(ctx, s.Name, s.Version)
	if err != nil {
		return nil, err
	}
	if !file.info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file, and this format is read from its end", s.Name)
	}
	last := in.lastOpened.Load()
	if last == nil || last.name != s.Name || last.version != file.version {
		last = &lastOpened{name: s.Name, version: file.version}
		in.lastOpened.Store(last)
	}
	rows, err := in.OpenRows(File{file, Origin{File: s.Name, Rank: s.Rank, Info: file.info}, &last.shared})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", s.Name, err), file.Close())
	}
	w := &rowWalker{split: s, file: file, rows: rows, paced: in.Pace != nil, setName: in.setName}
	var count int64
	for _, group := range rows.Groups() {
		count += group.Rows
	}
	w.Version = file.version
	if w.End == endOfFile {
		w.End = count
	}
	if needed := max(w.Start, w.End); needed > count {
		err = fmt.Errorf("the file has shrunk to less than the %d rows that it had", needed)
	} else {
		err = rows.Start(w.Start)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", s.Name, err), w.Close())
	}
	return w, nil
}

// cutRows returns the ends of a file's splits, each of which is whole groups.
func (in *input) cutRows(ctx context.Context, file split) (ends []int64, err error) {
	w, err := in.openRows(ctx, file)
	if err != nil {
		return nil, err
	}
	var rows, size int64
	for _, group := range w.rows.Groups() {
		if size >= in.SplitBytes && rows > 0 && group.Rows > 0 {
			ends, size = append(ends, rows), 0
		}
		rows, size = rows+group.Rows, size+group.Bytes
	}
	return append(ends, endOfFile), w.Close()
}

// columnsPerFetch is how many fetches' worth of rows go into one as columns, which cost little for each row.
const columnsPerFetch = 4

func (w *rowWalker) Fill(_ context.Context, fetch *untyped.Fetch) error {
	values := untyped.Rows(fetch)
	for w.Start < w.End {
		most, before := int64((*source.Fetch)(fetch).Room()), values.Len()
		if most <= 0 || values.Columns() != nil {
			return nil
		}
		if !w.paced {
			most *= columnsPerFetch
		}
		passed, err := w.rows.Read(values, int(min(most, w.End-w.Start)))
		w.Start += passed
		for i := before; w.setName != nil && i < values.Len(); i++ {
			w.setName(values.Values().At(i), w.Name)
		}
		if err == nil {
			continue
		}
		bad, ok := errors.AsType[*BadRow](err)
		if !ok {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
		if err := fetch.Reject(bad.Record, fmt.Sprintf("%s, row %d", w.Name, w.Start), bad.Cause); err != nil {
			return err
		}
	}
	return io.EOF
}

func (w *rowWalker) Close() error {
	w.rows.Release()
	return w.file.Close()
}

func (w *rowWalker) Position() position { return position{w.Name, w.Start, w.Version} }
