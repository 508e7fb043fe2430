package checkpoint

import (
	"cmp"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/penstock-go/penstock/runners/direct/internal/failstop"
	"github.com/penstock-go/penstock/sdk/driver"
)

// ErrDamaged is in the error about a checkpoint or savepoint whose files are not as they were written.
var ErrDamaged = errors.New("damaged")

const (
	minMemoryBytes = 1 << 20
	maxMemoryBytes = 64 << 20
)

// Options are the settings of a Store. They may differ from one Open of a folder to the next.
type Options struct {
	// FS holds the folder and the savepoints. nil is the disk.
	FS vfs.FS
	// MemoryBytes bounds the cache and the memtables, which start small. A Store needs 1 MB and has no use
	// for more than 64 MB, the default. Each Changes holds up to a sixteenth of that besides.
	MemoryBytes int64
}

// Store is an open checkpoint folder. It is safe for concurrent use.
type Store struct {
	folder
	chunkBytes int
	manifest   atomic.Pointer[[]byte]

	mu                    sync.RWMutex // readers never see a large commit half applied
	lock                  io.Closer    // nil once closed
	db                    *failstop.DB
	lastCommit, lastBatch uint64
}

// Open opens the checkpoint in dir, or creates an empty one, and finishes a commit that a crash cut short.
func Open(dir string, opts Options) (*Store, error) {
	if opts.FS == nil {
		opts.FS = realDisk{vfs.Default}
	}
	memory := min(max(cmp.Or(opts.MemoryBytes, maxMemoryBytes), minMemoryBytes), maxMemoryBytes)
	s := &Store{folder: folder{disk: opts.FS, guard: failstop.New(opts.FS, true), dir: dir}, chunkBytes: int(memory / 16)}
	s.manifest.Store(new([]byte))
	var err error
	if s.lock, err = s.take(); err != nil {
		return nil, s.explain(err)
	}
	if s.guard.Check(s.recover(memory)) != nil {
		return nil, s.Close()
	}
	return s, nil
}

func (s *Store) recover(memory int64) error {
	head, err := s.head()
	if err != nil {
		return err
	}
	// Opened to write, Pebble removes the files that a damaged log fails to mention. So look first.
	if head > 0 {
		if _, err := s.openDatabase(head, memory, true); err != nil {
			return err
		}
		if err := s.db.Close(); err != nil {
			return err
		}
	}
	l, err := s.openDatabase(head, memory, false)
	if err != nil {
		return err
	}
	s.lastCommit, s.lastBatch = l.commit, l.batch
	s.manifest.Store(&l.manifest)
	if l.unfinished != nil {
		if err := s.carryOut(l.unfinished); err != nil {
			return err
		}
	}
	if err := s.writeHead(l.commit); err != nil {
		return err
	}
	return s.emptyStaged()
}

func (s *Store) openDatabase(head uint64, memory int64, readOnly bool) (l ledger, err error) {
	opts := &pebble.Options{
		FormatMajorVersion: pebble.FormatValueSeparation,
		ReadOnly:           readOnly,
		MemTableSize:       uint64(memory / 4),
		CacheSize:          memory / 4, // little is read twice
	}
	if s.db, err = s.guard.Open(s.path(databaseName), opts); err != nil {
		return l, err
	}
	return readLedger(s.db, head)
}

// Manifest returns the manifest of the last commit, or nil if there is none. The caller must not change it.
func (s *Store) Manifest() []byte { return *s.manifest.Load() }

// Scan visits the entries that a space had at the last commit, in the order of their keys, and returns an
// error of visit as it is. visit must not commit. Damage can show after some entries have been visited.
func (s *Store) Scan(space uint32, visit func(driver.Entry) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.scan(uint64(space), uint64(space)+1, func(_ uint32, e driver.Entry) error { return visit(e) })
}

func (s *Store) scan(firstSpace, endSpace uint64, visit func(space uint32, e driver.Entry) error) error {
	var stopped error
	bounds := &pebble.IterOptions{LowerBound: appendSpace(nil, firstSpace), UpperBound: appendSpace(nil, endSpace)}
	err := s.db.Read(bounds, func(iter *pebble.Iterator) {
		for ok := iter.First(); ok && stopped == nil; ok = iter.Next() {
			key, value := iter.Key(), iter.Value()
			if len(key) < entryKeyOffset || len(value) <= hashBytes {
				_ = s.guard.Check(cmp.Or(iter.Error(), errRecord))
				return
			}
			stopped = visit(bigEndian.Uint32(key[1:]),
				driver.Entry{Hash: bigEndian.Uint32(value), Key: key[entryKeyOffset:], Value: value[hashBytes:]})
		}
	})
	return cmp.Or(s.explain(err), stopped)
}

// Close gives up the folder, after any commit under way. It returns the store's failure, if it had one.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock == nil {
		return nil
	}
	if s.db != nil {
		_ = s.db.Close() // the guard keeps its error
	}
	err := s.guard.CheckDisk(s.lock.Close())
	s.lock = nil
	_ = s.guard.Check(failstop.ErrClosed)
	return s.explain(err)
}
