// Package files reads and writes files of records. A connector adds only its format.
//
// A bounded read has two steps: a planner cuts each file into splits, and a walker reads each split. A replay and a watch
// list whole files as the splits of a stream. A write has two phases: each writer fills a hidden piece, and the commit
// joins the pieces into shards.
//
// All of it is compiled once. A [Format] names the type of its values, and they are passed by pointer or in a [Batch].
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Standard is the name of standard input and standard output.
const Standard = "-"

// fileSystem is all that this package asks of a place where files live.
type fileSystem interface {
	Stat(ctx context.Context, name string) (fs.FileInfo, error)
	// Match returns the file of that name or else, in any order, those in the folder or those that the
	// wildcards match. It passes over hidden files, and need not list a folder that keeps refuses.
	Match(ctx context.Context, pattern string, keeps keepFunc) ([]found, error)
	// List returns the base names of the entries of dir, hidden ones included.
	List(ctx context.Context, dir string) ([]string, error)
	// ListPartitions returns the files in the partitions of dir whose names start with prefix, relative to dir and with slashes.
	ListPartitions(ctx context.Context, dir, prefix string) ([]string, error)
	// Open is given what Stat said of the file.
	Open(ctx context.Context, name string, info fs.FileInfo) (openFile, error)
	// OpenRange reads a part of a file that never changes.
	OpenRange(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
	// Create makes a new file, and the folders above it.
	Create(ctx context.Context, name string) (syncedFile, error)
	// Rename makes all of to appear at once, and the folders above it. If it fails, both names may exist.
	Rename(ctx context.Context, from, to string) error
	// Remove succeeds if the file is gone already.
	Remove(ctx context.Context, name string) error
	// SyncDir makes the names in dir durable.
	SyncDir(dir string) error
}

// keepFunc reports whether a file is wanted or, if the name ends in a slash, whether any in a folder can be.
type keepFunc func(name string) bool

// keptFS shows as empty the folders below dir that are not wanted.
type keptFS struct {
	fs.FS
	dir   string
	keeps keepFunc
}

func (k keptFS) Stat(name string) (fs.FileInfo, error) { return fs.Stat(k.FS, name) }

func (k keptFS) ReadDir(name string) ([]fs.DirEntry, error) {
	if !k.keeps(filepath.Join(k.dir, name) + "/") {
		return nil, nil
	}
	return fs.ReadDir(k.FS, name)
}

type openFile interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// syncedFile is complete once Sync has returned, after which it can only be closed.
type syncedFile interface {
	io.WriteCloser
	Sync() error
}

type local struct{}

func (local) Stat(_ context.Context, name string) (fs.FileInfo, error) { return os.Stat(name) }

// Rename gives the file the time at which it appears, as a store does. Drafts are finished in any order, and a watcher ranks changes by that time.
func (local) Rename(_ context.Context, from, to string) error {
	_ = os.Chtimes(from, time.Time{}, time.Now()) // Some mounts cannot set times.
	return renameMakingFolders(from, to)
}

func (local) Open(_ context.Context, name string, _ fs.FileInfo) (openFile, error) {
	return os.Open(name) //nolint:gosec // Users name their input.
}

func (local) OpenRange(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	file, err := os.Open(name) //nolint:gosec // Users name their output.
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

// Match does not let wildcards enter linked folders.
func (local) Match(_ context.Context, pattern string, keeps keepFunc) ([]found, error) {
	dir, glob := pattern, "**"
	info, err := os.Stat(pattern)
	switch {
	case err == nil && !info.IsDir():
		return []found{{name: filepath.Clean(pattern), info: info, named: true, link: isLink(pattern)}}, nil
	case err != nil && !strings.ContainsAny(pattern, wildcards):
		return nil, err
	case err != nil:
		dir, glob = doublestar.SplitPattern(filepath.ToSlash(filepath.Clean(pattern)))
		if _, err := os.Stat(dir); err != nil {
			return nil, fmt.Errorf("no files match %q: %w", pattern, err)
		}
	}
	names, err := doublestar.Glob(keptFS{os.DirFS(dir), dir, keeps}, glob,
		doublestar.WithFilesOnly(), doublestar.WithNoFollow(), doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, fmt.Errorf("matching %q: %w", pattern, err)
	}
	var matches []found
	for _, name := range names {
		file := found{name: filepath.Join(dir, name), marker: hides(glob, name, '_')}
		// A file that cannot be looked at is left to its reader.
		file.info, _ = os.Lstat(file.name)
		file.link = file.info != nil && file.info.Mode()&fs.ModeSymlink != 0
		if file.link {
			file.info, _ = os.Stat(file.name)
		}
		// Links to folders come back as files.
		if file.info == nil || !file.info.IsDir() {
			matches = append(matches, file)
		}
	}
	return matches, nil
}

func (local) List(_ context.Context, dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, unlessMissing(err)
}

//nolint:gosec // Users name their output, and their umask decides who may read it.
func (local) Create(_ context.Context, name string) (syncedFile, error) {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, err
	}
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (local) Remove(_ context.Context, name string) error { return unlessMissing(os.Remove(name)) }

func (local) SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // Its folders cannot be synced.
		return nil
	}
	f, err := os.Open(dir) //nolint:gosec // Users name their output.
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// realPath returns an absolute path without symbolic links. What cannot be resolved, such as a folder
// that is yet to be made, stays as it is written.
func realPath(name string) string {
	if IsURL(name) {
		return name
	}
	if !filepath.IsAbs(name) {
		dir, err := os.Getwd()
		if err != nil {
			return name
		}
		name = filepath.Join(realPath(dir), name)
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(realPath(parent), filepath.Base(name))
	}
	return name
}

func isLink(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
