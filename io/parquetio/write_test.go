package parquetio

import (
	"bytes"
	"fmt"
	"io"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

func write[T any](prefix string, rows []T, opts ...sdk.Option) error {
	return filetest.Run(func(p *sdk.Pipeline) { Write(sdk.Create(p, rows), prefix, opts...) })
}

type Numbers struct {
	I8  int8
	I16 int16
	I32 int32
	I   int
	U8  uint8
	U16 uint16
	U32 uint32
	U64 uint64
	F32 float32
	F64 float64
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	type everything struct {
		Flag bool
		Numbers
		Text   string
		Raw    []byte
		Fixed  [3]byte
		Maybe  *string
		Flags  []*bool
		Grid   [][]int16
		Route  []*point
		Places map[string][]point
	}
	prefix := filepath.Join(t.TempDir(), "out")
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.Make[everything](), 0, 5).Draw(t, "rows")
		must(t, write(prefix, rows, rapid.SampledFrom([]sdk.Option{fileio.Shards(1), fileio.Gzip(), fileio.Zstd()}).Draw(t, "option")))
		filetest.Want(t, rows, Read[everything], prefix+"-00000-of-00001.parquet")
	})
}

func TestTimesAndTextTypes(t *testing.T) {
	type row struct {
		At, Zero time.Time
		Exact    time.Time  `parquet:",nanos"`
		Day      *time.Time `parquet:"day,date"`
		Host     netip.Addr
		Left     string `parquet:"-"`
	}
	dir, at, host := t.TempDir(), time.Date(1960, 1, 2, 0, 30, 0, 123456789, time.FixedZone("", 3600)), netip.IPv6Loopback()
	must(t, write(dir+"/", []row{{At: at, Exact: at, Day: &at, Host: host, Left: "out"}}))
	got, err := filetest.Read(Read[row], dir)
	must(t, err)
	want := []row{{At: at.Add(-789), Exact: at, Day: new(time.Date(1960, 1, 2, 0, 0, 0, 0, time.UTC)), Host: host}}
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(host)); diff != "" {
		t.Error(diff)
	}
	filetest.Says(t, write(dir+"/", []row{{}}), `"Exact"`, "out of its range")
	filetest.Says(t, write(dir+"/", []tagged{{Tags: []string{"\xff"}}}), `"Tags[]"`, "not UTF-8")
	filetest.Says(t, write("-", []tagged{}), "standard output")
}

func TestWrittenPagesHaveChecksums(t *testing.T) {
	dir := t.TempDir()
	must(t, write(dir+"/", []tagged{{1, []string{"needle"}}}))
	content := strings.Replace(filetest.Contents(t, dir)["part-00000-of-00001.parquet"], "needle", "noodle", 1)
	_, err := readFrom[tagged](strings.NewReader(content), len(content), 0)
	filetest.Says(t, err, "checksum")
}

func TestALargeFileHasSeveralRowGroups(t *testing.T) {
	padding := strings.Repeat("x", 4000)
	rows := make([]tagged, rowGroupBytes/len(padding)+100)
	for i := range rows {
		rows[i] = tagged{i, []string{fmt.Sprint(i), fmt.Sprint(padding, i)}}
	}
	dir := t.TempDir()
	must(t, write(dir+"/", rows))
	content := []byte(filetest.Contents(t, dir)["part-00000-of-00001.parquet"])
	file, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
	must(t, err)
	filetest.Same(t, 2, len(file.RowGroups()))
	got, err := filetest.Read(Read[tagged], dir, fileio.SplitBytes(1))
	if must(t, err); !slices.EqualFunc(rows, got, func(a, b tagged) bool { return reflect.DeepEqual(a, b) }) {
		t.Errorf("the %d rows that are read differ from the %d that were written", len(got), len(rows))
	}
}

// memo makes its text when it is first asked for.
type memo struct{ Text string }

func (m *memo) MarshalText() ([]byte, error) {
	if m.Text == "" {
		m.Text = "made"
	}
	return []byte(m.Text), nil
}

func (m *memo) UnmarshalText(text []byte) error {
	m.Text = string(text)
	return nil
}

func TestAMarshalerDoesNotChangeTheRowsOfOtherSteps(t *testing.T) {
	type note struct{ Memo memo }
	prefix := filepath.Join(t.TempDir(), "notes")
	sdktest.Run(t, func(p *sdk.Pipeline) {
		notes := transforms.Map(transforms.Create(p, ""), func(text string) note { return note{memo{text}} })
		Write(notes, prefix)
		sdktest.Equal(transforms.Map(notes, func(n note) string { return n.Memo.Text }), "")
	})
	filetest.Want(t, []note{{memo{"made"}}}, Read[note], prefix+"*")
}

func TestShredsAreReadInPiecesOfAnySize(t *testing.T) {
	type row struct {
		ID   int
		Text string
	}
	root, shred, err := structSchema(reflect.TypeFor[row]())
	must(t, err)
	layout, w := newLayout("Write", reflect.TypeFor[row](), root, nil), new(shredWriter)
	var want []row
	for i := range 3000 {
		want = append(want, row{i, strings.Repeat(string(rune('a'+i%26)), []int{i % 300, shredBufferBytes + i}[i%1000/999])})
		shred(w, unsafe.Pointer(&want[i]), 0)
		w.text = append(w.text, endOfRow...)
	}
	pack := func(shreds io.Reader) ([]byte, error) {
		var file bytes.Buffer
		err := layout.Container.Pack(&file, string(layout.Header), "", shreds, func() string { return "" })
		return file.Bytes(), err
	}
	for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		content, err := pack(wrap(bytes.NewReader(w.text)))
		must(t, err)
		got, err := readFrom[row](bytes.NewReader(content), len(content), 0)
		must(t, err)
		filetest.Same(t, true, slices.Equal(want, got))
	}
	for cut := 1; cut < 20; cut++ {
		_, err = pack(bytes.NewReader(w.text[:len(w.text)-cut]))
		filetest.Says(t, err, "damaged")
	}
	_, err = pack(io.MultiReader(bytes.NewReader(w.text), iotest.ErrReader(io.ErrUnexpectedEOF)))
	filetest.Says(t, err, "unexpected EOF")
}
