package relation

import (
	"errors"
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// errImpure is the error of an operator whose state is left with fewer than no copies of a row.
var errImpure = errors.New("a row is deleted that was never inserted, so a function before this step gave two results " +
	"for one row; functions given to package table must be pure")

var (
	int64Type = reflect.TypeFor[int64]()
	boolType  = reflect.TypeFor[bool]()
	timeType  = reflect.TypeFor[driver.Time]()
	emptyType = reflect.TypeFor[struct{}]()
)

func field(name string, typ reflect.Type) mem.Field { return mem.Field{Name: name, Type: typ} }

// ChangeOf returns the type of the changes of rows. The row is its first field, so a pointer to a change is one to its row.
func ChangeOf(row reflect.Type) reflect.Type {
	return mem.StructOf(field("Row", row), field("Weight", int64Type))
}

// weightAt is the offset of the weight in a type of changes.
type weightAt uintptr

func weightIn(change reflect.Type) weightAt { return weightAt(change.Field(1).Offset) }

func (at weightAt) of(change mem.Pointer) *int64 { return (*int64)(mem.Add(change, uintptr(at))) }

// Order compares two rows, as cmp.Compare does.
type Order = func(a, b mem.Pointer) int

// Change is a change whose row lies elsewhere. Operators sort and net these, and so move no rows.
type Change struct {
	Row    mem.Pointer
	Weight int64
}

// refer appends a Change for each of some changes.
func (at weightAt) refer(dst []Change, changes mem.View) []Change {
	dst = slices.Grow(dst, changes.Len())
	for i := range changes.Len() {
		row := changes.At(i)
		dst = append(dst, Change{row, *at.of(row)})
	}
	return dst
}

// reusable returns a buffer to keep for the next key, unless it would pin the memory of a very large tick.
func reusable(changes []Change) []Change {
	if cap(changes) > 1<<20 {
		return nil
	}
	return changes
}

// net sorts changes by row, in place, sums the weights of equal rows, and drops those that come to nothing.
func net(changes []Change, compare Order) []Change {
	if len(changes) == 0 || len(changes) == 1 && changes[0].Weight != 0 {
		return changes
	}
	if len(changes) == 2 && changes[0].Weight != 0 && changes[1].Weight != 0 {
		// This is an update, the commonest case after a lone change, and it takes one comparison.
		sign := compare(changes[0].Row, changes[1].Row)
		if sign > 0 {
			changes[0], changes[1] = changes[1], changes[0]
		}
		if sign != 0 {
			return changes
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return compare(a.Row, b.Row) })
	kept := changes[:0]
	for i := 0; i < len(changes); {
		sum := changes[i]
		for i++; i < len(changes) && compare(sum.Row, changes[i].Row) == 0; i++ {
			sum.Weight += changes[i].Weight
		}
		if sum.Weight != 0 {
			kept = append(kept, sum)
		}
	}
	return kept
}

// canonicalize makes a row look the same when it is deleted as when it was inserted, whichever of its
// equal forms came in. It also frees the row from the input that it may have been cut from.
func canonicalize(rows *codec.Type, changes []Change) []Change {
	for _, c := range changes {
		rows.Canonicalize(c.Row)
	}
	return changes
}

// sorter orders the values of a key's tick without moving them, so that each still finds its stamp. It is for one task.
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

// pairEmitter emits the changes of a table of pairs, for one task.
type pairEmitter struct {
	out        *op.Outlet
	key, value *mem.Layout
	valueAt    uintptr
	weight     weightAt
}

// newPairEmitter returns the emitter of an outlet whose changes have a type.
func newPairEmitter(out *op.Outlet, change reflect.Type) *pairEmitter {
	pair := change.Field(0).Type
	return &pairEmitter{out, mem.LayoutOf(pair.Field(0).Type), mem.LayoutOf(pair.Field(1).Type), pair.Field(1).Offset, weightIn(change)}
}

// Emit emits shallow copies of a key and a value. With no stamp, the change has that of the current element.
func (e *pairEmitter) Emit(key, value mem.Pointer, weight int64, stamp *driver.Stamp) {
	e.value.Copy(e.push(key, weight), value)
	stampLast(e.out, stamp)
}

// push adds a change and returns its value, which the caller fills in before it calls stampLast.
func (e *pairEmitter) push(key mem.Pointer, weight int64) mem.Pointer {
	change := e.out.Push()
	e.key.Copy(change, key)
	*e.weight.of(change) = weight
	return mem.Add(change, e.valueAt)
}

// stampLast gives the last value of an outlet a stamp or, if that is nil, that of the current element.
func stampLast(out *op.Outlet, stamp *driver.Stamp) {
	if stamp == nil {
		out.Inherit()
	} else {
		out.Stamp(stamp)
	}
}
