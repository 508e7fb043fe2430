package scratch

import (
	"errors"
	"io"
	"os"
)

type file struct {
	space *Space
	os    *os.File
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.os.Write(p)
	return n, f.space.explain(err)
}

func (f *file) ReadAt(p []byte, at int64) (int, error) {
	n, err := f.os.ReadAt(p, at)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, f.space.explain(err)
}

func (f *file) Close() error {
	s := f.space
	s.mu.Lock()
	_, open := s.files[f]
	delete(s.files, f)
	s.mu.Unlock()
	if !open {
		return nil
	}
	return s.explain(errors.Join(f.os.Close(), os.RemoveAll(f.os.Name())))
}
