package backoff

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"
)

func TestPausesDoubleUpToTheLimit(t *testing.T) {
	for _, p := range []Policy{{0, time.Minute, 0}, {3, 1000, 0}, {time.Hour, time.Minute, 0}, {1, math.MaxInt64 / 2, 0}, {100, 30000, 0.5}, {100, 15000, 1}} {
		for n, full := 0, p.First; n < 200; n, full = n+1, min(2*full, p.Max) {
			if got := p.Pause(n); got > full || got < full-time.Duration(p.Jitter*float64(full)) {
				t.Fatalf("pause %d of %+v is %v, want %v less its jitter", n, p, got, full)
			}
		}
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if err := Sleep(ctx, 0); err != nil {
		t.Fatal(err)
	}
	go cancel()
	if err := Sleep(ctx, time.Hour); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the context's error", err)
	}
}
