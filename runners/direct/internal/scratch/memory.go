package scratch

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	pollInterval = 10 * time.Millisecond

	// These are shares of the limit.
	collectAbove = 0.55
	collectAfter = 0.125 // of growth, so that a heap that cannot shrink is not collected without end
	shortAbove   = 0.35
	waitAbove    = 0.6 // during a collection
)

// DefaultLimit returns three quarters of the memory of the machine or of the cgroup, whichever is less,
// and no more than the limit of the Go runtime, which GOMEMLIMIT sets.
func DefaultLimit() int64 { return min(availableMemory()/4*3, debug.SetMemoryLimit(-1)) }

var availableMemory = sync.OnceValue(func() int64 {
	least := uint64(math.MaxInt64)
	for _, source := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if size, err := source(); err == nil && size > 0 { // an error means that there is no such limit
			least = min(least, size)
		}
	}
	return int64(least)
})

func (s *Space) watchHeap() {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	watch := heapWatch{limit: float64(s.limit), measure: measureHeap, collect: s.collect}
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			if watch.short() {
				s.shortages.Add(1)
			}
			if verdict := s.verdict.Swap(nil); verdict != nil {
				close(*verdict)
			}
		}
	}
}

// collect finds out what is alive. If the heap grows on meanwhile, [Space.Shortages] waits for the result, or under a small
// limit the workers would be far beyond it by then.
func (s *Space) collect() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.GC()
	}()
	for s.verdict.Load() == nil {
		if objects, _ := measureHeap(); objects > waitAbove*float64(s.limit) {
			s.verdict.Store(new(make(chan struct{})))
		}
		select {
		case <-done:
			return
		case <-time.After(pollInterval / 4):
		}
	}
	<-done
}

// measureHeap returns the bytes of all objects, and of those that the last collection found alive.
func measureHeap() (objects, live float64) {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return float64(samples[0].Value.Uint64()), float64(samples[1].Value.Uint64())
}

type heapWatch struct {
	limit   float64
	measure func() (objects, live float64)
	collect func()
	// lastLive falls with the runtime's own collections but rises only with ours. Near its memory limit the
	// runtime collects so often that the heap would never seem to have grown.
	lastLive float64
}

func (w *heapWatch) short() bool {
	objects, live := w.measure()
	w.lastLive = min(w.lastLive, live)
	if objects <= max(collectAbove*w.limit, w.lastLive+collectAfter*w.limit) {
		return false
	}
	w.collect()
	_, w.lastLive = w.measure()
	return w.lastLive > shortAbove*w.limit
}
