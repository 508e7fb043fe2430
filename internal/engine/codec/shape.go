package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A shape is a parsed schema. The shapes of a recursive type form a cycle.
type shape struct {
	kind   reflect.Kind // Struct, Array, Slice, Map or Pointer; Invalid for a leaf
	text   string
	fields []namedShape
	length int // of an array
	key    *shape
	elem   *shape
	empty  bool                             // values encode as nothing
	skip   func(src []byte) ([]byte, error) // passes over a leaf
	typ    reflect.Type                     // see bind
}

type namedShape struct {
	name string
	*shape
	tag string // the value of its penstock tag; see bind
}

// bind tells each part of s, which is the shape of t, its Go type, and each field its tag.
func (s *shape) bind(t reflect.Type) {
	if s.typ != nil {
		return
	}
	s.typ = t
	for i, f := range s.fields {
		declared, _ := t.FieldByName(f.name)
		s.fields[i].tag = declared.Tag.Get("penstock")
		f.bind(declared.Type)
	}
	if s.elem != nil {
		s.elem.bind(t.Elem())
	}
}

// sameShape reports whether two shapes differ in nothing but their labels. The pairs in assumed
// are taken to be the same.
func sameShape(a, b *shape, assumed map[[2]*shape]bool) bool {
	if a == b || assumed[[2]*shape{a, b}] {
		return true
	}
	assumed[[2]*shape{a, b}] = true
	if a.kind == reflect.Invalid || a.kind != b.kind {
		return a.text == b.text
	}
	return a.length == b.length && sameShape(a.key, b.key, assumed) && sameShape(a.elem, b.elem, assumed) &&
		slices.EqualFunc(a.fields, b.fields, func(x, y namedShape) bool {
			return x.name == y.name && sameShape(x.shape, y.shape, assumed)
		})
}

// A schemaParser reads the text of [Type.Schema]. After its first error it sees no more input.
type schemaParser struct {
	size   int
	rest   string
	labels []*shape
	depth  int
	err    error
}

func parseSchema(text string) (*shape, error) {
	p := &schemaParser{size: len(text), rest: text}
	s := p.shape()
	if p.rest != "" {
		p.fail("text follows the type")
	}
	return s, p.err
}

func (p *schemaParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("malformed schema at byte %d: %s", p.size-len(p.rest), fmt.Sprintf(format, args...))
	}
	p.rest = ""
}

func (p *schemaParser) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *schemaParser) expect(prefix string) {
	if !p.accept(prefix) {
		p.fail("expected %q", prefix)
	}
}

func (p *schemaParser) word() string {
	rest := strings.TrimLeftFunc(p.rest, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
	word := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	if word == "" {
		p.fail("expected a name or a number")
	}
	return word
}

func (p *schemaParser) number() int {
	n, err := strconv.Atoi(p.word())
	if err != nil {
		p.fail("expected a number")
	}
	return n
}

func (p *schemaParser) shape() *shape {
	s := new(shape)
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		p.fail("types nest more than %d levels deep", maxDepth)
		return s
	}
	labelled := p.accept("#")
	if labelled {
		switch label := p.number(); {
		case label >= 1 && label <= len(p.labels):
			return p.labels[label-1]
		case label != len(p.labels)+1 || !p.accept("="):
			p.fail("#%d is not defined", label)
		}
		p.labels = append(p.labels, s)
	}
	start := p.rest
	switch {
	case p.accept("*"):
		s.kind, s.elem = reflect.Pointer, p.shape()
	case p.accept("[]"):
		s.kind, s.elem = reflect.Slice, p.shape()
	case p.accept("map["):
		s.kind, s.key = reflect.Map, p.shape()
		p.expect("]")
		s.elem = p.shape()
	case labelled:
		p.fail("only a pointer, slice or map can contain itself")
	case p.accept("["):
		p.array(s)
	case p.accept("struct{"):
		p.structure(s)
	default:
		p.leaf(s)
	}
	s.text = start[:len(start)-len(p.rest)]
	return s
}

func (p *schemaParser) array(s *shape) {
	s.length = p.number()
	p.expect("]")
	if !strings.HasPrefix(p.rest, "bytes") && p.accept("byte") {
		s.skip, s.empty = skipFixed(s.length), s.length == 0
		return
	}
	s.kind, s.elem = reflect.Array, p.shape()
	s.empty = s.length == 0 || s.elem.empty
}

func (p *schemaParser) structure(s *shape) {
	s.kind, s.empty = reflect.Struct, true
	seen := map[string]bool{}
	for p.err == nil && !p.accept("}") {
		if len(s.fields) > 0 {
			p.expect("; ")
		}
		name := p.word()
		if seen[name] {
			p.fail("two fields are named %s", name)
		}
		seen[name] = true
		p.expect(" ")
		f := namedShape{name: name, shape: p.shape()}
		s.fields, s.empty = append(s.fields, f), s.empty && f.empty
	}
}

func (p *schemaParser) leaf(s *shape) {
	switch name := p.word(); name {
	case "custom":
		p.expect("(")
		quoted, err := strconv.QuotedPrefix(p.rest)
		if err != nil {
			p.fail("expected a quoted name")
		}
		p.expect(quoted + ")")
		s.skip = skipString
	case binaryMarshalling.name, gobMarshalling.name, textMarshalling.name:
		p.expect("(")
		p.word()
		p.expect(")")
		s.skip = skipString
	default:
		s.skip = skipperOf(name)
		if s.skip == nil {
			p.fail("%.40q is not a type", name)
		}
	}
}
