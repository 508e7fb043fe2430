package streams

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// maxFields limits a schema, nested fields included.
const maxFields = 1000

// fitting compares the columns that somebody wants with those that a stream has.
type fitting struct {
	// inferred gives the benefit of the doubt to what JSON does not tell. Each record is still checked.
	inferred    bool
	differences []string
}

// fit returns the wanted columns under the stream's spelling of their names, or an error with every difference.
func fit(has streamlog.Schema, wanted []row.Column) ([]row.Column, error) {
	f := fitting{inferred: has.Inferred}
	fitted := f.columns("", has.Columns, wanted)
	if f.differences != nil {
		return nil, errors.New(strings.Join(f.differences, "; "))
	}
	return fitted, nil
}

func indexOf(columns []row.Column, name string) int {
	return slices.IndexFunc(columns, func(c row.Column) bool { return c.Name == name })
}

func (f *fitting) columns(path string, has, wanted []row.Column) []row.Column {
	fitted := slices.Clone(wanted)
	for i, want := range wanted {
		at := indexOf(has, want.Name)
		if at < 0 {
			at = slices.IndexFunc(has, func(c row.Column) bool {
				return indexOf(wanted, c.Name) < 0 && strings.EqualFold(strings.ReplaceAll(c.Name, "_", ""), strings.ReplaceAll(want.Name, "_", ""))
			})
		}
		if at >= 0 {
			fitted[i] = row.Column{Name: has[at].Name, Type: f.types(path+want.Name, has[at].Type, want.Type)}
		} else if !f.inferred || want.Type.NotNull {
			f.differences = append(f.differences, fmt.Sprintf("it has no %q", path+want.Name))
		}
	}
	return fitted
}

func (f *fitting) types(path string, has, want row.Type) row.Type {
	part := func(path string, has, want row.Type) *row.Type { return new(f.types(path, has, want)) }
	switch {
	case has.Kind == row.Struct && want.Kind == row.Struct:
		want.Fields = f.columns(path+".", has.Fields, want.Fields)
	case has.Kind == row.Struct && want.Key != nil && f.inferred:
		for _, field := range has.Fields {
			f.types(path+"."+field.Name, field.Type, *want.Elem)
		}
	case has.Kind == want.Kind && want.Key != nil:
		want.Key, want.Elem = part(path+"{}", *has.Key, *want.Key), part(path+"[]", *has.Elem, *want.Elem)
	case has.Kind == want.Kind && want.Kind == row.Array:
		want.Elem = part(path+"[]", *has.Elem, *want.Elem)
	case !f.holds(want, has):
		f.differences = append(f.differences, fmt.Sprintf("%q is a %v, which does not fit %v", path, has.WithNull(true), want.WithNull(true)))
	}
	return want
}

// holds reports whether a value of one type can be read as another, of which one is not nested.
func (f *fitting) holds(want, has row.Type) bool {
	switch w, h := want.Kind, has.Kind; {
	case h == row.Null:
		return true
	case w.IsInteger():
		return h.IsInteger() && (h <= w || f.inferred)
	case w == row.Decimal:
		return h.IsInteger() || h == w && has.Scale <= want.Scale || h.IsFloat() && f.inferred
	case w.IsFloat():
		return h.IsNumber() && (h <= w || f.inferred)
	case w.IsString():
		return h.IsString() || h == row.Decimal || h.IsNested() && f.inferred
	case w.IsNested():
		return false
	case h.IsString():
		return f.inferred && w != row.Boolean
	}
	return want.Kind == has.Kind || want.Kind.IsBytes() && has.Kind.IsBytes() || want.Kind.IsTimestamp() && (has.Kind.IsTimestamp() || has.Kind == row.Date)
}

// widen returns the columns that hold both the records of a stream and those that are added to it.
func widen(path string, old, added []row.Column) ([]row.Column, error) {
	both, at := make([]row.Column, len(old), len(old)+len(added)), make(map[string]int, len(old))
	for i, c := range old {
		both[i], at[c.Name] = row.Column{Name: c.Name, Type: c.Type.WithNull(true)}, i
	}
	for _, c := range added {
		i, known := at[c.Name]
		if !known {
			both, at[c.Name] = append(both, row.Column{Name: c.Name, Type: c.Type.WithNull(true)}), len(both)
		} else {
			before := both[i].Type
			before.NotNull = i < len(old) && old[i].Type.NotNull
			var err error
			if both[i].Type, err = widenType(path+c.Name, before, c.Type); err != nil {
				return nil, err
			}
		}
		if len(both) > maxFields {
			return nil, errTooWide
		}
	}
	return both, nil
}

var errTooWide = fmt.Errorf("the stream would have more than %d columns and fields", maxFields)

func widenType(path string, old, added row.Type) (both row.Type, err error) {
	both = old
	switch o, a := old.Kind, added.Kind; {
	case o == row.Null:
		both = added
	case a == row.Null:
	case o == row.Struct && a == o:
		both.Fields, err = widen(path+".", old.Fields, added.Fields)
	case o.IsNested() && a == o && (old.Key == nil || old.Key.Same(*added.Key)):
		both.Elem = new(row.Type)
		*both.Elem, err = widenType(path+"[]", *old.Elem, *added.Elem)
	case o == row.Decimal && a == o:
		scale := max(old.Scale, added.Scale)
		both = row.DecimalOf(min(max(old.Precision-old.Scale, added.Precision-added.Scale)+scale, row.MaxPrecision), scale)
	case o.IsNumber() && a.IsNumber():
		if a > o {
			both = added
		}
	case !o.IsNested() && (a == o || o.IsString() && a.IsString() || o.IsBytes() && a.IsBytes()):
		both.Kind, both.Precision = max(o, a), max(old.Precision, added.Precision)
	default:
		err = fmt.Errorf("%q is a %v, and has been a %v", path, added.WithNull(true), old.WithNull(true))
	}
	both.NotNull = old.NotNull && added.NotNull
	return both, err
}

func countFields(t row.Type) (n int) {
	if t.Elem != nil {
		n = countFields(*t.Elem)
	}
	for _, field := range t.Fields {
		n += 1 + countFields(field.Type)
	}
	return n
}

// evolve returns the schema of a log once a publisher with its own has written a turn of a job.
func evolve(log *streamlog.Log, own streamlog.Schema, job string) (streamlog.Schema, error) {
	if log.Life == "" || own.Table && log.Life != job {
		return own, nil
	}
	if own.Table {
		if !slices.EqualFunc(own.Columns, log.Columns, func(a, b row.Column) bool { return a.Name == b.Name && a.Type.Same(b.Type) }) {
			return own, fmt.Errorf("the table %q has the columns %s, and this job has %s, so its deletes would match no row; start the job without its checkpoint",
				log.Name, listColumns(log.Columns), listColumns(own.Columns))
		}
		return own, nil
	}
	columns, err := widen("", log.Columns, own.Columns)
	if err != nil {
		return own, fmt.Errorf("the records do not fit the stream %q: %w; delete the stream, or use another name", log.Name, err)
	}
	return streamlog.Schema{Columns: columns, Inferred: log.Inferred || own.Inferred}, nil
}

func listColumns(columns []row.Column) string {
	return "(" + strings.TrimSuffix(strings.TrimPrefix(row.StructOf(columns...).String(), "ROW<"), ">") + ")"
}
