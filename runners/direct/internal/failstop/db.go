package failstop

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// maxSublevels is how many overlapping layers of level 0 make writes wait for a compaction.
const maxSublevels = 12

// DB is a Pebble database whose methods return its guard's first failure. It is safe for concurrent use.
type DB struct {
	guard *Guard

	use    sync.RWMutex // Close against all else
	pebble *pebble.DB   // nil once closed

	pacing    sync.Mutex
	flushed   atomic.Bool
	compacted chan struct{}
}

// Open opens a database in a folder that the caller has locked. It sets the options that deal with
// the disk, logs, events and stalls.
func (g *Guard) Open(dir string, opts *pebble.Options) (*DB, error) {
	db := &DB{guard: g, compacted: make(chan struct{}, 1)}
	opts.FS = guardedFS{FS: g.disk, guard: g}
	opts.Logger = logger{g}
	opts.L0StopWritesThreshold = math.MaxInt32 // pace stands in, because a failure cannot end Pebble's stall
	opts.MaxManifestFileSize = 1 << 20
	opts.EventListener = &pebble.EventListener{
		BackgroundError: g.fail,
		DataCorruption:  func(info pebble.DataCorruptionInfo) { g.fail(info.Details) },
		FlushEnd:        func(pebble.FlushInfo) { db.flushed.Store(true) },
		CompactionEnd: func(pebble.CompactionInfo) {
			select {
			case db.compacted <- struct{}{}:
			default:
			}
		},
	}
	if err := g.Check(db.open(dir, opts)); err != nil {
		return nil, db.Close()
	}
	return db, nil
}

func (db *DB) open(dir string, opts *pebble.Options) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // Pebble asserts some of what it reads
			err = fmt.Errorf("%v", cause)
		}
	}()
	db.pebble, err = pebble.Open(dir, opts)
	return err
}

func (db *DB) with(use func() error) error {
	db.use.RLock()
	defer db.use.RUnlock()
	if err := db.guard.Err(); err != nil {
		return err
	}
	if db.pebble == nil {
		return ErrClosed
	}
	return db.guard.Check(use())
}

// Apply writes a batch, all or nothing.
func (db *DB) Apply(batch *pebble.Batch, opts *pebble.WriteOptions) error {
	return db.with(func() error {
		if err := db.pace(); err != nil {
			return err
		}
		return db.pebble.Apply(batch, opts)
	})
}

// pace waits while compactions are behind.
func (db *DB) pace() error {
	db.pacing.Lock()
	defer db.pacing.Unlock()
	if !db.flushed.Swap(false) {
		return nil
	}
	for db.pebble.Metrics().Levels[0].Sublevels >= maxSublevels {
		select {
		case <-db.compacted:
		case <-db.guard.failed:
			return db.guard.failure
		}
	}
	return nil
}

// StartFlush starts to move the memtable to the disk.
func (db *DB) StartFlush() error {
	return db.with(func() error {
		_, err := db.pebble.AsyncFlush()
		return err
	})
}

// Get appends the value of a key to dst.
func (db *DB) Get(dst, key []byte) (value []byte, found bool, err error) {
	err = db.with(func() error {
		value, closer, err := db.pebble.Get(key)
		if errors.Is(err, pebble.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		dst, found = append(dst, value...), true
		return closer.Close()
	})
	return dst, found, err
}

// Read lends an iterator. If Read fails, what the iterator gave may be incomplete.
func (db *DB) Read(opts *pebble.IterOptions, read func(*pebble.Iterator)) error {
	return db.with(func() (err error) {
		iter, err := db.pebble.NewIter(opts)
		if err != nil {
			return err
		}
		defer func() { err = iter.Close() }()
		read(iter)
		return nil
	})
}

// Close waits for the calls under way and for Pebble's goroutines.
func (db *DB) Close() error {
	db.use.Lock()
	defer db.use.Unlock()
	if db.pebble != nil {
		db.guard.fail(db.pebble.Close())
		db.pebble = nil
	}
	return db.guard.Err()
}
