package expr

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func repeated(s string, n int) *Expr { return String(strings.Repeat(s, n)) }

func TestWhatDoesNotFitInMemoryIsRefused(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(64e6))
	many, letters := repeated("a", 1<<12), repeated("a", 3e6)
	array, deep := apply("SPLIT", repeated("a", 2e6), String("")), String(strings.Repeat(`{"a":`, 500)+"1"+strings.Repeat("}", 500))
	query := func(document *Expr, path string) *Expr {
		return apply("JSON_QUERY", document, String(path), Symbol("WITHOUT"), Symbol("NULL"), Symbol("NULL"))
	}
	for name, build := range map[string]func() *Expr{
		"REPEAT":             func() *Expr { return apply("REPEAT", many, Int(1<<12)) },
		"SPLIT":              func() *Expr { return apply("SPLIT", letters, String("")) },
		"STR_TO_MAP":         func() *Expr { return apply("STR_TO_MAP", repeated("a,", 1e6)) },
		"REGEXP_EXTRACT_ALL": func() *Expr { return apply("REGEXP_EXTRACT_ALL", letters, String("(a)")) },
		"REPLACE":            func() *Expr { return apply("REPLACE", many, String("a"), many) },
		"REGEXP_REPLACE":     func() *Expr { return apply("REGEXP_REPLACE", many, String("a"), many) },
		"CONCAT":             func() *Expr { return apply("CONCAT", letters, letters, letters) },
		"LPAD":               func() *Expr { return apply("LPAD", many, Int(1e7), many) },
		"PRINTF":             func() *Expr { return apply("PRINTF", repeated("%1$s", 1<<12), many) },
		"HEX":                func() *Expr { return apply("HEX", apply("HEX", letters)) },
		"ARRAY":              func() *Expr { return apply("ARRAY", letters, letters, letters) },
		"ARRAY_CONCAT":       func() *Expr { return apply("ARRAY_CONCAT", array, array) },
		"ARRAY_JOIN":         func() *Expr { return apply("ARRAY_JOIN", array, String("------")) },
		"ARRAY_SORT":         func() *Expr { return apply("ARRAY_SORT", array) },
		"TRY_CAST":           func() *Expr { return must(Env{}.TryCast(array, row.ArrayOf(row.Type{Kind: row.Char, Precision: 9}))) },
		"JSON_STRING":        func() *Expr { return apply("JSON_STRING", array) },
		"a long document":    func() *Expr { return query(String("["+strings.Repeat("0,", 1e6)+"0]"), "$") },
		"a deep path":        func() *Expr { return query(deep, "lax $..a..a") },
	} {
		if _, err := build().Compile()(bid); !errors.Is(err, raw.ErrTooLarge) || !strings.Contains(err.Error(), "--memory_limit") {
			t.Errorf("the error of %s is %v", name, err)
		}
	}
	if got := apply("CARDINALITY", apply("ARRAY_DISTINCT", apply("ARRAY_SLICE", array, Int(2)))).Value; got.Int() != 1 {
		t.Errorf("a long array that fits has %v different items", got.Int())
	}
}

// These would each take minutes if they were quadratic.
func TestLongValuesTakeLinearTime(t *testing.T) {
	const n = 100_000
	for i, c := range []struct {
		e    *Expr
		want int64
	}{
		{apply("REGEXP_COUNT", repeated("a", n), String("a*b|a")), n},
		{apply("CHAR_LENGTH", apply("REGEXP_REPLACE", repeated("a", n), String("a*b|a"), String("xy"))), 2 * n},
		{apply("CARDINALITY", apply("REGEXP_EXTRACT_ALL", repeated("é", n), String("(?:é|x)*b|(é)"))), n},
		{apply("CARDINALITY", apply("STR_TO_MAP", repeated("ax", n), String("[ax]*b|a"), String("="))), 2},
		{apply("INSTR", repeated("a", 10*n), repeated("a", 5*n), Int(1), Int(5*n)), 5 * n},
		{apply("CHAR_LENGTH", apply("TRANSLATE", repeated("é", n), String(strings.Repeat("x", n)+"é"), String(""))), 0},
		{apply("CHAR_LENGTH", apply("BTRIM", repeated("é", n), String(strings.Repeat("è", n)+"é"))), 0},
		{apply("CHAR_LENGTH", apply("PRINTF", String("%,s"), repeated("111", 3*n))), 12*n - 1},
	} {
		if got, err := c.e.Compile()(bid); err != nil || got.Int() != c.want {
			t.Errorf("case %d gives %d and the error %v, not %d", i, got.Int(), err, c.want)
		}
	}
}

func TestEachItemOfALongValueIsFound(t *testing.T) {
	const n = 100_000
	var items row.Row
	var entries []row.Entry
	for i := range int64(n) {
		items, entries = append(items, row.IntValue(i)), append(entries, row.Entry{Key: row.IntValue(2 * i), Value: row.IntValue(i)})
	}
	array, byKey, place := Column(0, row.ArrayOf(typeInt)), Column(1, row.MapOf(typeInt, typeInt)), Column(2, typeInt)
	item, lookUp, count := apply("ITEM", array, place).Compile(), apply("ITEM", byKey, place).Compile(), apply("CARDINALITY", byKey).Compile()
	r := row.Row{row.ListValue(items...), row.MapValue(entries...), {}}
	for i := int64(-2); i < 2*n+2; i++ {
		r[2] = row.IntValue(i)
		var wantItem, wantValue row.Value
		if 1 <= i && i <= n {
			wantItem = row.IntValue(i - 1)
		}
		if 0 <= i && i < 2*n && i%2 == 0 {
			wantValue = row.IntValue(i / 2)
		}
		if must(item(r)) != wantItem || must(lookUp(r)) != wantValue || must(count(r)).Int() != n {
			t.Fatalf("at %d there are %v and %v among %v", i, must(item(r)), must(lookUp(r)), must(count(r)))
		}
	}
}

func anyPattern(t *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom([]string{"a", "b", "ab", "é", ".", "[^a]", "", "^", "$", `\b`, `\B`, "(?m:^)", "(?i:A)", "(?s:.)"}).Draw(t, "atom")
	}
	form := rapid.SampledFrom([]string{"%s%s", "%s|%s", "(%s)%s", "(%s|%s)", "(%s)*%s", "(?:%s)+%s", "%s(%s)?", "(%s)*?%s", "%s(?:%s)+?", "(%s){1,2}%s"}).Draw(t, "form")
	return fmt.Sprintf(form, anyPattern(t, rapid.IntRange(0, depth-1).Draw(t, "left")), anyPattern(t, rapid.IntRange(0, depth-1).Draw(t, "right")))
}

func anyText(t *rapid.T, most int) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", "é", " ", "\n"}), 0, most).Draw(t, "text"), "")
}

func TestMatchesAreThoseOfPackageRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		re, inner := must(newPattern(anyPattern(t, 4))), must(newPattern(" "))
		for range 10 {
			text := anyText(t, 20)
			for group := range re.NumSubexp() + 1 {
				var got, want []extent
				for _, m := range re.FindAllStringSubmatchIndex(text, -1) {
					want = append(want, extent{m[0], m[1]}, extent{m[2*group], m[2*group+1]})
				}
				err := re.all(text, group, func(match, group extent) bool {
					got = append(got, match, group)
					return true
				})
				if err != nil || !slices.Equal(got, want) {
					t.Fatalf("group %d of %v in %q is at %v, not %v; the error is %v", group, re, text, got, want, err)
				}
			}
			pairs := re.Split(text, -1)
			for len(pairs) > 0 && pairs[len(pairs)-1] == "" {
				pairs = pairs[:len(pairs)-1]
			}
			entries := make([]row.Entry, len(pairs))
			for i, pair := range pairs {
				key, value, found := strings.Cut(pair, " ")
				entries[i].Key = row.TextValue(key)
				if found {
					entries[i].Value = row.TextValue(value)
				}
			}
			if got := must(stringToMap(text, re, inner)); got != row.MapValue(entries...) {
				t.Fatalf("%v splits %q into %q, not %q", re, text, got.Text(), pairs)
			}
		}
	})
}

func TestInstrCountsOccurrencesThatOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, needle, from, nth := anyText(t, 30), anyText(t, 3), rapid.IntRange(0, 8).Draw(t, "from"), rapid.IntRange(1, 4).Draw(t, "nth")
		var places []int
		for place := max(from, 1); from > 0 && place <= length(s)+1; place++ {
			if strings.HasPrefix(skip(s, place-1), needle) {
				places = append(places, place)
			}
		}
		want := append(places, 0, 0, 0, 0)[nth-1]
		if got := apply("INSTR", String(s), String(needle), Int(int64(from)), Int(int64(nth))).Value.Int(); got != int64(want) {
			t.Fatalf("it is at %d, not %d", got, want)
		}
	})
}
