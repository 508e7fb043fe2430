package vector_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/internal/testing/vectortest"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func eachBatch(check func(r *rand.Rand, rows []row.Row, b *vector.Batch)) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		rows := vectortest.Rows(r, vectortest.Types, 1+r.IntN(40))
		check(r, rows, vectortest.Batch(r, rows))
	}
}

func same(a, b []row.Row) bool { return slices.EqualFunc(a, b, slices.Equal) }

func TestSelectionsOfSelectionsHaveTheirRows(t *testing.T) {
	eachBatch(func(r *rand.Rand, rows []row.Row, b *vector.Batch) {
		for range 3 {
			if got := vectortest.RowsOf(b); !same(got, rows) {
				t.Fatalf("got %v, want %v", got, rows)
			}
			chosen, next := make([]int32, 1+r.IntN(len(rows))), new(vector.Batch)
			for i := range chosen {
				chosen[i] = r.Int32N(int32(len(rows)))
			}
			next.Select(b, chosen)
			rows, b = vector.Gather(nil, rows, chosen), next
		}
	})
}

func TestAFewKeptRowsDoNotHoldTheirInput(t *testing.T) {
	const rows, rowBytes = 64, 1 << 10
	page := make([]byte, rows*rowBytes)
	for i := range page {
		page[i] = byte(i / rowBytes)
	}
	alive := weak.Make(&page[0])
	var all, kept, narrowed vector.Batch
	all.Reset(1, rows)
	texts := all.Make(0, raw.Text).Texts
	for i := range texts {
		texts[i] = mem.Borrow(page[i*rowBytes:][:rowBytes])
	}
	kept.Keep(&all, []int32{3, 7})
	narrowed.Select(&kept, []int32{1})
	first, second := kept.Column(0).Texts[0], narrowed.Column(0).Texts[0]
	clear(texts)
	runtime.GC()
	if alive.Value() != nil || first != strings.Repeat("\x03", rowBytes) || second != strings.Repeat("\x07", rowBytes) {
		t.Errorf("the input is alive: %t; the rows start with %q and %q", alive.Value() != nil, first[0], second[0])
	}
}

func TestAppendedVectorsKeepTheirValues(t *testing.T) {
	all, want := make([]vector.Vector, len(vectortest.Types)), []row.Row(nil)
	eachBatch(func(r *rand.Rand, rows []row.Row, b *vector.Batch) {
		if r.IntN(4) == 0 {
			clear(all)
			want = nil
		}
		want = append(want, rows...)
		for c := range all {
			all[c].Append(b.Column(c))
			for i := range max(all[c].Len(), len(want)) {
				if got := all[c].Value(i); got != want[i][c] {
					t.Fatalf("value %d of type %v is %v, want %v", i, vectortest.Types[c], got, want[i][c])
				}
			}
		}
	})
}

func TestKeysAreThoseOfTheRows(t *testing.T) {
	var encoder vector.Encoder
	eachBatch(func(r *rand.Rand, rows []row.Row, b *vector.Batch) {
		columns := r.Perm(b.Width())[:r.IntN(5)]
		encoder.Exact = r.IntN(2) == 0
		for i, got := range encoder.Borrow(b.Columns(nil, columns), b.Len()) {
			want := rows[i].Key(columns)
			if encoder.Exact {
				want = ""
				for _, c := range columns {
					want += row.Key(raw.AppendExactKey(nil, raw.Value(rows[i][c])))
				}
			}
			if got != want {
				t.Fatalf("the key of %v in %v is %q, want %q", columns, rows[i], string(got), string(want))
			}
		}
	})
}

func TestVectorsAreCutFromTheirKeys(t *testing.T) {
	encoder := vector.Encoder{Exact: true}
	var cut vector.Batch
	eachBatch(func(r *rand.Rand, rows []row.Row, b *vector.Batch) {
		var columns []*vector.Vector
		for c := range b.Width() {
			columns = append(columns, b.Column(c))
		}
		var keys []string
		for _, key := range encoder.Borrow(columns, b.Len()) {
			keys = append(keys, string(key))
		}
		cut.Reset(b.Width(), b.Len())
		half := r.IntN(b.Width())
		cut.Cut(0, half, keys)
		cut.Cut(half, b.Width(), keys)
		if got := vectortest.RowsOf(&cut); !same(got, rows) {
			t.Fatalf("got %v, want %v", got, rows)
		}
	})
}

func TestAColumnOfTwoScalesIsRefused(t *testing.T) {
	err := fault.Protect(func() error {
		new(vector.Vector).Assign(2, func(i int) row.Value { return row.DecimalValue(5, i) })
		return nil
	})
	if err == nil {
		t.Error("5 and 0.5 went into one vector")
	}
}

func TestRepeatsAreTrueAndMostAreFound(t *testing.T) {
	var repeats vector.Repeats
	found, there := 0, 0
	eachBatch(func(r *rand.Rand, rows []row.Row, b *vector.Batch) {
		// The rows are drawn from a few, so that dictionaries repeat their codes.
		chosen, drawn, columns := make([]int32, 50), new(vector.Batch), r.Perm(b.Width())[:r.IntN(4)]
		for i := range chosen {
			chosen[i] = r.Int32N(int32(min(len(rows), 5)))
		}
		drawn.Select(b, chosen)
		for i, earlier := range repeats.Earlier(drawn, columns) {
			if int(earlier) > i || rows[chosen[i]].Key(columns) != rows[chosen[earlier]].Key(columns) {
				t.Fatalf("row %d, %v, is said to repeat row %d, %v, in %v", i, rows[chosen[i]], earlier, rows[chosen[earlier]], columns)
			}
			if slices.Contains(chosen[:i], chosen[i]) {
				there, found = there+1, found+min(i-int(earlier), 1)
			}
		}
	})
	if found < there*9/10 {
		t.Errorf("%d of %d repeats were found", found, there)
	}
}
