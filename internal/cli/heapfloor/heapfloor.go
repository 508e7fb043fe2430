// Package heapfloor spaces collections by what they cost. Go lets the heap double between two of them. That is too often for a
// job that keeps little, and wastes memory on one whose state has few pointers, since a collection reads only what has those.
package heapfloor

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// heapFloor is how much a job may allocate between collections, however little it keeps. With Go's 4 MB
// a job with little state spends a fifth of its time collecting.
const heapFloor = 32 << 20

// Raise holds memory that is never touched, so it takes no pages, and paces the collector, until release is called.
// It leaves the collector alone if the user has tuned it, or if memory is scarce.
func Raise(memoryLimit int64) (release func()) {
	if os.Getenv("GOGC") != "" || memoryLimit < 32*heapFloor {
		return func() {}
	}
	ballast := make([]byte, heapFloor)
	p := &pacer{usual: debug.SetGCPercent(100)}
	p.percent = p.usual
	debug.SetGCPercent(p.usual)
	p.watch()
	return func() {
		p.stop()
		runtime.KeepAlive(ballast)
	}
}

// pacer sets the collector's percentage after each collection, to at most the usual one.
type pacer struct {
	mu             sync.Mutex
	usual, percent int
	stopped        bool
}

func (p *pacer) watch() { runtime.AddCleanup(new(*byte), (*pacer).collected, p) }

func (p *pacer) collected() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	if percent := min(percentFor(samples[0].Value.Uint64(), samples[1].Value.Uint64()), p.usual); percent != p.percent {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
	p.watch()
}

// percentFor lets a job allocate the floor, and half as much again as a collection has to scan.
func percentFor(live, scanned uint64) int {
	const least = 10
	return max(int(100*(heapFloor+scanned*3/2)/max(live, 1)), least)
}

func (p *pacer) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	debug.SetGCPercent(p.usual)
}
