package exactsum_test

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/exactsum"
	"github.com/penstock-go/penstock/internal/testing/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

// terms leans on what is hard: ties between neighbouring floats, cancellation and both ends of the range.
var terms = rapid.OneOf(
	rapid.Float64(),
	rapid.Custom(func(t *rapid.T) float64 {
		exponents := []int{-1074, -1022, -106, -54, -53, -52, 0, 1, 53, 846, 847, 899, 900, 969, 970, 1022}
		return math.Ldexp(float64(rapid.IntRange(-3, 3).Draw(t, "mantissa")), rapid.SampledFrom(exponents).Draw(t, "exponent"))
	}),
	rapid.SampledFrom([]float64{math.MaxFloat64, -math.MaxFloat64, 0.1, math.Copysign(0, -1)}),
)

var anyTerms = rapid.OneOf(terms, rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}))

func sumOf(values []float64) (sum exactsum.Sum) {
	for _, v := range values {
		sum.Add(v)
	}
	return sum
}

func rationalSum(values []float64) float64 {
	total, special := new(big.Rat), 0.0
	for _, v := range values {
		if exact := new(big.Rat).SetFloat64(v); exact != nil {
			total.Add(total, exact)
		} else {
			special += v
		}
	}
	if special != 0 {
		return special
	}
	nearest, _ := total.Float64()
	return nearest
}

func same(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

func TestSumIsTheNearestFloat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			values := rapid.SliceOfN(terms, 0, 12).Draw(t, "values")
			if got, want := sumOf(values).Value(), rationalSum(values); !same(got, want) {
				t.Fatalf("the sum of %x is %x, want %x", values, got, want)
			}
		}
	})
}

func TestAddTimesIsThatManyAdds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, kept, gone := anyTerms.Draw(t, "x"), rapid.IntRange(0, 40).Draw(t, "kept"), rapid.Int64Range(0, 1<<60).Draw(t, "gone")
		var sum exactsum.Sum
		sum.AddTimes(x, -gone)
		sum.AddTimes(x, gone+int64(kept))
		if got, want := sum.Value(), sumOf(slices.Repeat([]float64{x}, kept)).Value(); !same(got, want) {
			t.Fatalf("%d copies of %x come to %x, want %x", kept, x, got, want)
		}
	})
}

func TestSmallestPartBreaksATie(t *testing.T) {
	for _, values := range [][]float64{{1, 0x1p-53}, {1, 0x1p-53, 0x1p-200}, {1, 0x1p-53, -0x1p-200}, {1, -0x1p-54, -0x1p-200}} {
		if got, want := sumOf(values).Value(), rationalSum(values); got != want {
			t.Errorf("the sum of %x is %x, want %x", values, got, want)
		}
	}
}

func TestMergingAndUndoing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, second := rapid.SliceOf(anyTerms).Draw(t, "first"), rapid.SliceOf(anyTerms).Draw(t, "second")
		sum, other := sumOf(first), sumOf(second)
		expect := func(after string, sum exactsum.Sum, values []float64) {
			if got, want := sum.Value(), rationalSum(values); !same(got, want) {
				t.Fatalf("after %s the sum is %x, want %x", after, got, want)
			}
		}
		sum.Merge(other)
		expect("Merge", sum, slices.Concat(first, second))
		for _, v := range first {
			sum.Remove(v)
		}
		expect("Remove", sum, second)
		sum.Subtract(other)
		expect("Subtract", sum, nil)
		expect("being merged", other, second)
	})
}

func TestOver(t *testing.T) {
	for want, values := range map[float64][]float64{
		1.5:              {1, 2},
		-math.MaxFloat64: {-math.MaxFloat64, -math.MaxFloat64},
		math.Inf(1):      {math.Inf(1), 1},
	} {
		if got := sumOf(values).Over(2); got != want {
			t.Errorf("half the sum of %v is %v, want %v", values, got, want)
		}
	}
}
