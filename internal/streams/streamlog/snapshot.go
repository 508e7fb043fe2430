package streamlog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/sdk"
)

const (
	snapshotAfter = 4 << 20
	// maxSnapshots keeps the entry small.
	maxSnapshots = 32
)

// Rows adds up a table's changes. Its keys are the routing keys and the value of a row.
type Rows map[string]int64

// Apply adds a change.
func (rows Rows) Apply(change *Record) {
	key, weight := string(change.appendBody(nil, false)), int64(1)
	if change.Delete {
		weight = -1
	}
	rows[key] += weight
	if rows[key] == 0 {
		delete(rows, key)
	}
}

// Records returns the changes that make the rows, in order of their text. A delete that has met no row of the same
// text stays, since a subscriber may find them equal, as 0 and -0 are.
func (rows Rows) Records(due sdk.Time) (records []Record) {
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		r := Record{Due: due, Time: due}
		(&wire{rest: []byte(key)}).body(&r)
		r.Delete = rows[key] < 0
		for range max(rows[key], -rows[key]) {
			records = append(records, r)
		}
	}
	return records
}

// compact takes a snapshot once the changes outweigh the last one, so that snapshots cost no more than the
// changes do. It then removes what retention does not ask for.
func (p *Publisher) compact(ctx context.Context) error {
	last := p.Snapshots[len(p.Snapshots)-1]
	if last.Changes > max(last.Bytes, p.SnapshotAfter) && !p.head.Finished() && p.head.Watermark > sdk.MinTime {
		if err := p.takeSnapshot(ctx, last); err != nil {
			return err
		}
	}
	if kept := retained(p.Snapshots, p.Retention, time.Now()); len(kept) < len(p.Snapshots) || kept[len(kept)-1].First != last.First {
		p.Snapshots = kept
		if err := p.save(ctx); err != nil {
			return err
		}
	}
	if first := p.Snapshots[0].First; first > max(p.purged, p.State().FirstSeq) {
		p.purged = first
		return p.conn.Failure(p.stream.Purge(ctx, jetstream.WithPurgeSequence(first)), "trimming the table %q", p.Name)
	}
	return nil
}

func (p *Publisher) takeSnapshot(ctx context.Context, last snapshot) error {
	cursor, rows := p.conn.Cursor(p.Name, p.at(last)), Rows{}
	defer cursor.Close()
	for cursor.At.Next < p.next {
		frame, err := cursor.Next(ctx, time.Second)
		if err != nil {
			return err
		}
		for i := 0; frame != nil && i < len(frame.Records); i++ {
			rows.Apply(&frame.Records[i])
		}
	}
	taken := snapshot{First: p.next, Watermark: p.head.Watermark, Records: p.Records, Taken: time.Now()}
	for _, records := range split(rows.Records(taken.Watermark - 1)) {
		if err := p.append(ctx, &Frame{Header: p.header(flagSnapshot, p.Records), Records: records}); err != nil {
			return err
		}
		taken.Bytes += int64(len(p.buffer))
	}
	taken.End = p.next
	p.Snapshots = append(p.Snapshots, taken)
	return nil
}

// retained returns the newest snapshots that cover the age and keep within the bytes, and always the last.
func retained(all []snapshot, limit Retention, now time.Time) []snapshot {
	first := len(all) - 1
	for size := all[first].Bytes + all[first].Changes; first > 0 && now.Sub(all[first].Taken) < limit.Age; first-- {
		size += all[first-1].Bytes + all[first-1].Changes
		if limit.Bytes > 0 && size > limit.Bytes {
			break
		}
	}
	all = all[first:]
	if len(all) <= maxSnapshots {
		return all
	}
	// The one with its neighbours nearest is forgotten, and its frames count as changes.
	span := func(i int) uint64 { return all[i+1].First - all[i-1].First }
	least := 1
	for i := 2; i < len(all)-1; i++ {
		if span(i) < span(least) {
			least = i
		}
	}
	all = slices.Clone(all)
	all[least-1].Changes += all[least].Bytes + all[least].Changes
	return slices.Delete(all, least, least+1)
}
