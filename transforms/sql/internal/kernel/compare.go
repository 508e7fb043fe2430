package kernel

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// comparison puts each operator in terms of = or <, with its sides swapped or its result inverted.
func comparison(op string) loop {
	equality, swapped, inverted := op == "=" || op == "<>", op == ">" || op == "<=", one(op == "<>" || op == "<=" || op == ">=")
	var left, right []int64
	return func(out, a, b *vector.Vector) bool {
		if swapped {
			a, b = b, a
		}
		out.Reset(raw.Int, a.Len())
		switch {
		case a.Tag == raw.Text && b.Tag == raw.Text:
			compare(out.Words, a.Texts, b.Texts, equality, inverted)
		case isFloat(a) && isFloat(b):
			left, right = unsigned(left, a.Words), unsigned(right, b.Words)
			compare(out.Words, left, right, equality, inverted)
		case isExact(a) && isExact(b):
			scale := max(scaleOf(a), scaleOf(b))
			x, xFits := rescaled(&left, a, scale)
			y, yFits := rescaled(&right, b, scale)
			if !xFits || !yFits {
				return false
			}
			compare(out.Words, x, y, equality, inverted)
		default:
			return false
		}
		inheritNulls(out, a, b)
		return true
	}
}

func compare[T cmp.Ordered](out []int64, a, b []T, equality bool, inverted int64) {
	a, b = a[:len(out)], b[:len(out)]
	if equality {
		for i := range out {
			out[i] = one(a[i] == b[i]) ^ inverted
		}
		return
	}
	for i := range out {
		out[i] = one(a[i] < b[i]) ^ inverted
	}
}

// unsigned returns the words of floats with +0 for -0, which sort as SQL's values do.
func unsigned(reuse, words []int64) []int64 {
	reuse = vector.Resize(reuse, len(words))
	for i, word := range words {
		reuse[i] = raw.Unsigned(raw.Of(raw.Float, word, "")).Int
	}
	return reuse
}

// membership is IN, whose list has constants of its first argument's type.
func membership(list []*expr.Expr) loop {
	var items vector.Vector
	if slices.ContainsFunc(list, func(e *expr.Expr) bool { return !e.IsLiteral() || e.Value.IsNull() }) {
		return nil
	}
	items.Assign(len(list), func(i int) row.Value { return list[i].Value })
	if items.Tag != raw.Text && !isExact(&items) {
		return nil
	}
	slices.Sort(items.Words)
	slices.Sort(items.Texts)
	return func(out, a, _ *vector.Vector) bool {
		if a.Tag != items.Tag || a.Plain() != items.Plain() {
			return false
		}
		out.Reset(raw.Int, a.Len())
		search(out.Words, a.Words, items.Words)
		search(out.Words, a.Texts, items.Texts)
		inheritNulls(out, a, a)
		return true
	}
}

// shortList is the most items that are quicker to try one by one.
const shortList = 8

func search[T cmp.Ordered](out []int64, values, sorted []T) {
	for i, v := range values {
		found := false
		if len(sorted) <= shortList {
			found = slices.Contains(sorted, v)
		} else {
			_, found = slices.BinarySearch(sorted, v)
		}
		out[i] = one(found)
	}
}
