// Package marks finds the places of a few bytes in a text, such as its line endings or separators. It looks through many
// lines at once and lists the places, which costs far less than a search for each. On amd64 with AVX2 it compares 64
// bytes at a time in assembly, and elsewhere it relies on bytes.IndexByte.
package marks

import (
	"bytes"
	"slices"
)

const (
	blockBytes = 64
	// slack is the room that the places of one block need, with some that are written in vain.
	slack = blockBytes + 8
	// atOnce is about how many places are listed at a time.
	atOnce = 512
	// maxStretch keeps the text that is searched at a time in the processor's cache.
	maxStretch = 16 << 10
)

// Set is the bytes to find, with repeats if there are fewer than four.
type Set [4]byte

// SetOf returns the set of one byte and of up to three others, among which 0 stands for none.
func SetOf(first byte, others ...byte) Set {
	set := Set{first, first, first, first}
	for i, c := range others {
		if c != 0 {
			set[i+1] = c
		}
	}
	return set
}

// Finder steps through the places in one text. The zero Finder has an empty text.
type Finder struct {
	set  Set
	text []byte
	// places[next:] are those that have not been passed, of the first searched bytes.
	places         []int
	next, searched int
}

// Reset starts on a text, which must stay as it is until the next Reset.
func (f *Finder) Reset(set Set, text []byte) {
	f.set, f.text, f.places, f.next, f.searched = set, text, f.places[:0], 0, 0
}

// From returns the first places at or after an offset, which must not be less than the last one given. There are at least
// need of them, unless they are all that the text has. Its length counts as a last place. They are valid until the next call.
func (f *Finder) From(offset, need int) []int {
	if places := f.places[f.next:]; len(places) >= need && places[0] >= offset {
		return places
	}
	return f.search(offset, need)
}

// Pass drops the first n of the places that From has given, which spares the next call that work.
func (f *Finder) Pass(n int) { f.next += n }

func (f *Finder) search(offset, need int) []int {
	for f.next < len(f.places) && f.places[f.next] < offset {
		f.next++
	}
	for f.searched = max(f.searched, offset); len(f.places)-f.next < need && f.searched <= len(f.text); {
		f.places, f.next = slices.Grow(slices.Delete(f.places, 0, f.next), atOnce+slack), 0
		if f.searched == len(f.text) {
			f.places, f.searched = append(f.places, len(f.text)), len(f.text)+1
			break
		}
		stretch := f.text[f.searched:min(f.searched+maxStretch, len(f.text))]
		found, searched := find(f.places[len(f.places):][:atOnce+slack], stretch, f.searched, &f.set)
		f.places, f.searched = f.places[:len(f.places)+found], f.searched+searched
	}
	return f.places[f.next:]
}

// findPortably lists the places in text, plus base, for as long as they have room. It returns their number, and that of the
// bytes that it has searched. It needs a room of slack to make any progress.
func findPortably(places []int, text []byte, base int, set *Set) (found, searched int) {
	after := func(from int, c byte) int {
		if at := bytes.IndexByte(text[from:], c); at >= 0 {
			return from + at
		}
		return len(text)
	}
	var next [len(set)]int
	for i, c := range set {
		next[i] = len(text)
		if !slices.Contains(set[:i], c) {
			next[i] = after(0, c)
		}
	}
	for ; ; found++ {
		at := min(next[0], next[1], next[2], next[3])
		if at == len(text) || found == len(places) {
			return found, at
		}
		places[found] = base + at
		next[slices.Index(next[:], at)] = after(at+1, text[at])
	}
}
