package parquetio

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"runtime/debug"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/format"

	"github.com/penstock-go/penstock/internal/sql/vector"
)

const (
	// readBufferBytes is held for each column that is read. In a store, it is the least that a request fetches of a large column.
	readBufferBytes = 512 << 10
	// Many columns share allBufferBytes, down to leastBufferBytes for each.
	allBufferBytes, leastBufferBytes = 32 * readBufferBytes, 16 << 10
	maxPageBytes                     = 1 << 30
	maxPageValues                    = 1 << 26
	// usualPageBytes are read under any limit of memory. DuckDB ends a page after 100 MB, and other writers far sooner.
	usualPageBytes = 256 << 20
)

var errBeyondChunk = errors.New("a page lies outside the column's part of the file")

// pages reads the pages of a leaf in one row group, and checks each size that they claim before it is allocated.
type pages struct {
	page
	in    *bufio.Reader
	chunk *format.ColumnMetaData
	// promised is how many more values the footer counts. No checksum covers a page's own counts.
	promised int64
	// stored is the page as the file has it, in the memory of in or of shared.
	stored []byte
	shared *buffers
	// plain and dictionaryPlain are pages without compression.
	plain, dictionaryPlain []byte
	// dictionaries counts those that have been read.
	dictionaries int
}

func (p *pages) open(file io.ReaderAt, size int64, chunk *format.ColumnMetaData, columns int) error {
	start, length := chunk.DataPageOffset, chunk.TotalCompressedSize
	if dictionary := chunk.DictionaryPageOffset; dictionary > 0 && dictionary < start {
		start = dictionary
	}
	if chunk.NumValues > 0 && (min(start, length) < 0 || length > size-start) {
		return errBeyondChunk
	}
	most := min(readBufferBytes, max(allBufferBytes/columns, leastBufferBytes))
	if size := int(min(length, int64(most))); p.in == nil || p.in.Size() < size {
		p.in = bufio.NewReaderSize(nil, min(size+size/4, most))
	}
	p.in.Reset(io.NewSectionReader(file, start, length))
	p.chunk, p.promised, p.dictionary.count = chunk, chunk.NumValues, 0
	return nil
}

// held returns the bytes of the buffers.
func (p *pages) held() int {
	bytes := cap(p.plain) + cap(p.dictionaryPlain) + cap(p.reps) + cap(p.defs) + 4*cap(p.indexes.window)
	for _, v := range []*values{&p.own, &p.dictionary} {
		bytes += cap(v.decoded) + 4*cap(v.offsets)
	}
	if p.in != nil {
		bytes += p.in.Size()
	}
	return bytes
}

// next replaces the page with the one that follows, which has no levels unless it is one of data.
func (p *pages) next() (err error) {
	defer func() {
		// The decoders of parquet-go panic on some damaged pages.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	p.reps, p.defs = p.reps[:0], p.defs[:0]
	header, err := p.fetch()
	if err != nil {
		return err
	}
	if header.Type == format.DataPageV2 {
		return p.decodeV2(&header.DataPageHeaderV2.V)
	}
	if err := decompress(p.chunk.Codec, p.plain, p.stored); err != nil {
		return err
	}
	switch dictionary := &header.DictionaryPageHeader.V; header.Type {
	case format.DataPage:
		return p.decodeV1(&header.DataPageHeader.V)
	case format.DictionaryPage:
		if isDictionary(dictionary.Encoding) {
			dictionary.Encoding = format.Plain
		}
		err = p.dictionary.decode(p.leaf, dictionary.Encoding, p.plain, int(dictionary.NumValues))
		p.plain, p.dictionaryPlain, p.dictionaries = p.dictionaryPlain, p.plain, p.dictionaries+1
	default:
	}
	return err
}

// fetch fills stored, and gives plain the size of the page without compression.
func (p *pages) fetch() (*format.PageHeader, error) {
	header, err := decodeMetadata[format.PageHeader](compact.NewReader(p.in))
	if err != nil {
		return nil, err
	}
	stored, plain := int(header.CompressedPageSize), int(header.UncompressedPageSize)
	switch count := max(uint32(header.DataPageHeader.V.NumValues), uint32(header.DataPageHeaderV2.V.NumValues)); {
	case min(stored, plain) < 0 || max(stored, plain) > maxPageBytes:
		return nil, fmt.Errorf("a page claims %d bytes, stored in %d, and may have at most %d", plain, stored, maxPageBytes)
	// Not every writer adds up the sizes without compression, so a small page is believed.
	case int64(stored) > p.chunk.TotalCompressedSize || int64(plain) > max(p.chunk.TotalUncompressedSize, 16<<20):
		return nil, errBeyondChunk
	case int64(count) > min(p.promised, maxPageValues):
		return nil, errManyValues
	case plain > usualPageBytes && int64(plain) > debug.SetMemoryLimit(-1)/2:
		return nil, unsupported(fmt.Sprintf("a page of %d MB must be in memory at once, and does not fit in half its limit; "+
			"raise --memory_limit (or GOMEMLIMIT), or write the file with smaller pages", plain/1e6))
	}
	p.plain = vector.Resize(p.plain, plain+bitpack.PaddingInt32)[:plain]
	if stored <= p.in.Size() {
		p.stored, err = p.in.Peek(stored)
		_, _ = p.in.Discard(len(p.stored)) // They are in the buffer.
	} else {
		p.shared.scratch = vector.Resize(p.shared.scratch, stored)
		p.stored = p.shared.scratch
		_, err = io.ReadFull(p.in, p.stored)
	}
	if err != nil {
		return nil, errBeyondChunk
	}
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(p.stored) {
		return nil, errors.New("the checksum of a page is wrong")
	}
	return header, nil
}

func (p *pages) decodeV1(header *format.DataPageHeader) error {
	if p.leaf.rep > 0 && header.RepetitionLevelEncoding != format.RLE || p.leaf.def > 0 && header.DefinitionLevelEncoding != format.RLE {
		return unsupported("its levels are not in the encoding RLE, which is the only one supported")
	}
	var reps, defs []byte
	body := p.plain
	if p.leaf.rep > 0 {
		reps, body = cutSized(body)
	}
	if p.leaf.def > 0 {
		defs, body = cutSized(body)
	}
	return p.decode(int(header.NumValues), reps, defs, header.Encoding, body)
}

// decodeV2 takes the levels as they are stored, since only the values are compressed.
func (p *pages) decodeV2(header *format.DataPageHeaderV2) error {
	reps, defs, codec := int(header.RepetitionLevelsByteLength), int(header.DefinitionLevelsByteLength), p.chunk.Codec
	if min(reps, defs) < 0 || reps+defs > min(len(p.plain), len(p.stored)) {
		return errPageSize
	}
	if header.IsCompressed.Valid && !header.IsCompressed.V {
		codec = format.Uncompressed
	}
	if err := decompress(codec, p.plain[reps+defs:], p.stored[reps+defs:]); err != nil {
		return err
	}
	return p.decode(int(header.NumValues), p.stored[:reps], p.stored[reps:][:defs], header.Encoding, p.plain[reps+defs:])
}

// cutSized cuts off as many bytes as the first four say.
func cutSized(data []byte) (sized, rest []byte) {
	if len(data) < 4 {
		return nil, nil
	}
	end := min(4+uint64(binary.LittleEndian.Uint32(data)), uint64(len(data)))
	return data[4:end], data[end:]
}
