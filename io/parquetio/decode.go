package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

var errManyValues = fmt.Errorf("a page claims more values than it has room for, or than the limit of %d", maxPageValues)

// page is a page of a leaf, decoded into vectors whose memory the next one takes over.
type page struct {
	leaf *node
	// reps and defs are the repetition and definition levels of all values, null or not.
	reps, defs []byte
	// values has those that are not null, in order or else at the places in indexes.
	values  *vector
	indexes []int32
	// values points to one of these. The dictionary lasts for the row group.
	own, dictionary vector
}

// vector holds values end to end. A number has the machine's order of bytes, and a boolean is one byte.
type vector struct {
	data []byte
	// offsets bound the values if width is 0.
	offsets      []uint32
	width, count int
}

func (v *vector) at(i int) []byte {
	if v.width == 0 {
		return v.data[v.offsets[i]:v.offsets[i+1]]
	}
	return v.data[i*v.width:][:v.width]
}

func (p *page) decode(count int, reps, defs []byte, encoding format.Encoding, body []byte) (err error) {
	if p.reps, err = decodeRuns(p.reps, reps, bits.Len(uint(p.leaf.rep)), count, (*rle.Encoding).DecodeLevels); err != nil {
		return err
	}
	if p.defs, err = decodeRuns(p.defs, defs, bits.Len(uint(p.leaf.def)), count, (*rle.Encoding).DecodeLevels); err != nil {
		return err
	}
	count, p.indexes = bytes.Count(p.defs, []byte{byte(p.leaf.def)}), p.indexes[:0]
	switch {
	case count == 0:
	case !isDictionary(encoding):
		p.values, err = &p.own, p.own.decode(p.leaf, encoding, body, count)
	case p.dictionary.count == 0 || len(body) == 0:
		err = errors.New("its dictionary is missing, or the indexes into it are")
	default:
		p.values = &p.dictionary
		p.indexes, err = decodeRuns(p.indexes, body[1:], int(body[0]), count, (*rle.Encoding).DecodeInt32)
		if err == nil && slices.ContainsFunc(p.indexes, func(i int32) bool { return uint(i) >= uint(p.dictionary.count) }) {
			err = errors.New("an index lies outside its dictionary")
		}
	}
	return err
}

func isDictionary(encoding format.Encoding) bool {
	return encoding == format.RLEDictionary || encoding == format.PlainDictionary //nolint:staticcheck // Old files have it.
}

// decodeRuns decodes count numbers of so many bits. It first adds up the runs, since a few bytes can stand for billions.
func decodeRuns[N byte | int32](into []N, runs []byte, width, count int, decode func(*rle.Encoding, []N, []byte) ([]N, error)) ([]N, error) {
	if width == 0 {
		return append(into[:0], make([]N, count)...), nil
	}
	// The last run may be padded with this many numbers, whose bytes some writers leave out.
	const maxPadding = 1 << 16
	total, end := 0, 0
	for total < count {
		header, headerBytes := binary.Uvarint(runs[min(end, len(runs)):])
		length := int(min(header>>1, 2*maxPageValues))
		size := min(length, 1) * ((width + 7) / 8)
		if packed := header&1 == 1; packed {
			length, size = length*8, length*width
		}
		total, end = total+length, end+headerBytes+size
		if headerBytes <= 0 || total > count+maxPadding || end-len(runs) > int(header&1)*max(total-count, 0)*width/8 {
			return nil, errManyValues
		}
	}
	if end > len(runs) {
		runs = slices.Concat(runs, make([]byte, end-len(runs)))
	}
	into, err := decode(&rle.Encoding{BitWidth: width}, into, runs[:end])
	return into[:min(count, len(into))], err
}

func (v *vector) decode(leaf *node, encoding format.Encoding, body []byte, count int) (err error) {
	t := leaf.physical()
	if leaf.Kind == parquet.Int32 && encoding == format.DeltaBinaryPacked {
		// DuckDB writes deltas of 33 bits, which only the wider decoder reads. A value's low half is the number.
		t = parquet.Int64Type
	}
	v.count, v.width = count, t.Length()
	if leaf.Kind != parquet.FixedLenByteArray {
		v.width = (v.width + 7) / 8
	}
	size := count * v.width
	switch {
	case count < 0 || count > maxPageValues || claimedValues(encoding, body) > uint64(count) || size > maxPageBytes:
		return errManyValues
	case leaf.Kind == parquet.Boolean && encoding == format.RLE:
		body, _ = cutSized(body)
		v.data, err = decodeRuns(v.data, body, 1, count, (*rle.Encoding).DecodeLevels)
		return err
	case leaf.Kind == parquet.Boolean && encoding == format.Plain:
		for v.data = v.data[:0]; len(v.data) < min(count, 8*len(body)); {
			v.data = append(v.data, body[len(v.data)/8]>>(len(v.data)%8)&1)
		}
	default:
		if encoding == format.Plain && v.width > 0 {
			body = body[:min(size, len(body))] // Some writers pad a page.
		}
		values, err := t.Decode(t.NewValues(v.data[:0], v.offsets[:0]), body, parquet.LookupEncoding(encoding))
		if err != nil {
			return err
		}
		v.data, v.offsets = values.Data()
	}
	if len(v.data) < size || v.width == 0 && len(v.offsets) <= count {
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
