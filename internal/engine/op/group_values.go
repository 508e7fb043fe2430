package op

import (
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/runs"
)

// pileBlock is the length past which a key's values are not moved to make room, as that would take
// twice their memory at a stroke.
const pileBlock = 4096

// A pile is the values of a key, in blocks.
type pile struct {
	values mem.Slice
	below  *pile
}

func (p *pile) add(layout *mem.Layout, value mem.Pointer) {
	if n := p.values.Len(); n >= pileBlock && n == p.values.Cap() {
		*p = pile{below: new(*p)}
		layout.Grow(&p.values, pileBlock)
	}
	layout.Copy(layout.Push(&p.values), value)
}

// Values are those of one key of a Group step. They can be read more than once, also by nested loops, during the call only.
type Values struct {
	ctx *Context
	typ *codec.Type
	// One of these has the values.
	one     mem.Pointer
	pile    *pile
	spilled *runs.Group
}

// Merged returns the one value of a step that has [GroupFn.Merge].
func (v *Values) Merged() mem.Pointer { return v.one }

// Len returns the number of values, in a step that keeps them all.
func (v *Values) Len() (n int) {
	if v.spilled != nil {
		return v.spilled.Len()
	}
	for block := v.pile; block != nil; block = block.below {
		n += block.values.Len()
	}
	return n
}

// Each yields the values in no order. Each pointer is valid until yield returns.
func (v *Values) Each(yield func(mem.Pointer) bool) {
	switch {
	case v.spilled != nil:
		v.eachSpilled(yield)
	case v.pile == nil:
		yield(v.one)
	default:
		for block := v.pile; block != nil; block = block.below {
			values := v.typ.Layout().View(&block.values)
			for i := range values.Len() {
				if !yield(values.At(i)) {
					return
				}
			}
		}
	}
}

// eachSpilled ends early after a failure, and from then on nothing that is emitted leaves the step.
func (v *Values) eachSpilled(yield func(mem.Pointer) bool) {
	value := v.typ.Layout().New()
	v.ctx.Fail(v.spilled.Each(func(src []byte) ([]byte, bool) {
		rest, err := v.typ.Decode(src, value)
		if err != nil {
			v.ctx.Fail(err)
		}
		return rest, err == nil && yield(value)
	}))
}
