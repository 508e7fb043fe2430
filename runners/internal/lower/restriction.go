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

// turn tracks the restriction of one call. The engine may call its methods meanwhile.
type turn struct {
	saved []byte

	mu    sync.Mutex
	ended bool
	// rest is where the next turn starts, from the end of this one until the engine has taken it.
	rest []byte
}

func (t *turn) end(rest []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended, t.rest = true, rest
}

func (t *turn) TrySplit(fraction float64) (primary, residual any, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if fraction != 0 || t.rest == nil {
		return t.saved, nil, nil
	}
	residual, t.rest = t.rest, nil
	return nil, residual, nil
}

func (t *turn) IsDone() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended && t.rest == nil
}

func (t *turn) GetRestriction() any                  { return t.saved }
func (*turn) TryClaim(any) bool                      { return true }
func (*turn) GetError() error                        { return nil }
func (*turn) GetProgress() (done, remaining float64) { return 0, 1 }
func (*turn) IsBounded() bool                        { return false }
