package op

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Move copies a part of each input row into a part of each output row. The parts are given by their offsets.
type Move struct {
	Type     reflect.Type
	From, To uintptr
	// Constant, if set, is copied in place of a part of the input.
	Constant mem.Pointer
}

// Rearrange adds a step whose rows are made of parts of its input's rows, and are otherwise zero.
func Rearrange(in graph.Collection, out reflect.Type, kind string, opts []graph.Option, moves ...Move) graph.Collection {
	layouts := make([]*mem.Layout, len(moves))
	for i, move := range moves {
		layouts[i] = mem.LayoutOf(move.Type)
	}
	return Transform(in, out, kind, opts, func(_ *Context, in *batch.Batch, out *Outlet) error {
		results := out.OneEach(in.Len()).Values()
		for i, move := range moves {
			from := mem.Repeat(move.Constant, in.Len())
			if move.Constant == nil {
				from = in.Values().Field(move.From)
			}
			layouts[i].CopyEach(results.Field(move.To), from)
		}
		return nil
	})
}

// Field adds a step that gives one field of each struct.
func Field(in graph.Collection, i int, kind string, opts []graph.Option) graph.Collection {
	field := in.Elem().Field(i)
	return Rearrange(in, field.Type, kind, opts, Move{Type: field.Type, From: field.Offset})
}

// AsKeys adds a step that makes each element the key of a pair that has no value.
func AsKeys(in graph.Collection) graph.Collection {
	return Rearrange(in, mem.PairOf(in.Elem(), reflect.TypeFor[struct{}]()), "AsKeys", nil, Move{Type: in.Elem()})
}
