package source

import (
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/engine/eventtime"
	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/driver"
)

// frontier is how far a split of a stream has come in event time. It travels with each delivery, and is saved with the
// position, so that a restart makes the same rows late as an undisturbed run does.
type frontier struct {
	watermark driver.Time
	leaps     eventtime.Leaps
	ahead     eventtime.Lookahead
}

func newFrontier() frontier { return frontier{watermark: driver.MinTime, leaps: eventtime.NewLeaps()} }

// follow moves the watermark up to t less the disorder.
func (f *frontier) follow(t, disorder driver.Time) { f.watermark = max(f.watermark, t-disorder) }

// appendEvidence appends what the next watermark depends on.
func (f *frontier) appendEvidence(dst []byte) []byte {
	l := &f.leaps
	for _, t := range []driver.Time{l.Newest, l.Low, l.High, l.Far, l.Horizon} {
		dst = wire.AppendTime(dst, t)
	}
	dst = binary.AppendUvarint(binary.AppendVarint(binary.AppendVarint(dst, l.Votes), l.Doubts), f.ahead.Rows)
	if f.ahead.Rows > 0 {
		for _, t := range f.ahead.Earliest {
			dst = wire.AppendTime(dst, t)
		}
	}
	return dst
}

func (f *frontier) readEvidence(r *wire.Reader) {
	f.leaps = eventtime.Leaps{Newest: r.Time(), Low: r.Time(), High: r.Time(), Far: r.Time(), Horizon: r.Time(), Votes: r.Varint(), Doubts: int64(uint8(r.Varint()))}
	f.ahead.Rows = r.Uvarint()
	if f.ahead.Rows > 0 {
		for i := range f.ahead.Earliest {
			f.ahead.Earliest[i] = r.Time()
		}
	}
}
