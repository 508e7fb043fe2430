package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Migration rewrites values that an earlier version of a type encoded. It is safe for
// concurrent use.
type Migration struct {
	root    *rewriter
	typ     reflect.Type
	removed []string
}

// MigrationFrom returns the way from schema, which [Type.Schema] gave in an earlier program, to the encoding
// of t. Package sdk/coder has the rules.
func (t *Type) MigrationFrom(schema string) (*Migration, error) {
	from, err := parseSchema(schema)
	if err != nil {
		return nil, err
	}
	to, err := parseSchema(t.Schema())
	if err != nil {
		return nil, err
	}
	to.bind(t.typ)
	p := &planner{custom: t.custom, planned: map[[2]*shape]*rewriter{}}
	root, err := p.plan(from, to, rootPath(t.typ))
	if err == nil {
		err = p.checkLosses()
	}
	if err != nil {
		return nil, err
	}
	return &Migration{root, t.typ, p.removed}, nil
}

// Append rewrites the one value at the front of src, appends it to dst, and returns the rest of src.
func (m *Migration) Append(dst, src []byte) (out, rest []byte, err error) {
	if out, rest, err = m.root.rewrite(dst, src, 0); err != nil {
		return dst, nil, fmt.Errorf("migrating to %v: %w", m.typ, err)
	}
	return out, rest, nil
}

// Removed returns the paths of the fields whose values are let go.
func (m *Migration) Removed() []string { return slices.Clone(m.removed) }

// A planner finds the rewriter for each pair of an earlier shape and a present one.
type planner struct {
	custom  []Custom
	planned map[[2]*shape]*rewriter
	removed []string
	// unexplained has the paths of the added fields that are not tagged as new.
	unexplained []string
	depth       int
}

func (p *planner) plan(from, to *shape, path string) (_ *rewriter, err error) {
	if r, ok := p.planned[[2]*shape{from, to}]; ok {
		return r, nil
	}
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		return nil, fmt.Errorf("cannot migrate types that nest more than %d levels deep", maxDepth)
	}
	r := &rewriter{from: from, to: to}
	p.planned[[2]*shape{from, to}] = r
	switch {
	case from.kind != to.kind || from.length != to.length:
		err = changed(path, from, to, "")
	case from.kind == reflect.Invalid:
		err = r.planLeaf(path)
	case from.kind == reflect.Struct:
		err = p.planFields(r, path)
	case from.kind == reflect.Pointer:
		r.elem, err = p.plan(from.elem, to.elem, path)
	case from.kind == reflect.Map:
		if !sameShape(from.key, to.key, map[[2]*shape]bool{}) {
			return nil, changed(path+"[key]", from.key, to.key, ", but the key of a map cannot change")
		}
		if r.key, err = p.plan(from.key, from.key, path+"[key]"); err != nil {
			return nil, err
		}
		fallthrough
	default:
		r.elem, err = p.plan(from.elem, to.elem, path+"[]")
	}
	return r, err
}

func (r *rewriter) planLeaf(path string) error {
	if r.from.text == r.to.text {
		return nil
	}
	from, wasInteger := integerKinds[r.from.text]
	to, isInteger := integerKinds[r.to.text]
	if !wasInteger || !isInteger {
		return changed(path, r.from, r.to, "")
	}
	if !from.fits(to) {
		return changed(path, r.from, r.to, ", which cannot hold all its values")
	}
	r.gainsSign = to.signed != from.signed
	return nil
}

func (p *planner) planFields(r *rewriter, path string) error {
	r.sources = make([]fieldSource, len(r.to.fields))
	kept := make([]bool, len(r.to.fields))
	for i, f := range r.from.fields {
		fieldPath := path + "." + f.name
		to := f.shape // a removed field is rewritten as it is, and left out
		if at := heirOf(f.name, r.from, r.to); at >= 0 {
			if kept[at] {
				return fmt.Errorf("the tag of %s.%s names two saved fields", path, r.to.fields[at].name)
			}
			to, kept[at], r.sources[at].field = r.to.fields[at].shape, true, i
		} else {
			p.removed = append(p.removed, fieldPath)
		}
		field, err := p.plan(f.shape, to, fieldPath)
		if err != nil {
			return err
		}
		r.fields = append(r.fields, field)
	}
	if len(r.fields) > 0 && len(r.to.fields) == 0 {
		return changed(path, r.from, r.to, ", which has none of its fields")
	}
	for i, f := range r.to.fields {
		if kept[i] {
			continue
		}
		if !f.tagged("new") {
			p.unexplained = append(p.unexplained, path+"."+f.name)
		}
		zero, err := p.encodeZero(f.typ)
		if err != nil {
			return fmt.Errorf("cannot give the added field %s.%s its zero value: %w", path, f.name, err)
		}
		r.sources[i] = fieldSource{field: -1, zero: zero}
	}
	return nil
}

func (s *shape) fieldIndex(name string) int {
	return slices.IndexFunc(s.fields, func(f namedShape) bool { return f.name == name })
}

func (f namedShape) tagged(word string) bool { return slices.Contains(strings.Split(f.tag, ","), word) }

// heirOf returns the index of the field of to that takes the values of an earlier one, or -1.
func heirOf(name string, from, to *shape) int {
	for i, f := range to.fields {
		if f.tagged("was="+name) && from.fieldIndex(f.name) < 0 {
			return i
		}
	}
	return to.fieldIndex(name)
}

// checkLosses refuses to let go of the values of a field that may have been renamed or moved.
func (p *planner) checkLosses() error {
	split := func(path string) (owner, name string) {
		at := strings.LastIndexByte(path, '.')
		return path[:at], path[at+1:]
	}
	for _, lost := range p.removed {
		lostOwner, lostName := split(lost)
		for _, gained := range p.unexplained {
			switch owner, name := split(gained); {
			case owner == lostOwner:
				return fmt.Errorf("%s is gone and %s is added; tag %s with `penstock:\"was=%s\"` if it is a rename, which keeps the values, "+
					"or with `penstock:\"new\"` if it is another field", lost, gained, name, lostName)
			case name == lostName:
				return fmt.Errorf("%s is gone and %s is added, and values cannot move between structs; move it back, "+
					"or tag it with `penstock:\"new\"` to let them go", lost, gained)
			}
		}
	}
	return nil
}

// encodeZero reports a panic as an error, as not every marshaler expects a zero value.
func (p *planner) encodeZero(t reflect.Type) (_ []byte, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("encoding %v: panic: %v", t, r)
		}
	}()
	derived := Of(t, p.custom)
	if derived.err != nil {
		return nil, derived.err
	}
	return derived.AppendCanonical(nil, derived.layout.New())
}

func changed(path string, from, to *shape, remark string) error {
	return fmt.Errorf("%s was %s and is %s%s", path, from.text, to.text, remark)
}
