package hashed

import (
	"iter"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/sql/vector"
)

// A key's partition is the first bits of its hash. That is part of the format of checkpoints.
const (
	partitionBits = 7
	partitions    = 1 << partitionBits
)

// sorter orders rows by partition, for one task.
type sorter struct {
	keys   []*vector.Vector
	hashes []uint64
	// order has the rows' numbers, and ends says where each partition's end there.
	order []int32
	ends  [partitions]int
}

// sort returns the rows of a block in the order of their partitions, in memory of their own.
func (s *sorter) sort(b *block, keys []int) block {
	s.keys, s.order = b.vectors(s.keys, keys), vector.Resize(s.order, b.Rows)
	for i := range s.order {
		s.order[i] = int32(i)
	}
	s.hashes = hashKeys(s.hashes, s.keys, s.order, 0)
	var counts [partitions]int
	for _, hash := range s.hashes {
		counts[hash>>(64-partitionBits)]++
	}
	s.ends[0] = 0
	for key := 1; key < partitions; key++ {
		s.ends[key] = s.ends[key-1] + counts[key-1]
	}
	for i, hash := range s.hashes {
		end := &s.ends[hash>>(64-partitionBits)]
		s.order[*end] = int32(i)
		*end++
	}
	sorted := b.gather(s.order)
	for _, c := range sorted.Columns {
		vector.CopyTexts(c.Texts)
	}
	return sorted
}

// each visits the partitions that have sorted rows.
func (s *sorter) each(visit func(key int32, start, end int)) {
	start := 0
	for key, end := range s.ends {
		if end > start {
			visit(int32(key), start, end)
		}
		start = end
	}
}

// each yields the elements of a partition, in the same order each time. Each pointer is valid until the next.
func each[T any](elements *op.Values) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		elements.Each(func(value mem.Pointer) bool { return yield((*T)(value)) })
	}
}
