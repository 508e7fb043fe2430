package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/untyped"
)

// Described returns a format with one value for each file, which is not opened.
func Described[T any](kind string, describe func(name string, info fs.FileInfo) T) Format {
	return Format{Kind: kind, Elem: reflect.TypeFor[T](), describe: func(into mem.Pointer, name string, info fs.FileInfo) {
		*(*T)(into) = describe(name, info)
	}}
}

// Whole returns a format with one value for each file, made of all its bytes, decompressed.
func Whole[T any](kind string, whole func(name string, data []byte) T) Format {
	return Format{Kind: kind, Elem: reflect.TypeFor[T](), whole: func(into mem.Pointer, name string, data []byte) {
		*(*T)(into) = whole(name, data)
	}}
}

// wholeWalker walks a file that is one record.
type wholeWalker struct {
	*input
	split
	file *pinnedFile
}

func (in *input) openWhole(ctx context.Context, s split) (w *wholeWalker, err error) {
	w = &wholeWalker{in, s, &pinnedFile{name: s.Name}}
	w.file.info, err = in.stat(ctx, s.Name)
	// A file that is to be refused for its size is not summed first.
	if in.describe != nil || err == nil && w.file.compression() == "" && w.file.info.Size() > int64(in.MaxRecordBytes) {
		return w, err
	}
	if w.file, err = in.pin(ctx, s.Name, s.Version); err == nil && w.file.openFile == nil {
		err = fmt.Errorf("%s is not a regular file", s.Name)
	}
	return w, err
}

func (w *wholeWalker) Fill(_ context.Context, fetch *untyped.Fetch) error {
	if w.describe != nil {
		w.describe(untyped.Rows(fetch).Push(), w.Name, w.file.info)
		return io.EOF
	}
	data, err := w.readAll()
	// Only what is wrong with the file's own bytes makes a dead letter.
	switch _, failed := errors.AsType[*fs.PathError](err); {
	case failed || errors.Is(err, ErrReplaced):
		return err
	case err == nil:
		w.whole(untyped.Rows(fetch).Push(), w.Name, data)
	default:
		return cmp.Or(fetch.Reject(w.Name, w.Name, explainRead(err)), io.EOF)
	}
	return io.EOF
}

func (w *wholeWalker) readAll() (data []byte, err error) {
	compression, size := w.file.compression(), w.file.info.Size()
	if compression != "" && size == 0 {
		return nil, errCutShort
	}
	if compression != "" || size <= int64(w.MaxRecordBytes) {
		plain, err := decompress(w.file, compression)
		if err != nil {
			return nil, err
		}
		defer plain.Close() //nolint:errcheck // It repeats the error of the last read.
		data, err = io.ReadAll(io.LimitReader(plain, min(int64(w.MaxRecordBytes), endOfFile-1)+1))
		if err != nil || len(data) <= w.MaxRecordBytes {
			return data, err
		}
	}
	return nil, fmt.Errorf("the file holds more than %d bytes; raise fileio.MaxRecordBytes", w.MaxRecordBytes)
}

func (w *wholeWalker) Position() position { return position{w.Name, 0, w.file.version} }
func (w *wholeWalker) Close() error       { return w.file.Close() }
