package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/sdk"
)

func FuzzAValueStaysInItsFolder(f *testing.F) {
	for _, value := range []string{"", "..", "../../x", `a\b`, "%41", "100%", "x=y", "\x00\n\x7f", "\xff", "é\ufffd", nullFolder, flinkNullFolder} {
		f.Add("k", value)
		f.Add(value+"k", value)
	}
	f.Fuzz(func(t *testing.T, column, value string) {
		folder, err := appendFolder(nil, folderPrefix(column), []byte(value), false)
		if column == "" || err != nil {
			return
		}
		name := string(folder) + "file"
		if strings.Count(name, "/") != 1 || !inPartition(name) || !utf8.ValidString(name) || strings.IndexAny(name, "._") == 0 || strings.ContainsAny(name, "\x00\n\\*?[{") {
			t.Fatalf("%q=%q is in %q", column, value, name)
		}
		filetest.Same(t, []Folder{{Column: column, Value: value}}, (&Origin{File: name}).Folders())
	})
}

func TestFoldersOfOtherWriters(t *testing.T) {
	filetest.Same(t, []Folder{{"d", flinkNullFolder, true}, {"c", "100% é+%4", false}, {"b", "", false}, {"a", nullFolder, true}},
		(&Origin{File: "s3://x/=y/a=" + nullFolder + "/b=/z/c=100%%20%c3%A9+%4/d=" + flinkNullFolder + "/e=f.csv"}).Folders())
}

// partitioned returns an output whose rows, such as "a:1", go to the folder of what is before the colon.
func partitioned(dir string, bounded bool, fileBytes int64) *output {
	return &output{WriteSettings: WriteSettings{Shards: 1, Suffix: ".txt", FileBytes: fileBytes}, system: local{}, dir: dir, base: "out", bounded: bounded, folderPrefix: "k="}
}

func prepare(t *testing.T, out *output, rows ...string) receipt {
	t.Helper()
	w, err := newPieceWriter(t.Context(), out, "run", sdk.GlobalWindow(), rowFuncs{encode: appendLine, folderOf: newFolderFunc([]Partition{{
		Column: "k", Append: func(text []byte, p mem.Pointer) ([]byte, bool) {
			row := *(*string)(p)
			return append(text, row[:strings.Index(row, ":")]...), false
		},
	}})})
	filetest.Same(t, nil, err)
	filetest.Same(t, nil, w.Write(viewOf(rows)))
	r, err := w.Prepare(t.Context())
	filetest.Same(t, nil, err)
	return r
}

// rowsByFolder returns the rows that readers see, in order of file.
func rowsByFolder(t *testing.T, dir string) map[string][]string {
	contents, rows := filetest.Contents(t, dir), map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		if name[0] != '.' {
			rows[path.Dir(name)] = append(rows[path.Dir(name)], strings.Fields(contents[name])...)
		}
	}
	return rows
}

func TestFilesRollInOrderAndWithinTheLimit(t *testing.T) {
	for seed := range uint64(30) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		out, want := partitioned(dir, true, 100+random.Int64N(2000)), map[string][]string{}
		out.header = []byte(strings.Repeat("\n", random.IntN(30)))
		var receipts []receipt
		for range 3 {
			rows := make([]string, random.IntN(200))
			for i := range rows {
				key := fmt.Sprint(random.IntN(3))
				rows[i] = fmt.Sprint(key, ":", random.IntN(100))
				want["k="+key] = append(want["k="+key], rows[i])
			}
			receipts = append(receipts, prepare(t, out, rows...))
		}
		filetest.Same(t, nil, out.commit(t.Context(), whole, receipts))
		// A repeat may bring the receipts in any order.
		slices.Reverse(receipts)
		filetest.Same(t, nil, out.commit(t.Context(), whole, receipts))
		filetest.Same(t, want, rowsByFolder(t, dir))
		for name, content := range filetest.Contents(t, dir) {
			if size := int64(len(content)); size > out.FileBytes || size < out.FileBytes/4 && name[0] != '.' && !strings.Contains(name, "of-00001") {
				t.Fatalf("seed %d: %s has %d bytes, with a limit of %d", seed, name, size, out.FileBytes)
			}
		}
	}
}

// lateFirstDraft finishes the draft of the first shard an hour after the others.
type lateFirstDraft struct{ local }

func (l lateFirstDraft) Rename(ctx context.Context, from, to string) error {
	if strings.Contains(to, "-00000-of-") {
		if err := os.Chtimes(from, time.Time{}, time.Now().Add(time.Hour)); err != nil {
			return err
		}
	}
	return l.local.Rename(ctx, from, to)
}

func TestAWatcherRanksRolledFilesInTheirOrder(t *testing.T) {
	dir := t.TempDir()
	out := partitioned(dir, true, 4)
	out.system = lateFirstDraft{}
	filetest.Same(t, nil, out.commit(t.Context(), whole, []receipt{prepare(t, out, "a:1", "a:2", "a:3")}))
	splits, err := watcherOf([]string{dir}, 0).list(t.Context())
	filetest.Same(t, nil, err)
	if len(splits) != 3 || !slices.IsSortedFunc(splits, func(a, b string) int { return cmp.Compare(parseTrace(a).rank, parseTrace(b).rank) }) {
		t.Errorf("got %q", splits)
	}
}

func TestARowOverTheLimitMakesNoEmptyFiles(t *testing.T) {
	dir, long := t.TempDir(), "a:"+strings.Repeat("x", 1000)
	out := partitioned(dir, true, 10)
	filetest.Same(t, nil, out.commit(t.Context(), whole, []receipt{prepare(t, out, long, "a:1")}))
	filetest.Same(t, map[string]string{".out.txt.k=partitions": "", "k=a/out-00000-of-00002.txt": long + "\n", "k=a/out-00001-of-00002.txt": "a:1\n"}, filetest.Contents(t, dir))
}

// countingOpens knows the most ranges that were open at once.
type countingOpens struct {
	local
	open, most atomic.Int64
}

type countedRange struct {
	io.ReadCloser
	open *atomic.Int64
}

func (r countedRange) Close() error {
	r.open.Add(-1)
	return r.ReadCloser.Close()
}

func (c *countingOpens) OpenRange(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	c.most.Store(max(c.most.Load(), c.open.Add(1)))
	r, err := c.local.OpenRange(ctx, name, offset, length)
	return countedRange{r, &c.open}, err
}

func TestSpillsMergeInOrderWithFewFilesOpen(t *testing.T) {
	for _, count := range []int{1, maxMerged, 3*maxMerged - 1} {
		dir, system := t.TempDir(), new(countingOpens)
		s, want, got := spills{output: &output{system: system, dir: dir}}, map[int]string{}, map[int]string{}
		for i := range count {
			filetest.Same(t, nil, s.add(t.Context(), func(take blockFunc) (err error) {
				for place := i % 3; place < 9; place += 1 + i%2 {
					want[place] += fmt.Sprint(i, " ")
					err = errors.Join(err, take(place, fmt.Append(nil, i, " ")))
				}
				return err
			}))
		}
		var places []int
		filetest.Same(t, nil, s.drain(t.Context(), 0, func(place int, text []byte) error {
			got[place], places = got[place]+string(text), append(places, place)
			return nil
		}))
		filetest.Same(t, want, got)
		if !slices.IsSorted(places) || system.most.Load() > maxMerged || len(filetest.Contents(t, dir)) > 0 {
			t.Errorf("of %d spills, %d were open and %d are left, and the places are %v", count, system.most.Load(), len(filetest.Contents(t, dir)), places)
		}
	}
}

func TestAPieceHasOneChunkForEachPartition(t *testing.T) {
	const partitions = 2 * maxUnsortedPlaces
	dir, want := t.TempDir(), map[string][]string{}
	out, rows := partitioned(dir, true, 0), make([]string, 3*maxHeldPartitionedBytes/1000)
	for i := range rows {
		key := fmt.Sprint(i % partitions)
		rows[i] = fmt.Sprintf("%s:%01000d", key, i)
		want["k="+key] = append(want["k="+key], rows[i])
	}
	r := prepare(t, out, rows...)
	filetest.Same(t, partitions, len(r.Chunks))
	filetest.Same(t, 1, len(filetest.Contents(t, dir)))
	filetest.Same(t, nil, out.commit(t.Context(), whole, []receipt{r}))
	filetest.Same(t, want, rowsByFolder(t, dir))
}

func TestPartitionsAreReplacedAfterACrashAtAnyPoint(t *testing.T) {
	for changes, crashed := int64(0), true; crashed; changes++ {
		dir := t.TempDir()
		filetest.Save(t, dir, ".out.txt.j=partitions", "")
		for _, folder := range []string{"", "k=a/", "k=z/h=1/", "j=1/"} {
			filetest.Save(t, dir, folder+"out-00000-of-00001.txt", "old\n")
		}
		out, system := partitioned(dir, true, 8), new(crashing)
		receipts := []receipt{prepare(t, out, "a:1", "b:2", "a:3", "a:4"), prepare(t, out, "c:5")}
		system.left.Store(changes)
		out.system = system
		crashed = errors.Is(out.commit(t.Context(), whole, receipts), errCrash)
		if rows := visibleRows(t, dir); slices.Contains(rows, "old") && len(slices.Compact(rows)) > 1 {
			t.Fatalf("after %d changes, old and new rows are seen together: %q", changes, rows)
		}
		out.system = local{}
		filetest.Same(t, nil, errors.Join(out.commit(t.Context(), whole, receipts), out.discard(t.Context(), "run")))
		filetest.Same(t, map[string][]string{"k=a": {"a:1", "a:3", "a:4"}, "k=b": {"b:2"}, "k=c": {"c:5"}}, rowsByFolder(t, dir))
		if entries, _ := os.ReadDir(dir); !crashed && len(entries) != 4 {
			t.Errorf("more than three partitions and a marker are left: %v", entries)
		}
	}
}

func TestAnUnfinishedCommitLeavesNothingInOtherPartitions(t *testing.T) {
	for changes, crashed := int64(0), true; crashed; changes++ {
		dir := t.TempDir()
		// The output that repeats the commit has listed the folder before the crash.
		out, other, system := partitioned(dir, false, 0), partitioned(dir, false, 0), new(crashing)
		_, err := other.earlierShards(t.Context(), interval)
		filetest.Same(t, nil, err)
		first := prepare(t, out, "a:1", "b:2")
		system.left.Store(changes)
		out.system = system
		crashed = errors.Is(out.commit(t.Context(), interval, []receipt{first}), errCrash)
		filetest.Same(t, nil, other.commit(t.Context(), interval, []receipt{prepare(t, other, "c:1", "c:2")}))
		filetest.Same(t, map[string][]string{"k=c": {"c:1", "c:2"}}, rowsByFolder(t, dir))
	}
}

func TestFoldersThatAreOneAreRefused(t *testing.T) {
	dir := t.TempDir()
	filetest.Save(t, dir, "k=A/other", "")
	if _, err := os.Stat(dir + "/k=a"); err != nil {
		filetest.Link(t, "k=A", dir+"/k=a")
	}
	out := partitioned(dir, true, 0)
	filetest.Says(t, out.commit(t.Context(), whole, []receipt{prepare(t, out, "a:1", "A:2")}), "are one folder")
}
