package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errPageSize = errors.New("a page does not have the size that it claims")

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0)) // Only a wrong option can fail.
	return decoder
})

// decompress fills plain exactly. It spares parquet-go's codecs where it can, as they make whatever a damaged page unpacks to.
func decompress(codec format.CompressionCodec, plain, stored []byte) (err error) {
	var decoded []byte
	switch {
	case codec == format.Uncompressed || len(stored) == 0:
		decoded = stored
	case codec == format.Snappy:
		switch size, n := binary.Uvarint(stored); {
		case n <= 0 || size != uint64(len(plain)):
			return errPageSize
		case ownSnappy:
			decoded, err = plain, expandSnappy(plain, stored[n:])
		default:
			decoded, err = snappy.Decode(plain, stored)
		}
	case codec == format.Zstd:
		decoded, err = zstdDecoder().DecodeAll(stored, plain[:0:len(plain)])
	case codec == format.Lz4Raw:
		var size int
		size, err = lz4.UncompressBlock(stored, plain)
		decoded = plain[:size]
	case codec == format.Lz4:
		decoded, err = parquet.LookupCompressionCodec(codec).Decode(plain, stored)
	case codec == format.Gzip:
		var stream io.Reader
		if stream, err = gzip.NewReader(bytes.NewReader(stored)); err == nil {
			decoded, err = drain(plain, stream)
		}
	case codec == format.Brotli:
		decoded, err = drain(plain, brotli.NewReader(bytes.NewReader(stored)))
	default:
		return unsupported(fmt.Sprintf("the compression %v is not supported", codec))
	}
	if err != nil {
		return fmt.Errorf("decompressing a page: %w", err)
	} else if len(decoded) != len(plain) {
		return errPageSize
	}
	if len(plain) > 0 && &plain[0] != &decoded[0] {
		copy(plain, decoded)
	}
	return nil
}

// drain reads one byte past plain, which shows a longer stream and has the checksum of a whole one checked.
func drain(plain []byte, stream io.Reader) ([]byte, error) {
	decoded := bytes.NewBuffer(plain[:0])
	_, err := decoded.ReadFrom(io.LimitReader(stream, int64(len(plain))+1))
	return decoded.Bytes(), err
}
