package streamlog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Publisher writes to a stream that it has claimed. After an error it must be dropped, and the stream claimed again.
type Publisher struct {
	Log
	// SnapshotAfter is the least size of the changes between two snapshots of a table.
	SnapshotAfter int64

	revision uint64
	// next is the number of the next frame, and head what the last one has left.
	next uint64
	head Header
	// mark covers the turns that are in the log whole. unfinished says that the one in the entry is not.
	mark       string
	unfinished bool
	// fenced says that no frame from an earlier connection can arrive any more, since one from this has taken its place.
	fenced bool
	// purged is the number before which this publisher has removed all frames.
	purged uint64
	buffer []byte
}

// Turn is whole ticks of a publisher's output.
type Turn struct {
	// Mark, Job, First and Until are those of sdk.Turn.
	Mark  func(stored string) (mark string, repeated bool)
	Job   string
	First bool
	Until sdk.Time

	// Schema is for the first turn and whenever it has changed. It must hold the stream's earlier records, too.
	Schema    *Schema
	ByArrival bool
	Records   []Record
}

// Write appends a turn, or what is missing of it. It does not change the records.
func (p *Publisher) Write(ctx context.Context, turn Turn) error {
	mark, repeated := turn.Mark(p.mark)
	if repeated {
		return nil
	}
	records := byDue(turn.Records)
	frames, written := split(records), 0
	switch anew := p.Life == "" || p.Table && p.Life != turn.Job; {
	case p.unfinished && mark == p.Turn.After:
		written = int(p.next - p.Turn.First)
	case anew || len(records) > 0 || turn.Schema != nil && !p.Has(*turn.Schema):
		if err := p.fence(ctx); err != nil {
			return err
		}
		if err := p.admit(turn, records, anew); err != nil {
			return err
		}
		p.Turn, p.Records = intent{p.mark, mark, p.next, p.next + uint64(len(frames))}, p.Records+int64(len(records))
		if err := p.save(ctx); err != nil {
			return err
		}
	}
	offset := p.Records - int64(len(records))
	for i, records := range frames {
		if i >= written {
			if err := p.append(ctx, p.frame(turn, records, offset, i == len(frames)-1)); err != nil {
				return err
			}
		}
		offset += int64(len(records))
	}
	p.mark, p.unfinished = mark, false
	if p.Table {
		return p.compact(ctx)
	}
	return nil
}

func byDue(records []Record) []Record {
	order := func(a, b Record) int { return cmp.Compare(a.Due, b.Due) }
	if !slices.IsSortedFunc(records, order) {
		records = slices.Clone(records)
		slices.SortStableFunc(records, order)
	}
	return records
}

// fence comes before an intent, whose numbers a frame that is still on its way would shift.
func (p *Publisher) fence(ctx context.Context) error {
	if p.fenced {
		return nil
	}
	return p.append(ctx, &Frame{Header: p.header(p.head.flags&flagByArrival, p.Records)})
}

// admit brings the entry up to date for a turn.
func (p *Publisher) admit(turn Turn, records []Record, anew bool) error {
	switch {
	case p.Table && anew && !turn.First:
		return fmt.Errorf("the table %q has been deleted or replaced since this job began to publish it, so its changes would not add up; start the job without its checkpoint", p.Name)
	case p.Table && anew:
		p.Life, p.head.Watermark = turn.Job, sdk.MinTime
		p.Snapshots = []snapshot{{First: p.next, End: p.next, Watermark: sdk.MinTime, Records: p.Records, Taken: time.Now()}}
	case anew:
		p.Life = driver.NewRunID()
	case p.Table && len(records) > 0 && records[0].Due < p.head.Watermark:
		return fmt.Errorf("the table %q has been published up to %v, and this job is at %v, as after a start from an older savepoint; start it without one",
			p.Name, p.head.Watermark, records[0].Due)
	}
	if turn.Schema != nil && !p.Has(*turn.Schema) {
		p.Schema = *turn.Schema
		p.SchemaRevision++
	}
	return nil
}

func (p *Publisher) header(set flags, offset int64) Header {
	return Header{set, p.Life, p.SchemaRevision, offset, p.head.Watermark}
}

// endOfTime is where the results that wait for the end of the input are.
const endOfTime = sdk.MaxTime - 1

// frame keeps the watermark short of the end of time, so that another job can go on with the stream.
func (p *Publisher) frame(turn Turn, records []Record, offset int64, last bool) *Frame {
	f := &Frame{Header: p.header(0, offset), Records: records}
	reached := sdk.MinTime
	for i := range records {
		if records[i].Due < endOfTime {
			reached = records[i].Due
		}
	}
	switch {
	case !last:
		f.flags = flagMore
	case turn.Until < endOfTime:
		reached = turn.Until
	case reached > sdk.MinTime:
		f.flags, reached = flagFinished, reached+1
	default:
		f.flags = flagFinished
	}
	f.Watermark = max(f.Watermark, reached)
	if turn.ByArrival {
		f.flags |= flagByArrival
	}
	return f
}

// messageOverhead is about what the broker stores besides a frame.
const messageOverhead = 100

func (p *Publisher) append(ctx context.Context, f *Frame) error {
	p.buffer = f.append(p.buffer[:0])
	if _, err := p.conn.js.Publish(ctx, subject(p.Name), p.buffer, jetstream.WithExpectLastSequence(p.next-1)); err != nil {
		return p.conn.Failure(err, "publishing to the stream %q", p.Name)
	}
	p.next, p.head, p.fenced = p.next+1, f.Header, true
	if p.Table && len(p.Snapshots) > 0 && !f.isSnapshot() {
		p.Snapshots[len(p.Snapshots)-1].Changes += int64(len(p.buffer) + messageOverhead)
	}
	return nil
}
