package parquetio

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/format"
)

// repetitive returns literals and copies of all lengths and offsets.
func repetitive(r *rand.Rand, size int) (data []byte) {
	for len(data) < size {
		length := 1 + r.IntN(1<<r.IntN(9))
		if len(data) == 0 || r.IntN(3) == 0 {
			for range length {
				data = append(data, byte(r.Uint32()))
			}
			continue
		}
		offset := 1 + r.IntN(min(len(data), 1<<r.IntN(18)))
		for range length {
			data = append(data, data[len(data)-offset])
		}
	}
	return data
}

// agreesWithLibrary also checks that no byte around the page is written.
func agreesWithLibrary(t *testing.T, stored []byte) {
	size, n := binary.Uvarint(stored)
	if n <= 0 || n > binary.MaxVarintLen32 || size > 1<<20 {
		return
	}
	const margin = 128
	around := make([]byte, margin+size+margin)
	got := around[margin:][:size]
	err := expandSnappy(got, stored[n:])
	want, refusal := snappy.DecodeStrict(nil, stored)
	switch {
	case (err == nil) != (refusal == nil), err == nil && !bytes.Equal(got, want):
		t.Fatalf("%x gives %x and %v, and not %x and %v", stored, got, err, want, refusal)
	case bytes.Count(around[:margin], []byte{0})+bytes.Count(around[margin+size:], []byte{0}) < 2*margin:
		t.Fatalf("%x is written outside its page", stored)
	}
}

func TestSnappyAgreesWithTheLibrary(t *testing.T) {
	if expandSnappy(nil, make([]byte, 1000)) == nil {
		t.Error("literals have fitted an empty page")
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		data := repetitive(r, 1<<r.IntN(18))
		stored, plain := snappy.Encode(nil, data), make([]byte, len(data))
		must(t, decompress(format.Snappy, plain, stored))
		if !bytes.Equal(data, plain) {
			t.Fatalf("%x gives %x", stored, plain)
		}
		for range 3 {
			stored[r.IntN(len(stored))] = byte(r.Uint32())
			agreesWithLibrary(t, stored)
			agreesWithLibrary(t, stored[:r.IntN(len(stored))])
		}
	}
}

func FuzzSnappyAgreesWithTheLibrary(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(snappy.Encode(nil, repetitive(rand.New(rand.NewPCG(seed, 0)), 600)))
	}
	f.Fuzz(agreesWithLibrary)
}
