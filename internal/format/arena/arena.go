// Package arena cuts small slices and strings from larger allocations, which costs the collector far less.
// A piece keeps its whole block alive, so copy one that is kept for long. Nothing here is for concurrent use.
package arena

import (
	"strings"
	"unsafe"
)

// blockBytes is a size class of Go's allocator, less the header that a block with pointers gets.
const blockBytes = 8192 - 8

// Slices gives slices of T. The zero value is ready for use.
type Slices[T any] struct{ free []T }

// Take returns n zero values, with no room for more.
func (s *Slices[T]) Take(n int) []T {
	if len(s.free) < n || s.free == nil {
		s.grow(n)
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}

func (s *Slices[T]) grow(n int) {
	var element T
	s.free = make([]T, max(n, blockBytes/max(int(unsafe.Sizeof(element)), 1)))
}

// Strings gives strings. The zero value is ready for use.
type Strings struct{ block strings.Builder }

// Copy returns a string with the same bytes as text.
func (s *Strings) Copy(text []byte) string {
	return s.Clone(unsafe.String(unsafe.SliceData(text), len(text)))
}

// Clone is Copy for a string that must not be kept.
func (s *Strings) Clone(text string) string {
	if s.block.Cap()-s.block.Len() < len(text) {
		s.block.Reset()
		s.block.Grow(max(len(text), blockBytes))
	}
	start := s.block.Len()
	s.block.WriteString(text)
	return s.block.String()[start:]
}
