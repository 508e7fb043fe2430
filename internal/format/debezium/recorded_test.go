package debezium_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/penstock-go/penstock/internal/format/debezium"
	"github.com/penstock-go/penstock/io/jsonio"
	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

func declare(name, columns, format, path string) string {
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = '%s');", name, columns, path, format)
}

// query returns the sorted rows of a script's SELECT, each on a line with bars between its values.
func query(t *testing.T, script string) (string, error) {
	jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(script)
	if err != nil {
		return "", err
	}
	var rows sdktest.Collector[row.Row]
	job := jobs[len(jobs)-1]
	_, err = direct.Run(t.Context(), func(p *sdk.Pipeline) { rows.Collect(table.ToFinal(job.Table(p))) }, direct.Parallelism(2))
	var lines []string
	for _, r := range rows.Values() {
		var values []string
		for i, column := range job.Columns() {
			values = append(values, column.Type.Format(r[i]))
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n"), err
}

func write(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "in.json")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const keyed = "id INT PRIMARY KEY NOT ENFORCED, "

func TestSQLGivesTheSourcesTable(t *testing.T) {
	const (
		// These need no schema.
		plain = `small SMALLINT, big BIGINT, free DECIMAL(20, 5), single FLOAT, twice DOUBLE, flag BOOLEAN, words STRING, code STRING, data BYTES,
			"day" DATE, zoned TIME, instant TIMESTAMP_LTZ(6), uid STRING, doc STRING, docb STRING, feeling STRING, host STRING,
			"one" BOOLEAN, ints ARRAY<INT>, texts ARRAY<STRING>, "days" ARRAY<DATE>, frees ARRAY<DOUBLE>, ats ARRAY<TIMESTAMP(6)>, at6 TIMESTAMP(6)`
		kinds = plain + `, price DECIMAL(12, 2), wide DECIMAL(38, 10), cash DOUBLE, clock TIME(3), clock3 TIME(3),
			at0 TIMESTAMP(0), at3 TIMESTAMP_LTZ(3), bits STRING, span STRING, prices ARRAY<DECIMAL(6, 2)>`
		pages = `hits INT, body STRING NOT NULL, data BYTES, ints ARRAY<INT>, texts ARRAY<STRING>, doc STRING, uids ARRAY<STRING>, "days" ARRAY<DATE>`
		items = "n INT NOT NULL, name STRING NOT NULL"
	)
	for _, c := range []struct{ files, key, columns, selected string }{
		{"kinds kinds.nano", keyed, kinds, "*"},
		{"kinds.bare", keyed, plain, "*"},
		{"pages pages.bare", keyed, pages, "*"},
		{"pages", keyed, pages + ", size AS CHAR_LENGTH(body)", "SUM(size)"},
		{"items items.bare", keyed, items, "*"},
		{"notes notes.bare", "", items, "*"},
		{"notes", "", items, "COUNT(*)"},
		{"edges", keyed, `twice DOUBLE, "day" STRING, at6 STRING, at3 STRING, clock STRING`, "*"},
	} {
		for _, file := range strings.Fields(c.files) {
			name, _, _ := strings.Cut(file, ".")
			columns, selects := strings.ReplaceAll(c.columns, `"`, "`"), "SELECT "+c.selected+" FROM t"
			want, err := query(t, declare("t", strings.Replace(c.key, " PRIMARY KEY NOT ENFORCED", "", 1)+columns, "json", "testdata/"+name+".rows.json.gz")+selects)
			if err != nil || want == "" {
				t.Fatal(file, err)
			}
			for _, timed := range []string{"", ", ts TIMESTAMP_LTZ(3) METADATA FROM 'source.timestamp' VIRTUAL, WATERMARK FOR ts AS ts"} {
				script := declare("t", c.key+columns+timed, "debezium-json", "testdata/"+file+".json.gz") + selects
				got, err := query(t, script)
				if timed != "" && c.selected == "*" {
					var lines []string
					for line := range strings.SplitSeq(got, "\n") {
						if at := strings.LastIndex(line, "|20"); at >= 0 && strings.Count(line[at:], "|") == 1 {
							line = line[:at]
						}
						lines = append(lines, line)
					}
					got = strings.Join(lines, "\n")
				}
				if err != nil || got != want {
					t.Errorf("%s%s: %v\n%.3000s", file, timed, err, cmp.Diff(want, got))
				}
			}
		}
	}
}

// readTable returns the rows that a file of events leaves.
func readTable[T any](t *testing.T, path string, key func(T) int) ([]T, error) {
	var rows sdktest.Collector[T]
	_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) {
		rows.Collect(table.ToFinal(table.Values(table.FromDebezium(jsonio.Read[table.Debezium[T]](p, path), key))))
	}, direct.Parallelism(2))
	return slices.SortedFunc(slices.Values(rows.Values()), func(a, b T) int { return key(a) - key(b) }), err
}

// everything has the columns of all the recorded tables, so that one instance of the generic code serves.
type everything struct {
	ID, N, Hits, Small, Big             int64
	Price, Cash, Single, Twice          *float64
	Wide, Free                          json.Number
	Flag, One                           *bool
	Words, Code, Name, Body             string
	UID, Doc, Docb, Feeling, Host, Bits string
	Clock, Clock3, Span                 string
	Data                                []byte
	Day, At0, At3, At6, Instant         time.Time
	Ints                                []*int
	Texts, UIDs                         []string
	Days, Ats                           []time.Time
	Prices, Frees                       []float64
}

func TestGoGivesTheSourcesTable(t *testing.T) {
	for _, file := range []string{"kinds", "kinds.nano", "pages", "items", "items.bare"} {
		name, _, _ := strings.Cut(file, ".")
		var want sdktest.Collector[everything]
		sdktest.Run(t, func(p *sdk.Pipeline) { want.Collect(jsonio.Read[everything](p, "testdata/"+name+".rows.json.gz")) })
		got, err := readTable(t, "testdata/"+file+".json.gz", func(r everything) int { return int(r.ID) })
		diff := cmp.Diff(want.Values(), got, cmpopts.EquateEmpty(), cmpopts.SortSlices(func(a, b everything) bool { return a.ID < b.ID }))
		if err != nil || diff != "" || len(got) == 0 {
			t.Errorf("%s: %v\n%.3000s", file, err, diff)
		}
	}
}

// event returns the creation of a row with the column v. Without a type it has no schema.
func event(typ, value string) string {
	payload := `{"op":"c","source":{"connector":"postgresql"},"after":{"id":1, "v" : ` + value + `}}`
	if typ == "" {
		return payload
	}
	name, scale, _ := strings.Cut(typ, "/")
	if name = "io.debezium.time." + name; scale != "" {
		name = `org.apache.kafka.connect.data.Decimal","parameters":{"scale":"` + scale + `"},"doc":"`
	}
	return `{"schema":{"fields":[{"field":"after","fields":[{"field":"v","name":"` + name + `"}]}]},"payload":` + payload + `}`
}

func decode[V any](text string) (string, error) {
	d, err := jsonio.Decode[table.Debezium[struct{ V V }]]([]byte(text))
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(fmt.Sprint(d.After.V), " +0000 UTC"), nil
}

// days decodes itself.
type days struct{ N int }

func (d *days) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &d.N) }

func TestValues(t *testing.T) {
	const remedy = "!schemas.enable=true"
	for _, c := range []struct {
		typ, value, column string
		decode             func(string) (string, error)
		// inSQL and inGo are the value, or a part of the error after a !.
		inSQL, inGo string
	}{
		{"Date", "19797", "INT", decode[int64], "19797", "19797"},
		{"Date", "19797", "STRING", decode[string], "2024-03-15", "2024-03-15"},
		{"Date", "19797", "TIMESTAMP(0)", decode[days], "2024-03-15 00:00:00", "{19797}"},
		{"Date", "2146033979", "DATE", decode[time.Time], "!as a string", "!as a string"},
		{"MicroTimestamp", "-1", "BIGINT", decode[int64], "-1", "-1"},
		{"NanoTimestamp", "-1", "TIMESTAMP(9)", decode[time.Time], "1969-12-31 23:59:59.999999999", "1969-12-31 23:59:59.999999999"},
		{"Timestamp", "9000000000000000", "TIMESTAMP(3)", decode[time.Time], "!outside the years", "!outside the years"},
		{"ZonedTimestamp", `"infinity"`, "TIMESTAMP_LTZ(3)", decode[time.Time], "!as a string", "!as a string"},
		{"IsoDate", `"2024-03-15Z"`, "DATE", decode[time.Time], "2024-03-15", "2024-03-15 00:00:00"},
		{"ZonedTime", `"06:30:00Z"`, "TIME", decode[time.Time], "06:30:00", "1970-01-01 06:30:00"},
		{"MicroTime", "-90000000000", "STRING", decode[time.Duration], "-25:00:00", "-25h0m0s"},
		{"MicroDuration", "1500000", "STRING", decode[time.Duration], "PT1.500000S", "1.5s"},
		{"/2", `"1234"`, "DECIMAL(12, 2)", decode[float64], "-26588.24", "-26588.24"},
		{"/2", `"BLA="`, "INT", decode[int], "12", "12"},
		{"/2", `"AeJA"`, "INT", decode[int], "!not a whole number", "!not a whole number"},
		{"/-2", `"DA=="`, "STRING", decode[string], "1200", "1200"},
		{"/2", "12.5", "DOUBLE", decode[float64], "12.5", "12.5"},
		{"/999999999", `"DA=="`, "STRING", decode[string], "!with a scale", "!with a scale"},
		{"", `"1234"`, "DECIMAL(12, 2)", decode[float64], remedy, remedy},
		{"", `"AeJA"`, "DECIMAL(12, 0)", decode[int], remedy, remedy},
		{"", `"12.34"`, "DECIMAL(12, 2)", decode[float64], "12.34", "12.34"},
		{"", `"1234"`, "DECIMAL(12, 0)", decode[string], "1234", "1234"},
		{"", `{"scale":1,"value":"Dw=="}`, "DECIMAL(3, 1)", decode[float64], "1.5", "1.5"},
		{"", `"-Infinity"`, "DOUBLE", decode[float32], "-Infinity", fmt.Sprint(math.Inf(-1))},
		{"", "19797", "DATE", decode[time.Time], "2024-03-15", remedy},
		{"", "1709281800250", "DATE", decode[int64], "!outside the years", "1709281800250"},
		{"", "1709281800250", "TIMESTAMP(3)", decode[time.Time], remedy, remedy},
		{"", "1709281800250000", "TIMESTAMP(3)", decode[time.Time], "2024-03-01 08:30:00.250", "2024-03-01 08:30:00.25"},
		{"", "1709281800250000000", "TIMESTAMP(3)", decode[time.Time], "2024-03-01 08:30:00.250", "2024-03-01 08:30:00.25"},
		{"", `{"scale":1,"value":"Dw=="}`, "STRING", decode[string], "1.5", "1.5"},
		{"", "1500000", "BIGINT", decode[time.Duration], "1500000", remedy},
		{"", "30600250", "TIME(3)", decode[int], remedy, "30600250"},
	} {
		check := func(want string) func(string, error) {
			return func(got string, err error) {
				if part, fails := strings.CutPrefix(want, "!"); fails && !strings.Contains(fmt.Sprint(err), part) || !fails && (err != nil || got != want) {
					t.Errorf("%s %s as %s: got %q and %v, want %q", c.typ, c.value, c.column, got, err, want)
				}
			}
		}
		text := event(c.typ, c.value)
		check(c.inSQL)(query(t, declare("t", keyed+"v "+c.column, "debezium-json", write(t, text))+"SELECT v FROM t"))
		check(c.inGo)(c.decode(text))
	}
}

func TestMetadata(t *testing.T) {
	const columns = keyed + `a TIMESTAMP_LTZ(3) METADATA FROM 'ingestion-timestamp', b TIMESTAMP_LTZ(3) METADATA FROM 'source.timestamp',
		c STRING METADATA FROM 'source.database', d STRING METADATA FROM 'source.schema', e STRING METADATA FROM 'source.table',
		f MAP<STRING, STRING> METADATA FROM 'source.properties', g STRING METADATA FROM 'schema', h STRING METADATA FROM 'file.name'`
	path := write(t, `{"op":"c","after":{"id":2}}`,
		`{"schema":{"type":"struct"},"payload":{"op":"c","after":{"id":1},"ts_ms":2000,"source":{"ts_ms":1000,"db":"d","schema":"s","table":"t","lsn":7}}}`)
	got, err := query(t, declare("t", columns, "debezium-json", path)+"SELECT a, b, c, d, e, f['lsn'], g, h FROM t")
	if want := `1970-01-01 00:00:02.000|1970-01-01 00:00:01.000|d|s|t|7|{"type":"struct"}|in.json` + "\nNULL|NULL|NULL|NULL|NULL|NULL|NULL|in.json"; got != want || err != nil {
		t.Error(got, err)
	}
}

func TestVersionsByTheSourcesClock(t *testing.T) {
	change := func(op, after string, second int) string {
		return fmt.Sprintf(`{"op":%q,"after":%s,"source":{"ts_ms":%d,"lsn":%[3]d}}`, op, after, 1000*second)
	}
	created := change("c", `{"id":1,"n":1,"body":"x"}`, 10)
	prices := write(t, created, change("u", `{"id":1,"n":2,"body":"__debezium_unavailable_value"}`, 20), change("t", "null", 30), created, change("c", `{"id":1,"n":3,"body":"y"}`, 40))
	got, err := query(t, declare("p", keyed+"n INT, body STRING, ts TIMESTAMP_LTZ(3) METADATA FROM 'source.timestamp', WATERMARK FOR ts AS ts", "debezium-json", prices)+
		declare("o", "id INT, s BIGINT, ts AS TO_TIMESTAMP_LTZ(s, 0), WATERMARK FOR ts AS ts", "json", write(t, `{"id":1,"s":15}`, `{"id":1,"s":25}`, `{"id":1,"s":35}`, `{"id":1,"s":45}`))+
		"SELECT s, n, body FROM o LEFT JOIN p FOR SYSTEM_TIME AS OF o.ts ON o.id = p.id")
	if want := "15|1|x\n25|2|x\n35|NULL|NULL\n45|3|y"; got != want || err != nil {
		t.Error(got, err)
	}
}

func TestAVersionedTableNeedsTheTimeOfADelete(t *testing.T) {
	const columns = "s BIGINT, ts AS TO_TIMESTAMP_LTZ(s, 0), WATERMARK FOR ts AS ts"
	_, err := query(t, declare("p", keyed+columns, "debezium-json", write(t, `{"op":"d","before":{"id":1}}`))+
		declare("o", "id INT, "+columns, "json", write(t, `{"id":1,"s":15}`))+"SELECT p.s FROM o JOIN p FOR SYSTEM_TIME AS OF o.ts ON o.id = p.id")
	if !strings.Contains(fmt.Sprint(err), "on a METADATA column") {
		t.Error(err)
	}
}

func TestColumnsMatchInAnyCase(t *testing.T) {
	path := write(t, `{"op":"c","after":{"ID":1,"BODY":"x"}}`, `{"op":"u","after":{"ID":1,"BODY":"__debezium_unavailable_value"}}`)
	if got, err := query(t, declare("t", keyed+"body STRING", "debezium-json", path)+"SELECT * FROM t"); got != "1|x" {
		t.Error(got, err)
	}
	if got, err := readTable(t, path, func(r everything) int { return int(r.ID) }); len(got) != 1 || got[0].Body != "x" {
		t.Error(got, err)
	}
}

func TestColumnsMatchAsInOtherFormats(t *testing.T) {
	type item struct {
		ID       int
		LongText string
	}
	key := func(r item) int { return r.ID }
	path := write(t, `{"op":"c","after":{"id":1,"_id":7,"long_text":"x"}}`, `{"op":"u","after":{"id":1,"long_text":"__debezium_unavailable_value"}}`,
		`{"op":"c","after":{"id":2,"longtext":"closer","long_text":"__debezium_unavailable_value"}}`)
	if got, err := query(t, declare("t", keyed+"LongText STRING", "debezium-json", path)+"SELECT * FROM t"); got != "1|x\n2|closer" {
		t.Error(got, err)
	}
	if got, err := readTable(t, path, key); !slices.Equal(got, []item{{1, "x"}, {2, "closer"}}) {
		t.Error(got, err)
	}
	var nested table.Debezium[struct{ Parts []item }]
	if err := json.Unmarshal([]byte(`{"op":"c","after":{"parts":[{"id":3,"long_text":"y"}]}}`), &nested); err != nil || !slices.Equal(nested.After.Parts, []item{{3, "y"}}) {
		t.Error(nested.After, err)
	}
	path = write(t, `{"op":"c","after":{"sku":1,"title":"x"}}`)
	_, typed := readTable(t, path, key)
	_, inSQL := query(t, declare("t", "id INT, LongText STRING", "debezium-json", path)+"SELECT * FROM t")
	for _, err := range []error{typed, inSQL} {
		if text := fmt.Sprint(err); !strings.Contains(text, `such as "sku"`) || !strings.Contains(text, "LongText") {
			t.Error(err)
		}
	}
}

func TestEmbeddedFieldsAreThoseOfEncodingJSON(t *testing.T) {
	type Customer struct {
		ID   int    `json:"customer_id"`
		Name string `json:"customer"`
	}
	type Product struct {
		Name string `json:"product"`
	}
	type Hidden struct {
		Price int `json:"unit_price"`
	}
	type Labels map[string]string
	type order struct {
		ID int `json:"id"`
		Customer
		*Product
		Hidden `json:"-"`
		Labels
		UnitPrice int
	}
	var event table.Debezium[order]
	err := json.Unmarshal([]byte(`{"op":"c","after":{"id":1,"customer_id":2,"customer":"c","product":"p","labels":{"a":"b"},"unit_price":3}}`), &event)
	want := &order{ID: 1, Customer: Customer{ID: 2, Name: "c"}, Product: &Product{"p"}, Labels: Labels{"a": "b"}, UnitPrice: 3}
	if diff := cmp.Diff(want, event.After); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestALargeValueIsKeptInATypeThatDecodesItself(t *testing.T) {
	type item struct {
		json.RawMessage
		Body string
	}
	var next item
	debezium.CopyField(&next, &item{Body: "x"}, "body")
	if next.Body != "x" {
		t.Errorf("got %q, want x", next.Body)
	}
}

func TestAValueThatWasNeverSeenIsRefused(t *testing.T) {
	path := write(t, `{"op":"u","before":{"id":1},"after":{"id":1,"body":"__debezium_unavailable_value"}}`)
	_, typed := readTable(t, path, func(r everything) int { return int(r.ID) })
	_, withKey := query(t, declare("t", keyed+"body STRING", "debezium-json", path)+"SELECT * FROM t")
	_, without := query(t, declare("t", "id INT, body STRING", "debezium-json", path)+"SELECT * FROM t")
	for _, err := range []error{typed, withKey, without} {
		if text := fmt.Sprint(err); !strings.Contains(text, `"body"`) || !strings.Contains(text, "REPLICA IDENTITY FULL") {
			t.Error(err)
		}
	}
	lenient := strings.Replace(declare("t", keyed+"body STRING", "debezium-json", path), "WITH (", "WITH ('debezium-json.ignore-parse-errors' = 'true', ", 1)
	letters := declare("d", "record STRING, place STRING", "json", t.TempDir())
	if got, err := query(t, letters+"SET 'table.exec.dead-letter-table' = 'd';"+lenient+"SELECT * FROM t"); got != "" || err != nil {
		t.Error(got, err)
	}
	if got, err := query(t, letters+"SELECT * FROM d"); got != `{"op":"u","after":{"id":1}}|t` || err != nil {
		t.Error(got, err)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add(event("/2", `"1234"`))
	f.Add(event("MicroTime", `[1, {"scale":1,"value":"Dw=="}]`))
	f.Add(`{"op":"u","before":{"days":[1]},"after":{"twice":"NaN","body":"__debezium_unavailable_value","day":0}}`)
	f.Fuzz(func(_ *testing.T, text string) {
		_ = new(table.Debezium[everything]).UnmarshalJSON([]byte(text))
		_ = new(table.Debezium[map[string]float64]).UnmarshalJSON([]byte(text))
		_ = new(table.Debezium[map[string][]time.Time]).UnmarshalJSON([]byte(text))
	})
}

func TestEventsInPartitionedFolders(t *testing.T) {
	dir := t.TempDir()
	add := func(folder, event string) {
		if err := os.CopyFS(dir, fstest.MapFS{folder + "/in.json": {Data: []byte(event)}}); err != nil {
			t.Fatal(err)
		}
	}
	add("id=1", `{"op":"c","after":{"id":1,"n":1},"source":{"lsn":1}}`)
	add("id=2/n=unfit", `{"op":"c","after":{"id":2,"n":2},"source":{"lsn":3}}`)
	add("id=3", `{"op":"t","source":{"lsn":2}}`)
	for _, key := range []string{keyed, "id INT, "} {
		script := strings.Replace(declare("t", key+"n INT", "debezium-json", dir), " WITH", " PARTITIONED BY (id) WITH", 1)
		if got, err := query(t, script+"SELECT * FROM t WHERE id < 3"); got != "2|2" || err != nil {
			t.Error(got, err)
		}
	}
}
