package transforms_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

func grouped(rows []pair) map[string][]int {
	groups := map[string][]int{}
	for _, row := range rows {
		groups[row.Key] = append(groups[row.Key], row.Value)
	}
	return groups
}

func expectPerKey[R any](got sdk.PCollection[sdk.KV[string, R]], rows []pair, model func([]int) R) {
	var want []sdk.KV[string, R]
	for key, values := range grouped(rows) {
		want = append(want, kv(key, model(values)))
	}
	sdktest.Equal(got, want...)
}

func inOrder(values []int) []int { return slices.Sorted(slices.Values(values)) }
func count(values []int) int64   { return int64(len(values)) }
func mean(values []int) float64  { return float64(sum(values)) / float64(len(values)) }

func sum(values []int) (total int) {
	for _, v := range values {
		total += v
	}
	return total
}

// byMagnitude has ties between different values.
func byMagnitude(a, b int) int { return cmp.Compare(a*a, b*b) }

func leaders(n int) func([]int) []int {
	return func(values []int) []int {
		ranked := inOrder(values)
		slices.SortStableFunc(ranked, func(a, b int) int { return byMagnitude(b, a) })
		return ranked[:min(n, len(ranked))]
	}
}

// variety counts the distinct values, with an accumulator that holds memory of its own.
var variety = sdk.Combiner[int, map[int]bool, int]{
	Add: func(seen *map[int]bool, v int) {
		if *seen == nil {
			*seen = map[int]bool{}
		}
		(*seen)[v] = true
	},
	Merge: func(seen *map[int]bool, other map[int]bool) {
		if *seen == nil {
			*seen = map[int]bool{}
		}
		maps.Copy(*seen, other)
	},
	Result: func(seen map[int]bool) int { return len(seen) },
}

func distinct(values []int) []int { return slices.Compact(inOrder(values)) }

func TestAggregatesPerKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, n := pairs.Draw(t, "rows"), rapid.IntRange(1, 4).Draw(t, "n")
		proptest.Run(t, func(p *sdk.Pipeline) {
			in := transforms.Create(p, rows...)
			expectPerKey(transforms.MapValues(transforms.GroupByKey(in), inOrder), rows, inOrder)
			expectPerKey(transforms.CountPerKey(in), rows, count)
			expectPerKey(transforms.CountPerElement(transforms.Keys(in)), rows, count)
			expectPerKey(transforms.SumPerKey(in), rows, sum)
			expectPerKey(transforms.MeanPerKey(in), rows, mean)
			expectPerKey(transforms.MinPerKey(in), rows, slices.Min)
			expectPerKey(transforms.MaxPerKey(in), rows, slices.Max)
			expectPerKey(transforms.TopPerKey(in, n, byMagnitude), rows, leaders(n))
			expectPerKey(transforms.CombinePerKey(in, variety), rows, func(values []int) int { return len(distinct(values)) })
		})
	})
}

func TestAggregatesOfAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, n := numbers.Draw(t, "values"), rapid.IntRange(1, 9).Draw(t, "n")
		nonEmpty := onlyIf(len(values) > 0, values)
		proptest.Run(t, func(p *sdk.Pipeline) {
			in := timed(p, values)
			sdktest.Equal(transforms.Count(in), count(values))
			sdktest.Equal(transforms.Sum(in), sum(values))
			sdktest.Equal(transforms.Top(in, n, byMagnitude), leaders(n)(values))
			sdktest.Equal(transforms.CombineGlobally(in, variety), len(distinct(values)))
			sdktest.Equal(transforms.Distinct(in), distinct(values)...)
			sdktest.Equal(transforms.Mean(in), each(nonEmpty, mean)...)
			sdktest.Equal(transforms.Min(in), each(nonEmpty, slices.Min)...)
			sdktest.Equal(transforms.Max(in), each(nonEmpty, slices.Max)...)
		})
	})
}

func TestFloatSumsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{1e100, -1e100, 0.1})), 1, 40).Draw(t, "values")
		total := new(big.Rat)
		for _, v := range values {
			total.Add(total, new(big.Rat).SetFloat64(v))
		}
		want, _ := total.Float64()
		proptest.Run(t, func(p *sdk.Pipeline) {
			in := transforms.Create(p, values...)
			sdktest.Equal(transforms.Sum(in), want)
			sdktest.Equal(transforms.SumPerKey(transforms.KeyBy(in, func(float64) bool { return true })), kv(true, want))
		})
	})
}

func TestAggregatesAtTheEdgesOfTheirTypes(t *testing.T) {
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdktest.Equal(transforms.Sum(transforms.Create[int8](p, 127, 1)), -128)
		sdktest.Equal(transforms.Mean(transforms.Create[int8](p, 127, 127)), 127)
		sdktest.Equal(transforms.Mean(transforms.Create(p, math.MaxFloat64, math.MaxFloat64)), math.MaxFloat64)
		sdktest.Equal(transforms.Sum(transforms.Create[float32](p, 1<<24, 1, 1)), 1<<24+2)
		sdktest.Equal(transforms.Min(transforms.Create(p, 1, math.NaN(), 0)), math.NaN())
		sdktest.Equal(transforms.Max(transforms.Create(p, 1, math.NaN(), 2)), math.NaN())
		sdktest.Equal(transforms.Top(transforms.Create(p, 1, 2), math.MaxInt, cmp.Compare), []int{2, 1})
	})
}

func TestFoldOfMoreKeysThanFitBeforeTheExchange(t *testing.T) {
	const keys = 300_000
	values := make([]int32, 2*keys)
	for i := range values {
		values[i] = int32(i % keys)
	}
	_, err := sdktest.Check(t.Context(), direct.New(direct.Parallelism(1)), func(p *sdk.Pipeline) {
		counts := transforms.Values(transforms.CountPerElement(sdk.Create(p, values)))
		sdktest.Equal(transforms.CountPerElement(counts), kv[int64, int64](2, keys))
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestNaNsAndZerosAreOneKeyEach(t *testing.T) {
	type point struct {
		Name string
		X    float64
	}
	nan := func(payload int) float64 { return math.Float64frombits(0x7ff8<<48 | uint64(payload)) }
	rapid.Check(t, func(t *rapid.T) {
		proptest.Run(t, func(p *sdk.Pipeline) {
			in := transforms.Create(p, 0, math.Copysign(0, -1), nan(1), -nan(2))
			sdktest.Equal(transforms.Values(transforms.CountPerElement(in)), 2, 2)
			points := transforms.Map(in, func(x float64) point { return point{"p", x} })
			sdktest.Equal(transforms.Values(transforms.CountPerElement(points)), 2, 2)
			sdktest.Equal(transforms.Map(transforms.Distinct(in), func(x float64) string { return fmt.Sprint(x) }), "0", "NaN")
		})
	})

	many := make([]float64, 100_000)
	for i := range many {
		many[i] = nan(i)
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdktest.Equal(transforms.CountPerElement(sdk.Create(p, many)), kv(math.NaN(), int64(len(many))))
	}, direct.BatchSize(1024))
}

func TestEqualKeysAreOneGroupHoweverTheyWereMade(t *testing.T) {
	type key struct {
		Labels map[int]string
		Owner  *string
		Since  time.Time
	}
	random := rand.New(rand.NewPCG(1, 1))
	keys := make([]key, 1000)
	for i := range keys {
		keys[i] = key{Labels: map[int]string{}, Owner: new("ann"), Since: time.Unix(5, 0).In(time.FixedZone("", i))}
		for _, n := range random.Perm(20) {
			keys[i].Labels[n] = fmt.Sprint(n)
		}
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		in := transforms.KeyBy(sdk.Create(p, keys), func(k key) key { return k })
		sdktest.Equal(transforms.Values(transforms.CountPerKey(in)), 1000)
		sdktest.Equal(transforms.Map(transforms.Values(transforms.GroupByKey(in)), func(group []key) int { return len(group) }), 1000)
	}, direct.Parallelism(4), direct.BatchSize(16))
}

// date has only unexported fields, and marshals itself.
type date struct{ year, day uint8 }

func (d date) MarshalBinary() ([]byte, error) { return []byte{d.year, d.day}, nil }

func (d *date) UnmarshalBinary(data []byte) error {
	d.year, d.day = data[0], data[1]
	return nil
}

func TestUnexportedFieldsCrossAShuffleOrAreRefused(t *testing.T) {
	type record struct {
		On            date
		History       []date
		ByName        map[string]date
		Until, Absent *date
		At            time.Time
	}
	sent := record{date{1, 2}, []date{{3, 4}}, map[string]date{"x": {5, 6}}, &date{7, 8}, nil, time.Unix(9, 10)}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdktest.Satisfies(transforms.Reshuffle(transforms.Create(p, sent)), func(got []record) error {
			if r := got[0]; r.On != sent.On || r.History[0] != sent.History[0] || r.ByName["x"] != sent.ByName["x"] ||
				*r.Until != *sent.Until || r.Absent != nil || !r.At.Equal(sent.At) {
				return fmt.Errorf("got %+v", r)
			}
			return nil
		})
	})

	type hidden struct{ balance int }
	err := sdktest.RunError(t, func(p *sdk.Pipeline) {
		transforms.Reshuffle(transforms.Create(p, map[string][]hidden{"x": {{balance: 1}}}))
	})
	if !strings.Contains(err.Error(), "balance") {
		t.Errorf("the error does not name the field: %v", err)
	}
}
