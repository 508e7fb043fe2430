package streamlog

import (
	"context"
	"sort"

	"github.com/penstock-go/penstock/sdk"
)

// Position is a place in a stream. Checkpoints hold it.
type Position struct {
	// Life is empty while the stream does not exist.
	Life string
	// Next is the number of the next frame, or 0 for the first that is kept. Offset counts the records before it.
	Next   uint64
	Offset int64
	// SnapshotEnd is the number after the frames of the snapshot that reading begins with.
	SnapshotEnd uint64
	// Floor is the time that a table is wanted as of, or before which a stream's records are not wanted.
	Floor sdk.Time
	// Finished and ByArrival are those of the frame before.
	Finished, ByArrival bool
}

// Unborn is the start of a stream that does not exist yet.
func Unborn(floor sdk.Time) Position { return Position{Floor: floor} }

func (l *Log) at(s snapshot) Position {
	return Position{Life: l.Life, Next: s.First, Offset: s.Records, SnapshotEnd: s.End, Floor: s.Watermark}
}

// Oldest returns the earliest time as of which a table can be read.
func (l *Log) Oldest() sdk.Time { return l.Snapshots[0].Watermark }

// AsOf returns where to read a table from to have it as of a time, or as of [Log.Oldest] if that is later.
func (l *Log) AsOf(t sdk.Time) Position {
	after := sort.Search(len(l.Snapshots), func(i int) bool { return l.Snapshots[i].Watermark > t })
	at := l.at(l.Snapshots[max(after-1, 0)])
	at.Floor = max(at.Floor, t)
	return at
}

// End returns the position after a stream's last record.
func (l *Log) End(ctx context.Context) (Position, error) {
	head, err := l.Head(ctx)
	return Position{Life: l.Life, Next: l.State().LastSeq + 1, Offset: head.Offset, Floor: sdk.MinTime, Finished: head.Finished(), ByArrival: head.ByArrival()}, err
}

// Since returns the position of the first record kept that is due at t or later.
func (l *Log) Since(ctx context.Context, t sdk.Time) (at Position, err error) {
	state := l.State()
	if state.Msgs == 0 {
		at, err = l.End(ctx)
		at.Floor = t
		return at, err
	}
	at = Position{Life: l.Life, Floor: t}
	// Watermarks only rise. The last frame is always read, since it may say that the stream is finished.
	for low, high := state.FirstSeq, state.LastSeq; low < high && t > sdk.MinTime; {
		middle := low + (high-low)/2
		switch frame, err := l.frameAt(ctx, middle); {
		case err != nil:
			return at, err
		case frame == nil:
			low, at.Next = middle+1, 0
		case frame.Watermark < t:
			low, at.Next, at.Offset = middle+1, middle+1, frame.end()
		default:
			high = middle
		}
	}
	return at, nil
}
