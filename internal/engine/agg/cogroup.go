package agg

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
)

// either describes a value of one of two collections: a struct of Left, Right and IsRight.
type either struct {
	typ                reflect.Type
	left, right        *mem.Layout
	rightAt, isRightAt uintptr
}

func (e *either) isRight(value mem.Pointer) bool { return *(*bool)(mem.Add(value, e.isRightAt)) }

// unite returns the pairs of two collections as one, whose values are of either.
func unite(left, right graph.Collection) (graph.Collection, *either) {
	key, l, r := left.Elem().Field(0).Type, left.Elem().Field(1), right.Elem().Field(1)
	typ := mem.StructOf(mem.Field{Name: "Left", Type: l.Type}, mem.Field{Name: "Right", Type: r.Type}, mem.Field{Name: "IsRight", Type: reflect.TypeFor[bool]()})
	e, pair := &either{typ, mem.LayoutOf(l.Type), mem.LayoutOf(r.Type), typ.Field(1).Offset, typ.Field(2).Offset}, mem.PairOf(key, typ)
	at := pair.Field(1).Offset
	lefts := op.Rearrange(left, pair, "", []graph.Option{graph.Named("Left"), graph.KeepsKeys{}}, op.Move{Type: key}, op.Move{Type: l.Type, From: l.Offset, To: at})
	rights := op.Rearrange(right, pair, "", []graph.Option{graph.Named("Right"), graph.KeepsKeys{}}, op.Move{Type: key},
		op.Move{Type: r.Type, From: r.Offset, To: at + e.rightAt}, op.Move{Type: reflect.TypeFor[bool](), Constant: mem.Pointer(new(true)), To: at + e.isRightAt})
	return op.Flatten(lefts, rights), e
}

// groups is laid out as a transforms.Groups.
type groups struct{ left, right mem.Slice }

func (e *either) add(g *groups, value mem.Pointer) {
	if e.isRight(value) {
		e.right.Copy(e.right.Push(&g.right), mem.Add(value, e.rightAt))
	} else {
		e.left.Copy(e.left.Push(&g.left), value)
	}
}

// CoGroup is transforms.CoGroupByKey. Its results are of the type out, a pair of a key and a transforms.Groups.
func CoGroup(left, right graph.Collection, out reflect.Type, opts []graph.Option) graph.Collection {
	opts, leave := left.Pipeline().Composite("CoGroupByKey", opts)
	defer leave()
	both, e := unite(left, right)
	if !both.Whole() {
		return e.coGroupWindows(both, out, opts)
	}
	results := resultsOf(out)
	return op.Group(both, out, opts, op.GroupFn{Finish: func(ctx *op.Context) func(mem.Pointer, *op.Values) error {
		return func(key mem.Pointer, values *op.Values) error {
			var g groups
			for value := range values.Each {
				e.add(&g, value)
			}
			*(*groups)(results.push(ctx.Out(), key)) = g
			ctx.Out().Inherit()
			return nil
		}
	}})
}

func (e *either) coGroupWindows(both graph.Collection, out reflect.Type, opts []graph.Option) graph.Collection {
	c := Combiner{
		Acc: out.Field(1).Type,
		Add: func(accs []mem.Pointer, values mem.View) {
			for i, acc := range accs {
				e.add((*groups)(acc), values.At(i))
			}
		},
		Merge: func(acc, other mem.Pointer) {
			e.left.Append(&(*groups)(acc).left, e.left.View(&(*groups)(other).left))
			e.right.Append(&(*groups)(acc).right, e.right.View(&(*groups)(other).right))
		},
	}
	return PerKey(both, c.Identity(), out, graph.With(opts, graph.Kind("Group")))
}
