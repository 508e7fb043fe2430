package syntax

import (
	"maps"
	"slices"
)

// windowUse is a window that builds on a named one, which may be defined further on.
type windowUse struct {
	name   Ident
	window *Window
}

type namedWindow struct {
	*Window
	size int
}

// over parses a window's name, or its definition in parentheses.
func (p *parser) over() *Window {
	window := &Window{Pos: p.pos()}
	if !p.accept("(") {
		p.windowUses = append(p.windowUses, windowUse{p.ident(), window})
		return window
	}
	if p.atIdent() && !p.at("PARTITION") && !p.at("ROWS") && !p.at("RANGE") && p.ahead(1).key != "BY" {
		p.windowUses = append(p.windowUses, windowUse{p.ident(), window})
	}
	if p.accept("PARTITION BY") {
		window.PartitionBy = commas(p, p.expr)
	}
	window.OrderBy = p.orderBy()
	p.refuse("GROUPS")
	if p.at("ROWS") || p.at("RANGE") {
		window.Frame = p.frame()
	}
	p.refuse("EXCLUDE")
	if !p.accept(")") {
		panic(p.expected(`")"`, "PARTITION", "ORDER", "ROWS", "RANGE"))
	}
	return window
}

func (p *parser) frame() *Frame {
	frame := &Frame{Pos: p.pos(), End: Bound{Kind: CurrentRow}}
	frame.Rows = p.next().key == "ROWS"
	between := p.accept("BETWEEN")
	frame.Start = p.bound()
	if between {
		p.expect("AND")
		frame.End = p.bound()
	}
	if frame.Start.Kind > frame.End.Kind || frame.Start.Kind == UnboundedFollowing || frame.End.Kind == UnboundedPreceding {
		panic(Errorf(frame, "the frame ends before it starts"))
	}
	return frame
}

func (p *parser) bound() Bound {
	if p.accept("CURRENT ROW") {
		return Bound{Kind: CurrentRow}
	}
	bound, following := Bound{Kind: UnboundedPreceding}, UnboundedFollowing
	if !p.accept("UNBOUNDED") {
		bound, following = Bound{Preceding, p.exprAbove(predicateLevel)}, Following
	}
	if p.expectAny("PRECEDING", "FOLLOWING") == "FOLLOWING" {
		bound.Kind = following
	}
	return bound
}

func (p *parser) windowClause() map[string]namedWindow {
	if !p.accept("WINDOW") {
		return nil
	}
	windows, uses := map[string]namedWindow{}, p.windowUses
	p.windowUses = nil
	for more := true; more; more = p.accept(",") {
		name, start := p.ident(), p.size()
		if _, ok := windows[name.Name]; ok {
			panic(Errorf(name, "the window %q is defined twice", name.Name))
		}
		p.expect("AS")
		window := p.over()
		p.resolveWindows(windows)
		windows[name.Name] = namedWindow{window, p.size() - start}
	}
	p.windowUses = uses
	return windows
}

// resolveWindows fills in the windows that have used a name.
func (p *parser) resolveWindows(windows map[string]namedWindow) {
	for _, use := range p.windowUses {
		base, ok := windows[use.name.Name]
		if !ok {
			panic(Unknown("window", use.name, slices.Collect(maps.Keys(windows))))
		}
		p.repeat(use.name.Pos, base.size)
		own := use.window
		if own.PartitionBy != nil || own.OrderBy != nil && base.OrderBy != nil || own.Frame != nil && base.Frame != nil {
			panic(Errorf(own, "a window may only add an ORDER BY or a frame that %q lacks", use.name.Name))
		}
		own.PartitionBy = base.PartitionBy
		if own.OrderBy == nil {
			own.OrderBy = base.OrderBy
		}
		if own.Frame == nil {
			own.Frame = base.Frame
		}
	}
	p.windowUses = nil
}
