package files

import (
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/sdk"
)

func TestAWatcherListsOnlyFilesThatLookFinished(t *testing.T) {
	dir := t.TempDir()
	settle := func(name, content string) string {
		path, past := filetest.Save(t, dir, name, content), time.Now().Add(-2*time.Hour)
		if err := os.Chtimes(path, past, past); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for _, name := range []string{".hidden", "_SUCCESS", "~$book.csv", "a.csv~", "a.TMP", "a.csv.crdownload"} {
		settle(name, "x")
	}
	settle("empty", "")
	filetest.Save(t, dir, "growing", "x")
	done := settle("done", "x")
	w := newWatcher([]string{dir}, time.Hour, &finder{sinks: new(sinks)})
	want := func(settling bool, names ...string) {
		t.Helper()
		got, err := w.list(t.Context())
		if settling != errors.Is(err, sdk.ErrMoreSplits) || !settling && err != nil {
			t.Errorf("got %v, where a file is settling: %t", err, settling)
		}
		filetest.Same(t, names, namesOf(got))
	}
	want(true, done)
	want(false, done, settle("growing", "xy"))
}

func TestAWatcherTakesAFileUnderOneName(t *testing.T) {
	dir, target := t.TempDir(), filetest.Save(t, t.TempDir(), "target", "x")
	w := newWatcher([]string{dir}, 0, &finder{sinks: new(sinks)})
	var listed []string
	for _, link := range []string{"b", "a"} {
		filetest.Link(t, target, filepath.Join(dir, link))
		names, err := w.list(t.Context())
		filetest.Same(t, nil, err)
		listed = append(listed, namesOf(names)...)
	}
	filetest.Same(t, []string{filepath.Join(dir, "b")}, slices.Compact(listed))
}

func TestAWatchedFileThatGoesUnreadIsRefusedUnlessChangesAreIgnored(t *testing.T) {
	name := filetest.Save(t, t.TempDir(), "gone", "x")
	in := &input[string]{ReadSettings: ReadSettings{Watch: new(time.Duration(0))}, finder: finder{sinks: new(sinks)}}
	source := in.watch([]string{name})
	names, err := source.Splits(t.Context())
	filetest.Same(t, nil, errors.Join(err, os.Remove(name)))
	filetest.Same(t, []string{name}, namesOf(names))

	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	r, err := source.Open(t.Context(), names[0], position{})
	filetest.Same(t, nil, err)
	filetest.Says(t, r.Read(t.Context(), nil), "fileio.IgnoreChanges")
	in.IgnoreChanges = true
	if err := r.Read(t.Context(), nil); !errors.Is(err, io.EOF) || !strings.Contains(logged.String(), name) {
		t.Errorf("got %v and the log %q, want the end of the split and a warning", err, logged.String())
	}
	_, err = source.Splits(t.Context())
	filetest.Same(t, nil, errors.Join(err, r.Close()))
}

func namesOf(splits []string) (names []string) {
	for _, split := range splits {
		names = append(names, editionOf(split).name)
	}
	return names
}

func TestAWatchedFileThatChangesIsRefusedAndOneThatComesBackIsNew(t *testing.T) {
	for _, restart := range []bool{false, true} {
		dir := t.TempDir()
		name, w := filetest.Save(t, dir, "a", "1\n"), newWatcher([]string{dir}, 0, &finder{sinks: new(sinks)})
		first, err := w.list(t.Context())
		filetest.Same(t, nil, err)
		saved := slices.Clone(first)
		list := func() ([]string, error) {
			if restart {
				w = newWatcher([]string{dir}, 0, w.finder)
				for _, split := range saved {
					w.resume(split, position{})
				}
			}
			return w.list(t.Context())
		}

		filetest.Same(t, nil, os.Chtimes(name, time.Time{}, time.Unix(1, 0)))
		touched, err := list()
		filetest.Same(t, nil, err)
		filetest.Same(t, first, touched)
		for _, content := range []string{"2\n", "1\n2\n"} {
			filetest.Save(t, dir, "a", content)
			_, err = list()
			filetest.Says(t, err, "has changed since it was taken")
		}

		filetest.Same(t, nil, os.Remove(name))
		missed, err := list()
		filetest.Same(t, nil, err)
		saved = append(saved, missed...)
		filetest.Save(t, dir, "a", "3\n")
		if again, err := list(); err != nil || len(again) != 1 || again[0] == first[0] {
			t.Errorf("got %q and %v, want a split other than %q", again, err, first)
		}
	}
}

func TestAWatchedFileOfFormatVersion1IsNotReadAgain(t *testing.T) {
	dir := t.TempDir()
	name, w := filetest.Save(t, dir, "a", "1\n"), newWatcher([]string{dir}, 0, &finder{sinks: new(sinks)})
	w.resume(name, position{})
	splits, err := w.list(t.Context())
	filetest.Same(t, nil, err)
	filetest.Same(t, []string{name}, splits)
}

func TestTheWatermarkWaitsForAFileThatCameJustAfterOneThatIsTaken(t *testing.T) {
	dir := t.TempDir()
	w := newWatcher([]string{dir}, time.Hour, &finder{sinks: new(sinks)})
	holds := func() bool {
		_, err := w.list(t.Context())
		return errors.Is(err, sdk.ErrMoreSplits)
	}
	filetest.Same(t, false, holds())
	w.started = w.started.Add(-time.Hour)
	first := filetest.Save(t, dir, "a", "1\n")
	filetest.Save(t, dir, "b", "1\n")
	filetest.Same(t, false, holds())
	filetest.Same(t, nil, os.Chtimes(first, time.Time{}, time.Unix(1, 0)))
	filetest.Same(t, true, holds())
}

func TestTheWatermarkWaitsForAFileThatCameJustAfterTheStart(t *testing.T) {
	dir := t.TempDir()
	first, w := filetest.Save(t, dir, "a", "1\n"), newWatcher([]string{dir}, time.Hour, &finder{sinks: new(sinks)})
	// On Beam each share lists, after the listing that divides them.
	for range 2 {
		_, err := w.list(t.Context())
		filetest.Same(t, true, errors.Is(err, sdk.ErrMoreSplits))
	}
	// An interval passes.
	w.started, w.heldAt = w.started.Add(-time.Hour), w.heldAt.Add(-time.Hour)
	filetest.Same(t, nil, os.Chtimes(first, time.Time{}, time.Unix(1, 0)))
	filetest.Save(t, dir, "b", "1\n")
	_, err := w.list(t.Context())
	filetest.Same(t, true, errors.Is(err, sdk.ErrMoreSplits))
}

func TestAnUnreadFileIsNotReadFromItsSuccessor(t *testing.T) {
	for _, ignore := range []bool{false, true} {
		for _, next := range []string{"old\n", "new\n"} {
			dir := t.TempDir()
			name := filetest.Save(t, dir, "a", "old\n")
			filetest.Same(t, nil, os.Chtimes(name, time.Time{}, time.Unix(1, 0)))
			in := &input[string]{ReadSettings: ReadSettings{Watch: new(time.Duration(0)), IgnoreChanges: ignore}, finder: finder{sinks: new(sinks)}}
			source := in.watch([]string{dir})
			taken, err := source.Splits(t.Context())
			filetest.Same(t, nil, errors.Join(err, os.Remove(name)))
			_, err = source.Splits(t.Context())
			filetest.Same(t, nil, err)
			filetest.Save(t, dir, "a", next)

			r, err := source.Open(t.Context(), taken[0], position{})
			if !ignore {
				filetest.Says(t, err, "was replaced before all its rows were read")
			} else if _, empty := r.(noRows[string]); !empty || err != nil {
				t.Errorf("got a %T and %v, want a split without rows", r, err)
			}
		}
	}
}
