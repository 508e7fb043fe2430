// Package backoff has the pauses between the attempts of anything that is tried again, and the sleep that a context can end.
//
// A [Policy] only says how long to pause. Its caller counts the attempts and decides when to give up, as
// driver.RetryPolicy does for transient errors.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Policy describes pauses that start at First and then double, up to Max.
type Policy struct {
	First, Max time.Duration
	// Jitter is the greatest share, from 0 to 1, that is taken off a pause at random. It keeps callers that have
	// failed together from returning together.
	Jitter float64
}

// Pause returns the length of the pause that follows n earlier ones.
func (p Policy) Pause(n int) time.Duration {
	pause := p.First
	switch {
	case n <= 0 || pause == 0:
	case pause <= p.Max>>n:
		pause <<= n
	default:
		pause = p.Max
	}
	return pause - time.Duration(rand.Float64()*p.Jitter*float64(pause)) //nolint:gosec // It only spreads requests.
}

// Sleep returns after d, or as soon as ctx ends. Either way it returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
