package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/penstock-go/penstock/internal/sql/vector"
)

var errManyValues = fmt.Errorf("a page claims more values than it has room for, or than the limit of %d", maxPageValues)

// page is a page of a leaf, decoded into slices whose memory the next one takes over.
type page struct {
	leaf *node
	// reps and defs are the repetition and definition levels of all values, null or not.
	reps, defs []byte
	// values has those that are not null, in order or else at the places in indexes.
	values  *values
	indexes indexes
	// hasNulls says that there are fewer values than levels.
	hasNulls bool
	// values points to one of these. The dictionary lasts for the row group.
	own, dictionary values
}

// values lie end to end. A number has the machine's order of bytes, and a boolean is one byte.
type values struct {
	// data is the page itself, or else decoded.
	data, decoded []byte
	// offsets bound the values if width is 0, each of which then starts with gap bytes that are no part of it.
	offsets           []uint32
	width, gap, count int
}

func (v *values) at(i int) []byte {
	if v.width == 0 {
		return v.data[int(v.offsets[i])+v.gap : v.offsets[i+1]]
	}
	return v.data[i*v.width:][:v.width]
}

// offset returns where the bytes of value i start, or those of the one before it end.
func (v *values) offset(i int) int {
	if v.width == 0 {
		return int(v.offsets[i])
	}
	return i * v.width
}

func (p *page) decode(count int, reps, defs []byte, encoding format.Encoding, body []byte) (err error) {
	if p.reps, err = decodeLevels(p.reps, reps, bits.Len(uint(p.leaf.rep)), count); err != nil {
		return err
	}
	if p.defs, err = decodeLevels(p.defs, defs, bits.Len(uint(p.leaf.def)), count); err != nil {
		return err
	}
	count, p.indexes.count = bytes.Count(p.defs, []byte{byte(p.leaf.def)}), 0
	p.hasNulls = count < len(p.defs)
	switch {
	case count == 0:
	case !isDictionary(encoding):
		p.values, err = &p.own, p.own.decode(p.leaf, encoding, body, count)
	case p.dictionary.count == 0 || len(body) == 0:
		err = errors.New("its dictionary is missing, or the indexes into it are")
	default:
		p.values = &p.dictionary
		err = p.indexes.reset(body, count, p.dictionary.count)
	}
	return err
}

func isDictionary(encoding format.Encoding) bool {
	return encoding == format.RLEDictionary || encoding == format.PlainDictionary //nolint:staticcheck // Old files have it.
}

var littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// decode may leave the values in body.
func (v *values) decode(leaf *node, encoding format.Encoding, body []byte, count int) (err error) {
	t := leaf.physical()
	if leaf.Kind == parquet.Int32 && encoding == format.DeltaBinaryPacked {
		// DuckDB writes deltas of 33 bits, which only the wider decoder reads. A value's low half is the number.
		t = parquet.Int64Type
	}
	v.count, v.width, v.gap = count, t.Length(), 0
	if leaf.Kind != parquet.FixedLenByteArray {
		v.width = (v.width + 7) / 8
	}
	size := count * v.width
	switch {
	case count < 0 || count > maxPageValues || claimedValues(encoding, body) > uint64(count) || size > maxPageBytes:
		return errManyValues
	case leaf.Kind == parquet.Boolean && encoding == format.RLE:
		body, _ = cutSized(body)
		v.decoded, err = decodeLevels(v.decoded, body, 1, count)
		v.data = v.decoded
		return err
	case leaf.Kind == parquet.Boolean && encoding == format.Plain:
		v.decoded = vector.Resize(v.decoded, min(count, 8*len(body)))
		for i := range v.decoded {
			v.decoded[i] = body[i/8] >> (i % 8) & 1
		}
		v.data = v.decoded
	case leaf.Kind == parquet.ByteArray && encoding == format.Plain:
		return v.findStrings(body)
	case encoding == format.Plain && v.width > 0 && littleEndian:
		v.data = body
	default:
		if encoding == format.Plain && v.width > 0 {
			body = body[:min(size, len(body))] // Some writers pad a page.
		}
		decoded, err := t.Decode(t.NewValues(v.decoded[:0], v.offsets[:0]), body, parquet.LookupEncoding(encoding))
		if err != nil {
			return err
		}
		v.decoded, v.offsets = decoded.Data()
		v.data = v.decoded
	}
	if len(v.data) < size || v.width == 0 && len(v.offsets) <= count {
		return errManyValues
	}
	return nil
}

// findStrings leaves plain strings where they are, each after its length.
func (v *values) findStrings(body []byte) error {
	const gap = 4
	if v.count > len(body)/gap {
		return errManyValues
	}
	v.data, v.gap, v.offsets = body, gap, vector.Resize(v.offsets, v.count+1)
	v.offsets[0] = 0
	at, size, ends := uint64(0), uint64(len(body)), v.offsets[1:]
	for i := range ends {
		if at+gap > size {
			return errManyValues
		}
		at += gap + uint64(binary.LittleEndian.Uint32(body[at:at+gap]))
		ends[i] = uint32(at)
	}
	if at > size {
		return errManyValues
	}
	return nil
}

// claimedValues returns the count that an encoding has of its own, for which its decoder allocates.
func claimedValues(encoding format.Encoding, body []byte) (count uint64) {
	switch {
	case encoding == format.ALP && len(body) >= 7:
		count = uint64(binary.LittleEndian.Uint32(body[3:]))
	case encoding == format.DeltaBinaryPacked || encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray:
		// It follows the size of a block and the number of its parts.
		for in, i := bytes.NewReader(body), 0; i < 3; i++ {
			count, _ = binary.ReadUvarint(in)
		}
	}
	return count
}
