package files

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

func watcherOf(patterns []string, quiet time.Duration) *watcher {
	in := &input{ReadSettings: ReadSettings{Watch: &quiet}, finder: finder{sinks: new(sinks)}}
	return in.newWatcher(patterns)
}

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
	w := watcherOf([]string{dir}, time.Hour)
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
	w := watcherOf([]string{dir}, 0)
	var listed []string
	for _, link := range []string{"b", "a"} {
		filetest.Link(t, target, filepath.Join(dir, link))
		names, err := w.list(t.Context())
		filetest.Same(t, nil, err)
		listed = append(listed, namesOf(names)...)
	}
	filetest.Same(t, []string{filepath.Join(dir, "b")}, slices.Compact(listed))
}

// namesOf returns the names under which the splits that have rows were taken.
func namesOf(splits []string) (names []string) {
	for _, split := range splits {
		if file := parseTrace(split); file.serial == 0 {
			names = append(names, file.name)
		}
	}
	return names
}

func TestAWatchedFileOfFormatVersion1IsNotReadAgain(t *testing.T) {
	dir := t.TempDir()
	name, w := filetest.Save(t, dir, "a", "1\n"), watcherOf([]string{dir}, 0)
	w.resume(name, position{})
	splits, err := w.list(t.Context())
	filetest.Same(t, nil, err)
	filetest.Same(t, name, splits[0])
	filetest.Same(t, []string{name}, namesOf(splits))
}

func TestTheWatermarkWaitsForAFileThatCameJustAfterOneThatIsTaken(t *testing.T) {
	dir := t.TempDir()
	w := watcherOf([]string{dir}, time.Hour)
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
	first, w := filetest.Save(t, dir, "a", "1\n"), watcherOf([]string{dir}, time.Hour)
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

func TestAnUnreadFileIsFollowedIfItMovesAndRefusedIfItGoes(t *testing.T) {
	for _, ignore := range []bool{false, true} {
		for _, fate := range []string{"moved", "removed", "old\n", "new\n"} {
			dir := t.TempDir()
			name := filetest.Save(t, dir, "a", "old\n")
			filetest.Same(t, nil, os.Chtimes(name, time.Time{}, time.Unix(1, 0)))
			in := &input{
				Format:       Whole("", func(string, []byte) string { return "" }),
				ReadSettings: ReadSettings{Watch: new(time.Duration(0)), IgnoreChanges: ignore}, finder: finder{sinks: new(sinks)},
			}
			source := in.watch([]string{dir})
			taken, err := source.Splits(t.Context())
			filetest.Same(t, nil, err)
			if fate == "moved" {
				filetest.Same(t, nil, os.Rename(name, name+"2"))
			} else {
				filetest.Same(t, nil, os.Remove(name))
			}
			if strings.HasSuffix(fate, "\n") {
				_, err = source.Splits(t.Context())
				filetest.Same(t, nil, err)
				filetest.Save(t, dir, "a", fate)
			}

			r, err := source.Open(t.Context(), taken[0], position{})
			switch _, empty := r.(noRows); {
			case fate == "moved":
				filetest.Same(t, nil, err)
				filetest.Same(t, name+"2", r.Position().Name)
				filetest.Same(t, nil, r.Close())
			case !ignore:
				filetest.Says(t, err, name, "replaced or removed", "fileio.IgnoreChanges")
			case !empty || err != nil:
				t.Errorf("got a %T and %v, want a split without rows", r, err)
			}
		}
	}
}

// The model is the list of the files that were made. Each must give one split, whatever happens to it afterwards.
func TestAWatcherTakesEachFileOnce(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		filetest.Same(t, nil, err)
		w, saved := watcherOf([]string{dir}, 0), map[string]bool{}
		contents, made, clock := map[string]string{}, 0, int64(0)
		touch := func(name string) {
			clock++
			filetest.Same(t, nil, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Unix(clock, 0)))
		}
		names := rapid.SampledFrom([]string{"a", "b", "c", "d"})
		for range rapid.IntRange(1, 20).Draw(t, "steps") {
			name, other := names.Draw(t, "name"), names.Draw(t, "other")
			path, content := filepath.Join(dir, name), rapid.SampledFrom([]string{"1\n", "2\n", "33\n"}).Draw(t, "content")
			old, exists := contents[name]
			switch action := rapid.SampledFrom([]string{"write", "rotate", "move", "touch", "copy", "remove"}).Draw(t, "action"); {
			case !exists || action == "write" && content != old:
				filetest.Save(t, dir, name, content)
				touch(name)
				contents[name], made = content, made+1
			case (action == "move" || action == "rotate") && other != name:
				filetest.Same(t, nil, os.Rename(path, filepath.Join(dir, other)))
				delete(contents, name)
				// A new file with the rows of one that has just gone would be refused.
				doubted := contents[other] == content
				contents[other] = old
				if action == "rotate" && !doubted && birthOf(dir) != "" {
					filetest.Save(t, dir, name, content)
					touch(name)
					contents[name], made = content, made+1
				}
			case action == "touch":
				touch(name)
			case action == "copy":
				filetest.Same(t, nil, os.Rename(filetest.Save(t, dir, ".copy", old), path))
				touch(name)
			case action == "remove":
				filetest.Same(t, nil, os.Remove(path))
				delete(contents, name)
			}
			if rapid.Bool().Draw(t, "restart") {
				w = watcherOf(w.patterns, 0)
				for split := range saved {
					w.resume(split, position{})
				}
			}
			splits, err := w.list(t.Context())
			filetest.Same(t, nil, err)
			for _, split := range splits {
				saved[split] = true
			}
			filetest.Same(t, made, len(namesOf(slices.Collect(maps.Keys(saved)))))
			// Births are told apart only as finely as the file system's clock goes.
			filetest.Tick(t, root)
		}
	})
}

func TestAWatchedFileThatGrowsIsRefusedUnlessChangesAreIgnored(t *testing.T) {
	dir := t.TempDir()
	name, w := filetest.Save(t, dir, "a", "1\n"), watcherOf([]string{dir}, 0)
	_, err := w.list(t.Context())
	filetest.Same(t, nil, err)
	filetest.Save(t, dir, "a", "1\n2\n")
	_, err = w.list(t.Context())
	filetest.Says(t, err, name, "has grown", "fileio.IgnoreChanges")
	w.lenient = true
	splits, err := w.list(t.Context())
	filetest.Same(t, nil, err)
	filetest.Same(t, []string{name}, namesOf(splits))
}

func TestAGlanceNoticesAnEditBetweenTheEnds(t *testing.T) {
	dir, f, half := t.TempDir(), &finder{binary: true}, strings.Repeat("x", memoBytes)
	name := filetest.Save(t, dir, "a", half+"1"+half)
	file, err := f.peek(t.Context(), name, glance)
	filetest.Same(t, nil, err)
	filetest.Same(t, file.info.ModTime().UnixNano(), file.written)
	_, err = f.peek(t.Context(), name, file.version)
	filetest.Same(t, nil, err)
	filetest.Tick(t, dir)
	filetest.Save(t, dir, "a", half+"2"+half)
	_, err = f.peek(t.Context(), name, file.version)
	filetest.Says(t, err, name, "replaced")
}

func TestAWatcherRemembersAFileWhileItsSuccessorSettles(t *testing.T) {
	dir, past := t.TempDir(), time.Now().Add(-2*time.Hour)
	in := &input{ReadSettings: ReadSettings{Watch: new(time.Hour), MaxRecordBytes: 100}, finder: finder{sinks: new(sinks)}}
	in.Elem = reflect.TypeFor[string]()
	in.NewParser = func(*Origin, []byte) (Parser, error) {
		return Parser{Parse: func(*Batch) {}}, nil
	}
	w := in.newWatcher([]string{dir})
	old := filetest.Save(t, dir, "a", "1\n")
	filetest.Same(t, nil, os.Chtimes(old, past, past))
	splits, err := w.list(t.Context())
	filetest.Same(t, nil, err)
	filetest.Same(t, []string{old}, namesOf(splits))
	packed := filetest.Save(t, dir, "b.gz", filetest.Gzip("1\n"))
	filetest.Same(t, nil, os.Remove(old))
	if _, err := w.list(t.Context()); !errors.Is(err, sdk.ErrMoreSplits) {
		t.Fatalf("got %v, where a file is settling", err)
	}
	filetest.Same(t, nil, os.Chtimes(packed, past, past.Add(time.Minute)))
	_, err = w.list(t.Context())
	filetest.Says(t, err, packed, old, "has just gone")
}

func TestAWatchedFileWithoutRowsIsTakenAgainAndACompressedOneIsNot(t *testing.T) {
	dir := t.TempDir()
	in := &input{ReadSettings: ReadSettings{Watch: new(time.Duration), SkipLines: 1, MaxRecordBytes: 100}, finder: finder{sinks: new(sinks)}}
	in.Elem = reflect.TypeFor[string]()
	in.NewParser = func(*Origin, []byte) (Parser, error) {
		return Parser{Parse: func(*Batch) {}}, nil
	}
	source, taken := in.watch([]string{dir}), map[string]bool{}
	list := func(want int) {
		t.Helper()
		splits, err := source.Splits(t.Context())
		filetest.Same(t, nil, err)
		for _, split := range splits {
			taken[parseTrace(split).split] = true
		}
		filetest.Same(t, want, len(taken))
	}
	name := filetest.Save(t, dir, "a", "id\n")
	list(1)
	filetest.Save(t, dir, "a", "id\n1\n")
	list(2)
	info, err := os.Stat(name)
	filetest.Same(t, nil, err)
	filetest.Same(t, nil, errors.Join(os.Chtimes(filetest.Save(t, dir, "a.gz", filetest.Gzip("id\n1\n")), time.Time{}, info.ModTime()), os.Remove(name)))
	list(2)
	list(2)
}

func TestAFileThatHasGrownIsStillRefusedOnceItIsOverwritten(t *testing.T) {
	dir, f, old := t.TempDir(), new(finder), strings.Repeat("a\n", memoBytes)
	name := filetest.Save(t, dir, "log", old)
	file, err := f.peek(t.Context(), name, "")
	filetest.Same(t, nil, err)
	filetest.Same(t, nil, os.WriteFile(name, []byte(old+"a\n"), 0o600))
	_, err = f.peek(t.Context(), name, file.version)
	filetest.Same(t, nil, err)
	filetest.Same(t, nil, os.WriteFile(name, []byte(strings.Repeat("b\n", 2*memoBytes)), 0o600))
	_, err = f.peek(t.Context(), name, file.version)
	filetest.Says(t, err, name, "replaced")
}

func TestWatchedFilesOfOneTimeRankInNaturalOrder(t *testing.T) {
	dir := t.TempDir()
	w, ranks := watcherOf([]string{dir}, 0), map[string]int64{}
	for _, names := range [][]string{{"10", "2", "9"}, {"11"}} {
		for _, name := range names {
			filetest.Same(t, nil, os.Chtimes(filetest.Save(t, dir, name, name), time.Time{}, time.Unix(0, 1e9)))
		}
		splits, err := w.list(t.Context())
		filetest.Same(t, nil, errors.Join(err, os.Remove(filepath.Join(dir, names[0]))))
		for _, split := range splits {
			ranks[filepath.Base(parseTrace(split).name)] = parseTrace(split).rank - 1e9
		}
	}
	if !slices.IsSorted([]int64{ranks["2"], ranks["9"] - 1, ranks["10"] - 2, ranks["11"] - 3}) {
		t.Errorf("got the ranks %v", ranks)
	}
}

func TestNamesCompareAsIfTheirNumbersWerePadded(t *testing.T) {
	pad := func(name string) string {
		return regexp.MustCompile(`\d+`).ReplaceAllStringFunc(name, func(n string) string { return strings.Repeat("0", 30-len(n)) + n })
	}
	names := rapid.StringMatching(`([-/]|[-/][019a]{1,8}){0,5}`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := names.Draw(t, "a"), names.Draw(t, "b")
		filetest.Same(t, cmp.Or(strings.Compare(pad(a), pad(b)), strings.Compare(a, b)), compareNames(a, b))
	})
}

func TestNamesWithTheIDsOfRunsCompareAsPlainStrings(t *testing.T) {
	names := rapid.StringMatching(`part-0[019az]{18}-0000[01]-of-00002`)
	filetest.Same(t, len("0")+18, len(driver.NewRunID()))
	rapid.Check(t, func(t *rapid.T) {
		a, b := names.Draw(t, "a"), names.Draw(t, "b")
		filetest.Same(t, strings.Compare(a, b), compareNames(a, b))
	})
}

func TestTracesAndBookmarksKeepAnyName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := string(rapid.SliceOf(rapid.Byte()).Draw(t, "name"))
		file := trace{name: name, edition: edition{size: 1, sum: 2, stamp: 1 << 63}, sample: sample{3, 4, 1 << 31, 5}, modified: -1, birth: 1 << 63, serial: 1, split: trace{name: name}.String()}
		mark := bookmark{name: name, version: `"` + name, before: 1 << 63, after: 1 << 63, gone: 2, newest: -1}
		if parseTrace(file.String()) != file || parseBookmark("", mark.String()) != mark {
			t.Fatal("the text does not give the same back")
		}
	})
}
