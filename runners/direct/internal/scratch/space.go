// Package scratch is a [driver.Spill] in a temporary folder, which watches the heap of the process.
package scratch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/penstock-go/penstock/runners/direct/internal/failstop"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Space is the temporary storage of one run. It is safe for concurrent use.
type Space struct {
	dir       string
	limit     int64
	disk      vfs.FS // of the maps
	shortages atomic.Uint64
	// verdict, if set, is closed once it is known whether memory is short.
	verdict atomic.Pointer[chan struct{}]

	stop       chan struct{}
	background sync.WaitGroup

	mu     sync.Mutex
	closed bool
	folder *folder   // nil until something spills
	db     *database // nil until the first map
	maps   uint64
	files  map[*file]struct{}
}

var _ driver.Spill = (*Space)(nil)

// New returns a Space under dir, or under [os.TempDir] if dir is empty, for a process that should keep to
// limit bytes of memory. In the background it removes what crashed processes of this user left there.
func New(dir string, limit int64) *Space {
	s := &Space{
		dir:   cmp.Or(dir, os.TempDir()),
		limit: limit,
		disk:  vfs.Default,
		stop:  make(chan struct{}),
		files: map[*file]struct{}{},
	}
	s.background.Go(func() { removeAbandoned(s.dir) })
	s.background.Go(s.watchHeap)
	return s
}

// Shortages counts the times that the live heap was found too large. While the heap is very full, it waits to know.
func (s *Space) Shortages() uint64 {
	if verdict := s.verdict.Load(); verdict != nil {
		<-*verdict
	}
	return s.shortages.Load()
}

// NewMap returns an empty map, which lasts until Close.
func (s *Space) NewMap() (driver.DiskMap, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.prepare()
	if err == nil && s.db == nil {
		s.db, err = openDatabase(s.disk, filepath.Join(s.folder.path, "maps"), s.limit)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	s.maps++
	return newDiskMap(s, s.maps), nil
}

// NewFile returns an empty file.
func (s *Space) NewFile() (driver.DiskFile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.prepare(); err != nil {
		return nil, s.explain(err)
	}
	created, err := os.CreateTemp(s.folder.path, "run-")
	if err != nil {
		return nil, s.explain(err)
	}
	f := &file{space: s, os: created}
	s.files[f] = struct{}{}
	return f, nil
}

func (s *Space) prepare() (err error) {
	if s.closed {
		return failstop.ErrClosed
	}
	if s.folder == nil {
		s.folder, err = newFolder(s.dir)
	}
	return err
}

func (s *Space) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, failstop.ErrClosed), errors.Is(err, os.ErrClosed):
		return fmt.Errorf("temporary storage in %s: %w", s.dir, err)
	}
	return fmt.Errorf("cannot keep data that exceeds memory in %s: %w; "+
		"make room there, or name another folder with --temp_dir", s.dir, err)
}

// Close removes all maps and files, which must not be used afterwards.
func (s *Space) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	close(s.stop)
	s.background.Wait()
	// What these hold is of no more use, so only a failure to remove them matters.
	for f := range s.files {
		_ = f.os.Close()
	}
	clear(s.files)
	if s.db != nil {
		_ = s.db.Close()
	}
	if s.folder == nil {
		return nil
	}
	if err := s.folder.remove(); err != nil {
		return fmt.Errorf("cannot remove temporary files: %w", err)
	}
	return nil
}
