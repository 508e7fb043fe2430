//go:build unix

package endurance

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
)

func partitionOf(n int) int { return mix(n) % 5 }

// partitions writes each number to partitioned files that roll, once from Go and once from SQL.
func partitions(numbers sdk.PCollection[int]) {
	type number struct{ N, K int64 }
	p, session := numbers.Pipeline(), sql.NewSession(sqlio.Connectors()...)
	textio.Write(transforms.Map(numbers, strconv.Itoa), "out/go/", fileio.Interval(time.Second), fileio.MaxFileBytes(600), fileio.PartitionBy("k", func(line string) int {
		n, _ := strconv.Atoi(line)
		return partitionOf(n)
	}))
	sql.RegisterStream(session, "numbers", transforms.Map(numbers, func(n int) number { return number{int64(n), int64(partitionOf(n))} }))
	jobs, err := session.Prepare(`CREATE TABLE t (n BIGINT, k BIGINT) PARTITIONED BY (k) WITH ('connector' = 'filesystem', 'path' = 'out/sql', 'format' = 'csv',
		'sink.rolling-policy.rollover-interval' = '1 s', 'sink.rolling-policy.file-size' = '600'); INSERT INTO t SELECT * FROM numbers`)
	if err != nil {
		p.Errorf("%w", err)
		return
	}
	jobs[0].Build(p)
}

// countPartitioned fails if readers see a number twice or in the wrong folder. It also counts the pieces that they do not see.
func countPartitioned(t *testing.T, dir string) (rows, pieces int) {
	t.Helper()
	out, seen := os.DirFS(dir), map[string]string{}
	names, err := fs.Glob(out, "out/*/k=*/*")
	must(t, err)
	for _, name := range names {
		text, err := fs.ReadFile(out, name)
		must(t, err)
		for line := range strings.Lines(string(text)) {
			n, err := strconv.Atoi(strings.TrimSpace(line))
			key := path.Dir(name) + line
			if err != nil || seen[key] != "" || path.Base(path.Dir(name)) != fmt.Sprint("k=", partitionOf(n)) {
				t.Fatalf("%s has %q, which was seen in %q before", name, line, seen[key])
			}
			seen[key] = name
		}
	}
	hidden, err := fs.Glob(out, "out/*/.*.tmp*")
	must(t, err)
	return len(seen), len(hidden)
}

func TestKillsLoseAndDoubleNothingInPartitions(t *testing.T) {
	const kills, rowsPerLife = 30, 1500
	dir, random := t.TempDir(), rand.New(rand.NewPCG(2, 2))
	job := []string{"--program=partitions", fmt.Sprint("--rows=", (kills+1)*rowsPerLife), "--checkpoint_dir=state", "--checkpoint_interval=1ms"}
	published := func() int {
		names, _ := fs.Glob(os.DirFS(dir), "out/*/k=*/*")
		return len(names)
	}
	unfinished := 0
	for life := range kills {
		// Each life publishes some files, and so most die between two renames.
		goal := published() + 1 + random.IntN(10)
		p := start(t, dir, append(job, fmt.Sprint("--available=", (life+1)*rowsPerLife), fmt.Sprint("--parallelism=", 1+random.IntN(4)))...)
		for deadline, poll := time.After(time.Minute), time.Tick(100*time.Microsecond); published() < goal; {
			select {
			case <-poll:
			case <-deadline:
				must(t, p.Process.Kill())
				t.Fatalf("nothing is committed: %v: %s", p.Wait(), &p.stderr)
			}
		}
		must(t, p.Process.Kill())
		p.ends(-1)
		_, pieces := countPartitioned(t, dir)
		unfinished += min(pieces, 1)
	}
	start(t, dir, job...).ends(0)
	if rows, pieces := countPartitioned(t, dir); rows != 2*(kills+1)*rowsPerLife || pieces > 0 || unfinished == 0 {
		t.Errorf("%d rows and %d pieces are left, after %d kills that left pieces", rows, pieces, unfinished)
	}
}
