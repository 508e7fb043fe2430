package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/penstock-go/penstock/io/internal/untyped"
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
type walker interface {
	// Fill reads until the fetch is full. It may also stop with io.EOF or errNotYet.
	Fill(ctx context.Context, fetch *untyped.Fetch) error
	// Position returns where a later walker goes on.
	Position() position
	Close() error
}

// reader reads one split.
type reader struct {
	walker
	in *input
}

func (in *input) openSplit(ctx context.Context, s split, from position) (_ sdk.Reader[position, untyped.Record], err error) {
	if from.Name != "" && s.Stdin && !in.Replay {
		return nil, errors.New("standard input was read in part and cannot be resumed; start over with an empty checkpoint folder, and give a file instead")
	}
	// As a stream, standard input goes on with whatever comes.
	if from.Name != "" && !s.Stdin {
		s.Start, s.Version = from.Offset, cmp.Or(from.Version, s.Version)
	}
	r := reader{in: in}
	switch {
	case in.NewParser != nil:
		r.walker, err = in.openCursor(ctx, s)
	case in.OpenRows != nil:
		r.walker, err = in.openRows(ctx, s)
	default:
		r.walker, err = in.openWhole(ctx, s)
	}
	if err != nil {
		return nil, in.advise(err)
	}
	return r, nil
}

func (r reader) Read(ctx context.Context, fetch *untyped.Fetch) error {
	switch err := r.in.advise(r.Fill(ctx, fetch)); {
	case errors.Is(err, errNotYet):
		fetch.CaughtUp()
		return nil
	case r.in.passesOver(err):
		return io.EOF
	default:
		return err
	}
}

const (
	startAnewHint     = "start the job anew, with an empty checkpoint folder and output"
	ignoreChangesHint = "use fileio.IgnoreChanges (in SQL, 'source.ignore-changes' = 'true') to go on without those rows"
)

// advise adds the way out to the error for a file that has been replaced.
func (in *input) advise(err error) error {
	switch {
	case !errors.Is(err, ErrReplaced):
		return err
	case in.Watch != nil:
		return fmt.Errorf("%w, and not all its rows were read; put it back as it was, or %s", err, ignoreChangesHint)
	}
	return fmt.Errorf("%w, and two versions are never mixed; put it back as it was, or %s", err, startAnewHint)
}

// passesOver reports whether an error only ends its file, and then logs it.
func (in *input) passesOver(err error) bool {
	ignored := in.IgnoreChanges && errors.Is(err, ErrReplaced)
	if ignored {
		slog.Warn("the rest of a watched file is left out", "cause", errors.Unwrap(err))
	}
	return ignored
}

// noRows reads a split that is empty.
type noRows struct{}

func (noRows) Read(context.Context, *untyped.Fetch) error { return io.EOF }
func (noRows) Position() position                         { return position{} }
func (noRows) Close() error                               { return nil }
