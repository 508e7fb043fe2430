package relation

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/exactsum"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// SumState is the accumulator of [Sum] and [Mean].
type SumState struct {
	// Whole is a sum of integers, or the number of rows of a mean.
	Whole int64
	Exact *exactsum.Sum
}

func (s *SumState) exact() *exactsum.Sum {
	if s.Exact == nil {
		s.Exact = new(exactsum.Sum)
	}
	return s.Exact
}

func mergeSums(acc, other mem.Pointer) {
	s, theirs := (*SumState)(acc), (*SumState)(other)
	s.Whole += theirs.Whole
	if theirs.Exact != nil {
		s.exact().Merge(*theirs.Exact)
	}
}

// numeric has the aggregates of one kind of number. They are compiled here, once, and serve every named type of that kind.
type numeric struct{ sum, mean agg.Combiner }

var numerics = map[reflect.Kind]func() numeric{
	reflect.Int: numericOf[int], reflect.Int8: numericOf[int8], reflect.Int16: numericOf[int16], reflect.Int32: numericOf[int32], reflect.Int64: numericOf[int64],
	reflect.Uint: numericOf[uint], reflect.Uint8: numericOf[uint8], reflect.Uint16: numericOf[uint16], reflect.Uint32: numericOf[uint32], reflect.Uint64: numericOf[uint64],
	reflect.Float32: numericOf[float32], reflect.Float64: numericOf[float64],
}

// Sum adds a number of each row. Integers wrap around, and floats are added exactly.
func Sum(value Func) Aggregator { return Linear(numerics[value.Result.Kind()]().sum).Of(value) }

// Mean gives the mean of a number of each row, as a float64.
func Mean(value Func) Aggregator { return Linear(numerics[value.Result.Kind()]().mean).Of(value) }

//go:noinline
func numericOf[N int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | float32 | float64]() numeric {
	sum := agg.Combiner{Acc: reflect.TypeFor[SumState](), Result: reflect.TypeFor[N](), Merge: mergeSums}
	addFloats := func(accs []mem.Pointer, values, weights mem.View) {
		for i, acc := range accs {
			(*SumState)(acc).exact().AddTimes(float64(*(*N)(values.At(i))), *(*int64)(weights.At(i)))
		}
	}
	if isFloat := N(1)/2 != 0; isFloat {
		sum.Change = addFloats
		sum.Extract = func(result, acc mem.Pointer) { *(*N)(result) = N((*SumState)(acc).exact().Value()) }
	} else {
		sum.Change = func(accs []mem.Pointer, values, weights mem.View) {
			for i, acc := range accs {
				(*SumState)(acc).Whole += int64(*(*N)(values.At(i))) * *(*int64)(weights.At(i))
			}
		}
		sum.Extract = func(result, acc mem.Pointer) { *(*N)(result) = N((*SumState)(acc).Whole) }
	}
	return numeric{sum, meanOf(addFloats)}
}

func meanOf(addFloats func(accs []mem.Pointer, values, weights mem.View)) agg.Combiner {
	count := agg.Count().Change
	return agg.Combiner{
		Acc: reflect.TypeFor[SumState](), Result: reflect.TypeFor[float64](), Merge: mergeSums,
		Change: func(accs []mem.Pointer, values, weights mem.View) {
			count(accs, values, weights) // Whole is the first field.
			addFloats(accs, values, weights)
		},
		Extract: func(result, acc mem.Pointer) {
			s := (*SumState)(acc)
			*(*float64)(result) = s.exact().Over(s.Whole)
		},
	}
}
