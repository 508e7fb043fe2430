// Package vectortest draws random rows, with the values at which SQL's arithmetic has its edges, and makes vectors of them.
package vectortest

import (
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Types has a type for each way in which a vector holds values.
var Types = []row.Type{
	row.Of(row.Boolean), row.Of(row.TinyInt), row.Of(row.Int), row.Of(row.BigInt), row.Of(row.Float), row.Of(row.Double),
	row.DecimalOf(5, 2), row.DecimalOf(18, 0), row.DecimalOf(20, 4), row.DecimalOf(38, 20), row.Of(row.VarChar),
	row.Of(row.Date), {Kind: row.Timestamp, Precision: 3}, row.Of(row.Timestamp), row.Of(row.IntervalMillis), row.ArrayOf(row.Of(row.Int)),
}

// Pick returns one of some items.
func Pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

// Value returns a value of a type that is not NULL. Unless it is to be wild, it is one of a few small ones.
func Value(r *rand.Rand, t row.Type, wild bool) row.Value {
	n := r.Int64N(9) - 4
	if wild {
		n = Pick(r, n, int64(r.Uint64())>>r.IntN(64), math.MaxInt64-r.Int64N(2), math.MinInt64+r.Int64N(2), 1<<31, 3037000500, 1e18-1)
	}
	switch k := t.Kind; {
	case k == row.Boolean:
		return row.BoolValue(n > 0)
	case k.IsInteger():
		return row.IntValue(n>>(64-k.Bits())<<(k.Bits()-1) | n&(1<<(k.Bits()-1)-1))
	case k == row.Decimal:
		digits := big.NewInt(n)
		if wild && r.IntN(4) == 0 {
			digits.Mul(digits, digits)
		}
		return row.BigDecimalValue(digits.Rem(digits, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Precision)), nil)), t.Scale)
	case k.IsFloat():
		f := Pick(r, float64(n), float64(n)/3, math.Copysign(0, -1))
		if wild {
			f = Pick(r, f, math.NaN(), math.Inf(1), -math.MaxFloat32)
		}
		if k == row.Float {
			f = float64(float32(f))
		}
		return row.FloatValue(f)
	case k.IsString():
		return row.TextValue(Pick(r, "", "a", "ab", "b", "1", "a\x00b", "é", "a text of more than sixteen bytes"))
	case k.IsTimestamp() && wild:
		return row.TimeValue(time.UnixMicro(n%1e16), t.Precision)
	case k == row.Array:
		return row.ListValue(row.Row{row.IntValue(n % 2), {}}[:r.IntN(3)]...)
	}
	return row.IntValue(n % 1e6)
}

// Rows returns n rows. Each column is wild or not, and has NULLs or not.
func Rows(r *rand.Rand, types []row.Type, n int) []row.Row {
	rows := make([]row.Row, n)
	for i := range rows {
		rows[i] = make(row.Row, len(types))
	}
	for c, t := range types {
		wild, nulls := r.IntN(3) == 0, Pick(r, 0, 0, 0, 0.3, 0.3, 1)
		for _, made := range rows {
			if r.Float64() >= nulls {
				made[c] = Value(r, t, wild && r.IntN(2) == 0)
			}
		}
	}
	return rows
}

// Batch returns rows as vectors, of which some have dictionaries. It may be a selection of another batch.
func Batch(r *rand.Rand, rows []row.Row) *vector.Batch {
	// The rows lie in another order in the dictionaries, and in the batch that they are selected from.
	order, places := r.Perm(len(rows)), make([]int32, len(rows))
	for place, i := range order {
		places[i] = int32(place)
	}
	b, selected := new(vector.Batch), r.IntN(2) == 0
	b.Reset(len(rows[0]), len(rows))
	for c := range b.Width() {
		shuffled, codes := new(vector.Vector), places
		shuffled.Assign(len(rows), func(place int) row.Value { return rows[order[place]][c] })
		if selected {
			codes = vector.All(len(rows))
		}
		if r.IntN(3) == 0 {
			copy(b.MakeCoded(c, shuffled), codes)
		} else {
			b.Make(c, shuffled.Tag).Gather(shuffled, codes)
		}
	}
	if !selected {
		return b
	}
	chosen := new(vector.Batch)
	chosen.Select(b, places)
	return chosen
}

// RowsOf returns the rows of a batch.
func RowsOf(b *vector.Batch) []row.Row {
	rows, typ := make([]row.Row, b.Len()), reflect.TypeFor[row.Row]()
	b.Fill(mem.LayoutOf(typ).View((*mem.Slice)(mem.Pointer(&rows))), typ)
	return rows
}
