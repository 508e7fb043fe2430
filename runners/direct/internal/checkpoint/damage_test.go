package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// harms yields a file cut short, with a bit flipped and with a stretch zeroed, at so many places.
// Half of them are near the end, where the footers and the last records are.
func harms(data []byte, places int, random *rand.Rand) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for i := range min(places, len(data)) {
			at := random.IntN(len(data))
			if i%2 == 1 {
				at = len(data) - 1 - at%200
			} else if i == 0 {
				at = 0
			}
			flipped, zeroed := bytes.Clone(data), bytes.Clone(data)
			flipped[at] ^= 1 << random.IntN(8)
			clear(zeroed[at:min(at+512, len(data))])
			if !yield(fmt.Sprint("cut at ", at), data[:at]) || !yield(fmt.Sprint("flipped at ", at), flipped) ||
				!yield(fmt.Sprint("zeroed at ", at), zeroed) {
				return
			}
		}
	}
}

func TestDamageGivesTheLastCommitOrAnError(t *testing.T) {
	t.Parallel()
	for seed, sizes := range [][]int{{5, 5, 5}, {150, 50, 50, 50, 5}, {400, 5, 400, 300, 20, 5}} {
		disk, rounds := vfs.NewMem(), script(uint64(seed), sizes...)
		check(t, filled(t, disk, rounds[:seed]).Close())
		check(t, filled(t, disk, rounds[seed:]).Close())
		sound, want := filesUnder(t, disk, testDir), rounds[len(rounds)-1].after
		try := func(harm string, files map[string][]byte) {
			disk := diskWith(t, files)
			for range 2 { // the first attempt must not hide the damage from the second
				got, err := load(disk)
				if err == nil && !got.equal(want) {
					t.Fatalf("%s: got %v, want %v", harm, got, want)
				}
				if err != nil && (!errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "restore the folder")) {
					t.Fatalf("%s: %v", harm, err)
				}
			}
		}
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		for _, path := range slices.Sorted(maps.Keys(sound)) {
			files := maps.Clone(sound)
			delete(files, path)
			try(path+" removed", files)
			for harm, data := range harms(sound[path], 8, random) {
				files[path] = data
				try(path+" "+harm, files)
			}
		}
		maps.DeleteFunc(sound, func(path string, _ []byte) bool { return strings.Contains(path, databaseName) })
		try("the database removed", sound)
	}
}

func TestALostStretchOfBatchesShows(t *testing.T) {
	for lost := range uint64(2) {
		disk := vfs.NewMem()
		s := filled(t, disk, script(1, 5, 5)[:lost])
		s.lastBatch += 2
		check(t, errors.Join(s.Commit(nil, nil, nil), s.Close()))
		_, err := load(disk)
		wantError(t, err, "damaged", "are lost")
	}
}

func TestADamagedFolderIsNotChanged(t *testing.T) {
	disk, rounds := vfs.NewMem(), script(1, 400, 400, 5)
	check(t, filled(t, disk, rounds).Close())
	described, err := pebble.Peek(testDir+"/"+databaseName, disk)
	check(t, err)
	manifest := readFile(t, disk, described.ManifestFilename)
	writeFile(t, disk, described.ManifestFilename, manifest[:60])
	_, err = load(disk)
	wantError(t, err, "damaged")

	writeFile(t, disk, described.ManifestFilename, manifest)
	wantState(t, open(t, testDir, small(disk)), rounds[2].after)
}

func TestADamagedChunkIsNotApplied(t *testing.T) {
	disk := vfs.NewMem()
	s := filled(t, disk, nil)
	changes, err := script(1, 300)[0].prepare(s)
	check(t, err)
	path := s.chunkPath(changes[0].chunks[0])
	writeFile(t, disk, path, readFile(t, disk, path)[:100])
	wantError(t, s.Commit(nil, changes, nil), "damaged", "cut short")
	wantError(t, s.Close(), "damaged")
	_, err = load(disk)
	wantError(t, err, "damaged", "cut short")
}
