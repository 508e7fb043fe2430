package checkpoint

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"path/filepath"

	"github.com/penstock-go/penstock/runners/direct/internal/failstop"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Export writes the last commit as a savepoint, to a path that must not exist. A failure to write there
// leaves the store usable.
func (s *Store) Export(path string) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.export(path); err != nil {
		return fmt.Errorf("cannot write the savepoint %s: %w", path, err)
	}
	return nil
}

func (s *Store) export(path string) error {
	if s.lastCommit == 0 {
		return fmt.Errorf("there is no checkpoint in %s", s.dir)
	}
	if sameFolder(s.disk.PathDir(path), s.dir) {
		return errors.New("it must be outside the checkpoint folder")
	}
	if err := s.vacant(path); err != nil {
		return err
	}
	temporary := fmt.Sprintf("%s.%08x.tmp", path, rand.Uint32())
	defer func() { _ = s.disk.Remove(temporary) }()
	if err := writeFramed(s.disk, temporary, savepointMagic, true, s.writeSavepoint); err != nil {
		return err
	}
	if err := s.vacant(path); err != nil { // writing can take minutes
		return err
	}
	return renameDurably(s.disk, temporary, path)
}

func sameFolder(a, b string) bool {
	a, errA := filepath.Abs(a)
	b, errB := filepath.Abs(b)
	return errA == nil && errB == nil && a == b
}

func (s *Store) vacant(path string) error {
	if _, err := s.disk.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fs.ErrExist)
	}
	return nil
}

func (s *Store) writeSavepoint(w *frameWriter) error {
	if err := w.frame(bytes.Clone(s.Manifest())); err != nil {
		return err
	}
	var records []byte
	err := s.scan(0, math.MaxUint32+1, func(space uint32, e driver.Entry) (err error) {
		records = appendRecord(records, space, e)
		if len(records) >= s.chunkBytes {
			err, records = w.frame(records), records[:0]
		}
		return err
	})
	if err != nil || len(records) == 0 {
		return err
	}
	return w.frame(records)
}

// Import makes a savepoint the first commit, all or nothing, with the manifest that edit makes of the
// savepoint's. edit runs before the entries are read, and an error of its own is returned as it is.
func (s *Store) Import(path string, edit func(manifest []byte) ([]byte, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastCommit > 0 {
		return fmt.Errorf("cannot start from the savepoint %s: %s holds a checkpoint already", path, s.dir)
	}
	var manifest []byte
	var edited bool
	var stopped error // what is no fault of the savepoint's
	changes := s.NewChanges()
	err := readFramed(s.disk, path, savepointMagic, func(payload []byte) error {
		if !edited {
			edited = true
			manifest, stopped = edit(bytes.Clone(payload))
			return stopped
		}
		return eachRecord(payload, func(space uint32, e driver.Entry) error {
			stopped = changes.Put(space, e)
			return stopped
		})
	})
	if err == nil && !edited {
		err = errors.New("it has no manifest")
	}
	if err != nil {
		_ = s.removeChunks(changes.chunks) // the guard keeps its error
		return cmp.Or(stopped, explainSavepoint(path, err))
	}
	return s.explain(s.guard.Check(s.commit(manifest, []*Changes{changes}, nil)))
}

// ManifestOf returns the manifest of a savepoint, and reads no further.
func (s *Store) ManifestOf(path string) (manifest []byte, _ error) {
	err := readFramed(s.disk, path, savepointMagic, func(payload []byte) error {
		manifest = bytes.Clone(payload)
		return fs.SkipAll
	})
	if err != nil && !errors.Is(err, fs.SkipAll) {
		return nil, explainSavepoint(path, err)
	}
	return manifest, nil
}

func explainSavepoint(path string, err error) error {
	switch {
	case errors.As(err, new(versionError)):
		return fmt.Errorf("the savepoint %s %w", path, err)
	case errors.As(err, new(failstop.DiskError)), errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot read the savepoint %s: %w", path, err)
	case errors.Is(err, errMagic):
		return fmt.Errorf("%s is not a savepoint, or is %w: %w", path, ErrDamaged, err)
	}
	return fmt.Errorf("the savepoint %s is %w: %w; copy it again, or use another", path, ErrDamaged, err)
}
