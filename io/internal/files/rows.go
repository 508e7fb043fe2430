package files

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/untyped"
)

// File is an open file of a format that is not text.
type File struct {
	io.ReaderAt
	Origin
}

// Rows are those of one file, numbered from 0.
type Rows interface {
	// Groups returns the stretches of rows that can be read apart, in order.
	Groups() []Group
	// Start is called once, before Next, with a number that is at most the count of rows.
	Start(row int64) error
	// Next fills in a zero value. It is not called beyond the last row. After a [*BadRow] it can go on.
	Next(into mem.Pointer) error
	// Sum takes the place of Start. It returns a checksum of the first rows, with all their columns, however they are stored.
	Sum(rows int64) (uint32, error)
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
	io.Closer
	rows    Rows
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
	rows, err := in.OpenRows(File{file, Origin{File: s.Name, Rank: s.Rank, Info: file.info}})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", s.Name, err), file.Close())
	}
	w := &rowWalker{split: s, Closer: file, rows: rows, setName: in.setName}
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

func (w *rowWalker) Fill(_ context.Context, fetch *untyped.Fetch) error {
	values := untyped.Rows(fetch)
	for ; w.Start < w.End; w.Start++ {
		if fetch.Full() {
			return nil
		}
		v := values.Push()
		err := w.rows.Next(v)
		if err == nil {
			if w.setName != nil {
				w.setName(v, w.Name)
			}
			continue
		}
		values.Truncate(values.Len() - 1)
		bad, ok := errors.AsType[*BadRow](err)
		if !ok {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
		if err := fetch.Reject(bad.Record, fmt.Sprintf("%s, row %d", w.Name, w.Start+1), bad.Cause); err != nil {
			return err
		}
	}
	return io.EOF
}

func (w *rowWalker) Position() position { return position{w.Name, w.Start, w.Version} }
