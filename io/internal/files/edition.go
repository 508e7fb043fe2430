package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
)

// ErrReplaced keeps the parts of two versions of a file from being taken for one.
var ErrReplaced = errors.New("the file has been replaced or removed since reading it began")

// edition is one version of a file's bytes, and has a checksum of them. Its text is the Version of splits and positions.
type edition struct {
	size int64
	sum  uint32
	// stamp changes whenever the bytes may have, so while it stays they need not be summed again.
	stamp uint64
	// written, unless it is 0, is the time of modification, which vouches for all but the file's two ends. Then sum covers only those.
	written int64
}

const editionFormat = "%d-%x-%x"

// glance is the version to ask for where no later run needs to know the file, which then need not be read twice.
const glance = "glance"

func (e edition) String() string {
	if e.written != 0 {
		return fmt.Sprintf(editionFormat+"-%x", e.size, e.sum, e.stamp, e.written)
	}
	return fmt.Sprintf(editionFormat, e.size, e.sum, e.stamp)
}

// content returns what all files with the same bytes have in common.
func (e edition) content() edition { return edition{size: e.size, sum: e.sum} }

// parseEdition reports false for a Version of format version 1, which is empty or is the store's own.
func parseEdition(version string) (e edition, ok bool) {
	fields, _ := fmt.Sscanf(version, editionFormat+"-%x", &e.size, &e.sum, &e.stamp, &e.written) // The last is optional.
	return e, fields >= 3
}

func stampOf(info fs.FileInfo) uint64 {
	if object, ok := info.(Object); ok {
		return hashOf(object.Version)
	}
	const odd = 0x9e3779b97f4a7c15
	return (inodeOf(info)*odd+uint64(changedAt(info)))*odd + uint64(info.Size()) //nolint:gosec // Only the bits matter.
}

func hashOf(text string) uint64 {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, text) // A hash never fails.
	return hash.Sum64()
}

const (
	blockBytes = 64 << 10
	// The sums of files of over memoBytes are remembered, and at most maxMemos of them.
	memoBytes, maxMemos = 1 << 20, 1 << 14
)

// memo is the key of a sum that is remembered, so that each split of a file that has been touched need not make it again.
type memo struct {
	name  string
	size  int64
	stamp uint64
}

// sumAt returns the checksum that a file had when it had the given size, if it has only grown since.
func (f *pinnedFile) sumAt(info fs.FileInfo, size int64) (sum uint32, err error) {
	if object, ok := info.(Object); ok {
		return crc32.ChecksumIEEE([]byte(cmp.Or(object.Checksum, object.Version))), nil
	}
	key := memo{f.name, size, stampOf(info)}
	if info.Size() > size {
		// A log that is being written has another stamp at each read. Its old end shows whether it has been overwritten as well.
		block := make([]byte, min(blockBytes, size))
		n, _ := f.openFile.ReadAt(block, max(size-blockBytes, 0)) // A failure only misses the memo.
		key.stamp = inodeOf(info)<<32 ^ uint64(crc32.ChecksumIEEE(block[:n]))
	}
	f.finder.mu.Lock()
	sum, known := f.finder.memos[key]
	f.finder.mu.Unlock()
	if known {
		return sum, nil
	}
	if f.written == 0 {
		sum, err = sumOf(f.ctx, f.openFile, size)
	} else if sum, err = addToSum(f.ctx, 0, f.openFile, 0, blockBytes); err == nil {
		sum, err = addToSum(f.ctx, sum, f.openFile, size-blockBytes, size)
	}
	if err != nil {
		return 0, err
	}
	if size > memoBytes {
		f.finder.mu.Lock()
		defer f.finder.mu.Unlock()
		if len(f.finder.memos)%maxMemos == 0 {
			f.finder.memos = map[memo]uint32{}
		}
		f.finder.memos[key] = sum
	}
	return sum, nil
}

// pinnedFile is an open file whose reads fail with [ErrReplaced] once it no longer has the bytes of its edition. Text may
// grow, since what has been read is then still the start of it. A pipe has no edition, and is not opened.
type pinnedFile struct {
	openFile
	edition
	ctx    context.Context
	finder *finder
	name   string
	info   fs.FileInfo
	// version is the text of the edition, and checked is the last stamp with which the file had those bytes.
	version string
	checked atomic.Uint64
}

// pin opens the given version of a file or, if that is empty or [glance], the one that is there.
func (f *finder) pin(ctx context.Context, name, version string) (*pinnedFile, error) {
	system, err := f.systemOf(name)
	if err != nil {
		return nil, err
	}
	brief := version == glance
	if brief {
		version = ""
	}
	file := &pinnedFile{ctx: ctx, finder: f, name: name, version: version}
	if file.info, err = system.Stat(ctx, name); err == nil && file.info.Mode().IsRegular() {
		file.openFile, err = system.Open(ctx, name, file.info)
	}
	was, known := parseEdition(version)
	switch {
	case version != "" && errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", name, ErrReplaced)
	case err != nil:
		return nil, err
	case known && file.openFile != nil:
		file.edition = was
		file.checked.Store(was.stamp)
		err = file.check()
	case version != "" && version != versionOf(file.info):
		err = fmt.Errorf("%s: %w", name, ErrReplaced)
	case file.openFile != nil:
		file.size, file.stamp = file.info.Size(), stampOf(file.info)
		file.checked.Store(file.stamp)
		if _, isLocal := file.openFile.(*os.File); brief && isLocal && file.size > memoBytes {
			file.written = file.info.ModTime().UnixNano()
		}
		file.sum, err = file.sumAt(file.info, file.size)
		file.version = file.String()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// peek is pin for a caller that does not read the file.
func (f *finder) peek(ctx context.Context, name, version string) (*pinnedFile, error) {
	file, err := f.pin(ctx, name, version)
	if err == nil {
		err = file.Close()
	}
	return file, err
}

// check asks the open file and not its name, so a reader goes on in a file that has been renamed or removed under it.
func (f *pinnedFile) check() (err error) {
	info := f.info
	local, isLocal := f.openFile.(*os.File)
	if isLocal {
		if info, err = local.Stat(); err != nil {
			return err
		}
	}
	stamp := stampOf(info)
	if stamp == f.checked.Load() {
		return nil
	}
	if info.Size() == f.size && (f.written == 0 || f.written == info.ModTime().UnixNano()) || info.Size() > f.size && isLocal && !f.finder.binary {
		sum, err := f.sumAt(info, f.size)
		if err != nil {
			return err
		}
		if sum == f.sum {
			f.checked.Store(stamp)
			return nil
		}
	}
	return fmt.Errorf("%s: %w", f.name, ErrReplaced)
}

func (f *pinnedFile) Read(into []byte) (int, error) { return f.vouch(f.openFile.Read(into)) }

func (f *pinnedFile) ReadAt(into []byte, offset int64) (int, error) {
	return f.vouch(f.openFile.ReadAt(into, offset))
}

// vouch withholds the result of a read if the file has been overwritten.
func (f *pinnedFile) vouch(n int, err error) (int, error) {
	if changed := f.check(); changed != nil {
		return 0, changed
	}
	return n, err
}

func (f *pinnedFile) Close() error {
	if f.openFile == nil {
		return nil
	}
	return f.openFile.Close()
}
