package raw

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// Values cannot move to disk, so they are held to shares of the Go runtime's memory limit, which --memory_limit sets.
const (
	// A value is copied a few times on its way, so it gets less than the memory in which it is made.
	valueShare, workShare = 8, 2
	// smallValue bytes fit under any limit, also in each row of a batch.
	smallValue = 1 << 14
	// assumedLimit stands in where the process has none.
	assumedLimit = 16 << 30
)

// ErrTooLarge is wrapped by the errors of [CheckSize] and [CheckWork]. It depends on the limit and not on the data alone, so it
// must never be turned into a NULL.
var ErrTooLarge = errors.New("too large for memory")

// CheckSize returns an error if a value of so many bytes does not fit in memory.
func CheckSize(bytes int) error {
	if bytes < smallValue {
		return nil
	}
	return check(int64(bytes), valueShare, "a value")
}

// CheckWork returns an error if so many bytes cannot be had for the time that it takes to compute a value.
func CheckWork(bytes int) error {
	if bytes < smallValue {
		return nil
	}
	return check(int64(bytes), workShare, "the work on one value")
}

func check(bytes, share int64, what string) error {
	limit := debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		limit = assumedLimit
	} else if bytes <= limit/share && heapIsFull(bytes, limit) {
		return fmt.Errorf("%w: values of %d kB each have filled the limit of %d MB; raise --memory_limit (or GOMEMLIMIT), or make the values smaller",
			ErrTooLarge, bytes/1e3, limit/1e6)
	}
	if bytes > limit/share {
		return fmt.Errorf("%w: %s may take %d MB, which is 1/%d of the limit of %d MB; raise --memory_limit (or GOMEMLIMIT)",
			ErrTooLarge, what, limit/share/1e6, share, limit/1e6)
	}
	return nil
}

// unmeasured counts the bytes that have been checked since the last look at the heap.
var unmeasured atomic.Int64

// heapIsFull finds large values that fit one by one, and are held together. State moves to disk long before it would say so.
func heapIsFull(bytes, limit int64) bool {
	if unmeasured.Add(bytes) < limit/16 {
		return false
	}
	unmeasured.Store(0)
	over := func() bool {
		objects := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(objects)
		return objects[0].Value.Uint64() > uint64(limit)
	}
	if !over() {
		return false
	}
	runtime.GC()
	return over()
}
