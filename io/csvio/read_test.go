package csvio_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/io/csvio"
	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func TestAnEmptyCellNeedsAFieldThatCanBeEmpty(t *testing.T) {
	type euros float64
	_, err := filetest.Read(csvio.Read[struct{ ID, Price euros }], filetest.Save(t, t.TempDir(), "o.csv", "id,price\n1,2\n3,\n"))
	filetest.Says(t, err, ":3: ", `"Price" is empty`, "pointer")
}

func TestAGuardedNumberIsANumber(t *testing.T) {
	type row struct{ N int }
	filetest.Want(t, []row{{-5}}, csvio.Read[row], filetest.Save(t, t.TempDir(), "n.csv", "n\n'-5\n"))
}

type pair struct{ A, B string }

func TestAQuotedNewlineSurvivesASplitAtEveryByte(t *testing.T) {
	const content = "a,b\n\"one\nx,y\",5\" nails\n\"say \"\"\n\"\"\",two\n"
	want := []pair{{"one\nx,y", `5" nails`}, {"say \"\n\"", "two"}}
	dir := t.TempDir()
	for _, path := range []string{filetest.Save(t, dir, "p.csv", content), filetest.Save(t, dir, "p.csv.gz", filetest.Gzip(content))} {
		for size := range int64(len(content)) {
			sdktest.Run(t, func(p *sdk.Pipeline) { sdktest.Equal(csvio.Read[pair](p, path, fileio.SplitBytes(size+1)), want...) })
		}
	}
}

func TestDeadLettersTakeRowsButNotAFileOfTheWrongShape(t *testing.T) {
	dir := t.TempDir()
	path := filetest.Save(t, dir, "p.csv", "a,b\n\"1\n2\",3\n4\n5,6\n\"7\"x,8\n")
	for _, size := range []int64{1, 1000} {
		filetest.WantLetters(t, []pair{{"1\n2", "3"}, {"5", "6"}}, []string{"p.csv:4 4", `p.csv:6 "7"x,8`}, csvio.Read[pair], path, fileio.SplitBytes(size))
	}
	for content, says := range map[string]string{"a;b\n1;2\n": "Separator(';')", "a,b\n\"1,2\n3,4\n": "no closing quote"} {
		filetest.Says(t, filetest.Run(func(p *sdk.Pipeline) {
			dead := sdk.NewDeadLetters(p)
			csvio.Read[pair](p, filetest.Save(t, dir, "p.csv", content), dead)
			sdktest.Equal(dead.Collection())
		}), says)
	}
}

func TestEachFileHasItsOwnHeader(t *testing.T) {
	dir := t.TempDir()
	names := []string{filetest.Save(t, dir, "1", "a,b\n1,2\n"), filetest.Save(t, dir, "2", "B,A\n4,3\n"), filetest.Save(t, dir, "3", "")}
	want := []pair{{"1", "2"}, {"3", "4"}}
	filetest.Want(t, want, csvio.Read[pair], dir, fileio.Replay())
	sdktest.Run(t, func(p *sdk.Pipeline) { sdktest.Equal(csvio.ReadEach[pair](sdk.Create(p, names)), want...) })
}

func TestFieldsThatMayBeEmptyOrAbsent(t *testing.T) {
	type reading struct {
		Host   *netip.Addr
		Level  *float64 `csv:"level (m)"`
		At     *time.Time
		Count  int `csv:",omitempty"`
		Remark string
	}
	path := filetest.Save(t, t.TempDir(), "r.csv", "host;Level (m);at;count\n127.0.0.1;1.234,5;2024-01-02 01:00;3.000\n;n/a\n")
	opts := []sdk.Option{
		csvio.Separator(';'), csvio.DecimalComma(), csvio.Thousands('.'), csvio.Nulls("n/a"), csvio.Ragged(),
		csvio.Optional("Remark"), csvio.TimeZone(time.FixedZone("", 3600)),
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdktest.Equal(csvio.Read[reading](p, path, opts...), reading{}, reading{new(netip.MustParseAddr("127.0.0.1")), new(1234.5), new(time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)), 3000, ""})
	})
	_, err := filetest.Read(csvio.Read[reading], filetest.Save(t, t.TempDir(), "r.csv", "host;level (m);at;count\n;1.5\n"), opts...)
	filetest.Says(t, err, `holds "1.5"`)
}

func TestMistakesShowWhenThePipelineIsBuilt(t *testing.T) {
	type nested struct{ Tags []string }
	for says, build := range map[string]func(*sdk.Pipeline){
		"int is not one":         func(p *sdk.Pipeline) { csvio.Read[int](p, "x") },
		`"Tags" is a []string`:   func(p *sdk.Pipeline) { csvio.Read[nested](p, "x") },
		"MarshalText":            func(p *sdk.Pipeline) { csvio.Write(sdk.Empty[nested](p), "x") },
		`Optional names "C"`:     func(p *sdk.Pipeline) { csvio.Read[pair](p, "x", csvio.Optional("C")) },
		"ASCII":                  func(p *sdk.Pipeline) { csvio.Read[pair](p, "x", csvio.Separator('§')) },
		"thousands and decimals": func(p *sdk.Pipeline) { csvio.Read[pair](p, "x", csvio.Thousands('.')) },
		"Ragged does not apply":  func(p *sdk.Pipeline) { csvio.Write(sdk.Empty[pair](p), "x", csvio.Ragged()) },
	} {
		_, err := sdk.Build(build, sdk.Settings{Parallelism: 1})
		filetest.Says(t, err, says, "read_test.go")
	}
}
