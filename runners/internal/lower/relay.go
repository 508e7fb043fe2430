package lower

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/penstock-go/penstock/sdk/driver"
)

// A message for a gate starts with its kind. Rows have the index of the source's output as their kind, then the
// message's serial and then blocks. A report has reportKind, and then its fields. Numbers are big-endian.
const (
	reportKind  = 0xff
	blocksStart = 1 + 8
)

// reportsPerPoll bounds the other gates that a share reports to after one turn.
const reportsPerPoll = 16

// relay sends what a source emits to its gates. Each split has one, so that its rows stay in order.
type relay struct {
	task *task
	// parcels are indexed by the source's output, and are for gates[to].
	parcels [][]byte
	to      int
	source  *rootOperator
	gates   []uint32
	// sent counts the messages for each gate, and at is their timestamp.
	sent []uint64
	at   driver.Time
}

func newRelay(t *task) (*relay, []driver.Receiver) {
	r := &relay{task: t, parcels: make([][]byte, len(t.root.Outputs))}
	receivers := make([]driver.Receiver, len(r.parcels))
	for i := range receivers {
		receivers[i] = func(rows driver.Batch) error { return r.add(i, rows) }
	}
	return r, receivers
}

// start must come before the first rows for the gates, when no others are waiting. The relay counts on in sent.
func (r *relay) start(source *rootOperator, gates []uint32, sent []uint64, at driver.Time) {
	r.source, r.gates, r.sent, r.at, r.to = source, gates, sent, at, 0
}

func (r *relay) add(output int, rows driver.Batch) (err error) {
	parcel := &r.parcels[output]
	before := len(*parcel)
	if before == 0 {
		*parcel = binary.BigEndian.AppendUint64(append(*parcel, byte(output)), 0)
	}
	if *parcel, err = rows.Encode(*parcel); err != nil {
		return r.task.root.Wrap(fmt.Errorf("encoding an element of type %s: %w", r.task.root.Outputs[output].Type, err))
	}
	if size := len(*parcel) - before; size > maxBlockBytes && rows.Len() > 1 {
		*parcel = (*parcel)[:before]
		return inPieces(r.task.root.Outputs[output], rows, size, func(piece driver.Batch) error { return r.add(output, piece) })
	}
	if r.task.root.Needs.Spread {
		r.to = int(r.source.Operator.(driver.Sharer).Emitting() % uint64(len(r.gates)))
		r.task.throttle().charge(r.source, r.to, time.Now())
	}
	if len(*parcel) >= elementBytes || r.task.root.Needs.Spread {
		r.sendAll()
	}
	return nil
}

func (r *relay) sendAll() {
	for i, parcel := range r.parcels {
		if len(parcel) > 0 {
			r.sent[r.to]++
			binary.BigEndian.PutUint64(parcel[1:], r.sent[r.to])
			r.task.send(beam.EventTime(r.at), int64(r.gates[r.to]), parcel)
			r.parcels[i] = parcel[:0]
		}
	}
}

// report ends a reader's poll by telling the gates how far it is, once for each share that it stands for.
func (r *relay) report(a *assignment, ended bool) {
	source, now := r.source, time.Now()
	news := report{Shares: a.Shares, Ended: ended, Standing: source.Operator.(driver.Sharer).Standing(), Now: now.UnixMilli()}
	if !source.reported.IsZero() {
		news.Elapsed = now.UnixMilli() - source.reported.UnixMilli()
	}
	source.reported = now
	rounds := (len(a.gates) + reportsPerPoll - 1) / reportsPerPoll
	for own := range r.gates {
		r.sent[own]++
		news.Share, news.Serial = a.Index+int64(own), r.sent[own]
		message, _ := binary.Append([]byte{reportKind}, binary.BigEndian, &news) // it has a fixed size
		for i, gate := range a.gates {
			if ended || i == int(news.Share) || i%rounds == source.polls%rounds {
				r.task.send(beam.EventTime(r.at), int64(gate), message)
			}
		}
	}
}
