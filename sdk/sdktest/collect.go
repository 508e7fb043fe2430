package sdktest

import (
	"context"
	"slices"
	"sync"

	"github.com/penstock-go/penstock/sdk"
)

// Collector brings elements back to the test, which must be in the workers' process. The zero value
// is ready, and safe for concurrent use.
type Collector[T any] struct {
	mu       sync.Mutex
	elements []Stamped[T]
	// grown, if set, is closed at the next element.
	grown chan struct{}
}

// Collect adds a step that gathers the elements of in.
func (c *Collector[T]) Collect(in sdk.PCollection[T]) {
	sdk.ParDo(in, func(ctx *sdk.Context, v T, _ *sdk.Emitter[struct{}]) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.elements = append(c.elements, Stamped[T]{v, stampOf(ctx)})
		if c.grown != nil {
			close(c.grown)
			c.grown = nil
		}
		return nil
	}, sdk.Kind("Collect"), sdk.InLauncher())
}

// Stamped returns the elements so far, in the order in which they came.
func (c *Collector[T]) Stamped() []Stamped[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.elements)
}

// Values is Stamped without the stamps.
func (c *Collector[T]) Values() []T {
	var values []T
	for _, element := range c.Stamped() {
		values = append(values, element.Value)
	}
	return values
}

// Wait returns once there are at least n elements, or with the error of ctx.
func (c *Collector[T]) Wait(ctx context.Context, n int) error {
	for {
		c.mu.Lock()
		if c.grown == nil {
			c.grown = make(chan struct{})
		}
		enough, grown := len(c.elements) >= n, c.grown
		c.mu.Unlock()
		if enough {
			return nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
