package table

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/sdk"
)

// compareArrival orders two rows of one tick as they came: by event time, and then in the order of their source.
// The source of a bounded table goes first, since nothing there is read in order of time.
func (length ticks) compareArrival(a, b *sdk.Stamp) int {
	if length == 0 {
		return cmp.Or(a.Origin.Compare(b.Origin), cmp.Compare(a.Time, b.Time))
	}
	// Older checkpoints hold rows that have the tick's time and no origin. They came before any that has one.
	if lacks := a.Origin == (sdk.Origin{}); lacks != (b.Origin == sdk.Origin{}) {
		return a.Origin.Compare(b.Origin)
	}
	return compareTimes(a, b)
}

func compareTimes(a, b *sdk.Stamp) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), a.Origin.Compare(b.Origin))
}

// compareDue is compareArrival for two of the values that a ProcessDue has.
func (length ticks) compareDue(ctx *sdk.Context, i, j int) int {
	a, b := ctx.StampOf(i), ctx.StampOf(j)
	return length.compareArrival(&a, &b)
}

// compareOrigins orders two of the values that a ProcessDue has, which tie in the time that an operator goes by.
func compareOrigins(ctx *sdk.Context, i, j int) int { return ticks(0).compareDue(ctx, i, j) }

// sorter orders the values of a ProcessDue without moving them, so that each still finds its stamp. It is for one task.
type sorter struct{ indexes []int }

// sort returns the indexes of n values in an order. They are valid until the next call.
func (s *sorter) sort(n int, compare func(i, j int) int) []int {
	s.indexes = s.indexes[:0]
	for i := range n {
		s.indexes = append(s.indexes, i)
	}
	slices.SortFunc(s.indexes, compare)
	return s.indexes
}

// emitPairAs is emitPair for a row that keeps the event time and origin of another.
func emitPairAs[K, V any](out *sdk.Emitter[change[sdk.KV[K, V]]], key K, value V, weight int64, stamp sdk.Stamp) {
	out.EmitStamped(change[sdk.KV[K, V]]{sdk.KV[K, V]{Key: key, Value: value}, weight}, stamp)
}
