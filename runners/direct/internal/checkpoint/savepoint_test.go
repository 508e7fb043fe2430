package checkpoint

import (
	"bytes"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/penstock-go/penstock/sdk/driver"
)

func TestASavepointMovesTheLastCommit(t *testing.T) {
	dir, r := t.TempDir(), script(1, 500)[0]
	path := filepath.Join(dir, "saved")
	from, to := open(t, filepath.Join(dir, "from"), small(nil)), open(t, filepath.Join(dir, "to"), small(nil))
	wantError(t, from.Export(path), "no checkpoint")
	check(t, r.commit(from))
	wantError(t, from.Export(filepath.Join(dir, "missing", "saved")), "cannot write the savepoint")
	wantError(t, from.Export(filepath.Join(dir, "from", "saved")), "outside the checkpoint folder")
	wantError(t, to.Import(path, unedited), path, "does not exist")
	check(t, from.Export(path))
	wantError(t, from.Export(path), path, "already exists")
	wantError(t, from.Import(path, unedited), "holds a checkpoint already")
	wantError(t, to.Import(filepath.Join(dir, "from", headName), unedited), "not a savepoint")

	unfit := errors.New("unfit")
	if err := to.Import(path, func([]byte) ([]byte, error) { return nil, unfit }); !errors.Is(err, unfit) || errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v, want the error of edit", err)
	}
	check(t, to.Import(path, func(manifest []byte) ([]byte, error) { return append(manifest, '!'), nil }))
	wantState(t, to, state{r.after.manifest + "!", r.after.entries})
}

func TestADamagedSavepointImportsNothing(t *testing.T) {
	disk := vfs.NewMem()
	check(t, filled(t, disk, script(1, 500)).Export("/saved"))
	sound, s := readFile(t, disk, "/saved"), open(t, "/new", small(disk))
	for harm, data := range harms(sound, 60, rand.New(rand.NewPCG(1, 0))) {
		writeFile(t, disk, "/saved", data)
		if err := s.Import("/saved", unedited); !errors.Is(err, ErrDamaged) {
			t.Fatalf("%s: %v", harm, err)
		}
	}
	writeFile(t, disk, "/saved", append(sound, 0))
	wantError(t, s.Import("/saved", unedited), "damaged")
	wantState(t, s, state{})
	if left := filesUnder(t, disk, s.path(stagedName)); len(left) > 0 {
		t.Fatalf("%d chunks are left", len(left))
	}
}

func TestASavepointHasTheDocumentedBytes(t *testing.T) {
	var want, summed []byte
	for _, part := range []string{
		"PENSSAVE\x00\x00\x00\x01",
		"\x00\x00\x00\x00\x00\x00\x00\x02", "hi",
		"\x00\x00\x00\x00\x00\x00\x00\x0e", "\x00\x00\x00\x07" + "\x01k" + "\x03\x00\x00\x01\x02val",
		"\xff\xff\xff\xff\xff\xff\xff\xff",
	} {
		summed = append(summed, part...)
		want = bigEndian.AppendUint32(append(want, part...), crc32.Checksum(summed, crc32.MakeTable(crc32.Castagnoli)))
	}
	disk := vfs.NewMem()
	r := round{changes: [][]put{{{7, driver.Entry{Hash: 0x102, Key: []byte("k"), Value: []byte("val")}}}}, after: state{manifest: "hi"}}
	check(t, filled(t, disk, []round{r}).Export("/saved"))
	if got := readFile(t, disk, "/saved"); !bytes.Equal(got, want) {
		t.Fatalf("got  %x\nwant %x", got, want)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add(appendRecord(appendRecord(nil, 1, driver.Entry{Key: []byte("k")}), 2, driver.Entry{Hash: 3, Value: []byte("v")}))
	f.Add((&plan{chunks: []chunkID{1, 2}, drop: []uint32{3}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := decodePlan(data); err == nil && !bytes.Equal(p.encode(), data) {
			t.Fatalf("the plan %x came back as %x", data, p.encode())
		}
		rewrite := func(records []byte) (out []byte, err error) {
			err = eachRecord(records, func(space uint32, e driver.Entry) error {
				out = appendRecord(out, space, e)
				return nil
			})
			return out, err
		}
		once, _ := rewrite(data)
		if twice, err := rewrite(once); err != nil || !bytes.Equal(once, twice) {
			t.Fatalf("the records %x came back as %x, %v", once, twice, err)
		}
	})
}
