package checkpoint

import (
	"fmt"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/penstock-go/penstock/sdk/driver"
)

// maxEntryBytes keeps an entry, with those batched beside it, well inside Pebble's limit of a batch.
const maxEntryBytes = 1 << 30

// Changes is entries on their way to a commit, for one goroutine at a time. Commit leaves it empty.
type Changes struct {
	store   *Store
	chunks  []chunkID
	records []byte // those after the chunks
}

// NewChanges returns empty Changes. Any goroutine may call it at any time.
func (s *Store) NewChanges() *Changes { return &Changes{store: s} }

// Put copies an entry, which replaces an earlier one with its space and key.
func (c *Changes) Put(space uint32, e driver.Entry) error {
	if size := len(e.Key) + len(e.Value); size > maxEntryBytes {
		return fmt.Errorf("one entry of state has %d bytes, and a checkpoint takes at most %d", size, maxEntryBytes)
	}
	c.records = appendRecord(c.records, space, e)
	if len(c.records) < c.store.chunkBytes {
		return nil
	}
	return c.store.explain(c.stage())
}

// stage moves the records to a chunk. Syncing it is left to Commit, off the processing path.
func (c *Changes) stage() error {
	if len(c.records) == 0 {
		return nil
	}
	s, id := c.store, chunkID(rand.Uint64())
	fill := func(w *frameWriter) error { return w.frame(c.records) }
	err := s.guard.Change(func() error { return writeFramed(s.disk, s.chunkPath(id), chunkMagic, false, fill) })
	c.chunks, c.records = append(c.chunks, id), c.records[:0]
	return err
}

// chunkID is random, so that a chunk of one run is never taken for that of another.
type chunkID uint64

func (id chunkID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

func (f folder) chunkPath(id chunkID) string { return f.path(stagedName, id.String()) }

func (f folder) syncChunks(chunks []chunkID) error {
	return f.guard.Change(func() error {
		for _, id := range chunks {
			// Opening it to write would create a chunk that has gone, and the commit could never be finished.
			if _, err := f.disk.Stat(f.chunkPath(id)); err != nil {
				return err
			}
			if err := syncAndClose(f.disk.OpenReadWrite(f.chunkPath(id), vfs.WriteCategoryUnspecified)); err != nil {
				return err
			}
		}
		return syncAndClose(f.disk.OpenDir(f.path(stagedName)))
	})
}

func (f folder) removeChunks(chunks []chunkID) error {
	return f.guard.Change(func() error {
		for _, id := range chunks {
			if err := f.disk.Remove(f.chunkPath(id)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f folder) emptyStaged() error {
	return f.guard.Change(func() error {
		if err := f.disk.RemoveAll(f.path(stagedName)); err != nil {
			return err
		}
		if err := f.disk.MkdirAll(f.path(stagedName), 0o700); err != nil {
			return err
		}
		return syncAndClose(f.disk.OpenDir(f.dir))
	})
}
