package vector

import "github.com/penstock-go/penstock/internal/engine/mem"

const (
	// spread is the fractional part of the golden ratio.
	spread = 0x9e3779b97f4a7c15
	// recentBits sizes a table that stays in the nearest cache.
	recentBits = 11
)

// Repeats finds the rows of a batch that repeat an earlier row's key, so that the key need not be encoded or looked up
// again. It may miss some, and so needs neither probing nor a good hash. The zero Repeats is ready for use by one task.
type Repeats struct {
	hashes  []uint64
	earlier []int32
	// recent has the last row with each hash. What earlier batches have left there is as good a guess as any.
	recent [1 << recentBits]int32
}

// Earlier returns for each row an earlier one that has the same values in some columns, or else the row itself.
// The result is valid until the next call.
func (r *Repeats) Earlier(b *Batch, columns []int) []int32 {
	r.hashes, r.earlier = Resize(r.hashes, b.Len()), Resize(r.earlier, b.Len())
	hashes, earlier := r.hashes, r.earlier
	clear(hashes)
	for _, c := range columns {
		if dictionary, codes := b.Coded(c); dictionary != nil {
			hashWords(hashes, codes)
		} else if v := b.Column(c); len(v.Words) > 0 {
			hashWords(hashes, v.Words)
		} else {
			hashTexts(hashes, v.Texts)
		}
	}
	for i, hash := range hashes {
		last := &r.recent[hash>>(64-recentBits)]
		earlier[i], *last = min(*last, int32(i)), int32(i)
	}
	for _, c := range columns {
		if dictionary, codes := b.Coded(c); dictionary != nil {
			verify(earlier, codes)
			continue
		}
		v := b.Column(c)
		verify(earlier, v.Words)
		verify(earlier, v.Texts)
		verify(earlier, v.Nulls)
	}
	return earlier
}

// Firsts returns the rows for which the last call of [Repeats.Earlier] has found no earlier one, in the memory of reuse.
func (r *Repeats) Firsts(reuse []int32) []int32 {
	firsts, n := Resize(reuse, len(r.earlier)), 0
	for i, earlier := range r.earlier {
		firsts[n] = earlier
		if int(earlier) == i {
			n++
		}
	}
	return firsts[:n]
}

func hashWords[T int32 | int64](hashes []uint64, words []T) {
	for i, word := range words[:len(hashes)] {
		hashes[i] = (hashes[i] + uint64(word)) * spread
	}
}

// hashTexts reads only the end of a long text.
func hashTexts(hashes []uint64, texts []string) {
	for i, text := range texts[:len(hashes)] {
		if text != "" {
			a, b := mem.TextWords(text[max(len(text)-mem.ShortText, 0):])
			hashes[i] = ((hashes[i]+a)*spread + b) * spread
		}
	}
}

func verify[T comparable](earlier []int32, values []T) {
	for i, value := range values {
		guess := earlier[i]
		if values[guess] != value {
			guess = int32(i)
		}
		earlier[i] = guess
	}
}
