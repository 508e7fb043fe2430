package row_test

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func TestMain(m *testing.M) { proptest.Main(m) }

// A sample is a value, and its order among those of its type, worked out without package row.
type sample struct {
	value row.Value
	rank  *big.Rat
	text  string
	items []sample
}

func (a sample) compare(b sample) int {
	switch {
	case a.value.IsNull() && b.value.IsNull():
		return 0
	case a.value.IsNull():
		return -1
	case b.value.IsNull():
		return 1
	case a.rank != nil:
		return a.rank.Cmp(b.rank)
	}
	return cmp.Or(strings.Compare(a.text, b.text), slices.CompareFunc(a.items, b.items, sample.compare))
}

var scalarTypes = []row.Type{
	row.Of(row.BigInt), row.Of(row.Double), row.Of(row.VarChar), row.DecimalOf(38, 3), {Kind: row.Timestamp, Precision: 9}, row.Of(row.Date),
}

func drawType(t *rapid.T, depth int) row.Type {
	switch rapid.IntRange(0, min(depth, 1)*3).Draw(t, "shape") {
	case 2:
		return row.ArrayOf(drawType(t, depth-1))
	case 3:
		return row.StructOf(row.Column{Name: "a", Type: drawType(t, depth-1)}, row.Column{Name: `"`, Type: drawType(t, depth-1)})
	}
	return rapid.SampledFrom(scalarTypes).Draw(t, "type")
}

func draw(t *rapid.T, typ row.Type) (s sample) {
	if rapid.IntRange(0, 7).Draw(t, "null") == 7 {
		return s
	}
	n := rapid.Int64().Draw(t, "n")
	switch typ.Kind {
	case row.BigInt:
		return sample{value: row.IntValue(n), rank: big.NewRat(n, 1)}
	case row.Date:
		return sample{value: row.IntValue(n % 700_000), rank: big.NewRat(n%700_000, 1)}
	case row.Double:
		f := rapid.Float64().Draw(t, "f") + 0
		return sample{value: row.FloatValue(f), rank: new(big.Rat).SetFloat64(f)}
	case row.Timestamp:
		return sample{value: row.TimeValue(time.Unix(0, n), 9), rank: big.NewRat(n, 1)}
	case row.Decimal:
		digits := big.NewInt(n)
		digits.Lsh(digits, rapid.UintRange(0, 60).Draw(t, "shift"))
		return sample{value: row.BigDecimalValue(digits, typ.Scale), rank: new(big.Rat).SetInt(digits)}
	case row.VarChar:
		s.text = strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"\x00", "\xff", "\x01", "a", `"`}), 0, 4).Draw(t, "text"), "")
		s.value = row.TextValue(s.text)
		return s
	}
	var items row.Row
	count := len(typ.Fields)
	if typ.Kind == row.Array {
		count = int(n & 3)
	}
	for i := range count {
		s.items = append(s.items, draw(t, typ.ItemType(i)))
		items = append(items, s.items[i].value)
	}
	s.value = row.ListValue(items...)
	return s
}

func TestValuesKeysAndCodersAgreeOnOrder(t *testing.T) {
	values, err := coder.For[row.Value]()
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			typ := drawType(t, 2)
			a, b := draw(t, typ), draw(t, typ)
			want := a.compare(b)
			got := []int{row.Compare(a.value, b.value), cmp.Compare(row.KeyOf(a.value), row.KeyOf(b.value)), values.Compare(&a.value, &b.value)}
			if !slices.Equal(got, []int{want, want, want}) {
				t.Fatalf("%s and %s compare as %d, but as values, keys and elements as %v", typ.Format(a.value), typ.Format(b.value), want, got)
			}
			if back := (row.KeyOf(a.value) + row.KeyOf(b.value)).AppendTo(nil); !slices.Equal(back, row.Row{a.value, b.value}) {
				t.Fatalf("the key of %v and %v gives back %v", a.value, b.value, back)
			}
			if text := typ.AppendJSON(nil, a.value); !json.Valid(text) {
				t.Fatalf("%s is not JSON", text)
			}
		}
	})
}

func TestTextReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, typ := range scalarTypes {
			v := draw(t, typ).value
			if back, err := typ.Parse(typ.Format(v)); !v.IsNull() && (err != nil || back != v) {
				t.Fatalf("the %v %s reads back as %s: %v", typ, typ.Format(v), typ.Format(back), err)
			}
		}
	})
}

func TestZerosAndNaNsAreOneKeyEach(t *testing.T) {
	key := func(f float64) row.Key { return row.KeyOf(row.FloatValue(f)) }
	if key(0) != key(math.Copysign(0, -1)) || key(math.NaN()) != key(math.Float64frombits(0xfff8_0000_0000_0123)) || key(math.NaN()) <= key(math.Inf(1)) {
		t.Error("zeros or NaNs differ, or NaN is not last")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-12.345e1", "99.995", "2024-02-29 1:02:03.5", "2024-02-29T01:02:03+01:00", "23:59", ".5", "1e999999999"} {
		f.Add(seed)
	}
	types := append(slices.Clone(scalarTypes), row.DecimalOf(4, 2), row.Of(row.Time), row.Of(row.TinyInt), row.Of(row.Float), row.Of(row.Boolean))
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range types {
			v, err := typ.Parse(text)
			if err != nil {
				continue
			}
			if back, err := typ.Parse(typ.Format(v)); err != nil || back != v {
				t.Fatalf("%q is the %v %s, which reads back as %s: %v", text, typ, typ.Format(v), typ.Format(back), err)
			}
			if typ.Kind != row.Decimal || strings.ContainsAny(text, "eE") {
				continue
			}
			exact, _ := new(big.Rat).SetString(strings.TrimSpace(text))
			want, _ := exact.SetString(exact.FloatString(typ.Scale))
			if typ.Format(v) != want.FloatString(typ.Scale) {
				t.Fatalf("%q is read as the %v %s", text, typ, typ.Format(v))
			}
		}
	})
}
