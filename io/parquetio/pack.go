package parquetio

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/files"
)

const (
	// rowGroupBytes is about how much a row group holds before it is compressed. It is kept in memory.
	rowGroupBytes = 64 << 20
	// dictionaryBytes is where a column of strings gives up its dictionary.
	dictionaryBytes = 1 << 20
	// A page can end only after a write, which has at most rowsPerWrite rows and about bytesPerWrite.
	rowsPerWrite, bytesPerWrite = 256, 128 << 10
	sealKey                     = "penstock.digest"
	// uncompressed is a compression besides those of package files.
	uncompressed = "none"
)

var codecs = map[string]compress.Codec{"": &parquet.Snappy, files.Gzip: &parquet.Gzip, files.Zstd: &parquet.Zstd, uncompressed: &parquet.Uncompressed}

// newLayout has the schema for its header, so that rows prepared before an upgrade are written as they were meant.
func newLayout(kind string, elem reflect.Type, root *node, shred func(*shredWriter, unsafe.Pointer)) files.Layout {
	header, _ := json.Marshal(root) // A node has only strings and numbers.
	newEncoder := func() files.Encoder {
		// A MarshalText method may change its receiver, and other steps read the same row, so it gets a copy.
		w, layout := new(shredWriter), mem.LayoutOf(elem)
		current := layout.New()
		return func(dst []byte, v unsafe.Pointer) ([]byte, error) {
			*w = shredWriter{text: dst}
			layout.Copy(current, v)
			shred(w, current)
			return append(w.text, endOfRow...), w.err
		}
	}
	return files.Layout{Kind: kind, Suffix: ".parquet", Header: append(header, '\n'), NewEncoder: newEncoder, Container: container{}}
}

type container struct{}

func (container) Pack(file io.Writer, header, compression string, shreds io.Reader, seal func() string) error {
	root := new(node)
	if err := json.Unmarshal([]byte(header), root); err != nil {
		return fmt.Errorf("%w: %w", errBadShreds, err)
	}
	// Plain values in pages of the first version are what every reader knows.
	w := parquet.NewWriter(file, parquet.NewSchema("schema", root.settle().stored()), parquet.Compression(codecs[compression]),
		parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain), parquet.DictionaryMaxBytes(dictionaryBytes))
	in := &shredReader{in: shreds, leaves: root.leaves, columns: make([][]parquet.Value, len(root.leaves))}
	if err := copyRows(w, in); err != nil {
		return err
	}
	w.SetKeyValueMetadata(sealKey, seal())
	return w.Close()
}

//nolint:staticcheck // Its successor needs a Go type for the rows.
func copyRows(w *parquet.Writer, in *shredReader) error {
	for {
		in.reset()
		count, end := 0, min(in.size+bytesPerWrite, rowGroupBytes)
		for count < rowsPerWrite && in.size < end && in.next() {
			count++
		}
		if count == 0 || in.err != nil {
			return in.err
		}
		for i, column := range w.ColumnWriters() {
			if _, err := column.WriteRowValues(in.columns[i]); err != nil {
				return err
			}
		}
		if in.size >= rowGroupBytes {
			if err := w.Flush(); err != nil {
				return err
			}
			in.size = 0
		}
	}
}

func (container) Seal(file files.File) (string, error) {
	a, err := newAssembler(file)
	if err != nil {
		return "", err
	}
	for _, pair := range a.footer.KeyValueMetadata {
		if pair.Key == sealKey {
			return pair.Value, nil
		}
	}
	return "", errors.New("another program wrote the file")
}

func (n *node) makeList() (element *node) {
	n.Class, n.Children = lists, []*node{{Name: "element"}}
	return n.Children[0]
}

func (n *node) makeMap() (key, value *node) {
	key, value = &node{Name: "key"}, &node{Name: "value"}
	n.Class, n.Children = mappings, []*node{{Name: "key_value", Class: records, Children: []*node{key, value}}}
	return key, value
}

func (n *node) makeInteger(c class, bits int) {
	n.Class, n.Kind, n.Size = c, parquet.Int32, bits
	if bits == 64 {
		n.Kind = parquet.Int64
	}
}

func (n *node) makeFloat(bits int) {
	n.Class, n.Kind = floats, parquet.Float
	if bits == 64 {
		n.Kind = parquet.Double
	}
}

func (n *node) makeTimestamp(unit time.Duration, utc bool) {
	n.Class, n.Kind, n.Unit, n.UTC = timestamps, parquet.Int64, unit, utc
}

// orderedGroup keeps the order of its fields, which parquet.Group sorts by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

var timeUnits = map[time.Duration]parquet.TimeUnit{time.Millisecond: parquet.Millisecond, time.Microsecond: parquet.Microsecond, time.Nanosecond: parquet.Nanosecond}

// stored returns a node that this package has made, as parquet-go describes it.
func (n *node) stored() (stored parquet.Node) {
	switch n.Class {
	case records:
		g, order := orderedGroup{Group: parquet.Group{}}, map[string]int{}
		for i, child := range n.Children {
			g.Group[child.Name], order[child.Name] = child.stored(), i
		}
		g.fields = g.Group.Fields()
		slices.SortFunc(g.fields, func(a, b parquet.Field) int { return order[a.Name()] - order[b.Name()] })
		stored = g
	case lists:
		stored = parquet.List(n.Children[0].stored())
	case mappings:
		entry := n.Children[0].Children
		stored = parquet.Map(entry[0].stored(), entry[1].stored())
	case signed:
		stored = parquet.Int(n.Size)
	case unsigned:
		stored = parquet.Uint(n.Size)
	case decimals:
		stored = parquet.Decimal(n.Scale, n.Precision, n.physical())
	case texts:
		stored = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	case dates:
		stored = parquet.Date()
	case clocks:
		stored = parquet.TimeAdjusted(timeUnits[n.Unit], false)
	case timestamps:
		stored = parquet.TimestampAdjusted(timeUnits[n.Unit], n.UTC)
	default:
		stored = parquet.Leaf(n.physical())
	}
	if n.Optional {
		return parquet.Optional(stored)
	}
	return stored
}

func (n *node) physical() parquet.Type {
	if n.Kind == parquet.FixedLenByteArray {
		return parquet.FixedLenByteArrayType(n.Size)
	}
	return map[parquet.Kind]parquet.Type{
		parquet.Boolean: parquet.BooleanType, parquet.Int32: parquet.Int32Type, parquet.Int64: parquet.Int64Type, parquet.Int96: parquet.Int96Type,
		parquet.Float: parquet.FloatType, parquet.Double: parquet.DoubleType, parquet.ByteArray: parquet.ByteArrayType,
	}[n.Kind]
}
