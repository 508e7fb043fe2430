package parquetio

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

const (
	maxMetadataDepth = 32
	// maxMetadataEntries limits the structs in lists, each of which may take a few bytes in the file and hundreds in memory.
	maxMetadataEntries = 2_000_000
)

var errMalformed = errors.New("its metadata are malformed")

// decodeMetadata reads a footer or the header of a page, and nothing after it.
func decodeMetadata[T any](in thrift.Reader) (*T, error) {
	decoded := new(T)
	if err := thrift.NewDecoder(&limitedProtocol{protocol: in.(protocol), open: []int32{1}}).Decode(decoded); err != nil {
		return nil, fmt.Errorf("reading its metadata: %w", err)
	}
	return decoded, nil
}

var compact = new(thrift.CompactProtocol)

// protocol is a reader of compact. The decoder needs Discard to pass over a field that it does not know.
type protocol interface {
	thrift.Reader
	Discard(n int) (int, error)
}

// limitedProtocol enforces the limits. Without it, the decoder follows any nesting until the stack overflows.
type limitedProtocol struct {
	protocol
	// open has, for each level of nesting, how many structs are yet to end there.
	open    []int32
	entries int
}

func (p *limitedProtocol) ReadField() (thrift.Field, error) {
	field, err := p.protocol.ReadField()
	switch last := len(p.open) - 1; {
	case last >= maxMetadataDepth || field.Type == thrift.MAP || field.Type == thrift.SET:
		return field, errMalformed
	case field.Type == thrift.STRUCT:
		p.open = append(p.open, 1)
	case field.Type == thrift.STOP:
		p.open[last]--
		if p.open[last] == 0 {
			p.open = p.open[:last]
		}
	}
	return field, err
}

func (p *limitedProtocol) ReadList() (thrift.List, error) {
	list, err := p.protocol.ReadList()
	switch {
	case list.Type == thrift.LIST || list.Type == thrift.MAP || list.Type == thrift.SET:
		return list, errMalformed
	case list.Type == thrift.STRUCT && list.Size > 0:
		p.open, p.entries = append(p.open, list.Size), p.entries+int(list.Size)
		if p.entries > maxMetadataEntries {
			return list, fmt.Errorf("they list more than %d things", maxMetadataEntries)
		}
	}
	return list, err
}
