package checkpoint

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/penstock-go/penstock/sdk/driver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testDir = "/jobs/one"

var testSpaces = []uint32{0, 1, 256, math.MaxUint32}

// small has chunks of 64 KB and memtables of 256 KB.
func small(disk vfs.FS) Options { return Options{FS: disk, MemoryBytes: 1} }

type place struct {
	space uint32
	key   string
}

type held struct {
	hash  uint32
	value string
}

// state is the model of a store.
type state struct {
	manifest string
	entries  map[place]held
}

func (s state) equal(other state) bool {
	return s.manifest == other.manifest && maps.Equal(s.entries, other.entries)
}

func (s state) String() string { return fmt.Sprintf("%q with %d entries", s.manifest, len(s.entries)) }

type put struct {
	space uint32
	entry driver.Entry
}

// round is one commit and the state after it.
type round struct {
	changes [][]put
	drop    []uint32
	after   state
}

// script returns a round for each number of puts. A put has 1 KB on average.
func script(seed uint64, sizes ...int) []round {
	source := rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)})
	random := rand.New(source)
	anySpace := func() uint32 { return testSpaces[random.IntN(len(testSpaces))] }
	var rounds []round
	entries := map[place]held{}
	for i, size := range sizes {
		r := round{changes: make([][]put, 1+random.IntN(3))}
		for n := range size {
			p := put{anySpace(), driver.Entry{Hash: random.Uint32(), Key: bytes.TrimLeft([]byte{byte(random.IntN(8)), byte(random.IntN(8))}, "\x00")}}
			at := place{p.space, string(p.entry.Key)}
			delete(entries, at)
			if random.IntN(4) > 0 {
				p.entry.Value = make([]byte, 1+random.IntN(2700))
				_, _ = source.Read(p.entry.Value)
				entries[at] = held{p.entry.Hash, string(p.entry.Value)}
			}
			writer := n * len(r.changes) / size
			r.changes[writer] = append(r.changes[writer], p)
		}
		if random.IntN(3) == 0 {
			r.drop = []uint32{anySpace()}
			maps.DeleteFunc(entries, func(at place, _ held) bool { return at.space == r.drop[0] })
		}
		r.after = state{fmt.Sprintf("commit %d of script %d", i+1, seed), maps.Clone(entries)}
		rounds = append(rounds, r)
	}
	return rounds
}

func (r round) prepare(s *Store) ([]*Changes, error) {
	var all []*Changes
	for _, puts := range r.changes {
		changes := s.NewChanges()
		for _, p := range puts {
			if err := changes.Put(p.space, p.entry); err != nil {
				return nil, err
			}
		}
		all = append(all, changes)
	}
	return all, nil
}

func (r round) commit(s *Store) error {
	changes, err := r.prepare(s)
	if err != nil {
		return err
	}
	return s.Commit([]byte(r.after.manifest), changes, r.drop)
}

func contents(s *Store) (state, error) {
	got := state{string(s.Manifest()), map[place]held{}}
	for _, space := range testSpaces {
		var keys []string
		err := s.Scan(space, func(e driver.Entry) error {
			keys = append(keys, string(e.Key))
			got.entries[place{space, string(e.Key)}] = held{e.Hash, string(e.Value)}
			return nil
		})
		if err != nil {
			return got, err
		}
		if !slices.IsSorted(keys) {
			return got, errors.New("the keys are out of order")
		}
	}
	return got, nil
}

// load opens the folder, reads it and closes it.
func load(disk vfs.FS) (state, error) {
	s, err := Open(testDir, small(disk))
	if err != nil {
		return state{}, err
	}
	got, err := contents(s)
	return got, cmp.Or(err, s.Close())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, opts Options) *Store {
	t.Helper()
	s, err := Open(dir, opts)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func filled(t testing.TB, disk vfs.FS, rounds []round) *Store {
	t.Helper()
	s := open(t, testDir, small(disk))
	for _, r := range rounds {
		check(t, r.commit(s))
	}
	return s
}

func wantState(t testing.TB, s *Store, want state) {
	t.Helper()
	got, err := contents(s)
	check(t, err)
	if !got.equal(want) {
		t.Fatalf("the store holds %v, want %v", got, want)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func readFile(t testing.TB, disk vfs.FS, path string) []byte {
	t.Helper()
	file, err := disk.Open(path)
	check(t, err)
	data, err := io.ReadAll(file)
	check(t, errors.Join(err, file.Close()))
	return data
}

func writeFile(t testing.TB, disk vfs.FS, path string, data []byte) {
	t.Helper()
	check(t, disk.MkdirAll(disk.PathDir(path), 0o700))
	file, err := disk.Create(path, vfs.WriteCategoryUnspecified)
	check(t, err)
	_, err = file.Write(bytes.Clone(data))
	check(t, errors.Join(err, file.Close()))
}

// filesUnder returns the contents of the files in a folder and its sub-folders, by path.
func filesUnder(t testing.TB, disk vfs.FS, dir string) map[string][]byte {
	t.Helper()
	names, err := disk.List(dir)
	check(t, err)
	files := map[string][]byte{}
	for _, name := range names {
		path := disk.PathJoin(dir, name)
		info, err := disk.Stat(path)
		check(t, err)
		if info.IsDir() {
			maps.Copy(files, filesUnder(t, disk, path))
		} else {
			files[path] = readFile(t, disk, path)
		}
	}
	return files
}

func diskWith(t testing.TB, files map[string][]byte) vfs.FS {
	disk := vfs.NewMem()
	for path, data := range files {
		writeFile(t, disk, path, data)
	}
	return disk
}

func unedited(manifest []byte) ([]byte, error) { return manifest, nil }
