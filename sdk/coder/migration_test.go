package coder_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/sdk/coder"
)

// leaves pairs a value with one of a type that it may become.
var leaves = [][2]any{
	{int8(-100), int64(-100)},
	{uint16(60000), int32(60000)},
	{uint32(1 << 31), uint64(1 << 31)},
	{true, true},
	{"text", "text"},
	{[]byte{}, []byte{}},
	{[]byte("ab"), []byte("ab")},
	{[2]byte{1, 200}, [2]byte{1, 200}},
	{float32(1.5), float32(1.5)},
	{complex(1, math.Copysign(0, -1)), complex(1, math.Copysign(0, -1))},
	{time.Unix(5, 6).In(time.FixedZone("", 60)), time.Unix(5, 6).In(time.FixedZone("", 60))},
	{netip.IPv6Loopback(), netip.IPv6Loopback()},
	{*big.NewInt(-7), *big.NewInt(-7)},
	{struct{}{}, struct{}{}},
}

// An evolution is two versions of a type. fill sets two zero values to what correspond.
type evolution struct {
	before, after reflect.Type
	removed       int
	fill          func(before, after reflect.Value)
}

func drawEvolution(t *rapid.T, depth int) evolution {
	kind := rapid.IntRange(0, 7).Draw(t, "kind")
	if depth == 0 || kind == 7 {
		leaf := rapid.SampledFrom(leaves).Draw(t, "leaf")
		return evolution{reflect.TypeOf(leaf[0]), reflect.TypeOf(leaf[1]), 0, func(a, b reflect.Value) {
			if rapid.Bool().Draw(t, "set") {
				a.Set(reflect.ValueOf(leaf[0]))
				b.Set(reflect.ValueOf(leaf[1]))
			}
		}}
	}
	if kind < 3 {
		return drawStructEvolution(t, depth)
	}
	e := drawEvolution(t, depth-1)
	around := func(wrap func(reflect.Type) reflect.Type, fill func(a, b reflect.Value)) evolution {
		return evolution{wrap(e.before), wrap(e.after), e.removed, func(a, b reflect.Value) {
			if rapid.IntRange(0, 4).Draw(t, "nil") < 4 {
				fill(a, b)
			}
		}}
	}
	each := func(a, b reflect.Value) {
		for i := range a.Len() {
			e.fill(a.Index(i), b.Index(i))
		}
	}
	fresh := func() (a, b reflect.Value) {
		a, b = reflect.New(e.before).Elem(), reflect.New(e.after).Elem()
		e.fill(a, b)
		return a, b
	}
	switch kind {
	case 3:
		n := rapid.IntRange(0, 2).Draw(t, "length")
		return around(func(elem reflect.Type) reflect.Type { return reflect.ArrayOf(n, elem) }, each)
	case 4:
		return around(reflect.SliceOf, func(a, b reflect.Value) {
			n := rapid.IntRange(0, 3).Draw(t, "length")
			a.Set(reflect.MakeSlice(a.Type(), n, n))
			b.Set(reflect.MakeSlice(b.Type(), n, n))
			each(a, b)
		})
	case 5:
		return around(reflect.PointerTo, func(a, b reflect.Value) {
			x, y := fresh()
			a.Set(x.Addr())
			b.Set(y.Addr())
		})
	default:
		mapOf := func(elem reflect.Type) reflect.Type { return reflect.MapOf(reflect.TypeFor[float64](), elem) }
		return around(mapOf, func(a, b reflect.Value) {
			a.Set(reflect.MakeMap(a.Type()))
			b.Set(reflect.MakeMap(b.Type()))
			for _, key := range []float64{math.NaN(), math.NaN(), 1}[:rapid.IntRange(0, 3).Draw(t, "entries")] {
				x, y := fresh()
				a.SetMapIndex(reflect.ValueOf(key), x)
				b.SetMapIndex(reflect.ValueOf(key), y)
			}
		})
	}
}

func drawStructEvolution(t *rapid.T, depth int) evolution {
	var before, after []reflect.StructField
	var fills []func(a, b reflect.Value)
	removed := 0
	for i, name := range []string{"A", "B", "Ç", "D_1"}[:rapid.IntRange(1, 4).Draw(t, "fields")] {
		e := drawEvolution(t, depth-1)
		fate := "kept"
		if i > 0 {
			fate = rapid.SampledFrom([]string{"kept", "added", "removed"}).Draw(t, "fate")
		}
		if fate != "added" {
			before = append(before, reflect.StructField{Name: name, Type: e.before})
		}
		if fate != "removed" {
			after = append(after, reflect.StructField{Name: name, Type: e.after, Tag: `penstock:"new"`})
		}
		switch fate {
		case "kept":
			removed += e.removed
			fills = append(fills, func(a, b reflect.Value) { e.fill(a.FieldByName(name), b.FieldByName(name)) })
		case "removed":
			removed++
			fills = append(fills, func(a, _ reflect.Value) { e.fill(a.FieldByName(name), reflect.New(e.after).Elem()) })
		}
	}
	shuffled := func(fields []reflect.StructField) reflect.Type {
		return reflect.StructOf(rapid.Permutation(fields).Draw(t, "order"))
	}
	return evolution{shuffled(before), shuffled(after), removed, func(a, b reflect.Value) {
		for _, fill := range fills {
			fill(a, b)
		}
	}}
}

// migrates checks that the encodings of before become those of after.
func migrates(t failer, before, after reflect.Value) *coder.Migration {
	t.Helper()
	from, fromErr := coder.ForType(before.Type())
	to, toErr := coder.ForType(after.Type())
	if err := errors.Join(fromErr, toErr); err != nil {
		t.Fatalf("%v", err)
	}
	m, err := to.MigrationFrom(from.Schema())
	if err != nil {
		t.Fatalf("%v", err)
	}
	for _, canonical := range []bool{false, true} {
		src, srcErr := from.Append(nil, before, canonical)
		want, wantErr := to.Append([]byte("head"), after, canonical)
		got, rest, err := m.Append([]byte("head"), append(src, "tail"...))
		if err := errors.Join(srcErr, wantErr, err); err != nil || !bytes.Equal(got, want) || string(rest) != "tail" {
			t.Fatalf("%s to %s: got %x, rest %q, error %v; want %x", from.Schema(), to.Schema(), got, rest, err, want)
		}
		for n := range src {
			if got, _, err := m.Append([]byte("head"), src[:n]); !errors.Is(err, io.ErrUnexpectedEOF) || string(got) != "head" {
				t.Fatalf("%d of %d bytes gave %x, %v", n, len(src), got, err)
			}
		}
	}
	return m
}

func TestMigrationGivesThePresentEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := drawEvolution(t, 4)
		before, after := reflect.New(e.before).Elem(), reflect.New(e.after).Elem()
		e.fill(before, after)
		if got := migrates(t, before, after).Removed(); len(got) != e.removed {
			t.Fatalf("Removed = %q, want %d paths", got, e.removed)
		}
	})
}

func TestMigrationOfRecursiveTypes(t *testing.T) {
	type grown struct {
		Next     *grown
		Added    cents `penstock:"new"`
		Children []grown
	}
	before := tree{1, []tree{{Value: 2, Next: &tree{}}}, &tree{Children: []tree{{}}}}
	after := grown{Children: []grown{{Next: &grown{}}}, Next: &grown{Children: []grown{{}}}}
	removed := migrates(t, reflect.ValueOf(&before).Elem(), reflect.ValueOf(&after).Elem()).Removed()
	if !slices.Contains(removed, "coder_test.grown.Value") || !slices.Contains(removed, "coder_test.grown.Children[].Value") {
		t.Errorf("Removed = %q", removed)
	}

	c := mustFor[*list](t)
	m, err := c.MigrationFrom(c.Schema())
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err = m.Append(nil, append(bytes.Repeat([]byte{1}, 1000), 0)); err != nil {
		t.Errorf("a list at the limit: %v", err)
	}
	_, _, err = m.Append(nil, bytes.Repeat([]byte{1}, 1<<20))
	wantError(t, err, "levels deep")
}

func TestMigrationOfElementsWithoutSize(t *testing.T) {
	before, after := make([]struct{}, 3), make([]struct{ N int }, 3)
	migrates(t, reflect.ValueOf(&before).Elem(), reflect.ValueOf(&after).Elem())
}

func TestMigrationRefusals(t *testing.T) {
	type row struct {
		N     int32
		Items []struct{ Price cents }
		Index map[struct{ A, B int16 }]*[2]string
		Ref   *word
	}
	c := mustFor[row](t, coder.Using("v2",
		func(dst []byte, w *word) ([]byte, error) { return append(dst, *w...), nil },
		func(data []byte) (*word, error) { return new(word(data)), nil }))
	for schema, want := range map[string]string{
		"struct{N int64}":  "row.N was int64 and is int32, which cannot hold",
		"struct{N uint32}": "row.N was uint32 and is int32",
		"struct{N *int32}": "row.N was *int32 and is int32",
		"struct{N int32}":  "row.Ref its zero value",
		"string":           "row was string and is struct{N int32; ",
		"struct{Items []struct{Price gob(cents)}}":              "row.Items[].Price was gob(cents) and is binary(cents)",
		"struct{Index map[struct{B int16; A int16}]*[2]string}": "row.Index[key] was struct{B int16; A int16} and is struct{A int16; B int16}",
		"struct{Index map[struct{A int8; B int16}]*[2]string}":  "key of a map",
		"struct{Index map[struct{A int16; B int16}]*[3]string}": "row.Index[] was [3]string and is [2]string",
		`struct{Ref custom("v1)")}`:                             `row.Ref was custom("v1)") and is custom("v2")`,
		"":                                                      "malformed schema at byte 0",
		"struct{N int32":                                        "malformed schema at byte 14",
		"struct{N int32; N int32}":                              "two fields",
		"*#1":                                                   "#1 is not defined",
		"#1=struct{N #1}":                                       "contain itself",
		"int int":                                               "text follows",
		"decimal":                                               "not a type",
		strings.Repeat("[]", 1<<20) + "int":                     "levels deep",
	} {
		_, err := c.MigrationFrom(schema)
		wantError(t, err, want)
	}
}

func TestMigrationAsksWhetherAFieldIsRenamed(t *testing.T) {
	type before struct{ Sum, N int }
	type (
		untold  struct{ Total, N int }
		mistold struct {
			Total int `penstock:"was=Sun"`
			N     int
		}
		moved struct {
			N  int
			In struct{ Sum int }
		}
		renamed struct {
			N, Sum int
			Total  int64 `penstock:"was=Sum"`
		}
		replaced struct {
			Total int `penstock:"new"`
		}
	)
	schema := mustFor[before](t).Schema()
	_, err := mustFor[untold](t).MigrationFrom(schema)
	wantError(t, err, `penstock:"was=Sum"`)
	_, err = mustFor[mistold](t).MigrationFrom(schema)
	wantError(t, err, `penstock:"was=Sum"`)
	_, err = mustFor[moved](t).MigrationFrom("struct{Sum int; N int; In struct{}}")
	wantError(t, err, "cannot move")
	for _, pair := range [][2]any{
		{&before{5, 2}, &renamed{N: 2, Total: 5}},
		{&before{5, 2}, &replaced{}},
		{&renamed{1, 2, 3}, &renamed{1, 2, 3}},
	} {
		migrates(t, reflect.ValueOf(pair[0]).Elem(), reflect.ValueOf(pair[1]).Elem())
	}
}

func FuzzMigration(f *testing.F) {
	c := mustFor[sample](f)
	f.Add(c.Schema(), encoded(f, c.Append, samples.Example(1)))
	f.Add(`struct{Gone [99999999999][0]int; Flag bool; Old #1=map[custom("x")]#1}`, []byte{1, 2, 0, 0})
	f.Fuzz(func(t *testing.T, schema string, data []byte) {
		m, err := c.MigrationFrom(schema)
		if err != nil {
			return
		}
		out, rest, err := m.Append(nil, data)
		if err != nil {
			return
		}
		if !bytes.HasSuffix(data, rest) {
			t.Fatalf("the rest, %x, is not the end of the input", rest)
		}
		if rest, _ := c.Decode(out, new(sample)); len(rest) > 0 {
			t.Fatalf("the output has %d bytes too many", len(rest))
		}
	})
}
