package kafkaio

import (
	"context"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/untyped"
	"github.com/penstock-go/penstock/sdk"
)

// decoder adds what a record holds, or rejects it. version orders the records of a partition, and never falls.
type decoder func(record *kgo.Record, version int64, out *output) error

// output is a fetch, and the record that it is taking.
type output struct {
	fetch  *untyped.Fetch
	record *kgo.Record
	timed  bool
	// columns, which a decoder may set, has the values in place of the fetch until that is full.
	columns files.Columns
}

func (o *output) full() bool {
	return o.fetch.Full() || o.columns != nil && o.columns.Len() >= untyped.Room(o.fetch)
}

func (o *output) giveColumns() {
	if o.columns != nil && o.columns.Len() > 0 {
		o.columns.GiveTo(untyped.Rows(o.fetch))
		o.columns = nil
	}
}

// add adds a value of the current record. T is the type that is read.
func add[T any](o *output, v T) {
	untyped.Add(o.fetch, v)
	if o.timed {
		untyped.StampLast(o.fetch, sdk.TimeOf(o.record.Timestamp))
	}
}

func (o *output) reject(data []byte, cause error) error {
	return o.fetch.Reject(string(data), o.place(), cause)
}

func (o *output) place() string {
	return fmt.Sprintf("%s/%d@%d", o.record.Topic, o.record.Partition, o.record.Offset)
}

type reader struct {
	*cursor
	decode decoder
	out    output
	// fresh says that the job has yet to be told where the partition starts, and caughtUp what it was last told.
	fresh, caughtUp bool
	failed          error
}

func (r *reader) Read(ctx context.Context, fetch *untyped.Fetch) error {
	switch {
	case r.failed != nil:
		return r.failed
	case r.Next >= r.Stop:
		return io.EOF
	case r.fresh:
		r.fresh = false
		return nil
	case r.unwanted && r.caughtUp:
		<-ctx.Done()
		return ctx.Err()
	case len(r.records) == 0 && !r.unwanted:
		// A partition that cannot be reached must not pass for idle, so that is withdrawn before the error is told.
		r.failed = r.refill(ctx)
		if r.failed != nil && r.caughtUp {
			return nil
		} else if r.failed != nil {
			return r.failed
		}
	}
	if err := r.drain(fetch); err != nil {
		return err
	}
	if r.Next >= r.Stop {
		return io.EOF
	}
	// An open transaction is a backlog too: its records would otherwise come late.
	r.caughtUp = r.gone || r.unwanted || r.end >= 0 && r.Next >= r.end
	if r.caughtUp {
		fetch.CaughtUp()
	}
	return nil
}

func (r *reader) drain(fetch *untyped.Fetch) error {
	r.out.fetch = fetch
	defer r.out.giveColumns()
	for ; len(r.records) > 0 && !r.out.full(); r.records = r.records[1:] {
		record := r.records[0]
		if record.Offset >= r.Stop {
			r.records = nil
			break
		}
		at := sdk.TimeOf(record.Timestamp)
		r.out.record, r.Next, r.Newest = record, record.Offset+1, max(r.Newest, int64(at))
		if err := r.decode(record, r.Newest, &r.out); err != nil {
			return err
		}
		if r.out.timed {
			fetch.Observe(at, r.settings.disorder)
		}
	}
	if len(r.records) == 0 {
		// This steps over transaction markers, aborted records and compacted gaps.
		r.records, r.out.record, r.Next = nil, nil, min(r.fetched, r.Stop)
	}
	return nil
}

func (r *reader) Position() position { return r.position }

func (r *reader) Close() error {
	if r.asked != nil {
		r.asked.dropped.Store(true)
	}
	r.giveBack(spoilsFetcher(r.failed))
	return nil
}
