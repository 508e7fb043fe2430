package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/sdk"
)

func must(t filetest.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t filetest.T, name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", name)) //nolint:gosec // The test names it.
	must(t, err)
	return content
}

type point struct {
	X     int
	Label *string
}

// types has the columns that testdata/make.py writes.
type types struct {
	Flag                        *bool
	Tiny                        *int8
	Big                         *int64
	U32                         *int64
	U64                         *uint64
	Single                      *float32
	Wide                        *float64
	FullName                    *string
	Raw                         []byte
	Key                         *string
	Price                       *float64
	Huge                        *string
	Clock                       *time.Duration
	Born, Millis, Micros, Nanos *time.Time
	Numbers                     []*int32
	Grid                        [][]string
	Place                       *point
	Route                       []*point
	Counts                      map[string]*int64
	Nothing                     *int
}

func TestFilesOfOtherPrograms(t *testing.T) {
	moment, epoch := time.Date(2024, 2, 29, 12, 30, 45, 123456789, time.UTC), time.Unix(0, 0)
	day := moment.Truncate(24 * time.Hour)
	want := []types{{
		Flag: new(true), Tiny: new(int8(-128)), Big: new(int64(math.MinInt64)), U32: new(int64(0)), U64: new(uint64(0)), Single: new(float32(1.5)), Wide: new(0.1),
		FullName: new("Zoë\n"), Raw: []byte{0xff, 0}, Key: new("00000000-0000-0000-0000-000000000001"),
		Price: new(1234567.89), Huge: new(strings.Repeat("9", 28) + ".9999999999"), Clock: new(moment.Sub(day).Truncate(time.Microsecond)),
		Born: &day, Millis: new(moment.Truncate(time.Millisecond)), Micros: new(moment.Truncate(time.Microsecond)), Nanos: &moment,
		Numbers: []*int32{new(int32(1)), nil, new(int32(3))}, Grid: [][]string{{"a", "b"}, {}, nil, {"c"}},
		Place: &point{1, new("one")}, Route: []*point{{1, new("a")}, nil, {3, nil}}, Counts: map[string]*int64{"a": new(int64(1)), "b": nil},
	}, {
		Flag: new(false), Tiny: new(int8(127)), Big: new(int64(math.MaxInt64)), U32: new(int64(math.MaxUint32)), U64: new(uint64(math.MaxUint64)), Single: new(float32(-0.25)), Wide: new(-1e300),
		FullName: new(""), Raw: []byte{}, Key: new("ffffffff-ffff-ffff-ffff-ffffffffffff"), Price: new(-0.05), Huge: new("-1.0000000001"), Clock: new(time.Duration(0)),
		Born: new(epoch.Add(-24 * time.Hour)), Millis: new(epoch.Add(-time.Millisecond)), Micros: new(epoch.Add(-time.Millisecond)), Nanos: new(epoch.Add(-1)),
		Numbers: []*int32{}, Grid: [][]string{{}}, Place: &point{2, nil}, Route: []*point{}, Counts: map[string]*int64{},
	}, {}}
	for _, writer := range []string{"pyarrow", "int96", "v2", "duckdb"} {
		t.Run(writer, func(t *testing.T) {
			got, err := filetest.Read(Read[types], "testdata/types-"+writer+".parquet")
			must(t, err)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func refused[T any](t *testing.T, says ...string) {
	t.Helper()
	_, err := filetest.Read(Read[T], "testdata/types-pyarrow.parquet")
	filetest.Says(t, err, says...)
}

func TestWhatDoesNotFitIsAnError(t *testing.T) {
	const file = "types-pyarrow.parquet"
	refused[struct{ Prize *float64 }](t, file, `no column "Prize"`, "price")
	refused[struct{ Place *struct{ Y int } }](t, file, `no column "place.Y"`)
	refused[struct{ FullName *int }](t, file, `"full_name" has strings`, "int")
	refused[struct{ Price *int }](t, file, `"price" has decimals(9, 2)`)
	refused[struct{ Wide *float32 }](t, file, `"wide" has 64-bit`)
	refused[struct{ Millis *int64 }](t, file, `"millis" has timestamps`)
	refused[struct{ Big *time.Time }](t, file, `"big" has integers`)
	refused[struct{ Numbers []string }](t, file, `"numbers[]" has integers`)
	refused[struct{ Place []int }](t, file, `"place" has structs`)
	refused[struct{ Tiny int }](t, file+", row 3", `"tiny"`, "null")
	refused[struct{ Numbers []int }](t, file+", row 1", `"numbers[]"`, "null")
	refused[struct{ Tiny *uint8 }](t, file+", row 1", "-128 does not fit")
	refused[struct{ U32 *int32 }](t, file+", row 2", "4294967295 does not fit")
	refused[struct{ U64 *int64 }](t, file+", row 2", "18446744073709551615 does not fit")
	refused[struct{ Raw *[2]byte }](t, file+", row 2", "0 bytes do not fit")
	refused[int](t, "struct")
	refused[struct{ Flag complex128 }](t, "complex128")
	refused[struct {
		Flag bool `parquet:",date"`
	}](t, `"date" is not`)
	type chain struct{ Next *chain }
	refused[chain](t, "contains itself")
}

func TestBadRowsGoToDeadLetters(t *testing.T) {
	type row struct {
		Numbers []int
		Small   int8   `parquet:"tiny,optional"`
		Added   string `parquet:",optional"`
	}
	filetest.WantLetters(t, []row{{Small: 127}, {}}, []string{"types-v2.parquet, row 1 {Numbers:[1 0 3] Small:-128 Added:}"}, Read[row], "testdata/types-v2.parquet")
}

func TestListsOfOlderWriters(t *testing.T) {
	type legacy struct {
		Plain  []int32
		Points []struct{ X, Y int32 }
	}
	want := []legacy{{[]int32{1, 2}, []struct{ X, Y int32 }{{3, 4}, {5, 6}}}, {}}
	name := filepath.Join(t.TempDir(), "legacy.parquet")
	// Without tags, parquet-go writes a slice as a bare repeated field.
	must(t, parquet.WriteFile(name, want))
	filetest.Want(t, want, Read[legacy], name)
}

type tagged struct {
	ID   int
	Tags []string
}

func taggedRows(count int) (rows []tagged) {
	for i := range count {
		rows = append(rows, tagged{i, slices.Repeat([]string{strconv.Itoa(i)}, i%4)})
	}
	return rows
}

func TestRowGroupsAreSplits(t *testing.T) {
	dir := t.TempDir()
	for name, source := range map[string]string{"a": "groups.parquet", "b": "empty.parquet", "c": "checksums.parquet", "_SUCCESS": "make.py"} {
		filetest.Save(t, dir, name, string(load(t, source)))
	}
	for _, option := range []sdk.Option{fileio.SplitBytes(1), fileio.SplitBytes(3000), fileio.SplitBytes(1 << 30), fileio.Replay()} {
		filetest.Want(t, append(taggedRows(1000), taggedRows(12)...), Read[tagged], dir, option)
	}
	var opened atomic.Int64
	filetest.Want(t, taggedRows(1000), func(p *sdk.Pipeline, pattern string, opts ...sdk.Option) sdk.PCollection[tagged] {
		return sdk.PCollection[tagged](files.Read(p, pattern, files.Format{Kind: "Read", Elem: reflect.TypeFor[tagged](), OpenRows: func(file files.File) (files.Rows, error) {
			opened.Add(1)
			return openStructs(file, reflect.TypeFor[tagged]())
		}}, opts))
	}, "testdata/groups.parquet", fileio.SplitBytes(1))
	const planning, groups = 1, 4
	filetest.Same(t, planning+groups, opened.Load())
}

func readFrom[T any](content io.ReaderAt, size int, start int64) (all []T, _ error) {
	rows, err := openStructs(files.File{ReaderAt: content, Origin: files.Origin{Info: files.Object{Bytes: int64(size)}}}, reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	left := -start
	for _, group := range rows.Groups() {
		left += group.Rows
	}
	for err = rows.Start(start); err == nil && left > 0; left-- {
		var v T
		err = rows.Next(unsafe.Pointer(&v))
		all = append(all, v)
	}
	return all, err
}

func sumOf(content []byte, most int64) (uint32, error) {
	a, err := newAssembler(files.File{ReaderAt: bytes.NewReader(content), Origin: files.Origin{Info: files.Object{Bytes: int64(len(content))}}})
	if err != nil {
		return 0, err
	}
	var count int64
	for _, group := range a.groups {
		count += group.Rows
	}
	return a.Sum(min(count, most))
}

func TestASumIsOfTheRowsAndNotOfTheirGroups(t *testing.T) {
	dir, rows := t.TempDir(), taggedRows(12)
	sums := map[uint32]bool{}
	for range 2 {
		must(t, filetest.Run(func(p *sdk.Pipeline) { Write(sdk.Create(p, rows), dir+"/out") }))
		sum, err := sumOf([]byte(filetest.Contents(t, dir)["out-00000-of-00001.parquet"]), 1000)
		must(t, err)
		sums[sum], rows[11].Tags = true, append(rows[11].Tags, "")
	}
	sum, err := sumOf(load(t, "checksums.parquet"), 1000)
	must(t, err)
	if len(sums) != 2 || !sums[sum] {
		t.Errorf("got the sums %v, and %d in two groups", sums, sum)
	}
}

func TestReadingResumesAtAnyRow(t *testing.T) {
	content, want := load(t, "groups.parquet"), taggedRows(1000)
	for start := range len(want) + 1 {
		got, err := readFrom[tagged](bytes.NewReader(content), len(content), int64(start))
		must(t, err)
		if !slices.EqualFunc(want[start:], got, func(a, b tagged) bool { return a.ID == b.ID && slices.Equal(a.Tags, b.Tags) }) {
			t.Fatalf("from row %d: %v", start, got)
		}
	}
}

// guarded fails a read that touches a stretch of a file.
type guarded struct {
	io.ReaderAt
	from, to int64
}

var errGuarded = fmt.Errorf("guarded: %w", io.EOF)

func (g guarded) ReadAt(into []byte, offset int64) (int, error) {
	if offset < g.to && offset+int64(len(into)) > g.from {
		return 0, errGuarded
	}
	return g.ReaderAt.ReadAt(into, offset)
}

func TestOnlyNeededColumnsAreFetched(t *testing.T) {
	content := load(t, "groups.parquet")
	file, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
	must(t, err)
	for _, chunk := range file.Metadata().RowGroups[1].Columns {
		at := chunk.MetaData
		_, err := readFrom[tagged](guarded{bytes.NewReader(content), at.DataPageOffset, at.DataPageOffset + at.TotalCompressedSize}, len(content), 0)
		if needed := at.PathInSchema[0] != "padding"; needed != errors.Is(err, errGuarded) || !needed && err != nil {
			t.Errorf("without the column %v: %v", at.PathInSchema, err)
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	content := load(t, "checksums.parquet")
	for name, text := range map[string]string{"empty": "", "text": "id,tags\n1,one\n2,two\n", "short": string(content[:len(content)-9]), "headless": string(content[40:])} {
		_, err := filetest.Read(Read[tagged], filetest.Save(t, t.TempDir(), name, text))
		filetest.Says(t, err, name+": the file is damaged")
	}
	footer := len(content) - 8 - int(binary.LittleEndian.Uint32(content[len(content)-8:]))
	for at := range content {
		for _, flip := range []byte{1, 2, 0x80, 0xff} {
			damaged := bytes.Clone(content)
			damaged[at] ^= flip
			// Only pages have checksums. Damage to the footer may make another valid file.
			if got, err := readFrom[tagged](bytes.NewReader(damaged), len(damaged), 0); err == nil && at < footer && !cmp.Equal(taggedRows(12), got) {
				t.Errorf("with byte %d changed by %#x the rows are %v", at, flip, got)
			}
		}
	}
}

func TestDamagedEncodingsEndWithoutPanic(t *testing.T) {
	type row struct {
		Flag                          bool    `parquet:",optional"`
		Half                          float64 `parquet:",optional"`
		Narrow, Unsigned, Wide, Split int64   `parquet:",optional"`
		Lengths, Prefixes             string  `parquet:",optional"`
	}
	for _, name := range []string{"deltas.parquet", "encodings.parquet"} {
		content := load(t, name)
		for at := range content {
			for _, flip := range []byte{1, 0x40, 0xff} {
				content[at] ^= flip
				_, _ = readFrom[row](bytes.NewReader(content), len(content), 0) // Without checksums, it may pass or fail.
				content[at] ^= flip
			}
		}
	}
}

func FuzzReadEndsWithoutPanic(f *testing.F) {
	for _, writer := range []string{"pyarrow", "v2", "duckdb"} {
		f.Add(load(f, "types-"+writer+".parquet"))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		_, _ = sumOf(content, 1000) // It need only end.
		if rows, err := readFrom[types](bytes.NewReader(content), len(content), 0); err == nil && len(rows) > 0 {
			rest, err := readFrom[types](bytes.NewReader(content), len(content), 1)
			must(t, err)
			filetest.Same(t, len(rows)-1, len(rest))
		}
	})
}
