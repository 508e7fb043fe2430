package index_test

import (
	"cmp"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

type item struct{ Key, Value int }

func compare(a, b mem.Pointer) int { return cmp.Compare(*(*int)(a), *(*int)(b)) }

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
		m := index.NewSorted(mem.LayoutOf(reflect.TypeFor[item]()))
		var model []int
		seek := func(key int) (index.Cursor, int, bool) {
			at, found := m.Seek(mem.Pointer(&key), compare)
			place, want := slices.BinarySearch(model, key)
			if item := (*item)(m.At(at)); found != want || (item == nil) != (place == len(model)) || item != nil && item.Key != model[place] {
				t.Fatalf("Seek(%d) = %v, %t in %v", key, item, found, model)
			}
			return at, place, found
		}
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				for _, key := range progression(t) {
					if at, place, found := seek(key); !found {
						*(*item)(m.Insert(at)) = item{key, -key}
						model = slices.Insert(model, place, key)
					}
				}
			},
			"delete": func(t *rapid.T) {
				for _, key := range progression(t) {
					if at, place, found := seek(key); found {
						m.Delete(at)
						model = slices.Delete(model, place, place+1)
					}
				}
			},
			"": func(t *rapid.T) {
				var up, down []int
				for at := (index.Cursor{}); m.At(at) != nil; at = m.Next(at) {
					up = append(up, (*item)(m.At(at)).Key)
				}
				for at := m.Previous(m.End()); m.At(at) != nil; at = m.Previous(at) {
					down = append(down, -(*item)(m.At(at)).Value)
				}
				slices.Reverse(down)
				if !slices.Equal(up, model) || !slices.Equal(down, model) || m.Len() != len(model) {
					t.Fatalf("Len %d, forward %v, backward %v, want %v", m.Len(), up, down, model)
				}
			},
		})
	})
}
