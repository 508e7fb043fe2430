package checkpoint

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/penstock-go/penstock/runners/direct/internal/failstop"
)

const (
	commitKey      = "\x00c"
	manifestKey    = "\x00m"
	originKey      = "\x00o"
	planKey        = "\x00p"
	sequencePrefix = "\x00s"

	entryPrefix    = 0x01
	entryKeyOffset = 1 + spaceBytes
)

func sequenceKey(batch uint64) []byte { return bigEndian.AppendUint64([]byte(sequencePrefix), batch) }

// appendSpace appends the start of a space's keys, which for the space after the last is their end.
func appendSpace(key []byte, space uint64) []byte {
	return bigEndian.AppendUint32(append(key, entryPrefix+byte(space>>32)), uint32(space))
}

// ledger is what the database says about itself.
type ledger struct {
	commit, batch uint64
	manifest      []byte
	unfinished    *plan
}

// readLedger reads the ledger, and checks that the database has lost nothing up to the commit in HEAD.
func readLedger(db *failstop.DB, head uint64) (ledger, error) {
	var l ledger
	var origins, sequences int
	var malformed error
	err := db.Read(&pebble.IterOptions{UpperBound: []byte{entryPrefix}}, func(iter *pebble.Iterator) {
		for ok := iter.First(); ok && malformed == nil; ok = iter.Next() {
			switch string(iter.Key()) {
			case commitKey:
				l.commit, malformed = decodeNumber(iter.Value())
			case manifestKey:
				l.manifest = append([]byte{}, iter.Value()...)
			case originKey:
				origins++
			case planKey:
				l.unfinished, malformed = decodePlan(iter.Value())
			default:
				sequences++
				l.batch, malformed = decodeNumber(bytes.TrimPrefix(iter.Key(), []byte(sequencePrefix)))
			}
		}
	})
	switch {
	case err != nil || malformed != nil:
		return l, errors.Join(err, malformed)
	case l.commit != head && l.commit != head+1:
		return l, fmt.Errorf("the last commit was number %d, but the files hold number %d", head, l.commit)
	case l.commit+l.batch > 0 && (origins != 1 || sequences != 1):
		return l, errors.New("some of the writes before the last commit are lost")
	}
	return l, nil
}

// plan is the work of a large commit.
type plan struct {
	chunks []chunkID
	drop   []uint32
}

func (p *plan) encode() []byte {
	data := bigEndian.AppendUint32(nil, uint32(len(p.chunks)))
	for _, id := range p.chunks {
		data = bigEndian.AppendUint64(data, uint64(id))
	}
	for _, space := range p.drop {
		data = bigEndian.AppendUint32(data, space)
	}
	return data
}

func decodePlan(data []byte) (*plan, error) {
	if len(data) < 4 || len(data)%4 != 0 || uint64(bigEndian.Uint32(data)) > uint64(len(data)-4)/8 {
		return nil, errRecord
	}
	p := &plan{chunks: make([]chunkID, bigEndian.Uint32(data))}
	data = data[4:]
	for i := range p.chunks {
		p.chunks[i], data = chunkID(bigEndian.Uint64(data)), data[8:]
	}
	for ; len(data) > 0; data = data[spaceBytes:] {
		p.drop = append(p.drop, bigEndian.Uint32(data))
	}
	return p, nil
}
