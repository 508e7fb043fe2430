package bind

import (
	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func kindNamed(name string) row.Kind {
	switch name {
	case "STRING":
		return row.VarChar
	case "BYTES":
		return row.VarBinary
	}
	kind := row.Null
	for kind < row.Struct && kind.String() != name {
		kind++
	}
	return kind
}

func typeOf(written *syntax.Type) row.Type {
	t, parts := row.Of(kindNamed(written.Name)), plan.Map(written.Elems, typeOf)
	switch t.Kind {
	case row.Array:
		t = row.ArrayOf(parts[0])
	case row.Multiset:
		t = row.MultisetOf(parts[0])
	case row.Map:
		t = row.MapOf(parts[0], parts[1])
	case row.Struct:
		refuseRepeats("field", written.Fields)
		for i, name := range written.Fields {
			t.Fields = append(t.Fields, row.Column{Name: name.Name, Type: parts[i]})
		}
	}
	if len(written.Params) > 0 {
		t.Precision = written.Params[0]
	}
	if len(written.Params) > 1 {
		t.Scale = written.Params[1]
	}
	check(written, t.Check())
	return t.WithNull(!written.NotNull)
}

// writtenType undoes typeOf.
func writtenType(at syntax.Node, t row.Type) *syntax.Type {
	if t.Kind == row.Null || t.Kind.IsInterval() {
		fail(at, "a column cannot be of type %v; CAST it", t.Kind)
	}
	written := &syntax.Type{Pos: at.Position(), Name: t.Kind.String(), Params: []int{t.Precision, t.Scale}}
	if t.Kind == row.Char {
		written.Name, written.Params = "STRING", nil
	}
	for _, part := range []*row.Type{t.Key, t.Elem} {
		if part != nil {
			written.Elems = append(written.Elems, writtenType(at, *part))
		}
	}
	for _, f := range t.Fields {
		written.Elems, written.Fields = append(written.Elems, writtenType(at, f.Type)), append(written.Fields, syntax.Ident{Name: f.Name})
	}
	return written
}
