package driver

import "io"

// Spill is where operators put state when memory is short. What they put there ends with the run.
// It is safe for concurrent use.
type Spill interface {
	// Shortages counts the times that memory has run short. An operator that sees the count change
	// moves what it can out of memory. It is cheap enough to call for every few rows.
	Shortages() uint64
	NewMap() (DiskMap, error)
	NewFile() (DiskFile, error)
}

// DiskMap is a map in the order of its keys' bytes, for one goroutine at a time. It keeps no reference
// to its arguments, and a read sees every earlier write.
type DiskMap interface {
	// Get appends the value of a key to dst.
	Get(dst, key []byte) (value []byte, found bool, err error)
	Set(key, value []byte) error
	Delete(key []byte) error
	// DeleteRange deletes the keys from first to before end.
	DeleteRange(first, end []byte) error
	// Scan visits the keys from first to before end, until visit returns false. visit must not keep
	// its arguments or use the map.
	Scan(first, end []byte, visit func(key, value []byte) bool) error
}

// DiskFile is a file that is written from its start, without a buffer. Close removes it.
type DiskFile interface {
	io.WriteCloser
	io.ReaderAt
}
