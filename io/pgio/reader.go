package pgio

import (
	"context"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/penstock-go/penstock/sdk"
)

// logPosition is how far a slot has been read.
type logPosition struct {
	// System identifies the server's cluster, and Shapes the tables.
	System string
	Shapes []string
	// LSN is where the log goes on. It is 0 until the snapshot is complete.
	LSN pglogrepl.LSN
	// Partial is the commit record of a transaction of which only the first Edits have been read, or 0.
	Partial pglogrepl.LSN
	Edits   uint64
	// Time is that of the snapshot or of the last transaction, or any later one at which the log was quiet.
	// Nothing that follows is stamped earlier, and the watermark is never later.
	Time sdk.Time
	// Pieces counts those emitted.
	Pieces uint64
}

// The limits of one fetch.
const (
	fetchEdits = 1024
	fetchBytes = 4 << 20
)

// outbox makes pieces of edits, and keeps the position.
type outbox struct {
	at     logPosition
	tables []captured
	fetch  *sdk.Fetch[piece]
	// edits are those of the present transaction that are in no piece yet, for each request.
	edits        [][]edit
	count, bytes int
	// whole is the last piece of a complete transaction, and signalled the last that the tables have been told of.
	whole, signalled pieceOrder
}

func (o *outbox) add(request int, e edit) {
	o.edits[request] = append(o.edits[request], e)
	o.count, o.bytes = o.count+1, o.bytes+len(e.Row)
}

func (o *outbox) full() bool { return o.count >= fetchEdits || o.bytes >= fetchBytes }

func (o *outbox) emit(p piece) {
	o.at.Pieces++
	p.Number = o.at.Pieces
	o.fetch.AddAt(p, o.at.Time)
}

func (o *outbox) flush() {
	for request, edits := range o.edits {
		if len(edits) > 0 {
			o.emit(piece{Request: request, Columns: o.tables[request].row, Edits: edits})
			o.edits[request] = nil
		}
	}
}

// complete ends a transaction or the snapshot, after which the log goes on at next.
func (o *outbox) complete(next pglogrepl.LSN) {
	o.flush()
	o.whole = pieceOrder{o.at.Time, o.at.Pieces}
	o.at.LSN, o.at.Partial, o.at.Edits = next, 0, 0
}

func (o *outbox) reach(t time.Time) { o.at.Time = max(o.at.Time, sdk.TimeOf(t)) }

func (o *outbox) endFetch() {
	o.flush()
	if o.whole.Number > o.signalled.Number {
		o.fetch.AddAt(piece{Kind: wholeSoFar, Number: o.whole.Number}, o.whole.Due)
		o.signalled = o.whole
	}
	if o.at.LSN != 0 {
		o.fetch.Advance(o.at.Time)
	}
	o.count, o.bytes = 0, 0
}

// slotReader reads the snapshot, unless its position is past that, and then the log.
type slotReader struct {
	slot *Slot
	out  outbox
	// At most one of these is open.
	snapshot *snapshotReader
	log      *logReader
}

func (s *Slot) open(_ context.Context, _ string, from logPosition) (sdk.Reader[logPosition, piece], error) {
	return &slotReader{slot: s, out: outbox{at: from, edits: make([][]edit, len(s.requests))}}, nil
}

func (r *slotReader) Read(ctx context.Context, fetch *sdk.Fetch[piece]) (err error) {
	r.out.fetch = fetch
	if r.out.at.LSN == 0 {
		err = r.readSnapshot(ctx)
	} else {
		err = r.readLog(ctx)
	}
	r.out.endFetch()
	return failure("reading the slot "+r.slot.name, err)
}

func (r *slotReader) readSnapshot(ctx context.Context) (err error) {
	if r.snapshot == nil {
		if r.snapshot, err = r.slot.openSnapshot(ctx, &r.out); err != nil {
			return err
		}
	}
	err = r.snapshot.read(ctx)
	if r.out.at.LSN != 0 {
		hangUp(r.snapshot.conn)
		r.snapshot = nil
	}
	return err
}

func (r *slotReader) readLog(ctx context.Context) (err error) {
	if r.log == nil {
		if r.log, err = r.slot.openLog(ctx, &r.out); err != nil {
			return err
		}
	}
	return r.log.read(ctx)
}

func (r *slotReader) Position() logPosition { return r.out.at }

func (r *slotReader) Close() error {
	if r.snapshot != nil {
		hangUp(r.snapshot.conn)
	}
	if r.log != nil {
		r.log.close()
	}
	return nil
}
