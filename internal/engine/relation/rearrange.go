package relation

import (
	"reflect"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
)

// part returns the type and the offset of a nested field, such as "Value.Row". The empty path is the whole value.
func part(of reflect.Type, path string) (_ reflect.Type, offset uintptr) {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		field, ok := of.FieldByName(name)
		if !ok {
			panic("relation: " + of.String() + " has no field " + name)
		}
		of, offset = field.Type, offset+field.Offset
	}
	return of, offset
}

func offsetOf(of reflect.Type, path string) uintptr {
	_, offset := part(of, path)
	return offset
}

// copied names a part of an input's elements, and the part of the output's that it is copied to.
type copied struct{ from, to string }

func movesOf(in, out reflect.Type, parts []copied) []op.Move {
	moves := make([]op.Move, len(parts))
	for i, p := range parts {
		typ, from := part(in, p.from)
		moves[i] = op.Move{Type: typ, From: from, To: offsetOf(out, p.to)}
	}
	return moves
}

// rearrange adds a step whose elements are made of parts of its input's, and are otherwise zero.
func rearrange(in graph.Collection, out reflect.Type, kind string, opts []graph.Option, parts ...copied) graph.Collection {
	return op.Rearrange(in, out, kind, opts, movesOf(in.Elem(), out, parts)...)
}

// regroup is rearrange for parts that make up the whole of both types. Mostly they then lie at the same offsets in
// both, and the step passes its input's memory on.
func regroup(in graph.Collection, out reflect.Type, kind string, opts []graph.Option, parts ...copied) graph.Collection {
	moves := movesOf(in.Elem(), out, parts)
	if in.Elem().Size() != out.Size() || slices.ContainsFunc(moves, func(m op.Move) bool { return m.From != m.To }) {
		return op.Rearrange(in, out, kind, opts, moves...)
	}
	return op.Transform(in, out, kind, opts, func(_ *op.Context, in *batch.Batch, out *op.Outlet) error {
		out.Restamp(in, *in.Stamps())
		return nil
	})
}

// copier returns the function that copies parts of each element of one view to another, which is as long.
func copier(in, out reflect.Type, parts ...copied) func(to, from mem.View) {
	moves := movesOf(in, out, parts)
	layouts := make([]*mem.Layout, len(moves))
	for i, move := range moves {
		layouts[i] = mem.LayoutOf(move.Type)
	}
	return func(to, from mem.View) {
		for i, move := range moves {
			layouts[i].CopyEach(to.Field(move.To), from.Field(move.From))
		}
	}
}

func named(name string) []graph.Option { return []graph.Option{graph.Named(name)} }

// byKey turns the changes of pairs into pairs of a key and a change, for a Keyed step.
func (t Table) byKey() graph.Collection {
	return regroup(t.changes, mem.PairOf(t.key(), ChangeOf(t.value())), "ByKey", nil,
		copied{"Row.Key", "Key"}, copied{"Row.Value", "Value.Row"}, copied{"Weight", "Value.Weight"})
}

// byRow turns changes into pairs of a row and a weight.
func (t Table) byRow(kind string, opts []graph.Option) graph.Collection {
	return regroup(t.changes, mem.PairOf(t.Row(), int64Type), kind, opts, copied{"Row", "Key"}, copied{"Weight", "Value"})
}
