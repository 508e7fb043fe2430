package files

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/penstock-go/penstock/sdk"
)

// failing answers every Stat with one error, or nil.
type failing struct {
	Client
	err error
}

func (f failing) Stat(context.Context, string, string) (Object, error) { return Object{}, f.err }

func TestOnlyARefusalReplacesAStoresClient(t *testing.T) {
	for cause, replaces := range map[error]bool{
		errors.New("the token has expired"):    true,
		fs.ErrNotExist:                         false,
		sdk.Transient(errors.New("slow down")): false,
	} {
		next := cause
		store := NewStore("s3://", func(context.Context) (Client, error) {
			client := failing{err: next}
			next = nil
			return client, nil
		})
		stat := func() error {
			return store.call(t.Context(), "stat", "s3://bucket/key", func(c Client, bucket, key string) error {
				_, err := c.Stat(t.Context(), bucket, key)
				return err
			})
		}
		if first, second := stat(), stat(); !errors.Is(first, cause) || (second == nil) != replaces {
			t.Errorf("after %q comes %v, want a new client: %t", first, second, replaces)
		}
	}
}
