package marks

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func FuzzPlaces(f *testing.F) {
	for _, text := range []string{"", ",", "a,b\n\"c\"\x00\xff", strings.Repeat(",", 700), strings.Repeat("x", 63) + ",\n", strings.Repeat("long", 90) + "\n"} {
		f.Add([]byte(text), uint8(1), uint32(0x220a2c2c), uint8(0))
		f.Add([]byte(text), uint8(33), uint32(0x2c2c2c2c), uint8(1))
		f.Add([]byte(text), uint8(70), uint32(0x00ff0a2c), uint8(9))
	}
	f.Fuzz(func(t *testing.T, part []byte, times uint8, members uint32, step uint8) {
		text, set := bytes.Repeat(part, int(times)), Set{byte(members), byte(members >> 8), byte(members >> 16), byte(members >> 24)}
		var want []int
		for i, c := range text {
			if slices.Contains(set[:], c) {
				want = append(want, i)
			}
		}
		for _, search := range []func([]int, []byte, int, *Set) (int, int){find, findPortably} {
			var got []int
			room := make([]int, slack+int(step)+1)
			for at := 0; at < len(text); {
				found, searched := search(room[:len(room)-1], text[at:], at, &set)
				got, at = append(got, room[:found]...), at+searched
			}
			if !slices.Equal(got, want) || room[len(room)-1] != 0 {
				t.Fatalf("got %v, want %v; after the room stands %d", got, want, room[len(room)-1])
			}
		}
		var finder Finder
		finder.Reset(set, text)
		want = append(want, len(text))
		for offset, need := 0, 1; offset <= len(text); offset, need = offset+1+need*int(step), 1+(need*7)%900 {
			first, _ := slices.BinarySearch(want, offset)
			got := finder.From(offset, need)
			if len(got) < min(need, len(want)-first) || !slices.Equal(got, want[first:][:len(got)]) {
				t.Fatalf("%d from %d on are %v, want %v", need, offset, got, want[first:])
			}
			if got[0] == offset {
				finder.Pass(1)
			}
		}
	})
}
