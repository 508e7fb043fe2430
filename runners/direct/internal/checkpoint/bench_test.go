package checkpoint

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/penstock-go/penstock/sdk/driver"
)

func commitKeys(b *testing.B, s *Store, count int, key func(i int) uint64) {
	changes := s.NewChanges()
	var data []byte
	for i := range count {
		scattered := key(i) * 0x9e3779b97f4a7c15
		data = bigEndian.AppendUint64(bigEndian.AppendUint64(data[:0], scattered), rand.Uint64())
		if err := changes.Put(0, driver.Entry{Hash: uint32(scattered), Key: data[:8], Value: data}); err != nil {
			b.Fatal(err)
		}
	}
	check(b, s.Commit(nil, []*Changes{changes}, nil))
}

func withKeys(b *testing.B, dir string, count int) *Store {
	s := open(b, dir, Options{})
	commitKeys(b, s, count, func(i int) uint64 { return uint64(i) })
	return s
}

func BenchmarkCommitTenThousandChanges(b *testing.B) {
	for _, keys := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			s := withKeys(b, b.TempDir(), keys)
			for b.Loop() {
				commitKeys(b, s, 10_000, func(int) uint64 { return rand.Uint64N(uint64(keys)) })
			}
		})
	}
}

func BenchmarkCommitAMillion(b *testing.B) {
	for b.Loop() {
		check(b, withKeys(b, b.TempDir(), 1_000_000).Close())
	}
}

func BenchmarkOpenAndScanAMillion(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		b.StopTimer()
		check(b, withKeys(b, dir, 1_000_000).Close())
		b.StartTimer()
		s := open(b, dir, Options{})
		scanAMillion(b, s)
		check(b, s.Close())
	}
}

func BenchmarkScanAMillion(b *testing.B) {
	s := withKeys(b, b.TempDir(), 1_000_000)
	for b.Loop() {
		scanAMillion(b, s)
	}
}

func scanAMillion(b *testing.B, s *Store) {
	entries := 0
	check(b, s.Scan(0, func(driver.Entry) error { entries++; return nil }))
	if entries != 1_000_000 {
		b.Fatalf("scanned %d entries", entries)
	}
}
