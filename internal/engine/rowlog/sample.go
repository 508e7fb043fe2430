package rowlog

import (
	"maps"
	"math/bits"
)

// maxSample records estimate a sum to within about a tenth, if their sizes are alike.
const maxSample = 256

// sample estimates the bytes of the distinct records from those whose hashes start with at least level zeros.
type sample struct {
	sizes      map[uint64]int
	sum, level int
}

func (s *sample) bytes() int { return s.sum << s.level }

func (s *sample) add(hash uint64, size int) {
	if bits.LeadingZeros64(hash) >= s.level {
		s.insert(hash, size)
	}
}

func (s *sample) insert(hash uint64, size int) {
	if s.sizes == nil {
		s.sizes = map[uint64]int{}
	}
	s.sum += size - s.sizes[hash]
	s.sizes[hash] = size
	if len(s.sizes) <= maxSample {
		return
	}
	s.level, s.sum = s.level+1, 0
	maps.DeleteFunc(s.sizes, func(hash uint64, _ int) bool { return bits.LeadingZeros64(hash) < s.level })
	for _, size := range s.sizes {
		s.sum += size
	}
}
