package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/programtest"
)

// fileTable saves a CSV file in the working directory, and returns its table.
func fileTable(t *testing.T, name, columns, text string) string {
	t.Helper()
	if err := os.WriteFile(name+".csv", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH ('connector' = 'filesystem', 'path' = '%[1]s.csv', 'format' = 'csv');", name, columns)
}

func TestProcessingTimeIsTheOrderOfTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	wantOutput(t, "s,total,place,earlier\nw,18,4,x\nx,17,3,y\ny,8,2,z\nz,5,1,\n", "--format=csv", "-e",
		fileTable(t, "p", "s STRING, v INT, pt AS PROCTIME()", "z,5\ny,3\nx,9\nw,1\n")+
			"SELECT s, SUM(v) OVER w AS total, ROW_NUMBER() OVER w AS place, LAG(s) OVER w AS earlier FROM p WINDOW w AS (ORDER BY pt)")

	// The file is long enough to be split, were its order of no account.
	var long strings.Builder
	for id := range 400_000 {
		fmt.Fprintf(&long, "%d,%s\n", id, strings.Repeat("x", 100))
	}
	wantOutput(t, "id\n99999\n199999\n299999\n399999\n", "--format=csv", "--parallelism=4", "-e",
		fileTable(t, "l", "id INT, filler STRING, pt AS PROCTIME()", long.String())+
			"SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY id / 100000 ORDER BY pt DESC) AS n FROM l) WHERE n = 1")
}

func TestOrderBy(t *testing.T) {
	t.Chdir(t.TempDir())
	script := fileTable(t, "l", "i INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND",
		"1,2024-01-01 00:00:01.900\n2,2024-01-01 00:00:01.100\n3,2024-01-01 00:05:00\n4,2024-01-01 00:00:02\n") +
		"CREATE TABLE p (i INT) WITH ('connector' = 'print');"
	wantOutput(t, "+I[2]\n+I[1]\n+I[3]\n", "-e", script+"INSERT INTO p SELECT i FROM l WHERE i < 4 ORDER BY ts")
	wantOutput(t, "+I[3]\n+I[4]\n+I[1]\n+I[2]\n", "-e", script+"SET 'execution.runtime-mode' = 'batch'; INSERT INTO p SELECT i FROM l ORDER BY ts DESC")
	wantOutput(t, `{"op":"+","at":"2024-01-01 00:00:01.999","row":{"i":2}}
{"op":"+","at":"2024-01-01 00:00:01.999","row":{"i":1}}
`, "--changelog=append", "-e", script+"SELECT i FROM l WHERE i < 3 ORDER BY ts")
	wantOutput(t, "i\n4\n", "--format=csv", "-e", script+"SELECT i FROM l WHERE i > 2 ORDER BY ts LIMIT 1")
	if got := programtest.Run(t, "", "sql", "-e", script+"INSERT INTO p SELECT i FROM l ORDER BY i DESC"); got.Status != 0 || !strings.Contains(got.Stderr, "within each tick") {
		t.Errorf("an order that a stream cannot have gives %+v", got)
	}
}

func TestLaterInsertsFollowEarlierOnes(t *testing.T) {
	t.Chdir(t.TempDir())
	var script string
	for _, table := range [][2]string{{"a", "first"}, {"b", "./first/"}, {"c", "second"}} {
		script += fmt.Sprintf("CREATE TABLE %s (k INT, v INT, PRIMARY KEY (k) NOT ENFORCED) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'debezium-json');", table[0], table[1])
	}
	for v := range 5 {
		wantOutput(t, fmt.Sprintf("v\n%d\n", v), "--format=csv", "-e", fmt.Sprintf("%s INSERT INTO a VALUES (1, %d); INSERT INTO c SELECT * FROM b; SELECT v FROM c", script, v))
	}
}
