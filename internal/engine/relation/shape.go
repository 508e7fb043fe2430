package relation

import (
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Shape says which rows a join has, and makes their values. A nil function stands for no rows of its kind.
type Shape struct {
	// Out is the type of the result's changes.
	Out reflect.Type
	// Pair sets *out, which is zero, to the value for two partners.
	Pair func(out, left, right mem.Pointer)
	// Left and Right do so for a value that has no partner.
	Left, Right func(out, value mem.Pointer)
	// leftIfMatched makes Left serve the values that have a partner.
	leftIfMatched bool
}

// Kind says of which sides a join keeps the values that have no partner.
type Kind int

// The kinds of join.
const (
	Inner Kind = iota
	LeftOuter
	RightOuter
	FullOuter
)

// Shape returns that of a join whose values are a transforms.Joined, in which a side that can be absent is a transforms.Optional.
func (k Kind) Shape(out reflect.Type) Shape {
	joined, _ := part(out, "Row.Value")
	left, right := sideOf(joined.Field(0), k&RightOuter != 0), sideOf(joined.Field(1), k&LeftOuter != 0)
	s := Shape{Out: out, Pair: func(out, l, r mem.Pointer) {
		left.set(out, l)
		right.set(out, r)
	}}
	if k&LeftOuter != 0 {
		s.Left = left.set
	}
	if k&RightOuter != 0 {
		s.Right = right.set
	}
	return s
}

// joinedSide is where a transforms.Joined has one of its values.
type joinedSide struct {
	layout        *mem.Layout
	at, presentAt uintptr
	optional      bool
}

func sideOf(f reflect.StructField, optional bool) *joinedSide {
	if optional {
		return &joinedSide{mem.LayoutOf(f.Type.Field(0).Type), f.Offset, f.Offset + f.Type.Field(1).Offset, true}
	}
	return &joinedSide{layout: mem.LayoutOf(f.Type), at: f.Offset}
}

func (s *joinedSide) set(joined, value mem.Pointer) {
	s.layout.Copy(mem.Add(joined, s.at), value)
	if s.optional {
		*(*bool)(mem.Add(joined, s.presentAt)) = true
	}
}

// name returns the name of a join with this shape, given that of an inner one.
func (s Shape) name(inner string) string {
	switch {
	case s.Left != nil && s.Right != nil:
		return "Full" + inner
	case s.Left != nil:
		return "Left" + inner
	case s.Right != nil:
		return "Right" + inner
	}
	return inner
}

func (s Shape) needPair(p *graph.Pipeline) {
	if s.Pair == nil {
		p.Errorf("the shape of this join needs Pair")
	}
}

// describe is part of the meaning of a join's saved state.
func (s Shape) describe() string {
	return fmt.Sprintf("a join with pairs: %t, left rows alone: %t, right rows alone: %t", s.Pair != nil, s.Left != nil, s.Right != nil)
}

// On is the option table.On, a condition on values of two types.
type On struct {
	Left, Right reflect.Type
	Match       func(left, right mem.Pointer) bool
}

// OptionName implements [graph.Option].
func (On) OptionName() string { return "On, with these types," }

// takeOn returns the condition on values of two types, or nil. It leaves those of other types, to be refused.
func takeOn(left, right reflect.Type, opts []graph.Option) (match func(left, right mem.Pointer) bool, rest []graph.Option) {
	for _, opt := range opts {
		if on, ok := opt.(On); ok && on.Left == left && on.Right == right {
			match = on.Match
		} else {
			rest = append(rest, opt)
		}
	}
	return match, rest
}
