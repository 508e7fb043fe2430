package index

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

func TestInsertEachIsInsertForEach(t *testing.T) {
	words := rapid.StringOfN(rapid.RuneFrom([]rune("ab")), 0, 20, -1)
	t.Run("strings", rapid.MakeCheck(func(t *rapid.T) { compareWithInsert(t, words) }))
	t.Run("integers", rapid.MakeCheck(func(t *rapid.T) { compareWithInsert(t, rapid.Int64Range(-50, 50)) }))
	t.Run("slices", rapid.MakeCheck(func(t *rapid.T) { compareWithInsert(t, rapid.SliceOfN(rapid.IntRange(0, 3), 0, 4)) }))
}

func compareWithInsert[K any](t *rapid.T, keys *rapid.Generator[K]) {
	typ := codec.Of(reflect.TypeFor[K](), nil)
	shape := NewShape(typ, reflect.TypeFor[int]())
	batched, single := shape.NewTable(), shape.NewTable()
	var got []int32
	for range 3 {
		length := rapid.IntRange(0, 2*runLength+1).Draw(t, "length")
		rows := rapid.SliceOfN(keys, length, length).Draw(t, "rows")
		var want []int32
		for i := range rows {
			want = append(want, single.Insert(mem.Pointer(&rows[i])))
		}
		got = batched.InsertEach(got, typ.Layout().View((*mem.Slice)(mem.Pointer(&rows))))
		if !slices.Equal(got, want) {
			t.Fatalf("got the indexes %v, want %v", got, want)
		}
		if length > 0 {
			batched.Delete(want[0])
			single.Delete(want[0])
		}
	}
}

// sameText reports whether a table takes b for a, if their hashes are equal.
func sameText(a, b string) bool {
	typ := codec.Of(reflect.TypeFor[string](), nil)
	table := NewShape(typ, reflect.TypeFor[int]()).NewTable()
	table.insert(mem.Pointer(&a), table.hash(mem.Pointer(&b)))
	slots := make([]int32, 1)
	table.findTexts(slots, make([]uint32, 1), mem.One(mem.Pointer(&b)))
	return slots[0] == 0
}

// Keys whose hashes are equal are too rare for the test above to reach this comparison with a difference.
func TestSameTextSeesEveryByte(t *testing.T) {
	for length := range 20 {
		text := strings.Repeat("a", length)
		if !sameText(text, strings.Clone(text)) || sameText(text, text+"a") {
			t.Errorf("wrong at length %d", length)
		}
		for i := range length {
			if sameText(text, text[:i]+"b"+text[i+1:]) {
				t.Errorf("byte %d of %d is not compared", i, length)
			}
		}
	}
}
