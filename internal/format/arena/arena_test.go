package arena

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

var sizes = []int{0, 1, 7, 3000, 3000, 3000, 0, 2 * blockBytes, 5, blockBytes, 1}

func TestSlicesShareNoMemory(t *testing.T) {
	var arena Slices[int]
	var taken [][]int
	for i, n := range sizes {
		piece := arena.Take(n)
		if piece == nil || cap(piece) != n || !slices.Equal(piece, make([]int, n)) {
			t.Fatalf("piece %d is nil, has room for %d, or is not %d zeros", i, cap(piece), n)
		}
		copy(piece, slices.Repeat([]int{i}, n))
		taken = append(taken, piece)
	}
	for i, piece := range taken {
		if !slices.Equal(piece, slices.Repeat([]int{i}, sizes[i])) {
			t.Errorf("piece %d has changed", i)
		}
	}
}

func TestStringsOutliveWhatTheyWereCopiedFrom(t *testing.T) {
	var arena Strings
	var copies []string
	for i, n := range sizes {
		text := bytes.Repeat([]byte{byte('a' + i)}, n)
		copies = append(copies, arena.Copy(text))
		clear(text)
	}
	for i, text := range copies {
		if text != strings.Repeat(string(rune('a'+i)), sizes[i]) {
			t.Errorf("copy %d has changed", i)
		}
	}
}
