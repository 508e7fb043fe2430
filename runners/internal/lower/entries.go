package lower

import (
	"encoding/binary"
	"errors"

	"github.com/penstock-go/penstock/sdk/driver"
)

var (
	errDamagedState = errors.New("its saved state is cut short or damaged")
	errLaterState   = errors.New("its state was saved by a later release of Penstock; build the program with that one")
)

// appendEntry writes a deletion as an empty value.
func appendEntry(dst []byte, entry driver.Entry) []byte {
	dst = binary.BigEndian.AppendUint32(dst, entry.Hash)
	dst = append(binary.AppendUvarint(dst, uint64(len(entry.Key))), entry.Key...)
	return append(binary.AppendUvarint(dst, uint64(len(entry.Value))), entry.Value...)
}

func appendAllEntries(dst []byte, operator driver.Operator) ([]byte, error) {
	err := operator.(driver.Stateful).Save(true, func(entry driver.Entry) error {
		dst = appendEntry(dst, entry)
		return nil
	})
	return dst, err
}

// eachLiveEntry visits the entries that are live at the end of a log, whose records are in order.
func eachLiveEntry(step *driver.Step, records [][]byte, visit func(driver.Entry) error) error {
	live := map[string]driver.Entry{}
	for _, record := range records {
		for len(record) > 0 {
			entry, rest, ok := cutEntry(record)
			record = rest
			switch {
			case !ok:
				return step.Wrap(errDamagedState)
			case len(entry.Value) == 0:
				delete(live, string(entry.Key))
			default:
				live[string(entry.Key)] = entry
			}
		}
	}
	for _, entry := range live {
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

func cutEntry(src []byte) (entry driver.Entry, rest []byte, ok bool) {
	const hashSize = 4
	if len(src) < hashSize {
		return entry, nil, false
	}
	entry.Hash = binary.BigEndian.Uint32(src)
	if entry.Key, rest, ok = cutBytes(src[hashSize:]); ok {
		entry.Value, rest, ok = cutBytes(rest)
	}
	return entry, rest, ok
}

func cutBytes(src []byte) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(src)
	if n <= 0 || length > uint64(len(src)-n) {
		return nil, nil, false
	}
	return src[n:][:length], src[n:][length:], true
}
