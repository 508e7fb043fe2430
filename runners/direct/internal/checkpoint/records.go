package checkpoint

import (
	"encoding/binary"
	"errors"

	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	spaceBytes = 4
	hashBytes  = 4
)

var errRecord = errors.New("a record is malformed")

func appendRecord(records []byte, space uint32, e driver.Entry) []byte {
	records = bigEndian.AppendUint32(records, space)
	records = append(binary.AppendUvarint(records, uint64(len(e.Key))), e.Key...)
	records = binary.AppendUvarint(records, uint64(len(e.Value)))
	if len(e.Value) == 0 {
		return records
	}
	return append(bigEndian.AppendUint32(records, e.Hash), e.Value...)
}

func eachRecord(records []byte, visit func(space uint32, e driver.Entry) error) error {
	for len(records) > 0 {
		if len(records) < spaceBytes {
			return errRecord
		}
		space := bigEndian.Uint32(records)
		key, rest, keyOK := cutField(records[spaceBytes:], 0)
		value, rest, valueOK := cutField(rest, hashBytes)
		if !keyOK || !valueOK {
			return errRecord
		}
		e := driver.Entry{Key: key}
		if len(value) > 0 {
			e.Hash, e.Value = bigEndian.Uint32(value), value[hashBytes:]
		}
		if err := visit(space, e); err != nil {
			return err
		}
		records = rest
	}
	return nil
}

// cutField cuts off a length and so many bytes, with extra ones unless the length is 0.
func cutField(data []byte, extra int) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)) {
		return nil, nil, false
	}
	end := n
	if length > 0 {
		end += int(length) + extra
	}
	if end > len(data) {
		return nil, nil, false
	}
	return data[n:end], data[end:], true
}
