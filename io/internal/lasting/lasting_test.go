package lasting

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

type client struct {
	life   context.Context
	closed bool
}

func newValue() *Value[*client] {
	return New(func(ctx context.Context) (*client, error) { return &client{life: ctx}, nil }, func(c *client) { c.closed = true })
}

func borrow(ctx context.Context, t *testing.T, v *Value[*client]) (*client, func(bool)) {
	t.Helper()
	c, giveBack, err := v.Borrow(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return c, giveBack
}

func wantClosed(t *testing.T, c *client, want bool) {
	t.Helper()
	synctest.Wait()
	if ended := c.life.Err() != nil; c.closed != want || ended != want {
		t.Errorf("closed: %t, and its context has ended: %t; want %t", c.closed, ended, want)
	}
}

func TestAClientLastsUntilAllItsUsersHaveEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newValue()
		first, endFirst := context.WithCancel(t.Context())
		second, endSecond := context.WithCancel(t.Context())
		c, giveBack := borrow(first, t, v)
		giveBack(false)
		if again, _ := borrow(second, t, v); again != c {
			t.Error("the second user has another client")
		}
		endFirst()
		wantClosed(t, c, false)
		endSecond()
		wantClosed(t, c, true)
		next, _ := borrow(t.Context(), t, v)
		wantClosed(t, next, false)
	})
}

func TestAFailedClientIsReplacedAndClosedAfterItsLastLoan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, errBroken := newValue(), errors.New("broken")
		old, giveBack := borrow(t.Context(), t, v)
		if err := v.Use(t.Context(), func(*client) error { return errBroken }); !errors.Is(err, errBroken) {
			t.Errorf("got the error %v", err)
		}
		next, giveBackNext := borrow(t.Context(), t, v)
		giveBackNext(false)
		wantClosed(t, old, false)
		giveBack(true)
		wantClosed(t, old, true)
		wantClosed(t, next, false)
	})
}

func TestOpeningEndsWithItsCaller(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	v := New(func(life context.Context) (*client, error) {
		cancel()
		<-life.Done()
		return nil, life.Err()
	}, func(*client) {})
	if _, _, err := v.Borrow(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
}
