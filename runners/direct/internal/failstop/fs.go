package failstop

import (
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// guardedFS is the disk as Pebble sees it: reads can fail, and changes cannot.
type guardedFS struct {
	vfs.FS
	guard *Guard
}

// change hides the failure, which the guard keeps.
func (g *Guard) change(operation func() error) error {
	_ = g.Change(operation)
	return nil
}

// read keeps the failure of a read, which Pebble might take for damage or for the end of a log.
func (g *Guard) read(err error) error {
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
		g.fail(DiskError{err})
	}
	return err
}

func (d guardedFS) openToChange(open func() (vfs.File, error)) (vfs.File, error) {
	file := &guardedFile{File: vfs.NewMemFile(nil), guard: d.guard}
	return file, d.guard.change(func() error {
		opened, err := open()
		if err == nil {
			file.File = opened
		}
		return err
	})
}

func (d guardedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.openToChange(func() (vfs.File, error) { return d.FS.Create(name, category) })
	// Pebble makes a manifest, makes a marker that names it and removes the old marker, and only then syncs
	// the folder. A crash that kept a later step without an earlier would leave it unable to open.
	if base := d.PathBase(name); strings.HasPrefix(base, "MANIFEST-") || strings.HasPrefix(base, "marker.") {
		dir, openErr := d.OpenDir(d.PathDir(name))
		err = errors.Join(err, openErr, dir.Sync(), dir.Close())
	}
	return file, err
}

func (d guardedFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.openToChange(func() (vfs.File, error) { return d.FS.ReuseForWrite(from, to, category) })
}

func (d guardedFS) OpenDir(name string) (vfs.File, error) {
	return d.openToChange(func() (vfs.File, error) { return d.FS.OpenDir(name) })
}

func (d guardedFS) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	file, err := d.FS.Open(name, opts...)
	if err != nil {
		return nil, d.guard.read(err)
	}
	return &guardedFile{File: file, guard: d.guard}, nil
}

func (d guardedFS) Remove(name string) error {
	return d.guard.change(func() error {
		if err := d.FS.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

func (d guardedFS) Rename(from, to string) error {
	return d.guard.change(func() error { return d.FS.Rename(from, to) })
}

func (d guardedFS) MkdirAll(dir string, perm fs.FileMode) error {
	return d.guard.change(func() error { return d.FS.MkdirAll(dir, perm) })
}

// List hides its failure too: pebble.Open lists last, and would fail with compactions still running.
func (d guardedFS) List(dir string) ([]string, error) {
	names, err := d.FS.List(dir)
	_ = d.guard.read(err)
	return names, nil
}

func (d guardedFS) Stat(name string) (vfs.FileInfo, error) {
	info, err := d.FS.Stat(name)
	return info, d.guard.read(err)
}

// GetDiskUsage declines: Pebble only tunes itself by it, yet takes its failure for one of the database.
func (guardedFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{}, vfs.ErrUnsupported
}

// Lock does nothing, because callers lock the folder around the database.
func (guardedFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

type guardedFile struct {
	vfs.File
	guard *Guard
}

func (f *guardedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	return n, f.guard.read(err)
}

func (f *guardedFile) ReadAt(p []byte, at int64) (int, error) {
	n, err := f.File.ReadAt(p, at)
	return n, f.guard.read(err)
}

func (f *guardedFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	return info, f.guard.read(err)
}

func (f *guardedFile) Write(p []byte) (int, error) {
	return len(p), f.guard.change(func() error {
		_, err := f.File.Write(p)
		return err
	})
}

func (f *guardedFile) Sync() error     { return f.sync(f.File.Sync) }
func (f *guardedFile) SyncData() error { return f.sync(f.File.SyncData) }

func (f *guardedFile) SyncTo(length int64) (full bool, err error) {
	err = f.sync(func() (err error) {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, err
}

func (f *guardedFile) sync(sync func() error) error {
	if !f.guard.durable {
		return nil
	}
	return f.guard.change(sync)
}

// Preallocate does nothing, so that a small database takes little room.
func (*guardedFile) Preallocate(_, _ int64) error { return nil }

func (f *guardedFile) Close() error {
	_ = f.guard.CheckDisk(f.File.Close())
	return nil
}
