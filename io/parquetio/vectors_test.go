package parquetio

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func fileOf(content []byte) files.File {
	return files.File{ReaderAt: bytes.NewReader(content), Origin: files.Origin{Info: files.Object{Bytes: int64(len(content))}}}
}

var recordCodec = codec.Of(reflect.TypeFor[connector.Record](), nil)

// outcome is a row, or why it is bad. Both are empty for one that has been passed over.
type outcome struct {
	Row   row.Row
	Fault string
}

func (o outcome) equal(other outcome) bool {
	return o.Fault == other.Fault && slices.Equal(o.Row, other.Row)
}

func countRows(groups []files.Group) (count int64) {
	for _, group := range groups {
		count += group.Rows
	}
	return count
}

// readVectors returns the outcome of each row from start, up to the first damage.
func readVectors(content []byte, columns []row.Column, filters []connector.Filter, start int64, most int) (all []outcome, _ error) {
	scan := connector.Scan{Filters: filters}
	for i := range columns {
		scan.Columns = append(scan.Columns, i)
	}
	r, err := openVectors(fileOf(content), columns, scan, sqlformat.Given{Row: make(row.Row, len(columns)), Folders: make([]*files.Folder, len(columns))})
	if err != nil {
		return nil, err
	}
	defer r.Release()
	fetch := batch.New(recordCodec)
	for err = r.Start(start); err == nil && start+int64(len(all)) < min(countRows(r.groups), 1<<16); fetch.Reset() {
		var passed int64
		passed, err = r.Read(fetch, most)
		end := len(all) + int(min(passed, 1<<16))
		for _, record := range *fetch.Typed().(*[]connector.Record) {
			all = append(all, outcome{Row: record.Row})
		}
		if bad, ok := errors.AsType[*files.BadRow](err); ok {
			all, err = append(all, outcome{Fault: bad.Error()}), nil
		}
		all = append(all, make([]outcome, end-len(all))...)
	}
	return all, err
}

// readByValues is the model of readVectors. It takes the way of the fields of a ROW.
func readByValues(content []byte, columns []row.Column) (all []outcome, _ error) {
	a, err := newAssembler(fileOf(content))
	if err != nil {
		return nil, err
	}
	fillers := a.bindColumns(a.root, columns)
	r := rows{a, reflect.TypeFor[row.Row](), func(into unsafe.Pointer) {
		for i, fill := range fillers {
			fill(unsafe.Pointer(&(*(*row.Row)(into))[i]))
		}
	}}
	for err = a.misfit; err == nil && int64(len(all)) < min(countRows(a.groups), 1<<16); {
		o := outcome{Row: make(row.Row, len(columns))}
		err = r.Next(unsafe.Pointer(&o.Row))
		if bad, ok := errors.AsType[*files.BadRow](err); ok {
			o, err = outcome{Fault: bad.Error()}, nil
		}
		all = append(all, o)
	}
	return all, err
}

func typesOf(names ...string) (types []row.Type) {
	for _, name := range names {
		t, known := map[string]row.Type{
			"TINYINT": row.Of(row.TinyInt), "INT": row.Of(row.Int), "BIGINT": row.Of(row.BigInt), "FLOAT": row.Of(row.Float), "DOUBLE": row.Of(row.Double),
			"BOOLEAN": row.Of(row.Boolean), "STRING": row.Of(row.VarChar), "BYTES": row.Of(row.VarBinary), "DATE": row.Of(row.Date),
		}[name]
		if !known {
			kind, size, _ := strings.Cut(name, " ")
			t.Kind = map[string]row.Kind{"DECIMAL": row.Decimal, "TIME": row.Time, "TIMESTAMP": row.Timestamp}[kind]
			_, _ = fmt.Sscan(size, &t.Precision, &t.Scale) // Only a decimal has both.
		}
		types = append(types, t)
	}
	return types
}

var (
	wholeTypes   = typesOf("TINYINT", "INT", "BIGINT", "DOUBLE", "DECIMAL 5 0", "DECIMAL 18 3", "DECIMAL 38 0", "DECIMAL 38 20")
	decimalTypes = typesOf("DOUBLE", "DECIMAL 5 2", "DECIMAL 18 2", "DECIMAL 18 5", "DECIMAL 38 2", "DECIMAL 38 10")
	timeTypes    = typesOf("TIMESTAMP 0", "TIMESTAMP 2", "TIMESTAMP 3", "TIMESTAMP 4", "TIMESTAMP 6", "TIMESTAMP 7", "TIMESTAMP 9")
)

// leaves has each way to store a value, with the types that it can be declared as.
var leaves = []struct {
	parquet.Node
	types []row.Type
}{
	{parquet.Leaf(parquet.BooleanType), typesOf("BOOLEAN")},
	{parquet.Int(32), wholeTypes},
	{parquet.Int(64), wholeTypes},
	{parquet.Uint(32), wholeTypes},
	{parquet.Uint(64), wholeTypes},
	{parquet.Decimal(0, 38, parquet.FixedLenByteArrayType(16)), wholeTypes},
	{parquet.Decimal(2, 9, parquet.Int32Type), decimalTypes},
	{parquet.Decimal(2, 18, parquet.Int64Type), decimalTypes},
	{parquet.Decimal(2, 6, parquet.FixedLenByteArrayType(3)), decimalTypes},
	{parquet.Decimal(2, 18, parquet.FixedLenByteArrayType(8)), decimalTypes},
	{parquet.Decimal(2, 20, parquet.FixedLenByteArrayType(9)), decimalTypes},
	{parquet.Decimal(2, 38, parquet.FixedLenByteArrayType(16)), decimalTypes},
	{parquet.Leaf(parquet.FloatType), typesOf("FLOAT", "DOUBLE")},
	{parquet.Leaf(parquet.DoubleType), typesOf("DOUBLE")},
	{parquet.String(), typesOf("STRING", "BYTES")},
	{parquet.Leaf(parquet.ByteArrayType), typesOf("STRING", "BYTES")},
	{parquet.Leaf(parquet.FixedLenByteArrayType(2)), typesOf("STRING", "BYTES")},
	{parquet.UUID(), typesOf("STRING", "BYTES")},
	{parquet.Date(), append(typesOf("DATE", "DATE", "DATE"), timeTypes...)},
	{parquet.Time(parquet.Millisecond), typesOf("TIME 0", "TIME 3")},
	{parquet.Time(parquet.Microsecond), typesOf("TIME 1", "TIME 3")},
	{parquet.Timestamp(parquet.Millisecond), timeTypes},
	{parquet.Timestamp(parquet.Microsecond), timeTypes},
	{parquet.Timestamp(parquet.Nanosecond), timeTypes},
	{parquet.Leaf(parquet.Int96Type), timeTypes},
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomValue is near a number, so that row groups differ, unless it is odd.
func randomValue(r *rand.Rand, t parquet.Type, near int64, odd bool) parquet.Value {
	x := near + r.Int64N(5)
	if odd {
		x = pick(r, math.MinInt64, math.MaxInt64, math.MinInt32, math.MaxInt32, 1e18, -1e18+1, 128, -129, 1<<53, int64(r.Uint64())>>r.IntN(64))
	}
	f := float64(x) / 2
	if odd {
		f = pick(r, math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0)
	}
	switch t.Kind() {
	case parquet.Boolean:
		return parquet.BooleanValue(x > 0)
	case parquet.Int32:
		return parquet.Int32Value(int32(x))
	case parquet.Int64:
		return parquet.Int64Value(x)
	case parquet.Int96:
		nanos := r.Int64N(int64(24 * time.Hour))
		return parquet.Int96Value(deprecated.Int96{uint32(nanos), uint32(nanos >> 32), uint32(julianEpoch + x)})
	case parquet.Float:
		return parquet.FloatValue(float32(f))
	case parquet.Double:
		return parquet.DoubleValue(f)
	case parquet.ByteArray:
		if odd {
			return parquet.ByteArrayValue([]byte(pick(r, "", "\xc3", "\xa9", "é", strings.Repeat("é", 70), strings.Repeat("z", 0xa9))))
		}
		return parquet.ByteArrayValue(fmt.Append(nil, x))
	default:
	}
	digits := big.NewInt(x)
	if odd {
		digits.Lsh(digits, r.UintN(64))
	}
	modulus := new(big.Int).Lsh(big.NewInt(1), 8*uint(t.Length()))
	return parquet.FixedLenByteArrayValue(digits.Mod(digits, modulus).FillBytes(make([]byte, t.Length())))
}

func randomEncoding(r *rand.Rand, kind parquet.Kind) encoding.Encoding {
	more := map[parquet.Kind][]encoding.Encoding{
		parquet.Boolean: {&parquet.RLE}, parquet.Int32: {&parquet.DeltaBinaryPacked, &parquet.ByteStreamSplit}, parquet.Int64: {&parquet.DeltaBinaryPacked},
		parquet.Float: {&parquet.ByteStreamSplit}, parquet.Double: {&parquet.ByteStreamSplit},
		parquet.ByteArray: {&parquet.DeltaLengthByteArray, &parquet.DeltaByteArray}, parquet.FixedLenByteArray: {&parquet.DeltaByteArray},
	}
	return pick(r, append(more[kind], &parquet.Plain, &parquet.RLEDictionary)...)
}

// randomFile has a few flat columns, and perhaps a list among them.
func randomFile(t *testing.T, r *rand.Rand) (content []byte, columns []row.Column) {
	group := parquet.Group{}
	var makers []func(near int64) []parquet.Value
	for i := range 1 + r.IntN(3) {
		leaf := pick(r, leaves...)
		node, declared := parquet.Encoded(leaf.Node, randomEncoding(r, leaf.Type().Kind())), pick(r, leaf.types...)
		def, nulls, odds, list := 0, 0.0, pick(r, 0, 0.01, 0.3), r.IntN(8) == 0
		declared.NotNull = r.IntN(8) == 0
		if list {
			node, def, nulls, declared = parquet.Repeated(node), 1, 0.2, row.Type{Kind: row.Array, Elem: new(declared)}
		} else if r.IntN(3) > 0 {
			node, def, nulls = parquet.Optional(node), 1, pick(r, 0, 0.01, 0.5, 0.99)
		}
		columns = append(columns, row.Column{Name: fmt.Sprint("c", i), Type: declared})
		group[columns[i].Name] = node
		makers = append(makers, func(near int64) (values []parquet.Value) {
			if r.Float64() < nulls {
				return []parquet.Value{parquet.NullValue().Level(0, 0, i)}
			}
			for len(values) == 0 || list && r.IntN(2) == 0 {
				values = append(values, randomValue(r, leaf.Type(), near, r.Float64() < odds).Level(min(len(values), 1), def, i))
			}
			return values
		})
	}
	var file bytes.Buffer
	w := parquet.NewWriter(&file, parquet.NewSchema("t", group), parquet.DataPageVersion(pick(r, 1, 2)), parquet.PageBufferSize(pick(r, 64, 1000, 64<<10)),
		parquet.Compression(pick(r, readCodecs[:2]...)), parquet.DictionaryMaxBytes(pick[int64](r, 40, 1<<20)))
	for range 1 + r.IntN(4) {
		near := pick[int64](r, -3, 0, 40, -1005, 99997, 1_700_000_998)
		for range pick(r, 1, 3, 40, 40, 100, 100, 300, 1500) {
			var values parquet.Row
			for _, next := range makers {
				values = append(values, next(near)...)
			}
			_, err := w.WriteRows([]parquet.Row{values})
			must(t, err)
		}
		must(t, w.Flush())
	}
	must(t, w.Close())
	return file.Bytes(), columns
}

func TestVectorsAgreeWithValues(t *testing.T) {
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 0))
		content, columns := randomFile(t, r)
		want, err := readByValues(content, columns)
		must(t, err)
		start := pick(r, 0, r.IntN(len(want)+1))
		got, err := readVectors(content, columns, nil, int64(start), pick(r, 1, 7, 100, 1100))
		must(t, err)
		filetest.Same(t, len(want)-start, len(got))
		for i := range got {
			if !got[i].equal(want[start+i]) {
				t.Fatalf("seed %d, %v: row %d is %v, and not %v", seed, columns, start+i, got[i], want[start+i])
			}
		}
	}
}

func TestFiltersPassOverOnlyRowsThatFailThem(t *testing.T) {
	orders := map[connector.Comparison][]int{
		connector.Equal: {0}, connector.Less: {-1}, connector.LessOrEqual: {-1, 0}, connector.Greater: {1}, connector.GreaterOrEqual: {0, 1},
	}
	passed := map[row.Kind]int{}
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 1))
		content, columns := randomFile(t, r)
		columns = columns[:1]
		want, err := readByValues(content, columns)
		must(t, err)
		for op, meeting := range orders {
			filter := connector.Filter{Op: op}
			for i := 0; i < 9 && (len(filter.Values) == 0 || op == connector.Equal && r.IntN(2) == 0); i++ {
				if o := pick(r, want...); o.Row != nil && !o.Row[0].IsNull() {
					filter.Values = append(filter.Values, o.Row[0])
				}
			}
			if filter.Values == nil {
				continue
			}
			start := pick(r, 0, r.IntN(len(want)))
			got, err := readVectors(content, columns, []connector.Filter{filter}, int64(start), 100)
			must(t, err)
			filetest.Same(t, len(want)-start, len(got))
			for i, o := range want[start:] {
				meets := func(v row.Value) bool { return slices.Contains(meeting, row.Compare(o.Row[0], v)) }
				if got[i].equal(o) {
					continue
				}
				if !got[i].equal(outcome{}) || o.Row != nil && !o.Row[0].IsNull() && slices.ContainsFunc(filter.Values, meets) {
					t.Fatalf("seed %d, %v, %v: row %d is %v, and not %v", seed, columns, filter, start+i, got[i], o)
				}
				passed[columns[0].Type.Kind]++
			}
		}
	}
	for _, kind := range []row.Kind{row.Boolean, row.BigInt, row.Decimal, row.Double, row.VarChar, row.VarBinary, row.Date, row.Time, row.Timestamp} {
		if passed[kind] == 0 {
			t.Errorf("no row of %v was passed over", row.Of(kind))
		}
	}
}

func TestIndexesAreDecodedInAnySteps(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for width := range 27 {
		var want []int32
		for len(want) < 5000 {
			want = append(want, slices.Repeat([]int32{r.Int32N(1 << width)}, pick(r, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 30))...)
		}
		body, err := parquet.RLEDictionary.EncodeInt32(nil, want)
		must(t, err)
		var x indexes
		must(t, x.reset(body, len(want), 1<<width))
		for start := 0; start < len(want); start += r.IntN(1 << r.IntN(12)) {
			n := 1 + r.IntN(min(len(want)-start, 1<<r.IntN(12)))
			filetest.Same(t, want[start:][:n], x.get(start, n))
		}
		must(t, x.reset(body, len(want), int(slices.Max(want))))
		filetest.Same(t, nil, x.get(0, len(want)))
	}
}

func TestBatchesOfLargeValuesAreShort(t *testing.T) {
	type large struct {
		Text  string   `parquet:"text,plain"`
		Texts []string `parquet:"texts"`
	}
	text := strings.Repeat("x", maxBatchBytes/4)
	var file bytes.Buffer
	must(t, parquet.Write(&file, slices.Repeat([]large{{text, []string{text}}}, 40), parquet.PageBufferSize(20<<20), parquet.Compression(&parquet.Snappy)))
	for _, column := range []row.Column{{Name: "text", Type: row.Of(row.VarChar)}, {Name: "texts", Type: row.Type{Kind: row.Array, Elem: new(row.Of(row.VarChar))}}} {
		r, err := openVectors(fileOf(file.Bytes()), []row.Column{column}, connector.Scan{Columns: []int{0}}, sqlformat.Given{Row: make(row.Row, 1), Folders: make([]*files.Folder, 1)})
		must(t, err)
		fetch := batch.New(recordCodec)
		_, err = r.Read(fetch, 1000)
		must(t, err)
		if n := fetch.Columns().(*vector.Batch).Len(); n > 4 {
			t.Errorf("a batch of %s has %d rows", column.Name, n)
		}
	}
}

func TestOnlyUnusualPagesAreHeldToTheMemoryLimit(t *testing.T) {
	type large struct {
		A, B string `parquet:",plain"`
	}
	text := strings.Repeat("x", 1<<20)
	var file bytes.Buffer
	must(t, parquet.Write(&file, slices.Repeat([]large{{text, text}}, 20), parquet.PageBufferSize(30<<20), parquet.Compression(&parquet.Snappy)))
	runtime.GC()
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(78 << 20))
	columns := []row.Column{{Name: "A", Type: row.Of(row.VarChar)}, {Name: "B", Type: row.Of(row.VarChar)}}
	_, err := readVectors(file.Bytes(), columns, nil, 19, 100)
	must(t, err)

	header, err := thrift.Marshal(compact, &format.PageHeader{UncompressedPageSize: usualPageBytes + 1})
	must(t, err)
	p := pages{in: bufio.NewReader(bytes.NewReader(header)), chunk: &format.ColumnMetaData{TotalUncompressedSize: maxPageBytes}}
	filetest.Says(t, p.next(), "a page of 268 MB", "raise --memory_limit")
}

// fitting declares each flat column of a file as a type that it fits.
func fitting(content []byte, choice int) (columns []row.Column) {
	c, err := readContents(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil
	}
	all := slices.Concat(wholeTypes, decimalTypes, timeTypes, typesOf("BOOLEAN", "FLOAT", "STRING", "BYTES", "DATE", "TIME 3"))
	for _, n := range c.root.Children[:min(len(c.root.Children), 30)] {
		if types := slices.DeleteFunc(slices.Clone(all), func(t row.Type) bool { return converterOf(n, t) == nil }); len(types) > 0 {
			columns = append(columns, row.Column{Name: n.Name, Type: types[choice%len(types)]})
		}
	}
	return columns
}

func vectorsAgree(t *testing.T, content []byte, choice byte) {
	columns := fitting(content, int(choice))
	_, _ = describe(fileOf(content), columns) // It need only end.
	want, refusal := readByValues(content, columns)
	got, err := readVectors(content, columns, nil, 0, 64)
	if len(want) < 1<<16 && ((err == nil) != (refusal == nil) || err == nil && !slices.EqualFunc(got, want, outcome.equal)) {
		t.Fatalf("%v gives %v and %v, and not %v and %v", columns, got, err, want, refusal)
	}
}

func TestDamagedVectorsAgreeWithValues(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"deltas", "encodings", "types-pyarrow", "types-int96", "types-v2", "types-duckdb"} {
		for choice := range byte(200) {
			content := load(t, name+".parquet")
			if pages := len(content) - int(binary.LittleEndian.Uint32(content[len(content)-8:])); choice >= 20 {
				content[r.IntN(pick(r, pages, len(content)))] ^= 1 << r.IntN(8)
			}
			vectorsAgree(t, content, choice)
		}
	}
}

func FuzzVectorsAgreeWithValues(f *testing.F) {
	for _, name := range []string{"deltas", "encodings", "types-pyarrow", "types-duckdb"} {
		f.Add(load(f, name+".parquet"), byte(2))
	}
	f.Fuzz(vectorsAgree)
}
