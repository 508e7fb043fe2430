package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/penstock-go/penstock/io/internal/files"
)

const (
	magic = "PAR1"
	// trailerBytes follow the footer: its length and the magic.
	trailerBytes   = 8
	maxFooterBytes = 128 << 20
)

// unsupported is the error for a file that may well be whole.
type unsupported string

func (u unsupported) Error() string { return string(u) }

const errEncrypted = unsupported("the file is encrypted, which is not supported")

var errCounts = errors.New("its counts of rows, columns and values disagree")

// contents are what the footer of a file says. They never change.
type contents struct {
	footer *format.FileMetaData
	root   *node
	groups []files.Group
}

func readContents(file io.ReaderAt, size int64) (_ *contents, err error) {
	c := new(contents)
	if c.footer, err = readFooter(file, size); err == nil {
		c.root, err = parseSchema(c.footer.Schema)
	}
	if err == nil {
		c.groups, err = groupsOf(c.footer, len(c.root.leaves))
	}
	return c, err
}

func readFooter(file io.ReaderAt, size int64) (*format.FileMetaData, error) {
	room := min(size-int64(len(magic))-trailerBytes, maxFooterBytes)
	if room < 0 {
		return nil, fmt.Errorf("it has only %d bytes", size)
	}
	trailer := make([]byte, trailerBytes)
	if n, err := file.ReadAt(trailer, size-trailerBytes); n < trailerBytes {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	switch ending := string(trailer[4:]); {
	case ending == "PARE":
		return nil, errEncrypted
	case ending != magic:
		return nil, fmt.Errorf("it ends in %q, and not in %s", ending, magic)
	case length > room:
		return nil, fmt.Errorf("its footer claims %d bytes, and may have at most %d", length, room)
	}
	encoded := make([]byte, length)
	if n, err := file.ReadAt(encoded, size-trailerBytes-length); n < len(encoded) {
		return nil, err
	}
	footer, err := decodeMetadata[format.FileMetaData](compact.NewReaderFromBytes(encoded))
	if err == nil && footer.EncryptionAlgorithm.Value != nil {
		return nil, errEncrypted
	}
	return footer, err
}

func groupsOf(footer *format.FileMetaData, leaves int) (groups []files.Group, _ error) {
	var rows int64
	for _, group := range footer.RowGroups {
		lacksValues := func(chunk format.ColumnChunk) bool { return chunk.MetaData.NumValues < group.NumRows }
		rows += group.NumRows
		if min(rows, group.NumRows) < 0 || len(group.Columns) != leaves || slices.ContainsFunc(group.Columns, lacksValues) {
			return nil, errCounts
		}
		size := files.Group{Rows: group.NumRows}
		for _, chunk := range group.Columns {
			size.Bytes += chunk.MetaData.TotalCompressedSize
		}
		groups = append(groups, size)
	}
	// Some writers leave the file's own count at 0.
	if footer.NumRows != rows && footer.NumRows != 0 {
		return nil, errCounts
	}
	return groups, nil
}
