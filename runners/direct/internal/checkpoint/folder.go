package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"

	"github.com/penstock-go/penstock/runners/direct/internal/failstop"
)

const (
	lockName     = "LOCK"
	headName     = "HEAD"
	nextHeadName = "HEAD.tmp"
	stagedName   = "staged"
	databaseName = "pebble"
)

// realDisk locks with flock. Pebble's own lock lets one process in twice, by two spellings of a path.
type realDisk struct{ vfs.FS }

func (realDisk) Lock(path string) (io.Closer, error) {
	lock := flock.New(path)
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, syscall.EAGAIN
	}
	return lock, nil
}

// refusal is a reason not to open a folder that is sound.
type refusal string

func (r refusal) Error() string { return string(r) }

// folder is the files around the database.
type folder struct {
	disk  vfs.FS
	guard *failstop.Guard
	dir   string
}

func (f folder) path(names ...string) string {
	return f.disk.PathJoin(append([]string{f.dir}, names...)...)
}

// explain words a failure of the store for the user.
func (f folder) explain(err error) error {
	if err == nil {
		return nil
	}
	if version, ok := errors.AsType[versionError](err); ok {
		return fmt.Errorf("the checkpoint in %s %w", f.dir, version)
	}
	if _, ok := errors.AsType[refusal](err); ok || errors.Is(err, failstop.ErrClosed) {
		return fmt.Errorf("the checkpoint folder %s is %w", f.dir, err)
	}
	if _, ok := errors.AsType[failstop.DiskError](err); ok {
		return fmt.Errorf("cannot read or write the checkpoint folder %s: %w; "+
			"put that right and run the job again, which resumes from its last checkpoint", f.dir, err)
	}
	return fmt.Errorf("the checkpoint in %s is %w: %w; restore the folder from a copy, "+
		"or move it aside and start from a savepoint or from the beginning", f.dir, ErrDamaged, err)
}

// take creates the folder and locks it. It leaves nothing in a folder that is not ours.
func (f folder) take() (io.Closer, error) {
	if err := f.guard.CheckDisk(f.disk.MkdirAll(f.dir, 0o700)); err != nil {
		return nil, err
	}
	names, err := f.disk.List(f.dir)
	if err != nil {
		return nil, f.guard.CheckDisk(err)
	}
	if foreign := slices.DeleteFunc(names, belongs); len(foreign) > 0 {
		if _, err := f.readHead(); errors.As(err, new(versionError)) {
			return nil, err
		}
		return nil, refusal(fmt.Sprintf("shared with %q, which is no part of a checkpoint: "+
			"move that away, or give the job a folder of its own", slices.Min(foreign)))
	}
	lock, err := f.disk.Lock(f.path(lockName))
	if errors.Is(err, syscall.EAGAIN) {
		return nil, refusal("in use by another job: stop that one, or give each job a folder of its own")
	}
	return lock, f.guard.CheckDisk(err)
}

func belongs(name string) bool {
	return strings.HasPrefix(name, ".") ||
		slices.Contains([]string{lockName, headName, nextHeadName, stagedName, databaseName, "lost+found"}, name)
}

// head returns the number in HEAD, which it writes first in a new folder.
func (f folder) head() (uint64, error) {
	commit, err := f.readHead()
	switch _, statErr := f.disk.Stat(f.path(databaseName)); {
	case statErr == nil:
		return commit, err
	case !errors.Is(statErr, fs.ErrNotExist):
		return 0, f.guard.CheckDisk(statErr)
	case commit > 0:
		return 0, fmt.Errorf("%s: %w", databaseName, fs.ErrNotExist)
	case !errors.Is(err, fs.ErrNotExist):
		return 0, err
	}
	if err := f.guard.Change(f.syncAncestors); err != nil {
		return 0, err
	}
	return 0, f.writeHead(0)
}

func (f folder) readHead() (commit uint64, err error) {
	var content []byte
	err = readFramed(f.disk, f.path(headName), headMagic, func(payload []byte) error {
		content = append(content, payload...)
		return nil
	})
	if err == nil {
		commit, err = decodeNumber(content)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", headName, err)
	}
	return commit, nil
}

func decodeNumber(data []byte) (uint64, error) {
	if len(data) != 8 {
		return 0, errRecord
	}
	return bigEndian.Uint64(data), nil
}

func (f folder) writeHead(commit uint64) error {
	return f.guard.Change(func() error {
		fill := func(w *frameWriter) error { return w.frame(bigEndian.AppendUint64(nil, commit)) }
		if err := writeFramed(f.disk, f.path(nextHeadName), headMagic, true, fill); err != nil {
			return err
		}
		return renameDurably(f.disk, f.path(nextHeadName), f.path(headName))
	})
}

// syncAncestors makes a new folder durable. A folder that we cannot sync is none that we added to.
func (f folder) syncAncestors() error {
	for dir := f.dir; dir != f.disk.PathDir(dir); {
		dir = f.disk.PathDir(dir)
		err := syncAndClose(f.disk.OpenDir(dir))
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func renameDurably(disk vfs.FS, from, to string) error {
	if err := disk.Rename(from, to); err != nil {
		return err
	}
	return syncAndClose(disk.OpenDir(disk.PathDir(to)))
}

func syncAndClose(file vfs.File, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
