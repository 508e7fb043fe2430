package files

import (
	"errors"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/sdk"
)

var interval = sdk.Part{Window: sdk.GlobalWindow(), Until: 1000}

// restored returns a stream's output that remembers nothing, as in a new process.
func restored(dir string) *output {
	return &output{WriteSettings: WriteSettings{Shards: 1, Suffix: ".txt"}, system: local{}, dir: dir, base: "out"}
}

// pieces prepares a piece for each letter, and returns what commits some of them.
func pieces(t *testing.T, dir, letters string) (commit func(out *output, letters string) error) {
	byLetter := map[rune]receipt{}
	for _, letter := range letters {
		_, receipts := prepared(t, dir, []string{string(letter)})
		byLetter[letter] = receipts[0]
	}
	return func(out *output, letters string) error {
		var receipts []receipt
		for _, letter := range letters {
			receipts = append(receipts, byLetter[letter])
		}
		return out.commit(t.Context(), interval, receipts)
	}
}

func TestAStreamsPartMayComeAgainWithOtherReceipts(t *testing.T) {
	dir := t.TempDir()
	commit := pieces(t, dir, "abcd")
	for _, letters := range []string{"ab", "a", "ac", "ac", "a", "acd"} {
		filetest.Same(t, nil, commit(restored(dir), letters))
	}
	filetest.Same(t, nil, restored(dir).discard(t.Context(), "run"))
	filetest.Same(t, map[string]string{
		"out-until-19700101T000001.000Z-00000-of-00001.txt":        "a\nb\n",
		"out-until-19700101T000001.000Z-extra1-00000-of-00001.txt": "c\n",
		"out-until-19700101T000001.000Z-extra2-00000-of-00001.txt": "d\n",
	}, filetest.Contents(t, dir))

	filetest.Same(t, nil, pieces(t, dir, "e")(restored(dir), "e"))
	filetest.Same(t, []string{"e"}, visibleRows(t, dir))
}

func TestTheSameRowsInOtherPiecesAreNotWrittenTwice(t *testing.T) {
	dir := t.TempDir()
	_, r := prepared(t, dir, []string{"a"}, []string{"b"}, []string{"b"})
	for _, receipts := range [][]receipt{{r[0], r[1]}, {r[0], r[2]}, {r[2]}} {
		filetest.Same(t, nil, restored(dir).commit(t.Context(), interval, receipts))
		filetest.Same(t, []string{"a", "b"}, visibleRows(t, dir))
	}
}

func TestAStreamLosesNoRowsToACrashAtAnyPoint(t *testing.T) {
	for changes, crashed := int64(0), true; crashed; changes++ {
		dir := t.TempDir()
		commit, out, system := pieces(t, dir, "abc"), restored(dir), new(crashing)
		system.left.Store(changes)
		out.system = system
		crashed = errors.Is(errors.Join(commit(out, "ab"), commit(out, "ac")), errCrash)
		filetest.Same(t, nil, commit(restored(dir), "ac"))
		// The runner replays b, so it may or may not be here.
		filetest.Same(t, []string{"a", "c"}, slices.DeleteFunc(visibleRows(t, dir), func(row string) bool { return row == "b" }))
	}
}

func TestAStreamsLostRowsStillFailItsCommit(t *testing.T) {
	dir := t.TempDir()
	commit := pieces(t, dir, "abc")
	filetest.Same(t, nil, commit(restored(dir), "ab"))
	out := restored(dir)
	filetest.Says(t, out.commit(t.Context(), interval, []receipt{{Piece: "lost", Chunks: []chunk{{Window: interval.Window, Length: 2}}}}), "are missing")
	filetest.Same(t, []string{"a", "b"}, visibleRows(t, dir))
	filetest.Same(t, nil, os.Remove(out.path(out.shardName(out.label(interval), 0, 1))))
	// A reader may have taken what was published, but nothing can be added to that.
	filetest.Same(t, nil, commit(out, "a"))
	filetest.Says(t, commit(out, "ac"), "are missing")
}

func TestOldManifestsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	out, start := restored(dir), time.Now()
	var names []string
	for i := range 4 {
		names = append(names, out.manifestName(sdk.Part{Window: sdk.GlobalWindow(), Until: sdk.Time(i)}))
		filetest.Save(t, dir, names[i], "{}")
		// The first is left by an earlier process.
		if i > 0 {
			filetest.Same(t, nil, out.expireManifests(t.Context(), names[i], start.Add(time.Duration(i)*manifestLife)))
		}
	}
	filetest.Same(t, names[2:], slices.Sorted(maps.Keys(filetest.Contents(t, dir))))
}
