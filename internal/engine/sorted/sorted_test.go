package sorted_test

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/sorted"
	"github.com/penstock-go/penstock/internal/testing/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func compare(a, b *int) int { return cmp.Compare(*a, *b) }

// progression draws enough keys at once to split and to drain runs.
func progression(t *rapid.T) (keys []int) {
	key, stride := rapid.IntRange(0, 1000).Draw(t, "start"), rapid.IntRange(-7, 7).Draw(t, "stride")
	for range rapid.SampledFrom([]int{1, 5, 127, 128, 129, 300}).Draw(t, "count") {
		keys, key = append(keys, key), key+stride
	}
	return keys
}

func TestMapBehavesLikeASortedSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m sorted.Map[int, int]
		var model []int
		seek := func(key int) (sorted.Cursor, int, bool) {
			at, found := m.Seek(&key, compare)
			index, want := slices.BinarySearch(model, key)
			if item := m.At(at); found != want || (item == nil) != (index == len(model)) || item != nil && item.Key != model[index] {
				t.Fatalf("Seek(%d) = %v, %t in %v", key, item, found, model)
			}
			return at, index, found
		}
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				for _, key := range progression(t) {
					if at, index, found := seek(key); !found {
						m.Insert(at, sorted.Item[int, int]{Key: key, Value: -key})
						model = slices.Insert(model, index, key)
					}
				}
			},
			"delete": func(t *rapid.T) {
				for _, key := range progression(t) {
					if at, index, found := seek(key); found {
						m.Delete(at)
						model = slices.Delete(model, index, index+1)
					}
				}
			},
			"": func(t *rapid.T) {
				var up, down []int
				for at := (sorted.Cursor{}); m.At(at) != nil; at = m.Next(at) {
					up = append(up, m.At(at).Key)
				}
				for at := m.Previous(m.End()); m.At(at) != nil; at = m.Previous(at) {
					down = append(down, -m.At(at).Value)
				}
				slices.Reverse(down)
				if !slices.Equal(up, model) || !slices.Equal(down, model) || m.Len() != len(model) {
					t.Fatalf("Len %d, forward %v, backward %v, want %v", m.Len(), up, down, model)
				}
			},
		})
	})
}
