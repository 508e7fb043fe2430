package index_test

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/testing/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

// typedTable is a table from K to int.
type typedTable[K any] struct{ *index.Table }

func newTable[K any]() typedTable[K] {
	return typedTable[K]{index.NewShape(codec.Of(reflect.TypeFor[K](), nil), reflect.TypeFor[int]()).NewTable()}
}

func (t typedTable[K]) Insert(key *K) int32   { return t.Table.Insert(mem.Pointer(key)) }
func (t typedTable[K]) Find(key *K) int32     { return t.Table.Find(mem.Pointer(key)) }
func (t typedTable[K]) Key(slot int32) *K     { return (*K)(t.Table.Key(slot)) }
func (t typedTable[K]) Value(slot int32) *int { return (*int)(t.Table.Value(slot)) }

func TestTableBehavesLikeAMap(t *testing.T) {
	const universe = 200
	rapid.Check(t, func(t *rapid.T) {
		table, indexes := newTable[int](), map[int]int32{}
		someKeys := rapid.SliceOfN(rapid.IntRange(0, universe-1), 0, 80)
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				for _, key := range someKeys.Draw(t, "keys") {
					index := table.Insert(&key)
					if _, known := indexes[key]; !known {
						if *table.Value(index) != 0 {
							t.Fatalf("the new key %d has the value %d", key, *table.Value(index))
						}
						indexes[key], *table.Value(index) = index, key+1
					}
				}
			},
			"delete while ranging": func(t *rapid.T) {
				doomed := someKeys.Draw(t, "keys")
				for index := range table.Slots() {
					if key := *table.Key(index); slices.Contains(doomed, key) {
						table.Delete(index)
						delete(indexes, key)
					}
				}
			},
			"reset": func(*rapid.T) {
				table.Reset()
				clear(indexes)
			},
			"": func(t *rapid.T) {
				for key := range universe {
					want, known := indexes[key]
					if got := table.Find(&key); !known && got != -1 || known && (got != want || *table.Value(got) != key+1) {
						t.Fatalf("Find(%d) = %d, and the model has %d, %t", key, got, want, known)
					}
				}
				if got, want := slices.Sorted(table.Slots()), slices.Sorted(maps.Values(indexes)); !slices.Equal(got, want) || table.Len() != len(want) {
					t.Fatalf("Len %d and indexes %v, want %v", table.Len(), got, want)
				}
			},
		})
	})
}

func TestKeysAreCanonicalCopies(t *testing.T) {
	table := newTable[[]float64]()
	key := []float64{math.Copysign(0, -1), math.NaN()}
	index := table.Insert(&key)
	key[0] = 7
	if got := table.Find(&[]float64{0, -math.NaN()}); got != index {
		t.Errorf("an equal key is found at %d, want %d", got, index)
	}
	if kept := *table.Key(index); math.Float64bits(kept[0]) != 0 {
		t.Errorf("the table keeps %v, want +0 first", kept)
	}
}

func TestALargeTableKeepsItsEntries(t *testing.T) {
	const size = 300_000
	table := newTable[int]()
	for range 2 {
		for key := range size {
			*table.Value(table.Insert(&key)) += key
		}
		for key := 0; key < size; key += 3 {
			table.Delete(table.Find(&key))
		}
		seen := 0
		for index := range table.Slots() {
			if seen++; *table.Key(index)%3 == 0 || *table.Value(index) != *table.Key(index) || table.Find(table.Key(index)) != index {
				t.Fatalf("the entry %d has the key %d and the value %d", index, *table.Key(index), *table.Value(index))
			}
		}
		if seen != size/3*2 || table.Len() != seen {
			t.Fatalf("it yields %d entries and counts %d", seen, table.Len())
		}
		table.Reset()
	}
}
