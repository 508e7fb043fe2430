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

func TestAHeapWithFewPointersMayGrowLess(t *testing.T) {
	percent := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	t.Setenv("GOGC", "")
	usual, release := percent(), Raise(math.MaxInt64)
	state := make([]byte, 8*heapFloor)
	for percent() > 25 {
		runtime.GC()
	}
	runtime.KeepAlive(state)
	release()
	if percent() != usual {
		t.Errorf("the percentage is left at %d, and was %d", percent(), usual)
	}
	if got := percentFor(1<<30, 2<<30/3); got < 100 {
		t.Errorf("a heap of mostly pointers may grow by only %d%%", got)
	}
}
