package keytable

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/sdk/coder"
)

func TestInsertEachIsInsertForEach(t *testing.T) {
	words := rapid.StringOfN(rapid.RuneFrom([]rune("ab")), 0, 20, -1)
	t.Run("strings", rapid.MakeCheck(func(t *rapid.T) { compareWithInsert(t, words) }))
	t.Run("slices", rapid.MakeCheck(func(t *rapid.T) { compareWithInsert(t, rapid.SliceOfN(rapid.IntRange(0, 3), 0, 4)) }))
}

func compareWithInsert[K any](t *rapid.T, keys *rapid.Generator[K]) {
	c, err := coder.For[K]()
	if err != nil {
		t.Fatal(err)
	}
	batched, single := New[K, int](c), New[K, int](c)
	var got []int32
	for range 3 {
		length := rapid.IntRange(0, 2*runLength+1).Draw(t, "length")
		rows := rapid.SliceOfN(keys, length, length).Draw(t, "rows")
		var want []int32
		for i := range rows {
			want = append(want, single.Insert(&rows[i]))
		}
		if got = InsertEach(batched, got, rows, func(key *K) *K { return key }); !slices.Equal(got, want) {
			t.Fatalf("got the indexes %v, want %v", got, want)
		}
		if length > 0 {
			batched.Delete(want[0])
			single.Delete(want[0])
		}
	}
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
