package agg

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/exactsum"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Count is the Combiner that counts values of any type, in an int64.
func Count() Combiner {
	return Combiner{
		Acc: reflect.TypeFor[int64](),
		Add: func(accs []mem.Pointer, _ mem.View) {
			for _, acc := range accs {
				*(*int64)(acc)++
			}
		},
		Change: func(accs []mem.Pointer, _, weights mem.View) {
			for i, acc := range accs {
				*(*int64)(acc) += *(*int64)(weights.At(i))
			}
		},
		Merge:    func(acc, other mem.Pointer) { *(*int64)(acc) += *(*int64)(other) },
		Subtract: func(acc, other mem.Pointer) { *(*int64)(acc) -= *(*int64)(other) },
	}.Identity()
}

type number interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// numeric has the aggregates of one kind of number. They are compiled here, once, and serve every named type of that kind.
type numeric struct{ sum, mean func() Combiner }

var numerics = map[reflect.Kind]numeric{
	reflect.Int:     {integerSum[int], mean[int]},
	reflect.Int8:    {integerSum[int8], mean[int8]},
	reflect.Int16:   {integerSum[int16], mean[int16]},
	reflect.Int32:   {integerSum[int32], mean[int32]},
	reflect.Int64:   {integerSum[int64], mean[int64]},
	reflect.Uint:    {integerSum[uint], mean[uint]},
	reflect.Uint8:   {integerSum[uint8], mean[uint8]},
	reflect.Uint16:  {integerSum[uint16], mean[uint16]},
	reflect.Uint32:  {integerSum[uint32], mean[uint32]},
	reflect.Uint64:  {integerSum[uint64], mean[uint64]},
	reflect.Float32: {floatSum[float32], mean[float32]},
	reflect.Float64: {floatSum[float64], mean[float64]},
}

// Sum is the Combiner that adds numbers of a type. Integers wrap around, and floats are added exactly.
func Sum(typ reflect.Type) Combiner {
	c := numerics[typ.Kind()].sum()
	if c.Acc == c.Result {
		c.Acc = typ
	}
	c.Result = typ
	return c
}

// Mean is the Combiner that gives the mean of numbers of a type, as a float64.
func Mean(typ reflect.Type) Combiner { return numerics[typ.Kind()].mean() }

func integerSum[N number]() Combiner {
	return Combiner{
		Acc: reflect.TypeFor[N](),
		Add: func(sums []mem.Pointer, values mem.View) {
			for i, sum := range sums {
				*(*N)(sum) += *(*N)(values.At(i))
			}
		},
		Merge:    func(sum, other mem.Pointer) { *(*N)(sum) += *(*N)(other) },
		Subtract: func(sum, other mem.Pointer) { *(*N)(sum) -= *(*N)(other) },
	}.Identity()
}

func floatSum[N number]() Combiner {
	add := func(sum *exactsum.Sum, v N) { sum.Add(float64(v)) }
	return NewCombiner(add, (*exactsum.Sum).Merge, (*exactsum.Sum).Subtract, func(sum exactsum.Sum) N { return N(sum.Value()) })
}

type meanAcc struct {
	Sum   exactsum.Sum
	Count int64
}

func (m *meanAcc) merge(other meanAcc) {
	m.Sum.Merge(other.Sum)
	m.Count += other.Count
}

func (m *meanAcc) subtract(other meanAcc) {
	m.Sum.Subtract(other.Sum)
	m.Count -= other.Count
}

func (m meanAcc) result() float64 { return m.Sum.Over(m.Count) }

func mean[N number]() Combiner {
	add := func(m *meanAcc, v N) {
		m.Sum.Add(float64(v))
		m.Count++
	}
	return NewCombiner(add, (*meanAcc).merge, (*meanAcc).subtract, meanAcc.result)
}
