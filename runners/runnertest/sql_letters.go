package runnertest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
)

func init() {
	cases = append(cases, testCase{
		name: "SQL writes late, unreadable and failing rows to a table", prepare: prepareLetters, build: buildLetters, check: checkLetters,
	})
}

// The rows a and b are at 01:10 in New York, before and after the clocks go back. A watermark takes some rows to start.
var lettersInput = strings.Repeat("1730610600000,2,a\n", 20) + `1730614200000,3,b
1730614300000,0,zero
1,2,3,4
1730617500000,6,c
1730610700000,1,late
`

func prepareLetters(t *testing.T, dir string) {
	if err := os.WriteFile(filepath.Join(dir, "in.csv"), []byte(lettersInput), 0o600); err != nil {
		t.Fatal(err)
	}
}

func buildLetters(p *sdk.Pipeline, dir string) {
	sql.NewSession(sqlio.Connectors()...).Exec(p, strings.ReplaceAll(`
		SET 'table.local-time-zone' = 'America/New_York';
		SET 'table.exec.failed-rows' = 'skip';
		SET 'table.exec.late-rows' = 'drop';
		SET 'table.exec.dead-letter-table' = 'rejects';
		CREATE TABLE events (ms BIGINT, n INT, note STRING, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts)
		WITH ('connector' = 'filesystem', 'path' = 'DIR/in.csv', 'format' = 'csv', 'csv.ignore-parse-errors' = 'true');
		CREATE TABLE rejects (kind STRING, record STRING) WITH ('connector' = 'filesystem', 'path' = 'DIR/rejects', 'format' = 'json');
		CREATE TABLE sums (kind STRING, record STRING) WITH ('connector' = 'filesystem', 'path' = 'DIR/sums', 'format' = 'json');
		INSERT INTO sums SELECT 'sum', DATE_FORMAT(window_start, 'HH:mm ') || CAST(SUM(6 / n) AS STRING)
		FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_start, window_end`, "DIR", dir))
}

func checkLetters(t *testing.T, dir string, _ *sdk.Result) {
	names, err := filepath.Glob(filepath.Join(dir, "*", "part-*"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			var letter struct{ Kind, Record string }
			if err := json.Unmarshal([]byte(line), &letter); err != nil {
				t.Fatal(err)
			}
			got = append(got, letter.Kind+" "+letter.Record)
		}
	}
	slices.Sort(got)
	want := []string{
		`failed {"ms":1730614300000,"n":0,"note":"zero","ts":"2024-11-03 06:11:40.000"}`,
		`late {"ms":1730610700000,"n":1,"note":"late","ts":"2024-11-03 05:11:40.000"}`,
		"sum 01:00 62", "sum 02:00 1", "unreadable 1,2,3,4",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the tables have\n%s\nand should have\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
