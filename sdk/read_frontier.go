package sdk

import (
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/engine/eventtime"
)

// frontier is how far a split of a stream has come in event time. It travels with each delivery, and is saved with the
// position, so that a restart makes the same rows late as an undisturbed run does.
type frontier struct {
	watermark Time
	leaps     eventtime.Leaps
	ahead     eventtime.Lookahead
}

func newFrontier() frontier { return frontier{watermark: MinTime, leaps: eventtime.NewLeaps()} }

// follow moves the watermark up to t less the disorder.
func (f *frontier) follow(t, disorder Time) { f.watermark = max(f.watermark, t-disorder) }

// appendEvidence appends what the next watermark depends on.
func (f *frontier) appendEvidence(dst []byte) []byte {
	l := &f.leaps
	for _, t := range []Time{l.Newest, l.Low, l.High, l.Far, l.Horizon} {
		dst = appendTime(dst, t)
	}
	dst = binary.AppendUvarint(binary.AppendVarint(binary.AppendVarint(dst, l.Votes), l.Doubts), f.ahead.Rows)
	if f.ahead.Rows > 0 {
		for _, t := range f.ahead.Earliest {
			dst = appendTime(dst, t)
		}
	}
	return dst
}

func (f *frontier) readEvidence(r *wireReader) {
	f.leaps = eventtime.Leaps{Newest: r.time(), Low: r.time(), High: r.time(), Far: r.time(), Horizon: r.time(), Votes: r.varint(), Doubts: int64(uint8(r.varint()))}
	f.ahead.Rows = r.uvarint()
	if f.ahead.Rows > 0 {
		for i := range f.ahead.Earliest {
			f.ahead.Earliest[i] = r.time()
		}
	}
}
