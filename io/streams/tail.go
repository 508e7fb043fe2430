package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms/table"
)

// Raw is a record as the broker has it.
type Raw struct {
	Record[json.RawMessage]
	// Time is the event time, or sdk.MinTime.
	Time sdk.Time
	// OfTable says that the record is a change, whose Op may be table.Delete.
	OfTable bool
	Op      table.Op
}

// Tail reads a stream or a table without a pipeline, and calls each with the records that come together. It returns
// when each gives an error, ctx ends, or the publisher has finished and all is read. It waits through an outage of the
// broker, once it has reached it. It takes [From], [Where] and [OnlyKeys], and no pattern.
func Tail(ctx context.Context, broker, name string, each func([]Raw) error, opts ...sdk.Option) error {
	s, opts := takeSubscription(broker, name, true, opts)
	conditions, err := s.check()
	if err != nil {
		return err
	} else if len(opts) > 0 || s.group.forced() {
		return errors.New("a tail takes only the options From, Where and OnlyKeys")
	}
	conn, err := dialFor(ctx, broker, name)
	if err != nil {
		return err
	}
	t := &tail{name: name, each: each, sieve: sieve{keys: s.keys, conditions: conditions}, rows: streamlog.Rows{}}
	t.at, err = (&starts{patterns: []string{name}}).place(ctx, conn, name, s.start)
	conn.Close()
	if err != nil {
		return err
	}
	fresh := driver.Backoff{Policy: driver.DefaultRetry(), What: "the tail of " + name}
	for failures := fresh; ; {
		before := t.at
		if err = t.follow(ctx, broker); err == nil || ctx.Err() != nil {
			return err
		}
		if t.at != before {
			failures = fresh
		}
		if err := failures.Wait(ctx, err); err != nil {
			return err
		}
	}
}

type tail struct {
	name  string
	each  func([]Raw) error
	sieve sieve
	at    streamlog.Position
	// rows adds up a table until it is as of the start, and is then nil.
	rows streamlog.Rows
}

func (t *tail) follow(ctx context.Context, broker string) error {
	conn, err := streamlog.Dial(ctx, broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	cursor := conn.Cursor(t.name, t.at)
	defer cursor.Close()
	var bound *streamlog.Log
	for {
		frame, err := cursor.Next(ctx, time.Second)
		if err == nil && cursor.Log != bound {
			bound, err = cursor.Log, t.sieve.bind(cursor.Log, nil)
		}
		if err != nil {
			return err
		}
		t.at = cursor.At
		if frame != nil {
			err = t.take(frame, bound.Table)
		}
		if err != nil || t.at.Finished && cursor.CaughtUp {
			return err
		}
	}
}

func (t *tail) take(frame *streamlog.Frame, isTable bool) error {
	var kept []streamlog.Record
	for i, record := range frame.Records {
		switch passes, err := t.sieve.passes(&record); {
		case err != nil:
			return fmt.Errorf("%s: %w", placeOf(t.name, frame, i), err)
		case !passes:
		case isTable && t.rows != nil && record.Due < t.at.Floor:
			t.rows.Apply(&record)
		default:
			kept = append(kept, record)
		}
	}
	if t.rows != nil && (frame.Whole() || frame.Finished() || len(kept) > 0) {
		kept, t.rows = append(t.rows.Records(t.at.Floor-1), kept...), nil
	}
	if len(kept) == 0 {
		return nil
	}
	raws := make([]Raw, len(kept))
	for i := range kept {
		raws[i] = Raw{Record[json.RawMessage]{t.name, kept[i].Keys, kept[i].Value}, kept[i].Time, isTable, opOf(&kept[i])}
	}
	return t.each(raws)
}
