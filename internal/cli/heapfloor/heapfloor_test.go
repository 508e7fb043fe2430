package heapfloor

import (
	"math"
	"runtime"
	"runtime/metrics"
	"testing"
)

func liveHeap() int64 {
	runtime.GC()
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func TestTheHeapFloorGivesWayToGOGCAndToScarceMemory(t *testing.T) {
	for _, c := range []struct {
		gogc   string
		limit  int64
		raised bool
	}{{"", math.MaxInt64, true}, {"50", math.MaxInt64, false}, {"", 512 << 20, false}} {
		t.Setenv("GOGC", c.gogc)
		release := Raise(c.limit)
		held := liveHeap()
		release()
		if raised := held-liveHeap() > heapFloor/2; raised != c.raised {
			t.Errorf("with GOGC=%q and a limit of %d the floor is raised: %t", c.gogc, c.limit, raised)
		}
	}
}
