// Package lasting shares one client among a connector's calls in a process.
//
// A process outlives its tasks: a runner may move one task away while its neighbours go on, and may retry a
// failed task in the same process. So a client stays open until the contexts of all its users have ended,
// and one that has failed is not handed out again.
package lasting

import (
	"context"
	"sync"
)

// Value is one client that a connector's calls share. It is safe for concurrent use.
type Value[T any] struct {
	open  func(context.Context) (T, error)
	close func(T)

	mu sync.Mutex
	// current is nil until the first call, and after its client has failed or been closed.
	current *opened[T]
}

// opened is a client with its users. Its fields need the mutex of the Value.
type opened[T any] struct {
	client T
	// end cancels the context that the client was opened with, which closes it.
	end context.CancelFunc
	// users has the Done channel of each living context that has borrowed the client, and what stops the watch on it.
	users map[<-chan struct{}]func() bool
	loans int
}

// New returns a value that is not open yet. The context that open gets lasts as long as the client.
func New[T any](open func(context.Context) (T, error), close func(T)) *Value[T] {
	return &Value[T]{open: open, close: close}
}

// Borrow returns the client, and opens one if there is none. Unless it fails, the caller must call giveBack once.
// After giveBack(true) the next caller gets a new client, and this one is closed when its last loan has ended.
func (v *Value[T]) Borrow(ctx context.Context) (client T, giveBack func(failed bool), err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.current == nil {
		if v.current, err = v.openFor(ctx); err != nil {
			return client, nil, err
		}
	}
	o := v.current
	o.loans++
	if done := ctx.Done(); o.users[done] == nil {
		o.users[done] = context.AfterFunc(ctx, func() { v.leave(o, done) })
	}
	return o.client, func(failed bool) { v.takeBack(o, failed) }, nil
}

// Use lends the client to work. Any error counts as a failure of the client.
func (v *Value[T]) Use(ctx context.Context, work func(T) error) error {
	client, giveBack, err := v.Borrow(ctx)
	if err != nil {
		return err
	}
	failed := true // A panic may leave the client in any state.
	defer func() { giveBack(failed) }()
	err = work(client)
	failed = err != nil
	return err
}

func (v *Value[T]) openFor(ctx context.Context) (*opened[T], error) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	// The first user's end cuts the opening short, and has no such power afterwards.
	detach := context.AfterFunc(ctx, end)
	client, err := v.open(life)
	interrupted := !detach()
	if err != nil {
		end()
		return nil, err
	}
	context.AfterFunc(life, func() { v.close(client) })
	if interrupted {
		return nil, ctx.Err()
	}
	return &opened[T]{client: client, end: end, users: map[<-chan struct{}]func() bool{}}, nil
}

func (v *Value[T]) leave(o *opened[T], done <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(o.users, done)
	if len(o.users) == 0 {
		v.withdraw(o)
		o.end()
	}
}

func (v *Value[T]) takeBack(o *opened[T], failed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	o.loans--
	if failed {
		v.withdraw(o)
	}
	if o.loans == 0 && v.current != o {
		for _, stop := range o.users {
			stop()
		}
		o.end()
	}
}

func (v *Value[T]) withdraw(o *opened[T]) {
	if v.current == o {
		v.current = nil
	}
}
