// Package heapfloor makes the collector run less often in a job that keeps little.
package heapfloor

import (
	"os"
	"runtime"
)

// heapFloor is how much a job may allocate between collections, however little it keeps. With Go's 4 MB
// a job with little state spends a fifth of its time collecting.
const heapFloor = 32 << 20

// Raise holds memory that is never touched, so it takes no pages, until release is called.
// It leaves the collector alone if the user has tuned it, or if memory is scarce.
func Raise(memoryLimit int64) (release func()) {
	if os.Getenv("GOGC") != "" || memoryLimit < 32*heapFloor {
		return func() {}
	}
	ballast := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(ballast) }
}
