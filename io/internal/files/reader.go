package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/penstock-go/penstock/sdk"
)

// maxFetchBytes keeps a fetch of long records small.
const maxFetchBytes = 1 << 20

// position is an offset in the text of a file.
type position struct {
	Name   string
	Offset int64
}

// reader reads splits one after the other.
type reader[T any] struct {
	*input[T]
	waiting []split
	// cursor is nil between splits.
	cursor *cursor[T]
	at     position

	caughtUp bool
	began    time.Time
	records  int64
}

func (in *input[T]) newReader(splits []split, from position) (sdk.Reader[position, T], error) {
	if from.Name != "" && splits[0].Stdin && !in.Replay {
		return nil, errors.New("standard input was read in part and cannot be resumed; start over with an empty checkpoint folder, and give a file instead")
	}
	// As a stream, standard input goes on with whatever comes.
	if from.Name != "" && !splits[0].Stdin {
		index := slices.IndexFunc(splits, func(s split) bool { return s.Name == from.Name })
		if index < 0 {
			return nil, fmt.Errorf("cannot go on reading %s, which is gone", from.Name)
		}
		splits = splits[index:]
		splits[0].Start = from.Offset
	}
	return &reader[T]{input: in, waiting: splits, at: from, began: time.Now()}, nil
}

func (r *reader[T]) Read(ctx context.Context, fetch *sdk.Fetch[T]) (err error) {
	if r.cursor == nil {
		r.cursor, err = r.open(r.waiting[0])
		if r.Watch != nil && errors.Is(err, fs.ErrNotExist) {
			slog.Warn("a watched file was removed before it could be read", "file", r.waiting[0].Name)
			return io.EOF
		} else if err != nil {
			return err
		}
		r.waiting = r.waiting[1:]
	}
	c := r.cursor
	if r.caughtUp {
		if err := c.text.pipe.wait(ctx); err != nil {
			return err
		}
	}
	allowed, err := r.pace(ctx)
	if err != nil {
		return err
	}
	err = r.fill(ctx, fetch, allowed)
	r.at, r.caughtUp = position{c.Name, c.offset()}, errors.Is(err, errNotYet)
	switch {
	case r.caughtUp:
		fetch.CaughtUp()
		return nil
	case atEnd(err) && len(r.waiting) > 0:
		return r.Close()
	}
	return err
}

// fill reads until the count of records reaches allowed, at the most.
func (r *reader[T]) fill(ctx context.Context, fetch *sdk.Fetch[T], allowed int64) error {
	c := r.cursor
	for size := 0; size < maxFetchBytes && r.records < allowed && !fetch.Full(); r.records++ {
		record, err := c.next()
		if err != nil {
			if atEnd(err) || errors.Is(err, errNotYet) {
				return err
			}
			return c.fail(ctx, err)
		}
		size += len(record.Text) + 1
		v, ok, err := c.parser.Parse(record)
		if err != nil {
			if err := r.reject(ctx, fetch, record.Text, err); err != nil {
				return err
			}
		}
		for ; ok; v, ok = c.parser.More() {
			if fetch.Add(v); c.parser.More == nil {
				break
			}
		}
	}
	return nil
}

func (r *reader[T]) reject(ctx context.Context, fetch *sdk.Fetch[T], text []byte, cause error) error {
	problem := &Problem{}
	errors.As(cause, &problem)
	place, err := r.cursor.place(ctx, text[:problem.Offset])
	switch {
	case err != nil:
		return errors.Join(cause, err)
	case problem.WholeFile:
		return fmt.Errorf("%s: %w", place, cause)
	}
	return fetch.Reject(string(text[problem.Offset:]), place, cause)
}

// pace waits until a record is due, and returns how many are due since the reader began.
func (r *reader[T]) pace(ctx context.Context) (int64, error) {
	if r.Pace == nil {
		return endOfFile, nil
	}
	for {
		if due := time.Since(r.began).Seconds() * *r.Pace; due >= float64(r.records) {
			return int64(min(due, 1<<62)) + 1, nil
		}
		wait := min(float64(r.records) / *r.Pace - time.Since(r.began).Seconds(), time.Hour.Seconds())
		select {
		case <-time.After(time.Duration(wait * float64(time.Second))):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func (r *reader[T]) Position() position { return r.at }

func (r *reader[T]) Close() error {
	c := r.cursor
	if c == nil {
		return nil
	}
	r.cursor = nil
	return c.text.close()
}
