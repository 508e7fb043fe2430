package lower

import (
	"sync"
	"sync/atomic"
	"time"
)

// watermarkNote is the watermark estimator of a splittable DoFn, in milliseconds.
type watermarkNote struct{ atomic.Int64 }

func newWatermarkNote(millis int64) *watermarkNote {
	note := new(watermarkNote)
	note.Store(millis)
	return note
}

func (n *watermarkNote) CurrentWatermark() time.Time { return time.UnixMilli(n.Load()) }

// pollTracker tracks the restriction of one call. The engine may call its methods meanwhile.
type pollTracker struct {
	saved []byte

	mu    sync.Mutex
	ended bool
	// rest is where the next poll starts, from the end of this one until the engine has taken it.
	rest []byte
}

func (t *pollTracker) end(rest []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended, t.rest = true, rest
}

func (t *pollTracker) TrySplit(fraction float64) (primary, residual any, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if fraction != 0 || t.rest == nil {
		return t.saved, nil, nil
	}
	residual, t.rest = t.rest, nil
	return nil, residual, nil
}

func (t *pollTracker) IsDone() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended && t.rest == nil
}

func (t *pollTracker) GetRestriction() any                  { return t.saved }
func (*pollTracker) TryClaim(any) bool                      { return true }
func (*pollTracker) GetError() error                        { return nil }
func (*pollTracker) GetProgress() (done, remaining float64) { return 0, 1 }
func (*pollTracker) IsBounded() bool                        { return false }
