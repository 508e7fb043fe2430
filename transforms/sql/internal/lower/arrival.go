package lower

import (
	"encoding/binary"
	"math/bits"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// withArrival gives the rows of an append-only table a last column that sorts as they came: by event time and then in the
// order of their source, or in a bounded table the other way round. It is for operators that merge rows in any order.
func withArrival(t rows) rows {
	bounded := t.Bounded()
	return table.FromStream(sdk.ParDoWith(table.ToAppend(t), func(*sdk.Context) (sdk.DoFn[row.Row, row.Row], error) {
		p, memory := new(packer), new(slab)
		return sdk.DoFn[row.Row, row.Row]{ProcessBatch: func(ctx *sdk.Context, in []row.Row, out *sdk.Emitter[row.Row]) error {
			made := out.OneEach(len(in))
			for i, r := range in {
				ctx.Select(i)
				p.bytes = appendArrival(p.bytes[:0], ctx.Time(), ctx.Stamp().Origin, bounded)
				made[i] = append(append(memory.Take(len(r) + 1)[:0], r...), row.TextValue(string(p.cut())))
			}
			return nil
		}}, nil
	}, sdk.Kind("Arrival"), sdk.WithOrigins()))
}

func appendArrival(dst []byte, at sdk.Time, origin sdk.Origin, bounded bool) []byte {
	numbers := [...]uint64{uint64(at - sdk.MinTime), origin.Split, origin.Position}
	if bounded {
		numbers = [...]uint64{numbers[1], numbers[2], numbers[0]}
	}
	for _, n := range numbers {
		// A number sorts by its length and then by its bytes.
		var whole [8]byte
		binary.BigEndian.PutUint64(whole[:], n)
		length := (bits.Len64(n) + 7) / 8
		dst = append(append(dst, byte(length+1)), whole[8-length:]...)
	}
	return dst
}

// inSequence is table.FlatMap. If the table only appends, the rows of each element count as having come in their order.
func inSequence[T any](t table.Table[T], rowsOf func(T) []row.Row) rows {
	t = table.Settled(t)
	if !t.AppendOnly() {
		return table.FlatMap(t, rowsOf)
	}
	return table.FromStream(sdk.ParDo(table.ToAppend(t), func(ctx *sdk.Context, v T, out *sdk.Emitter[row.Row]) error {
		stamp := ctx.Stamp()
		for i, r := range rowsOf(v) {
			stamp.Origin = sdk.Origin{Position: uint64(i) + 1}
			out.EmitStamped(r, stamp)
		}
		return nil
	}, sdk.Kind("Sequence")))
}
