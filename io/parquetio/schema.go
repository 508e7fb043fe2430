package parquetio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/penstock-go/penstock/internal/format/naming"
)

const (
	maxColumns     = 100_000
	maxColumnDepth = 100
	maxPathBytes   = 4096
)

// class is what a column means. Its text is for errors, and is saved with rows that wait to be committed.
type class string

const (
	records    class = "structs"
	lists      class = "lists"
	mappings   class = "maps"
	booleans   class = "booleans"
	signed     class = "integers"
	unsigned   class = "unsigned integers"
	floats     class = "floating-point numbers"
	decimals   class = "decimals"
	texts      class = "strings"
	blobs      class = "bytes"
	uuids      class = "UUIDs"
	dates      class = "dates"
	clocks     class = "times of day"
	timestamps class = "timestamps"
	nulls      class = "only nulls"
)

// node is a column, with the several ways to spell a list or a type reduced to one. The one child of a list is its
// element, and that of a map is a struct of the key and the value.
type node struct {
	Name     string
	Class    class
	Optional bool    `json:",omitempty"`
	Children []*node `json:",omitempty"`

	Kind parquet.Kind `json:",omitempty"`
	// Size is the bits of an integer, or else the bytes of a value of fixed length.
	Size             int           `json:",omitempty"`
	Precision, Scale int           `json:",omitempty"`
	Unit             time.Duration `json:",omitempty"`
	UTC              bool          `json:",omitempty"`

	path string
	// def is the definition level at which the node is not null, and rep the number of lists around it.
	def, rep int
	// column numbers a leaf. A leaf is its own leaves.
	column int
	leaves []*node
}

func (n *node) repeats() bool { return n.Class == lists || n.Class == mappings }

// settle fills in the unexported fields of a whole schema.
func (n *node) settle() *node {
	n.number(new(int))
	return n
}

func (n *node) number(columns *int) {
	if n.Optional {
		n.def++
	}
	if n.Class != records && !n.repeats() {
		n.column, n.leaves = *columns, []*node{n}
		*columns++
	}
	for _, child := range n.Children {
		child.def, child.rep, child.path = n.def, n.rep, strings.TrimPrefix(n.path+"."+child.Name, ".")
		if n.repeats() {
			child.def, child.rep, child.path = n.def+1, n.rep+1, n.path+"[]"
		}
		child.number(columns)
		n.leaves = append(n.leaves, child.leaves...)
	}
}

var errNoColumn = errors.New("the file has no column")

// child finds a field by its name or, failing that, by the only one that differs just in case, spaces, hyphens and underscores.
func (n *node) child(name string) (*node, error) {
	if i := slices.IndexFunc(n.Children, func(child *node) bool { return child.Name == name }); i >= 0 {
		return n.Children[i], nil
	}
	var alike []*node
	var names []string
	folded := naming.Fold(name)
	for _, child := range n.Children {
		if naming.Fold(child.Name) == folded {
			alike = append(alike, child)
		}
		names = append(names, child.Name)
	}
	switch path := strings.TrimPrefix(n.path+"."+name, "."); len(alike) {
	case 0:
		const most = 40
		if len(names) > most {
			names = append(names[:most], "...")
		}
		return nil, fmt.Errorf("%w %q, only %s", errNoColumn, path, strings.Join(names, ", "))
	case 1:
		return alike[0], nil
	default:
		return nil, fmt.Errorf("%q could be column %q or %q; spell it as the file does", path, alike[0].path, alike[1].path)
	}
}

func (n *node) misfit(target fmt.Stringer) error {
	what := string(n.Class)
	switch {
	case n.Class == decimals:
		what = fmt.Sprintf("decimals(%d, %d)", n.Precision, n.Scale)
	case n.Class == floats && n.Kind == parquet.Double:
		what = "64-bit " + what
	}
	return fmt.Errorf("column %q has %s, which do not fit %v", n.path, what, target)
}

// element is a node as a file has it.
type element struct {
	*format.SchemaElement
	children []element
}

func parseSchema(flat []format.SchemaElement) (*node, error) {
	if len(flat) > maxColumns {
		return nil, fmt.Errorf("its schema has %d parts, and may have at most %d", len(flat), maxColumns)
	}
	top, err := cutElement(&flat, 1, 0)
	if err != nil || len(flat) > 0 {
		return nil, cmp.Or(err, errMalformed)
	}
	return top.record().settle(), nil
}

// cutElement takes a tree from the start of flat. It refuses one whose paths would fill memory.
func cutElement(flat *[]format.SchemaElement, depth, pathBytes int) (e element, err error) {
	if len(*flat) == 0 {
		return e, errMalformed
	}
	e.SchemaElement, *flat = &(*flat)[0], (*flat)[1:]
	pathBytes += len(e.Name)
	if depth >= maxColumnDepth || pathBytes > maxPathBytes {
		return e, fmt.Errorf("a column is nested more than %d deep, or its path has more than %d bytes", maxColumnDepth, maxPathBytes)
	}
	for i := int32(0); i < e.NumChildren.V && err == nil; i++ {
		var child element
		child, err = cutElement(flat, depth+1, pathBytes)
		e.children = append(e.children, child)
	}
	return e, err
}

func (e element) repeated() bool { return e.RepetitionType.V == format.Repeated }

func (e element) is(old deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && e.ConvertedType.V == old
}

func (e element) field() *node {
	n := e.value()
	if e.repeated() {
		return &node{Name: e.Name, Class: lists, Children: []*node{n}}
	}
	n.Optional = e.RepetitionType.V == format.Optional
	return n
}

// value follows the format's rules for the lists and maps of older writers.
func (e element) value() *node {
	if e.Type.Valid && e.children == nil {
		return e.leaf()
	}
	if len(e.children) == 1 && e.children[0].repeated() {
		item := e.children[0]
		_, isList := e.LogicalType.Value.(*format.ListType)
		_, isMap := e.LogicalType.Value.(*format.MapType)
		switch {
		case (isMap || e.is(deprecated.Map) || e.is(deprecated.MapKeyValue)) && len(item.children) == 2:
			return &node{Name: e.Name, Class: mappings, Children: []*node{item.record()}}
		case !isList && !e.is(deprecated.List):
		case len(item.children) != 1 || item.children[0].repeated() || item.Name == "array" || item.Name == e.Name+"_tuple":
			return &node{Name: e.Name, Class: lists, Children: []*node{item.value()}}
		default:
			return &node{Name: e.Name, Class: lists, Children: []*node{item.children[0].field()}}
		}
	}
	return e.record()
}

func (e element) record() *node {
	n := &node{Name: e.Name, Class: records}
	for _, child := range e.children {
		n.Children = append(n.Children, child.field())
	}
	return n
}

var plainClasses = map[parquet.Kind]class{
	parquet.Boolean: booleans, parquet.Int32: signed, parquet.Int64: signed, parquet.Int96: timestamps,
	parquet.Float: floats, parquet.Double: floats, parquet.ByteArray: blobs, parquet.FixedLenByteArray: blobs,
}

var convertedTypes = map[deprecated.ConvertedType]node{
	deprecated.UTF8: {Class: texts}, deprecated.Enum: {Class: texts}, deprecated.Json: {Class: texts},
	deprecated.Decimal: {Class: decimals}, deprecated.Date: {Class: dates},
	deprecated.TimeMillis: {Class: clocks, Unit: time.Millisecond}, deprecated.TimeMicros: {Class: clocks, Unit: time.Microsecond},
	deprecated.TimestampMillis: {Class: timestamps, Unit: time.Millisecond}, deprecated.TimestampMicros: {Class: timestamps, Unit: time.Microsecond},
	deprecated.Uint8: {Class: unsigned}, deprecated.Uint16: {Class: unsigned}, deprecated.Uint32: {Class: unsigned}, deprecated.Uint64: {Class: unsigned},
}

func (e element) leaf() *node {
	n := &node{Name: e.Name, Kind: parquet.Kind(e.Type.V), Size: int(e.TypeLength.V)}
	n.Class = plainClasses[n.Kind]
	if n.Class == "" {
		n.Class = "values of an unknown type"
	}
	if old, known := convertedTypes[e.ConvertedType.V]; known && e.ConvertedType.Valid {
		n.Class, n.Unit = old.Class, old.Unit
	}
	if n.Class == decimals {
		n.Precision, n.Scale = int(e.Precision.V), int(e.Scale.V)
	}
	switch t := e.LogicalType.Value.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		n.Class = texts
	case *format.UUIDType:
		n.Class = uuids
	case *format.DateType:
		n.Class = dates
	case *format.NullType:
		n.Class = nulls
	case *format.Float16Type:
		n.Class = floats
	case *format.DecimalType:
		n.Class, n.Precision, n.Scale = decimals, int(t.Precision), int(t.Scale)
	case *format.TimeType:
		n.Class, n.Unit = clocks, unitOf(t.Unit)
	case *format.TimestampType:
		n.Class, n.Unit = timestamps, unitOf(t.Unit)
	case *format.IntType:
		if !t.IsSigned {
			n.Class = unsigned
		}
	}
	if !n.coherent() {
		n.Class = "values of a malformed type"
	}
	return n
}

// coherent reports whether a leaf is stored in a way that its class allows.
func (n *node) coherent() bool {
	const maxScale = 1000
	switch n.Class {
	case texts, uuids:
		return n.hasBytes()
	case decimals:
		return (n.hasBytes() || n.hasIntegers()) && n.Scale >= 0 && n.Scale <= maxScale
	case floats:
		return n.Kind == parquet.Float || n.Kind == parquet.Double || n.Kind == parquet.FixedLenByteArray && n.Size == 2
	case unsigned, dates:
		return n.hasIntegers()
	case clocks, timestamps:
		return n.hasIntegers() && n.Unit > 0 || n.Class == timestamps && n.Kind == parquet.Int96
	default:
		return true
	}
}

func (n *node) hasIntegers() bool { return n.Kind == parquet.Int32 || n.Kind == parquet.Int64 }
func (n *node) hasBytes() bool {
	return n.Kind == parquet.ByteArray || n.Kind == parquet.FixedLenByteArray
}

func unitOf(unit format.TimeUnit) time.Duration {
	if unit.Value == nil {
		return 0
	}
	return unit.Value.Duration()
}
