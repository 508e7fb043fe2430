package mem_test

import (
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

type mixed struct {
	Flag  bool
	Text  string
	Small [3]uint8
	Lists [2][]int
	Boxed any
	Last  *int
}

func mixedOf(n int) mixed {
	return mixed{n%2 == 0, strconv.Itoa(n + 1000), [3]uint8{uint8(n)}, [2][]int{{n}, {n, n}}, []int{n}, &n}
}

// follow applies the operations that script spells to a slice through its layout and to a Go slice, and compares the two.
func follow[T any](t *testing.T, script []byte, valueOf func(int) T) {
	l := mem.LayoutOf(reflect.TypeFor[T]())
	var got mem.Slice
	var want []T
	for step := 0; step+1 < len(script); step += 2 {
		n := int(script[step+1])
		// The model gets values of its own, so that only got keeps these alive.
		fresh, same := make([]T, n%20), make([]T, n%20)
		for i := range fresh {
			fresh[i], same[i] = valueOf(n+i), valueOf(n+i)
		}
		from, at := l.View((*mem.Slice)(mem.Pointer(&fresh))), n%(len(want)+1)
		switch script[step] % 7 {
		case 0:
			l.Append(&got, from)
			want = append(want, same...)
		case 1:
			var rows []int32
			for i := range same {
				if n>>(i%8)&1 == 1 {
					rows, want = append(rows, int32(i)), append(want, same[i])
				}
			}
			if n%2 == 0 {
				l.Gather(&got, from, rows)
			} else {
				l.Pick(l.Extend(&got, len(rows)+1), from, append(rows, -1))
				want = append(want, *new(T))
			}
		case 2:
			l.Copy(l.Insert(&got, at), l.Box(mem.Pointer(new(valueOf(n)))))
			want = slices.Insert(want, at, valueOf(n))
		case 3:
			if at < len(want) {
				l.Delete(&got, at)
				want = slices.Delete(want, at, at+1)
			}
		case 4:
			l.Truncate(&got, at)
			want = want[:at]
		case 5:
			l.Extend(&got, n%20)
			want = append(want, make([]T, n%20)...)
		case 6:
			type pair struct {
				Before byte
				Value  T
			}
			pairs := make([]pair, len(fresh))
			for i := range pairs {
				pairs[i].Value = fresh[i]
			}
			typ := reflect.TypeFor[pair]()
			l.Append(&got, mem.LayoutOf(typ).View((*mem.Slice)(mem.Pointer(&pairs))).Field(typ.Field(1).Offset))
			want = append(want, same...)
		}
	}
	if values := *l.Typed(&got).(*[]T); len(values) != len(want) || len(want) > 0 && !reflect.DeepEqual(values, want) {
		t.Fatalf("the slice of %v is %v, want %v", l.Type(), values, want)
	}
}

func followWithEachType(t *testing.T, script []byte) {
	follow(t, script, mixedOf)
	follow(t, script, func(n int) string { return strconv.Itoa(n + 1000) })
	follow(t, script, func(n int) []int { return []int{n} })
	follow(t, script, func(n int) [2]int { return [2]int{n, -n} })
	follow(t, script, func(n int) byte { return byte(n) })
	follow(t, script, func(n int) *int { return &n })
	follow(t, script, func(n int) int64 { return int64(n) })
	follow(t, script, func(n int) [3]byte { return [3]byte{1, 2, byte(n)} })
	follow(t, script, func(int) struct{} { return struct{}{} })
}

func longScript(seed int) (script []byte) {
	for i := range 400 {
		script = append(script, byte((i*i+seed)%11), byte(i*37+seed))
	}
	return script
}

func FuzzSlicesBehaveLikeGos(f *testing.F) {
	for seed := range 8 {
		f.Add(longScript(seed))
	}
	f.Fuzz(followWithEachType)
}

func TestValuesSurviveACollectorThatNeverRests(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	go func() {
		for t.Context().Err() == nil {
			runtime.GC()
		}
	}()
	for seed := range 20 {
		followWithEachType(t, longScript(seed))
	}
}

func TestAComposedPairIsLaidOutLikeADeclaredOne(t *testing.T) {
	type declared[K, V any] struct {
		Key   K
		Value V
	}
	for _, want := range []reflect.Type{
		reflect.TypeFor[declared[byte, mixed]](), reflect.TypeFor[declared[string, struct{}]](), reflect.TypeFor[declared[struct{}, struct{}]](),
	} {
		got := mem.PairOf(want.Field(0).Type, want.Field(1).Type)
		if got.Size() != want.Size() || got.Field(1).Offset != want.Field(1).Offset {
			t.Errorf("%v has %d bytes and its value at %d, unlike %v", got, got.Size(), got.Field(1).Offset, want)
		}
	}
}

func FuzzTextWordsTellTextsApart(f *testing.F) {
	for n := range mem.ShortText {
		f.Add("abcdefghijklmnop"[:n+1], byte(n))
	}
	f.Fuzz(func(t *testing.T, text string, flip byte) {
		text = text[:min(len(text), mem.ShortText)]
		for n := 1; n < len(text); n++ {
			a, b := mem.TextWords(text)
			if c, d := mem.TextWords(text[:n]); a == c && b == d || d == 0 {
				t.Fatalf("%q and its first %d bytes have %x %x", text, n, c, d)
			}
		}
		for i := range len(text) {
			other := []byte(text)
			other[i] ^= flip
			a, b := mem.TextWords(text)
			if c, d := mem.TextWords(string(other)); (a == c && b == d) != (flip == 0) {
				t.Fatalf("%q has %x %x, and %q has %x %x", text, a, b, other, c, d)
			}
		}
	})
}

func TestMovingValuesAllocatesNothing(t *testing.T) {
	l := mem.LayoutOf(reflect.TypeFor[mixed]())
	s, other := l.Make(100), l.Make(50)
	if n := testing.AllocsPerRun(10, func() {
		l.Truncate(&s, 20)
		l.Append(&s, l.View(&other))
		l.Insert(&s, 3)
		l.Delete(&s, 3)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
