// Package rowlog keeps the rows that two tables append, by key, in memory that has no pointers. Keys and rows are strings.
//
// A [Log] writes each row after the last one, with its key and a link to the previous row of that key and side. A hash table
// has the latest row of each side. So adding a row costs one cache miss and no allocation, and the collector has nothing to scan.
// The table tells keys apart only by their hashes, and a reader passes over the rows of any other key that shares a chain.
//
// Equal rows are not merged, and removed ones keep their room. [Log.Wasteful] tells the owner when to stop using the log for that.
package rowlog

import (
	"encoding/binary"
	"hash/maphash"
	"iter"
	"math/bits"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

const (
	// A link is the number of a chunk above a record's offset there, in units of alignment.
	alignment  = 4
	offsetBits = 18
	maxChunks  = 1 << (32 - offsetBits)
	// Chunks double in size from minChunk to maxChunk.
	minChunk, maxChunk = 1 << 12, alignment << offsetBits
	// maxRecord bounds the room that is lost at the end of a chunk.
	maxRecord = maxChunk / 16

	// Chunk 0 is empty, so no link to a record is one of these. A chain is unused until its side has had the key, and then ends.
	unused, end = 0, 1

	// A record is a link, a byte for its side, varints for its weight and two lengths, the key and the row.
	sideAt    = 4
	maxHeader = sideAt + 1 + 3*binary.MaxVarintLen64
	removed   = 2
)

// Log is for one goroutine. The strings that it returns never change, and each keeps a chunk alive.
type Log struct {
	seed maphash.Seed
	// Probing is linear. A bucket whose hash is 0 is free.
	buckets    []bucket
	keys, rows int
	chunks     [][]byte
	// written and freed count the bytes of all records and of the removed ones.
	written, freed int
	distinct       sample

	// recent is the key that was placed last, unless recentAt is negative.
	recent   string
	recentAt Place
}

type bucket struct {
	hash   uint32
	chains [2]uint32
}

// Place is that of a key in the hash table. It is valid until the next call that returns one.
type Place int32

// Row is a row of side 0 or 1.
type Row struct {
	Key, Value string
	Side       int
	Weight     int64
}

// New returns an empty log.
func New() *Log {
	return &Log{seed: maphash.MakeSeed(), buckets: make([]bucket, 8), chunks: [][]byte{nil}, recentAt: -1}
}

// Size returns the number of rows, and about that of the keys that have been placed.
func (l *Log) Size() (keys, rows int) { return l.keys, l.rows }

// Wasteful reports that over half of the log is rows that have been removed or that repeat others.
func (l *Log) Wasteful() bool { return l.written > 2*(l.distinct.bytes()-l.freed)+maxChunk }

func (l *Log) hash(key string) uint32 { return max(uint32(maphash.String(l.seed, key)), 1) }

// home grows with the hash, so that a larger table is filled in order.
func (l *Log) home(hash uint32) int { return int(uint64(hash) * uint64(len(l.buckets)) >> 32) }

// find returns the bucket that has a hash, or the free one where it belongs.
func (l *Log) find(hash uint32) Place {
	at := l.home(hash)
	for l.buckets[at].hash != hash && l.buckets[at].hash != 0 {
		at = (at + 1) & (len(l.buckets) - 1)
	}
	return Place(at)
}

func (l *Log) claim(hash uint32) Place {
	at := l.find(hash)
	if l.buckets[at].hash == 0 {
		l.buckets[at].hash = hash
		l.keys++
	}
	return at
}

// reserve makes room for n more keys.
func (l *Log) reserve(n int) {
	if l.keys+n <= len(l.buckets)/4*3 {
		return
	}
	old := l.buckets
	l.buckets, l.recentAt = make([]bucket, 1<<bits.Len(uint((l.keys+n)/3*4+4))), -1
	// A fresh page that is read before it is written faults twice.
	clear(l.buckets)
	for _, b := range old {
		if b.hash != 0 {
			l.buckets[l.find(b.hash)] = b
		}
	}
}

// Place returns the place of a key.
func (l *Log) Place(key string) Place {
	if l.recentAt < 0 || key != l.recent {
		l.reserve(1)
		l.recent, l.recentAt = key, l.claim(l.hash(key))
	}
	return l.recentAt
}

// Places is [Log.Place] for values that each start with a key. It returns the places in the memory of reuse.
func (l *Log) Places(reuse []Place, keys mem.View) []Place {
	const run = 64
	for {
		places, size := reuse[:0], 0
		for start := 0; start < keys.Len() && (start == 0 || len(l.buckets) == size); start += run {
			var room [run]uint32
			hashes := room[:min(run, keys.Len()-start)]
			l.reserve(len(hashes))
			if start == 0 {
				size = len(l.buckets)
			}
			for i := range hashes {
				hashes[i] = l.hash(*(*string)(keys.At(start + i)))
			}
			// These loads depend on nothing, so the processor waits for all their cache misses at once.
			var first [run]uint32
			for i, hash := range hashes {
				first[i] = l.buckets[l.home(hash)].hash
			}
			for i, hash := range hashes {
				if first[i] == hash {
					places = append(places, Place(l.home(hash)))
				} else {
					places = append(places, l.claim(hash))
				}
			}
		}
		// If the table has grown meanwhile, the places have moved.
		if len(l.buckets) == size || keys.Len() == 0 {
			return places
		}
		reuse = places
	}
}

// Mark notes that a side has a key, wherever it keeps the rows.
func (l *Log) Mark(at Place, side int) {
	chain := &l.buckets[at].chains[side]
	*chain = max(*chain, end)
}

// HasBoth is true if both sides have marked a key or added to it, and seldom otherwise.
func (l *Log) HasBoth(at Place) bool {
	return l.buckets[at].chains[0] != unused && l.buckets[at].chains[1] != unused
}

// Add adds copies of a row under the key that has a place. It reports false, and only marks the key, if the row is large or the log is full.
func (l *Log) Add(at Place, side int, key, row string, weight int64) bool {
	l.Mark(at, side)
	size, last := maxHeader+len(key)+len(row)+alignment, len(l.chunks)-1
	if size > maxRecord {
		return false
	}
	if cap(l.chunks[last])-len(l.chunks[last]) < size {
		if len(l.chunks) == maxChunks {
			return false
		}
		l.chunks = append(l.chunks, make([]byte, 0, min(max(2*cap(l.chunks[last]), minChunk, size), maxChunk)))
		last++
	}
	chunk, b := l.chunks[last], &l.buckets[at]
	start := len(chunk)
	chunk = append(binary.LittleEndian.AppendUint32(chunk, b.chains[side]), byte(side))
	chunk = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(chunk, uint64(weight)), uint64(len(key))), uint64(len(row)))
	chunk = append(append(chunk, key...), row...)
	l.chunks[last], b.chains[side] = chunk[:aligned(len(chunk))], uint32(last<<offsetBits|start/alignment)
	size = aligned(len(chunk)) - start
	l.rows, l.written = l.rows+1, l.written+size
	l.distinct.add(maphash.String(l.seed, row)^(uint64(b.hash)+uint64(side))*0x9e3779b97f4a7c15, size)
	return true
}

func aligned(n int) int { return (n + alignment - 1) &^ (alignment - 1) }

func (l *Log) record(link uint32) []byte {
	return l.chunks[link>>offsetBits][link&(1<<offsetBits-1)*alignment:]
}

// read returns the row of the record that some bytes start with, and the record's size.
func read(record []byte) (_ Row, size int) {
	var numbers [3]uint64
	size = sideAt + 1
	for i := range numbers {
		number, length := binary.Uvarint(record[size:])
		numbers[i], size = number, size+length
	}
	text := mem.Borrow(record[size : size+int(numbers[1]+numbers[2])])
	return Row{text[:numbers[1]], text[numbers[1]:], int(record[sideAt]), int64(numbers[0])}, aligned(size + len(text))
}

// Rows yields a side's rows of a key with their weights, the latest first.
func (l *Log) Rows(side int, key string) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for link := l.buckets[l.find(l.hash(key))].chains[side]; link > end; link = binary.LittleEndian.Uint32(l.record(link)) {
			if row, _ := read(l.record(link)); row.Key == key && !yield(row.Value, row.Weight) {
				return
			}
		}
	}
}

// Remove hands a side's rows of a key to take, which must not use the log.
func (l *Log) Remove(side int, key string, take func(row string, weight int64)) {
	chain := &l.buckets[l.find(l.hash(key))].chains[side]
	link := *chain
	*chain = min(link, end)
	for link > end {
		record := l.record(link)
		next := binary.LittleEndian.Uint32(record)
		if row, size := read(record); row.Key == key {
			record[sideAt], l.rows, l.freed = removed, l.rows-1, l.freed+size
			take(row.Value, row.Weight)
		} else {
			binary.LittleEndian.PutUint32(record, *chain)
			*chain = link
		}
		link = next
	}
}

// Drain yields all rows, and lets go of their memory as it goes on. The log cannot be used afterwards.
func (l *Log) Drain() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		l.buckets = nil
		for i, chunk := range l.chunks {
			for l.chunks[i] = nil; len(chunk) > 0; {
				row, size := read(chunk)
				if row.Side != removed && !yield(row) {
					return
				}
				chunk = chunk[size:]
			}
		}
	}
}
