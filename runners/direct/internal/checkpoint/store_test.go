package checkpoint

import (
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/penstock-go/penstock/sdk/driver"
)

func TestAgreesWithAMap(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes := make([]int, 12)
		for i := range sizes {
			sizes[i] = random.IntN(1 << random.IntN(11))
		}
		disk := vfs.NewMem()
		s := open(t, testDir, small(disk))
		if s.Manifest() != nil {
			t.Fatal("a new store has a manifest")
		}
		for _, r := range script(seed, sizes...) {
			check(t, r.commit(s))
			if random.IntN(3) == 0 {
				check(t, s.Close())
				s = open(t, testDir, small(disk))
			}
			wantState(t, s, r.after)
		}
	}
}

func TestAnEmptyManifestIsACommit(t *testing.T) {
	disk := vfs.NewMem()
	s := open(t, testDir, small(disk))
	check(t, s.Commit(nil, nil, nil))
	before := s.Manifest()
	check(t, s.Close())
	if before == nil || open(t, testDir, small(disk)).Manifest() == nil {
		t.Fatal("Manifest says that there was no commit")
	}
}

func TestPutsAndScansRunBesideCommits(t *testing.T) {
	rounds := script(1, 300, 300, 300, 300, 300, 300)
	s := open(t, t.TempDir(), small(nil))
	changes, err := rounds[0].prepare(s)
	check(t, err)
	for i, r := range rounds[:len(rounds)-1] {
		var group errgroup.Group
		ready := changes
		group.Go(func() error { return s.Commit([]byte(r.after.manifest), ready, r.drop) })
		group.Go(func() (err error) { changes, err = rounds[i+1].prepare(s); return err })
		group.Go(func() error { _, err := contents(s); return err })
		check(t, group.Wait())
		wantState(t, s, r.after)
	}
}

func TestChunksThatWereNotCommittedVanish(t *testing.T) {
	disk, rounds := vfs.NewMem(), script(2, 300, 300)
	s := filled(t, disk, rounds[:1])
	staged := func() int { return len(filesUnder(t, disk, s.path(stagedName))) }
	if staged() > 0 {
		t.Fatal("a commit left its chunks")
	}
	_, err := rounds[1].prepare(s)
	check(t, errors.Join(err, s.Close()))
	if staged() == 0 {
		t.Fatal("nothing was staged")
	}
	wantState(t, open(t, testDir, small(disk)), rounds[0].after)
	if staged() > 0 {
		t.Fatal("Open left the chunks")
	}
}

func TestAnErrorOfVisitEndsOnlyTheScan(t *testing.T) {
	rounds := script(3, 50)
	s := filled(t, vfs.NewMem(), rounds)
	enough, visits := errors.New("enough"), 0
	err := s.Scan(1, func(driver.Entry) error { visits++; return enough })
	if !errors.Is(err, enough) || errors.Is(err, ErrDamaged) || visits != 1 {
		t.Fatalf("got %v after %d visits", err, visits)
	}
	wantState(t, s, rounds[0].after)
}

func TestOneStoreAtATime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	s := open(t, dir, Options{})
	_, err := Open(dir+string(filepath.Separator)+".", Options{})
	wantError(t, err, dir, "in use by another job")
	check(t, s.Close())
	check(t, s.Close())
	wantError(t, s.Commit(nil, nil, nil), "closed")
	open(t, dir, Options{})
}

func TestAForeignFolderIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o600))
	_, err := Open(dir, Options{})
	wantError(t, err, dir, "notes.txt", "a folder of its own")
	if files := filesUnder(t, vfs.Default, dir); len(files) != 1 {
		t.Fatalf("the folder has %d files", len(files))
	}
	_, err = Open(filepath.Join(dir, "notes.txt"), Options{})
	wantError(t, err, "notes.txt", "cannot read or write")

	open(t, testDir, small(diskWith(t, map[string][]byte{testDir + "/.DS_Store": nil, testDir + "/lost+found/1": nil})))
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	newer := func(magic string) []byte {
		header := bigEndian.AppendUint32([]byte(magic), 2)
		return bigEndian.AppendUint32(header, crc32.Checksum(header, castagnoli))
	}
	disk := diskWith(t, map[string][]byte{testDir + "/HEAD": newer(headMagic), "/saved": newer(savepointMagic)})
	_, err := load(disk)
	wantError(t, err, "format version 2", "reads version 1")
	writeFile(t, disk, testDir+"/new in version 2", nil)
	_, err = load(disk)
	wantError(t, err, "format version 2")
	wantError(t, open(t, "/other", small(disk)).Import("/saved", unedited), "/saved", "format version 2")
}

func TestPebblesFormatIsTheDocumentedOne(t *testing.T) {
	disk := vfs.NewMem()
	s := filled(t, disk, nil)
	described, err := pebble.Peek(s.path(databaseName), disk)
	check(t, err)
	if described.FormatMajorVersion != 24 {
		t.Fatalf("the format major version is %d", described.FormatMajorVersion)
	}
}

func TestDiskUseStaysFlat(t *testing.T) {
	const rounds, keys = 600, 100
	value := make([]byte, 1000)
	churns := map[string]func(c *Changes, round, key uint32) (drop []uint32, err error){
		"a queue": func(c *Changes, round, key uint32) ([]uint32, error) {
			at := func(round uint32) []byte { return bigEndian.AppendUint32(nil, round*keys+key) }
			return nil, errors.Join(c.Put(0, driver.Entry{Key: at(round + 5), Value: value}), c.Put(0, driver.Entry{Key: at(round)}))
		},
		"new spaces": func(c *Changes, round, key uint32) ([]uint32, error) {
			return []uint32{round}, c.Put(round+5, driver.Entry{Key: []byte{byte(key)}, Value: value})
		},
	}
	for name, churn := range churns {
		t.Run(name, func(t *testing.T) {
			disk, source := vfs.NewMem(), rand.NewChaCha8([32]byte{})
			s := open(t, testDir, small(disk))
			for round := range uint32(rounds) {
				changes := s.NewChanges()
				var drop []uint32
				for key := range uint32(keys) {
					_, err := source.Read(value)
					check(t, err)
					drop, err = churn(changes, round, key)
					check(t, err)
				}
				check(t, s.Commit(nil, []*Changes{changes}, drop))
			}
			check(t, s.Close())
			used := 0
			for _, data := range filesUnder(t, disk, testDir) {
				used += len(data)
			}
			if written := rounds * keys * len(value); used > written/5 {
				t.Fatalf("%d bytes on the disk after %d were written and nearly all deleted", used, written)
			}
		})
	}
}
