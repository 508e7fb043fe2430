package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/penstock-go/penstock/sdk"
)

// maxFetchBytes keeps a fetch of long records small.
const maxFetchBytes = 1 << 20

// position is an offset in the text of a file, or the number of one of its [Rows].
type position struct {
	Name    string
	Offset  int64
	Version string
}

// walker walks the records of one split.
type walker[T any] interface {
	// Fill reads until the fetch is full. It may also stop with io.EOF or errNotYet.
	Fill(ctx context.Context, fetch *sdk.Fetch[T]) error
	// Position returns where a later walker goes on.
	Position() position
	close() error
}

func (in *input[T]) open(ctx context.Context, s split) (w walker[T], err error) {
	if in.OpenRows != nil {
		w, err = in.openRows(ctx, s)
	} else {
		w, err = in.openCursor(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// reader reads splits one after the other.
type reader[T any] struct {
	*input[T]
	waiting []split
	// cursor is nil between splits.
	cursor walker[T]
	at     position
}

func (in *input[T]) newReader(splits []split, from position) (sdk.Reader[position, T], error) {
	if from.Name != "" && splits[0].Stdin && !in.Replay {
		return nil, errors.New("standard input was read in part and cannot be resumed; start over with an empty checkpoint folder, and give a file instead")
	}
	// As a stream, standard input goes on with whatever comes.
	if from.Name != "" && !splits[0].Stdin {
		index := slices.IndexFunc(splits, func(s split) bool { return s.Name == from.Name })
		if index < 0 {
			return nil, errGone(from)
		}
		splits = splits[index:]
		splits[0].Start, splits[0].Version = from.Offset, from.Version
	}
	return &reader[T]{input: in, waiting: splits, at: from}, nil
}

func errGone(from position) error {
	return fmt.Errorf("cannot go on reading %s, which is gone", from.Name)
}

func (r *reader[T]) Read(ctx context.Context, fetch *sdk.Fetch[T]) (err error) {
	if r.cursor == nil {
		r.cursor, err = r.open(ctx, r.waiting[0])
		if r.Watch != nil && errors.Is(err, fs.ErrNotExist) {
			if !r.IgnoreChanges {
				return fmt.Errorf("the watched file %s was removed or renamed before all its rows were read; put it back or, %s", r.waiting[0].Name, ignoreChangesHint)
			}
			slog.Warn("a watched file was removed before it could be read", "file", r.waiting[0].Name)
			return io.EOF
		} else if err != nil {
			return err
		}
		r.waiting = r.waiting[1:]
	}
	err = r.cursor.Fill(ctx, fetch)
	r.at = r.cursor.Position()
	switch {
	case errors.Is(err, errNotYet):
		fetch.CaughtUp()
		return nil
	case atEnd(err) && len(r.waiting) > 0:
		return r.Close()
	}
	return err
}

func (r *reader[T]) Position() position { return r.at }

func (r *reader[T]) Close() error {
	c := r.cursor
	if c == nil {
		return nil
	}
	r.cursor = nil
	return c.close()
}

// noRows reads a split that is empty.
type noRows[T any] struct{}

func (noRows[T]) Read(context.Context, *sdk.Fetch[T]) error { return io.EOF }
func (noRows[T]) Position() position                        { return position{} }
func (noRows[T]) Close() error                              { return nil }
