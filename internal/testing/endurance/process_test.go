//go:build unix

package endurance

import (
	"bufio"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/transforms/table"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// process is a program that runs in a folder of the test's.
type process struct {
	*exec.Cmd
	t      testing.TB
	lines  *bufio.Scanner
	stderr strings.Builder
}

func start(t testing.TB, dir string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: programtest.Command(t, args...), t: t}
	p.Dir, p.Stderr = dir, &p.stderr
	stdout, err := p.StdoutPipe()
	must(t, err)
	p.lines = bufio.NewScanner(stdout)
	must(t, p.Start())
	return p
}

func (p *process) await(line string) {
	p.t.Helper()
	for p.lines.Scan() {
		if p.lines.Text() == line {
			return
		}
	}
	p.t.Fatalf("%q has not printed %q: %v: %s", p.Args[1:], line, p.Wait(), &p.stderr)
}

// ends waits for an exit status, which is -1 after a signal.
func (p *process) ends(status int, mentions ...string) {
	p.t.Helper()
	for p.lines.Scan() {
	}
	if _ = p.Wait(); p.ProcessState.ExitCode() != status || slices.ContainsFunc(mentions, func(text string) bool { return !strings.Contains(p.stderr.String(), text) }) {
		p.t.Fatalf("%q ends with %v, want %d and %q: %s", p.Args[1:], p.ProcessState, status, mentions, &p.stderr)
	}
}

// output returns the sorted lines of each file that readers see, and counts the pieces that they do not.
func output(t testing.TB, dir string) (files map[string][]string, pieces int) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(dir, "out"))
	if !os.IsNotExist(err) {
		must(t, err)
	}
	files = map[string][]string{}
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' {
			text, err := os.ReadFile(filepath.Join(dir, "out", name))
			must(t, err)
			files[name] = slices.Sorted(strings.Lines(string(text)))
		} else if strings.Contains(name, ".tmp") {
			pieces++
		}
	}
	return files, pieces
}

func undisturbed(t *testing.T, rows string) map[string][]string {
	t.Helper()
	dir := t.TempDir()
	start(t, dir, rows).ends(0)
	files, _ := output(t, dir)
	if len(files) < 10 {
		t.Fatalf("an undisturbed run writes only %d files", len(files))
	}
	return files
}

func mustEqual(t *testing.T, dir string, want map[string][]string) {
	t.Helper()
	if got, pieces := output(t, dir); pieces > 0 || !cmp.Equal(got, want) {
		t.Fatalf("%d pieces are left, and the output differs (-want +got):\n%s", pieces, cmp.Diff(want, got))
	}
}

func TestAHundredKillsLoseAndDoubleNothing(t *testing.T) {
	const kills, rowsPerLife = 100, 1500
	rows, dir, random := fmt.Sprint("--rows=", (kills+1)*rowsPerLife), t.TempDir(), rand.New(rand.NewPCG(1, 1))
	want := undisturbed(t, rows)
	// The moments are drawn from how long this machine takes to recover, and then to commit.
	recovery, commit := time.Duration(1), time.Duration(1)
	var advanced, unfinished, visible int
	for life := range kills {
		began := time.Now()
		p := start(t, dir, rows, fmt.Sprint("--available=", (life+1)*rowsPerLife), "--checkpoint_dir=state", "--checkpoint_interval=1ms",
			fmt.Sprint("--parallelism=", 1+random.IntN(4)))
		span := recovery
		if life%4 != 3 {
			p.await("reading")
			recovery, began = time.Since(began), time.Now()
			if span = 2 * commit; life%20 == 2 {
				awaitMoreFiles(t, dir, visible)
				commit = time.Since(began)
			}
		}
		<-time.After(time.Duration(random.Int64N(int64(span))))
		must(t, p.Process.Kill())
		p.ends(-1)
		got, pieces := output(t, dir)
		for name, lines := range got {
			if !slices.Equal(lines, want[name]) {
				t.Fatalf("after kill %d, %s shows what an undisturbed run does not write (-want +got):\n%s", life, name, cmp.Diff(want[name], lines))
			}
		}
		advanced, unfinished, visible = advanced+min(len(got)-visible, 1), unfinished+min(pieces, 1), len(got)
	}
	if t.Logf("%d lives added files, and %d left pieces", advanced, unfinished); advanced < 5 || advanced == kills || unfinished == 0 {
		t.Error("the kills have not fallen both before and after commits")
	}
	for range 2 {
		start(t, dir, rows, "--checkpoint_dir=state").ends(0)
		mustEqual(t, dir, want)
	}
}

func awaitMoreFiles(t *testing.T, dir string, than int) {
	t.Helper()
	for deadline, poll := time.After(time.Minute), time.Tick(time.Millisecond); ; {
		if names, _ := filepath.Glob(filepath.Join(dir, "out", "[a-z]*")); len(names) > than {
			return
		}
		select {
		case <-poll:
		case <-deadline:
			t.Fatal("nothing is committed")
		}
	}
}

const shortRun, sqlRun = "--rows=9000", "--program=reports"

// stopHalfWay leaves a checkpoint in the folder state, and a savepoint in the folder saved.
func stopHalfWay(t *testing.T, dir, job string) {
	t.Helper()
	p := start(t, dir, job, "--available=5500", "--checkpoint_dir=state", "--checkpoint_interval=1ms", "--savepoint_dir=saved")
	p.await("reading")
	awaitMoreFiles(t, dir, map[string]int{shortRun: 10, sqlRun: 5}[job])
	start(t, dir, job, "--checkpoint_dir=state").ends(1, "state", "another")
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.ends(0, "stopped at a checkpoint", "wrote the savepoint")
}

// resumes runs the rest of the job from the checkpoint, and again from the savepoint.
func resumes(t *testing.T, stopped fs.FS, job string) {
	t.Helper()
	want := undisturbed(t, job)
	savepoints, err := fs.Glob(stopped, "saved/*.savepoint")
	if err != nil || len(savepoints) != 1 {
		t.Fatal(savepoints, err)
	}
	for _, from := range [][]string{{"--checkpoint_dir=state"}, {"--checkpoint_dir=fresh", "--savepoint_path=" + savepoints[0]}} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, stopped))
		// A job that started over would write this again.
		before, _ := output(t, dir)
		first := slices.Min(slices.Collect(maps.Keys(before)))
		must(t, os.Remove(filepath.Join(dir, "out", first)))
		start(t, dir, append(from, job, "--parallelism=3")...).ends(0, "resuming")
		rest := maps.Clone(want)
		delete(rest, first)
		mustEqual(t, dir, rest)
	}
}

func TestSIGTERMStopsWithACheckpointAndASavepoint(t *testing.T) {
	dir := t.TempDir()
	stopHalfWay(t, dir, shortRun)
	resumes(t, os.DirFS(dir), shortRun)
}

var record = flag.String("record", "", "a new folder under testdata for the checkpoint of a new format, of the SQL job if it ends in -sql")

func jobOf(folder string) string {
	if strings.HasSuffix(folder, "-sql") {
		return sqlRun
	}
	return shortRun
}

func TestEveryRecordedFormatOpens(t *testing.T) {
	if *record != "" {
		must(t, os.Mkdir(filepath.Join("testdata", *record), 0o750))
		stopHalfWay(t, filepath.Join("testdata", *record), jobOf(*record))
	}
	formats, err := os.ReadDir("testdata")
	if err != nil || len(formats) == 0 {
		t.Fatal(formats, err)
	}
	for _, format := range formats {
		t.Run(format.Name(), func(t *testing.T) {
			resumes(t, os.DirFS(filepath.Join("testdata", format.Name())), jobOf(format.Name()))
		})
	}
}

func TestADamagedCheckpointStopsTheStart(t *testing.T) {
	dir := t.TempDir()
	stopHalfWay(t, dir, shortRun)
	before, _ := output(t, dir)
	data, err := filepath.Glob(filepath.Join(dir, "state", "pebble", "[0-9]*"))
	must(t, err)
	for _, name := range data {
		must(t, os.Truncate(name, 100))
	}
	start(t, dir, shortRun, "--checkpoint_dir=state").ends(1, "state", "damaged")
	if after, _ := output(t, dir); !cmp.Equal(before, after) {
		t.Error("the output has changed")
	}
}

func TestDrainClosesWindowsAndExpiresNoRows(t *testing.T) {
	dir := t.TempDir()
	p := start(t, dir, shortRun, "--available=5500", "--checkpoint_dir=state", "--checkpoint_interval=1ms", "--drain", "--savepoint_dir=saved")
	p.await("reading")
	awaitMoreFiles(t, dir, 10)
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.ends(0)
	files, pieces := output(t, dir)
	all := strings.Join(slices.Concat(slices.Collect(maps.Values(files))...), "")
	standing := strings.Count(all, fmt.Sprint("{", table.Insert, " ")) - strings.Count(all, fmt.Sprint("{", table.Delete, " "))
	// The last complete tick has 1000 numbers, and every ninth is an order.
	if standing < 1000/9 || pieces > 0 || files["counts-19700101T000003.000Z-19700101T000006.000Z-00000-of-00001.txt"] == nil {
		t.Errorf("%d joined rows stand, %d pieces are left, and the files are %q", standing, pieces, slices.Sorted(maps.Keys(files)))
	}
}

func TestDataBeyondTheLimitSpillsAndLeavesNoFiles(t *testing.T) {
	for _, c := range []struct {
		program    string
		rows, keys int
	}{{"group", 500_000, 1000}, {"group", 500_000, 1}, {"state", 300_000, 200_000}, {"state", 300_000, 1}} {
		temp := t.TempDir()
		args := []string{"--program=" + c.program, fmt.Sprint("--rows=", c.rows), fmt.Sprint("--keys=", c.keys), "--memory_limit=32MiB"}
		// That the job fails where it cannot spill shows that it has to.
		stuck := programtest.Command(t, args...)
		stuck.Env = append(stuck.Env, "TMPDIR=/dev/null")
		if said, _ := stuck.CombinedOutput(); !strings.Contains(string(said), "--temp_dir") {
			t.Errorf("%v without a temporary folder: %s", c, said)
		}
		p := start(t, temp, append(args, "--temp_dir=.")...)
		p.await(fmt.Sprint(c.keys, " keys, ", c.rows, " rows"))
		if p.ends(0); bytesIn(temp) > 0 {
			t.Errorf("%v leaves %d bytes", c, bytesIn(temp))
		}
	}
}

func bytesIn(dir string) (total int64) {
	// Files may go while they are counted.
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
