package agg

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Overlapping windows fire for every key at every slide, so a cell and a timer for each key would cost
// far more than the input does. Keys are dealt into shards, and a shard's keys travel, are saved and
// fire together. Both numbers are part of the format of saved state.
const (
	shards    = 128
	shardSeed = 0x736c69636573
)

// block is the accumulators of one shard in one slice. It is laid out as the type that blockOf makes.
type block struct {
	shard driver.Slot
	pairs mem.Slice
}

func blockOf(pair reflect.Type) reflect.Type {
	return mem.PairOf(reflect.TypeFor[driver.Slot](), reflect.SliceOf(pair))
}

// sharder emits the tables of a local fold in blocks.
type sharder struct {
	keys    *codec.Type
	pairs   *mem.Layout
	out     *op.Outlet
	shardOf []uint8
}

func (s *sharder) emit(accs *index.Table, stamp *driver.Stamp) {
	var sizes, next [shards]int
	s.shardOf = s.shardOf[:0]
	for slot := range int32(accs.Len()) {
		shard := s.keys.Hash(accs.Key(slot), shardSeed) % shards
		s.shardOf = append(s.shardOf, uint8(shard))
		sizes[shard]++
	}
	for shard := 1; shard < shards; shard++ {
		next[shard] = next[shard-1] + sizes[shard-1]
	}
	all := s.pairs.Make(accs.Len())
	for slot, shard := range s.shardOf {
		s.pairs.Copy(s.pairs.View(&all).At(next[shard]), accs.Key(int32(slot)))
		next[shard]++
	}
	for shard, end := range next {
		if sizes[shard] > 0 {
			*(*block)(s.out.Push()) = block{driver.Slot(shard), s.pairs.Range(&all, end-sizes[shard], end)}
			s.out.Stamp(stamp)
		}
	}
}
