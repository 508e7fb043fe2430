package scratch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/penstock-go/penstock/internal/engine/memspill"
	"github.com/penstock-go/penstock/sdk/driver"
)

func newMap(t testing.TB, spill driver.Spill) driver.DiskMap {
	t.Helper()
	m, err := spill.NewMap()
	check(t, err)
	return m
}

// trace runs random operations on a map, and returns what the reads gave.
func trace(t *testing.T, m driver.DiskMap, seed uint64) (reads []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	key := func() []byte {
		key := make([]byte, random.IntN(6))
		for i := range key {
			key[i] = "\x00\x01ab\xff"[random.IntN(5)]
		}
		return key
	}
	for range 10_000 {
		first, end := key(), key()
		switch n := random.IntN(200); {
		case n < 120:
			value := bytes.Repeat(end, random.IntN(300))
			check(t, m.Set(first, value))
			clear(value)
		case n < 140:
			check(t, m.Delete(first))
		case n < 142:
			check(t, m.DeleteRange(first, end))
		case n < 145:
			check(t, m.DeleteRange(first, append(first, end...)))
		case n < 155:
			left := random.IntN(40)
			check(t, m.Scan(first, end, func(key, value []byte) bool {
				reads = append(reads, string(key), string(value))
				left--
				return left > 0
			}))
		default:
			value, found, err := m.Get(end, first)
			check(t, err)
			reads = append(reads, string(value), fmt.Sprint(found))
		}
		clear(first)
		clear(end)
	}
	return reads
}

func TestMapsAgreeWithTheModel(t *testing.T) {
	s := newSpace(t, t.TempDir())
	s.maps = 125 // the prefix grows by a byte among these maps
	for seed := range uint64(5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			if !slices.Equal(trace(t, newMap(t, s), seed), trace(t, newMap(t, memspill.New(1)), seed)) {
				t.Fatal("the reads differ")
			}
		})
	}
}

func TestAFullDiskIsAnError(t *testing.T) {
	for room := int64(0); room < 100; room += 1 + room/8 {
		dir := t.TempDir()
		s := newSpace(t, dir)
		var writes atomic.Int64
		s.disk = errorfs.Wrap(s.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && writes.Add(1) > room {
				return syscall.ENOSPC
			}
			return nil
		}))
		m, err := s.NewMap()
		for value := make([]byte, 1000); err == nil; {
			err = m.Set(binary.AppendUvarint(nil, rand.Uint64()), value)
		}
		wantError(t, err, dir, "--temp_dir", syscall.ENOSPC.Error())
		check(t, s.Close())
		wantEntries(t, dir, 0)
	}
}

const scatter = 0x9e3779b97f4a7c15

// benchmarkMap is a map under a limit of 512 MB, and a function that makes keys in a buffer of its own.
func benchmarkMap(b *testing.B) (driver.DiskMap, func(uint64) []byte) {
	s := New(b.TempDir(), 512<<20)
	b.Cleanup(func() { check(b, s.Close()) })
	key := make([]byte, 8)
	return newMap(b, s), func(n uint64) []byte { return binary.BigEndian.AppendUint64(key[:0], n) }
}

// An operation is a key. Run it with -benchtime 20000000x.
func BenchmarkMissesThenABurstOfWrites(b *testing.B) {
	const burst = 1_000_000
	m, key := benchmarkMap(b)
	value := make([]byte, 16)
	for n := uint64(0); b.Loop(); n++ {
		if _, found, err := m.Get(nil, key(n*scatter)); found || err != nil {
			b.Fatal(found, err)
		}
		if (n+1)%burst != 0 {
			continue
		}
		for i := n + 1 - burst; i <= n; i++ {
			if err := m.Set(key(i*scatter), value); err != nil {
				b.Fatal(err)
			}
		}
	}
}

// An operation reads and rewrites one of five million keys.
func BenchmarkUpdates(b *testing.B) {
	const keys = 5_000_000
	m, key := benchmarkMap(b)
	value := make([]byte, 16)
	for n := range uint64(keys) {
		check(b, m.Set(key(n*scatter), value))
	}
	for b.Loop() {
		at := key(rand.Uint64N(keys) * scatter)
		if _, found, err := m.Get(value[:0], at); !found || err != nil {
			b.Fatal(found, err)
		}
		check(b, m.Set(at, value))
	}
}

// An operation adds ten entries to a queue of a million, and reads and deletes the first ten.
func BenchmarkQueue(b *testing.B) {
	for _, fromStart := range []bool{false, true} {
		b.Run(fmt.Sprint("deleteFromStart=", fromStart), func(b *testing.B) {
			m, key := benchmarkMap(b)
			var head, tail uint64
			push := func(count int) {
				for range count {
					check(b, m.Set(key(tail), make([]byte, 16)))
					tail++
				}
			}
			push(1_000_000)
			for b.Loop() {
				push(10)
				first := bytes.Clone(key(head))
				check(b, m.Scan(first, []byte{0xff}, func(_, _ []byte) bool { head++; return head%10 != 0 }))
				if fromStart {
					first = nil
				}
				check(b, m.DeleteRange(first, key(head)))
			}
		})
	}
}
