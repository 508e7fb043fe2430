package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/penstock-go/penstock/sdk"
)

// stream reads [offset, end) of an object.
type stream struct {
	ctx           context.Context
	store         *Store
	name, version string
	offset, end   int64
	// body, if set, was requested at the offset began.
	body  io.ReadCloser
	began int64
}

// Read takes up a response that breaks off, as long as each brings something.
func (s *stream) Read(into []byte) (n int, err error) {
	for n == 0 && len(into) > 0 {
		if s.offset >= s.end {
			return 0, io.EOF
		}
		if s.body == nil {
			if err := s.request(); err != nil {
				return 0, err
			}
		}
		n, err = s.body.Read(into[:min(int64(len(into)), s.end-s.offset)])
		s.offset += int64(n)
		if err == nil {
			continue
		}
		// A client checks the sum of a whole object with its last bytes.
		damaged := s.offset == s.end && !atEnd(err)
		_ = s.Close()
		if damaged || s.offset == s.began {
			// The cause is not wrapped, since an EOF would pass for the end of the file.
			return 0, &fs.PathError{Op: "read", Path: s.name, Err: sdk.Transient(errors.New(err.Error()))}
		}
	}
	return n, nil
}

func (s *stream) request() error {
	return s.store.call(s.ctx, "read", s.name, func(c Client, bucket, key string) error {
		body, err := c.Read(s.ctx, bucket, key, s.version, s.offset, s.end-s.offset)
		switch {
		case err == nil:
			s.body, s.began = body, s.offset
		case s.version != "" && errors.Is(err, fs.ErrNotExist):
			return ErrReplaced
		}
		return err
	})
}

func (s *stream) Close() error {
	if s.body != nil {
		_ = s.body.Close() // It was only read.
		s.body = nil
	}
	return nil
}

// objectFile reads one version of an object.
type objectFile struct {
	stream
	// head is the start of the object, which each split reads more than once.
	head []byte
}

func (f *objectFile) Read(into []byte) (int, error) {
	size := min(scanBufferBytes, f.end)
	if f.offset >= size {
		return f.stream.Read(into)
	}
	if f.head == nil {
		head := make([]byte, size)
		if _, err := f.ReadAt(head, 0); err != nil {
			return 0, err
		}
		f.head = head
	}
	n := copy(into, f.head[f.offset:])
	f.offset += int64(n)
	return n, nil
}

func (f *objectFile) ReadAt(into []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fmt.Errorf("cannot read at the offset %d", offset)
	}
	part := stream{ctx: f.ctx, store: f.store, name: f.name, version: f.version, offset: offset, end: min(f.end, offset+int64(len(into)))}
	defer part.Close() //nolint:errcheck // It never fails.
	n, err := io.ReadFull(&part, into)
	if errors.Is(err, io.ErrUnexpectedEOF) && part.offset >= part.end {
		err = io.EOF
	}
	return n, err
}

func (f *objectFile) Seek(offset int64, whence int) (int64, error) {
	if whence != io.SeekStart {
		return 0, errors.ErrUnsupported
	}
	f.offset = offset
	return offset, f.Close()
}
