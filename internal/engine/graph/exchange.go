package graph

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// partitionSeed is part of the format of saved state.
const partitionSeed = 0x70656e73746f636b

var slotType = reflect.TypeFor[driver.Slot]()

// Hash returns the number that decides which task owns a key.
func (p Pair) Hash(key mem.Pointer) uint32 {
	if p.Key.Go() == slotType {
		return (*driver.Slot)(key).Hash()
	}
	return uint32(p.Key.Hash(key, partitionSeed) >> 32)
}

func (p Pair) hashEach(dst []uint32, keys mem.View) {
	if p.Key.Go() != slotType {
		p.Key.HashEach(dst, keys, partitionSeed)
		return
	}
	for i := range dst {
		dst[i] = (*driver.Slot)(keys.At(i)).Hash()
	}
}

// AddKeyedInput makes the step read pairs, which cross an exchange by key.
func (b *Builder) AddKeyedInput(in Collection) Pair {
	b.AddInput(in)
	pair, step := in.Pair(), b.Step
	step.Hash = func(rows driver.Batch, dst []uint32) ([]uint32, error) {
		before := len(dst)
		dst = slices.Grow(dst, rows.Len())[:before+rows.Len()]
		return dst, step.Wrap(fault.Protect(func() error {
			pair.hashEach(dst[before:], batch.Of(rows).Values())
			return nil
		}))
	}
	return pair
}
