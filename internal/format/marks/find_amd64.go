//go:build !purego

package marks

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

// find does the job of [findPortably].
func find(places []int, text []byte, base int, set *Set) (found, searched int) {
	switch {
	case !hasAVX2:
		return findPortably(places, text, base, set)
	case len(text) >= blockBytes:
		return findInBlocks(places, text, base, set)
	}
	var block [blockBytes]byte
	copy(block[:], text)
	found, _ = findInBlocks(places, block[:], base, set)
	for found > 0 && places[found-1] >= base+len(text) {
		found--
	}
	return found, len(text)
}

// findInBlocks searches whole blocks, while places has a room of slack.
//
//go:noescape
func findInBlocks(places []int, text []byte, base int, set *Set) (found, searched int)
