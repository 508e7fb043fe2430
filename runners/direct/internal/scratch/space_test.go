package scratch

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func wantEntries(t *testing.T, dir string, want int) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	if len(entries) != want {
		t.Fatalf("the folder holds %v, want %d entries", entries, want)
	}
}

// newSpace has the smallest memtables.
func newSpace(t *testing.T, dir string) *Space {
	s := New(dir, 1)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func TestTheDiskIsUsedFromTheFirstSpillToClose(t *testing.T) {
	dir := t.TempDir()
	s := newSpace(t, dir)
	wantEntries(t, dir, 0)

	f, err := s.NewFile()
	check(t, err)
	_, err = io.WriteString(f, "penstock")
	check(t, err)
	read := make([]byte, 10)
	if n, err := f.ReadAt(read, 3); string(read[:n]) != "stock" || !errors.Is(err, io.EOF) {
		t.Fatalf("read %q, %v", read[:n], err)
	}
	info, err := os.Stat(s.folder.path)
	check(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
		t.Fatalf("the folder has mode %v", info.Mode())
	}
	check(t, f.Close())
	wantEntries(t, s.folder.path, 0)

	unclosed, err := s.NewFile()
	check(t, err)
	m := newMap(t, s)
	check(t, s.Close())
	wantEntries(t, dir, 0)

	_, err = unclosed.Write(read)
	wantError(t, err, "closed")
	check(t, unclosed.Close())
	wantError(t, m.Scan(nil, read, nil), "closed")
	_, err = s.NewFile()
	wantError(t, err, "closed")
}

func TestAnUnusableFolderIsNamed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a file")
	check(t, os.WriteFile(dir, nil, 0o600))
	_, err := newSpace(t, dir).NewFile()
	wantError(t, err, dir, "--temp_dir")
}

func TestOnlyAbandonedFoldersAreRemoved(t *testing.T) {
	dir := t.TempDir()
	crashed, err := newFolder(dir)
	check(t, err)
	running, err := newFolder(dir)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(crashed.path, "run-1"), nil, 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "other.lock"), nil, 0o600))
	check(t, crashed.lock.Close())

	check(t, New(dir, math.MaxInt64).Close())
	wantEntries(t, dir, 3)
	wantEntries(t, running.path, 0)
	check(t, running.remove())
}

func TestCleaningNeverTakesAStartingFolder(t *testing.T) {
	dir := t.TempDir()
	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			for range 100 {
				f, err := newFolder(dir)
				if err != nil {
					return err
				}
				removeAbandoned(dir)
				_, lockErr := os.Stat(f.lock.Path())
				_, folderErr := os.Stat(f.path)
				if err := errors.Join(lockErr, folderErr, f.remove()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, group.Wait())
	wantEntries(t, dir, 0)
}

func TestWhenMemoryIsShort(t *testing.T) {
	var objects, live, measuredLive float64
	var collected bool
	watch := heapWatch{
		limit:   1000,
		measure: func() (float64, float64) { return objects, measuredLive },
		collect: func() { collected, measuredLive = true, live },
	}
	for _, step := range []struct {
		name                        string
		objects, live, measuredLive float64
		collects, short             bool
	}{
		{"below the threshold", 550, 500, 0, false, false},
		{"mostly garbage", 560, 350, 0, true, false},
		{"mostly alive", 600, 590, 350, true, true},
		{"little growth", 700, 690, 590, false, false},
		{"growth that the runtime has collected", 720, 720, 720, true, true},
		{"after a spill", 100, 100, 100, false, false},
		{"the threshold again", 560, 400, 100, true, true},
	} {
		objects, live, measuredLive, collected = step.objects, step.live, step.measuredLive, false
		if short := watch.short(); short != step.short || collected != step.collects {
			t.Fatalf("%s: short is %v and collected is %v", step.name, short, collected)
		}
	}
}

func TestARealHeapRunsShort(t *testing.T) {
	s := New(t.TempDir(), 64<<20)
	held := make([]byte, 48<<20)
	for s.Shortages() == 0 {
		runtime.Gosched()
	}
	runtime.KeepAlive(held)
	check(t, s.Close())
}

func TestTheDefaultLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	machine := DefaultLimit()
	if machine < 64<<20 || machine > 1<<46 {
		t.Fatalf("the limit of this machine is %d", machine)
	}
	debug.SetMemoryLimit(machine - 1)
	if got := DefaultLimit(); got != machine-1 {
		t.Fatalf("got %d, want the runtime's limit of %d", got, machine-1)
	}
}

func BenchmarkNewAndClose(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		check(b, New(dir, math.MaxInt64).Close())
	}
}
