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

// reportsPerTurn bounds the other gates that a share reports to after one turn.
const reportsPerTurn = 16

// relay sends what a source emits to a gate.
type relay struct {
	task *task
	// parcels are indexed by the source's output.
	parcels [][]byte
	gate    uint32
	// sent counts the messages for the gate, and at is their timestamp.
	sent uint64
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

// start must come before the first rows for a gate, when no others are waiting.
func (r *relay) start(gate uint32, sent uint64, at driver.Time) {
	r.gate, r.sent, r.at = gate, sent, at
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
	if len(*parcel) >= elementBytes {
		r.sendAll()
	}
	return nil
}

func (r *relay) sendAll() {
	for i, parcel := range r.parcels {
		if len(parcel) > 0 {
			r.sent++
			binary.BigEndian.PutUint64(parcel[1:], r.sent)
			r.task.send(beam.EventTime(r.at), int64(r.gate), parcel)
			r.parcels[i] = parcel[:0]
		}
	}
}

// report ends a share's turn by telling the gates how far it is, and returns the number of messages that its own has been sent.
func (r *relay) report(a *assignment, source *rootOperator, ended bool) (sent uint64) {
	standing, now := source.Operator.(driver.Sharer).Standing(), time.Now()
	r.sent++
	news := report{Share: a.Index, Shares: a.Shares, Serial: r.sent, Ended: ended, Standing: standing, Now: now.UnixMilli()}
	if !source.reported.IsZero() {
		news.Elapsed = now.UnixMilli() - source.reported.UnixMilli()
	}
	source.reported = now
	message, _ := binary.Append([]byte{reportKind}, binary.BigEndian, &news) // it has a fixed size
	rounds := (len(a.gates) + reportsPerTurn - 1) / reportsPerTurn
	for i, gate := range a.gates {
		if ended || i == int(a.Index) || i%rounds == source.turns%rounds {
			r.task.send(beam.EventTime(r.at), int64(gate), message)
		}
	}
	return r.sent
}
