package scratch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const lockSuffix = ".lock"

var folderPrefix = fmt.Sprintf("penstock-scratch-%d-", os.Getuid())

// folder belongs to whoever holds the lock file beside it, which is made before it and removed after it.
// So a lock that can be taken marks a crashed process, or one that has yet to make its folder.
type folder struct {
	path string
	lock *flock.Flock
}

func newFolder(dir string) (*folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for {
		lock, err := os.CreateTemp(dir, folderPrefix+"*"+lockSuffix)
		if err != nil {
			return nil, err
		}
		_ = lock.Close() // nothing was written
		f, err := claim(lock.Name())
		if err != nil {
			return nil, errors.Join(err, os.Remove(lock.Name()))
		}
		if f == nil { // another process took it for abandoned
			continue
		}
		if err := os.Mkdir(f.path, 0o700); err != nil {
			return nil, errors.Join(err, f.release())
		}
		return f, nil
	}
}

// claim returns nil if the lock file is held or gone.
func claim(lockPath string) (*folder, error) {
	lock := flock.New(lockPath, flock.SetFlag(os.O_RDWR))
	locked, err := lock.TryLock()
	if locked {
		if _, err = os.Lstat(lockPath); err == nil {
			return &folder{path: strings.TrimSuffix(lockPath, lockSuffix), lock: lock}, nil
		}
		_ = lock.Close()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return nil, err
}

func (f *folder) remove() error {
	if err := os.RemoveAll(f.path); err != nil {
		return errors.Join(err, f.lock.Close()) // the lock file stays, so that a later run tries again
	}
	return f.release()
}

func (f *folder) release() error {
	removeErr := os.Remove(f.lock.Path())
	if err := f.lock.Close(); err != nil || removeErr == nil {
		return err
	}
	return os.RemoveAll(f.lock.Path()) // Windows removes no file that is open
}

// removeAbandoned does what it can: the leavings of another run are no reason for this one to fail.
func removeAbandoned(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, folderPrefix) || !strings.HasSuffix(name, lockSuffix) || !entry.Type().IsRegular() {
			continue
		}
		if f, _ := claim(filepath.Join(dir, name)); f != nil {
			_ = f.remove()
		}
	}
}
