package streamlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// format is the version of the catalog's values and of frames.
const format = 1

type stored[T any] struct {
	Format int
	Value  T
}

// Decode reads a value of the catalog.
func Decode[T any](entry jetstream.KeyValueEntry) (T, error) {
	var value stored[T]
	err := json.Unmarshal(entry.Value(), &value)
	if value.Format > format {
		err = fmt.Errorf("it has format %d, from a later release of Penstock, and this one reads up to %d", value.Format, format)
	} else if err == nil && value.Format < 1 {
		err = errors.New("it was not written by Penstock")
	}
	if err != nil {
		return value.Value, fmt.Errorf("the entry %q of the catalog: %w", entry.Key(), err)
	}
	return value.Value, nil
}

// Get returns a value of the catalog and its revision, which is 0 if there is none.
func Get[T any](ctx context.Context, c *Conn, key string) (value T, revision uint64, err error) {
	entry, err := c.Catalog.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return value, 0, nil
	} else if err != nil {
		return value, 0, c.Failure(err, "reading %q in the catalog", key)
	}
	value, err = Decode[T](entry)
	return value, entry.Revision(), err
}

// Put replaces the revision of a value that [Get] gave, and returns the new one. See [IsConflict].
func Put[T any](ctx context.Context, c *Conn, key string, value T, revision uint64) (uint64, error) {
	data, err := json.Marshal(stored[T]{format, value})
	if err != nil {
		return 0, err
	}
	if revision == 0 {
		revision, err = c.Catalog.Create(ctx, key, data)
	} else {
		revision, err = c.Catalog.Update(ctx, key, data, revision)
	}
	return revision, c.Failure(err, "writing %q in the catalog", key)
}
