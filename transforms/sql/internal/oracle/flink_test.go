package oracle

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// answer returns what Ask.java would write for a script that selects one value, and the cause of a failure.
func answer(t *testing.T, script string) (string, error) {
	jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(script)
	if err != nil {
		return "refused", err
	}
	var rows sdktest.Collector[row.Row]
	build := func(p *sdk.Pipeline) { rows.Collect(table.ToFinal(jobs[0].Table(p))) }
	if _, err := sdktest.Check(t.Context(), direct.New(direct.Parallelism(1)), build); err != nil {
		return "fails", err
	}
	typ, v := jobs[0].Columns()[0].Type, rows.Values()[0][0]
	if typ.NotNull && v.IsNull() {
		return "NULL, but " + typ.String(), nil
	}
	return typ.String() + "\t" + string(typ.AppendJSON(nil, v)), nil
}

var stringType = regexp.MustCompile(`(VAR)?CHAR\(\d+\)`)

// alike overlooks nullability, the lengths of string types, and the last digits of floats.
func alike(got, want string) bool {
	plain := func(answer string) (typ, value string) {
		typ, value, _ = strings.Cut(answer, "\t")
		return stringType.ReplaceAllString(strings.ReplaceAll(typ, " NOT NULL", ""), "STRING"), strings.ReplaceAll(value, `\u000a`, `\n`)
	}
	gotType, gotValue := plain(got)
	wantType, wantValue := plain(want)
	x, _ := strconv.ParseFloat(gotValue, 64)
	y, _ := strconv.ParseFloat(wantValue, 64)
	tolerance := map[string]float64{"DOUBLE": 1e-14, "FLOAT": 1e-7}[wantType]
	return gotType == wantType && (gotValue == wantValue || math.Abs(x-y) < tolerance*math.Abs(y))
}

func TestExpressionsGiveFlinksAnswers(t *testing.T) {
	t.Chdir("testdata")
	differences := map[string]string{}
	for line := range strings.Lines(read(t, "differences.txt")) {
		if expression, ours, found := strings.Cut(strings.TrimSuffix(line, "\n"), "\t"); found {
			differences[expression] = ours
		}
	}
	files, _ := filepath.Glob("flink/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no answers")
	}
	for _, file := range files {
		prelude, from := read(t, "tables.sql"), ""
		for line := range strings.SplitSeq(read(t, file), "\n") {
			expression, want, _ := strings.Cut(line, "\t")
			switch {
			case line == "":
			case strings.HasPrefix(line, "FROM "):
				from = line
			case strings.HasPrefix(line, "SET "):
				prelude += line + ";\n"
			default:
				if ours, differs := differences[expression]; differs && !alike(ours, want) {
					want = ours
					delete(differences, expression)
				}
				if got, err := answer(t, prelude+"SELECT "+expression+" "+from); !alike(got, want) {
					t.Errorf("%s\t%s\nwant %s (%s; error: %.200v)", expression, got, want, file, err)
				}
			}
		}
	}
	for expression := range differences {
		t.Errorf("%s is listed as a difference, and is none", expression)
	}
}

func TestEveryFunctionIsInTheReference(t *testing.T) {
	page := strings.ReplaceAll(read(t, "../../../../docs/sql-functions.md"), `\|`, "|")
	code := strings.Join(regexp.MustCompile("`[^`]*`").FindAllString(page, -1), "")
	for _, name := range slices.Concat(expr.Names(), agg.Names()) {
		if name != "ITEM" && !regexp.MustCompile("[` ]"+regexp.QuoteMeta(name)+"[`([ ]").MatchString(code) {
			t.Errorf("%s is not in the reference", name)
		}
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	t.Chdir("testdata")
	for expression, want := range map[string]string{
		"SUM(i + 2000000000)":            "8000000041, which overflows INT",
		"SINGLE_VALUE(i)":                "more than one row",
		"JSON_OBJECTAGG(s VALUE k)":      `the key "b" twice`,
		"MAX(CAST(s AS INT))":            `"a" is not a valid INT`,
		"MAX(REPEAT(s, 2000000000))":     "longer than",
		"MAX(SUBSTRING(i, 1))":           "cannot apply SUBSTRING to (INT, INT); it takes (string, integer[, integer])",
		"MAX(DATE_FORMAT(dt, 'yyyy T'))": "has T, which is not supported",
		"LISTAGG(s, s)":                  "argument 2 of LISTAGG must be a constant string",
	} {
		if _, err := answer(t, read(t, "tables.sql")+"SELECT "+expression+" FROM many"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error of %s should say %q, and is %v", expression, want, err)
		}
	}
}
