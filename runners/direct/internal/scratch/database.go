package scratch

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/penstock-go/penstock/runners/direct/internal/failstop"
)

const (
	minDatabaseBytes = 2 << 20
	maxDatabaseBytes = 512 << 20
	maxFilterBytes   = 64 << 20

	// tableBytes keeps filters small, since a read that misses the cache loads a table's whole filter.
	tableBytes = 4 << 20

	// rangesPerMemtable is small because a read sorts them all again after each new one.
	rangesPerMemtable = 32
)

// database holds all the maps of a Space.
type database struct {
	*failstop.DB
	everSet       filter
	rangesDeleted atomic.Uint64
}

func openDatabase(disk vfs.FS, dir string, limit int64) (*database, error) {
	memory := min(max(limit/5, minDatabaseBytes), maxDatabaseBytes)
	filterBytes := min(memory/4, maxFilterBytes)
	opts := &pebble.Options{
		FormatMajorVersion:    pebble.FormatNewest,
		DisableWAL:            true,
		CacheSize:             memory - filterBytes, // Pebble takes the memtables out of it
		MemTableSize:          uint64(memory / 8),
		L0CompactionThreshold: 12, // six layers at once, so that keys are rewritten less often
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	for level := range opts.TargetFileSizes {
		opts.TargetFileSizes[level] = tableBytes
	}
	db, err := failstop.New(disk, false).Open(dir, opts)
	if err != nil {
		return nil, err
	}
	return &database{DB: db, everSet: newFilter(filterBytes)}, nil
}

func (db *database) rangeDeleted() error {
	if db.rangesDeleted.Add(1)%rangesPerMemtable != 0 {
		return nil
	}
	return db.StartFlush()
}
