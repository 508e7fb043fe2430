package streams

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

type position struct {
	// Placed says that the subscription's start has been looked up.
	Placed bool
	streamlog.Position
	// MidTick says that the last frame has left a table's tick unfinished.
	MidTick bool
	// Clocked is how far this subscriber's clock has moved the watermark of a stream that is stamped by arrival.
	Clocked sdk.Time
	Group   group
}

const (
	// glance is how long a reader waits for a frame before it looks at the clock.
	glance = 50 * time.Millisecond
	// arrivalSlack is how long a record that is stamped with its publisher's clock may take to come.
	arrivalSlack = 500 * time.Millisecond
)

// reader reads one stream of a subscription.
type reader[Out any] struct {
	*subscription
	shape[Out]
	conn   *streamlog.Conn
	cursor *streamlog.Cursor
	stream string
	at     position

	sieve  sieve
	decode func([]byte) (row.Row, error)
	// bound is the log whose schema sieve and decode are for.
	bound *streamlog.Log
}

func newReader[Out any](conn *streamlog.Conn, stream string, at position, s *subscription, conditions []sql.Condition, of shape[Out]) *reader[Out] {
	return &reader[Out]{
		subscription: s, shape: of, conn: conn, cursor: conn.Cursor(stream, at.Position), stream: stream, at: at,
		sieve: sieve{keys: s.keys, conditions: conditions},
	}
}

func (r *reader[Out]) Position() position { return r.at }

func (r *reader[Out]) Close() error {
	r.cursor.Close()
	r.conn.Close()
	return nil
}

// Read waits for a publisher that is quiet or down without saying that it has caught up, which keeps it from being idle.
func (r *reader[Out]) Read(ctx context.Context, fetch *sdk.Fetch[Out]) error {
	if !r.at.Placed {
		r.at.Clocked = sdk.Time(r.clocked.Load())
		r.at.Placed = true // The first checkpoint then has the start.
		return nil
	}
	for {
		frame, err := r.cursor.Next(ctx, glance)
		if errors.Is(err, streamlog.ErrReplaced) && streamlog.IsPattern(r.name) && !r.asTable {
			r.startOver()
			return nil
		}
		if err == nil && r.cursor.Log != r.bound {
			err = r.bind(r.cursor.Log)
		}
		if err == nil && frame != nil {
			err = r.take(frame, fetch)
		}
		if err != nil {
			return err
		}
		r.at.Position = r.cursor.At
		last, now := r.at, sdk.TimeOf(fetch.Clock().Now())
		if r.cursor.CaughtUp && last.Finished && !streamlog.IsPattern(r.name) {
			return io.EOF
		}
		quiet := r.cursor.CaughtUp && !last.MidTick && (r.mayIdle || last.Finished || last.ByArrival)
		switch {
		case !r.group.forced():
			if quiet && last.ByArrival && frame == nil {
				r.at.Clocked = max(r.at.Clocked, now.Add(-arrivalSlack))
				r.clocked.Store(int64(r.at.Clocked))
				fetch.Advance(r.at.Clocked)
			}
			// An idle split's watermark would run on by itself, past records that an outage has held up.
			if quiet && (r.mayIdle || !last.ByArrival) {
				fetch.CaughtUp()
			}
		case !last.MidTick:
			fetch.Advance(r.group.settle(&r.at.Group, now))
		}
		if frame != nil || quiet || r.group.forced() {
			return nil
		}
	}
}

// startOver waits for another stream of the name, and holds no watermark back meanwhile.
func (r *reader[Out]) startOver() {
	slog.Warn("a stream under a pattern has been deleted, with any records that were still unread", "stream", r.stream)
	r.cursor.Close()
	r.at.Position = streamlog.Unborn(sdk.MinTime)
	r.at.Finished = true
	r.cursor, r.bound = r.conn.Cursor(r.stream, r.at.Position), nil
}

func (r *reader[Out]) bind(log *streamlog.Log) error {
	if log.Table && !r.asTable {
		return fmt.Errorf("%q is a table, whose rows can be deleted; read it with SubscribeTable, or in SQL with 'changelog-mode' = 'retract'", r.stream)
	}
	columns, err := fit(log.Schema, r.columns)
	if err != nil {
		return fmt.Errorf("the subscriber's type does not fit the stream %q: %w; the stream has the columns %s", r.stream, err, listColumns(log.Columns))
	}
	if r.nullable {
		columns = nullable(columns)
	}
	r.decode, r.bound = newDecoder(columns, r.wanted), log
	return r.sieve.bind(log, columns)
}

func (r *reader[Out]) take(frame *streamlog.Frame, fetch *sdk.Fetch[Out]) error {
	isTable, now := r.bound.Table, sdk.TimeOf(fetch.Clock().Now())
	for i := range frame.Records {
		record := &frame.Records[i]
		if frame.ByArrival() {
			// What has been held up on its way counts as arriving now, and so is not late.
			record.Due, record.Time = max(record.Due, r.at.Clocked), max(record.Time, r.at.Clocked)
		}
		out, kept, err := r.open(record)
		switch {
		case err != nil:
			if err := fetch.Reject(string(record.Value), placeOf(r.stream, frame, i), err); err != nil {
				return err
			}
		case !kept:
		case !r.group.forced():
			fetch.Advance(record.Due)
			fetch.AddAt(out, record.Time)
		default:
			due := r.group.add(&r.at.Group, now)
			fetch.Advance(due)
			fetch.AddAt(out, min(record.Time, due))
			if !isTable {
				r.group.settle(&r.at.Group, now)
			}
		}
	}
	if !r.group.forced() {
		fetch.Advance(frame.Watermark)
	}
	// Another publisher's clock may be behind this one's.
	if frame.ByArrival() {
		r.at.Clocked = max(r.at.Clocked, frame.Watermark)
	}
	r.at.MidTick = isTable && !frame.Whole()
	return nil
}

func placeOf(stream string, frame *streamlog.Frame, i int) string {
	return fmt.Sprintf("the stream %q, record %d", stream, frame.Offset+int64(i)+1)
}

func (r *reader[Out]) open(record *streamlog.Record) (out Out, kept bool, err error) {
	kept, err = r.sieve.passes(record)
	if !kept {
		return out, false, err
	}
	values, err := r.decode(record.Value)
	if err != nil {
		return out, false, err
	}
	return r.make(r.stream, record, values)
}

type witnessReader[Out any] struct{}

func (witnessReader[Out]) Read(context.Context, *sdk.Fetch[Out]) error { return io.EOF }
func (witnessReader[Out]) Position() position                          { return position{} }
func (witnessReader[Out]) Close() error                                { return nil }
