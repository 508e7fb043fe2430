package expr

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// CommonType returns the narrowest type that values of all the types can be cast to, as for UNION or CASE.
// It is nullable if any of them is.
func CommonType(types ...row.Type) (row.Type, error) {
	t := types[0]
	for _, u := range types[1:] {
		both, ok := common(t, u)
		if !ok {
			return row.Type{}, fmt.Errorf("%v and %v have no common type", t.WithNull(true), u.WithNull(true))
		}
		t = both
	}
	return t, nil
}

func common(a, b row.Type) (_ row.Type, ok bool) {
	wide, narrow := a, b
	if b.Kind > a.Kind {
		wide, narrow = b, a
	}
	wide.NotNull = a.NotNull && b.NotNull
	switch k := narrow.Kind; {
	case k == row.Null:
	case k.IsNumber() && wide.Kind.IsNumber():
		return commonNumber(wide, narrow).WithNull(!wide.NotNull), true
	case k.IsString() && wide.Kind.IsString(), k.IsBytes() && wide.Kind.IsBytes():
		if a.Precision != b.Precision && (wide.Kind == row.Char || wide.Kind == row.Binary) {
			wide.Kind++
		}
		wide.Precision = max(a.Precision, b.Precision)
	case k == wide.Kind && k.IsNested():
		return commonNested(wide, b)
	case k == wide.Kind, (k == row.Date || k == row.Timestamp) && wide.Kind.IsTimestamp():
		wide.Precision = max(a.Precision, b.Precision)
	default:
		return wide, false
	}
	return wide, true
}

func commonNumber(wide, narrow row.Type) row.Type {
	switch {
	case wide.Kind == row.Decimal:
		narrow = asDecimal(narrow)
		whole := max(wide.Precision-wide.Scale, narrow.Precision-narrow.Scale)
		scale := min(max(wide.Scale, narrow.Scale), row.MaxPrecision-whole)
		return row.DecimalOf(whole+scale, scale)
	case wide.Kind == row.Float && narrow.Kind == row.Decimal:
		return typeDouble
	}
	return wide
}

// asDecimal returns the DECIMAL that holds every value of an integer or decimal type.
func asDecimal(t row.Type) row.Type {
	if t.Kind.IsInteger() {
		return row.DecimalOf([...]int{3, 5, 10, 19}[t.Kind-row.TinyInt], 0)
	}
	return t
}

func commonNested(t, other row.Type) (_ row.Type, ok bool) {
	ok = len(t.Fields) == len(other.Fields)
	part := func(a, b *row.Type) *row.Type {
		if a == nil {
			return nil
		}
		both, found := common(*a, *b)
		ok = ok && found
		return &both
	}
	t.Key, t.Elem, t.Fields = part(t.Key, other.Key), part(t.Elem, other.Elem), slices.Clone(t.Fields)
	for i := 0; ok && i < len(t.Fields); i++ {
		t.Fields[i].Type = *part(&t.Fields[i].Type, &other.Fields[i].Type)
	}
	return t, ok
}

// unify casts some arguments to their common type, and returns it.
func (c *call) unify(indexes ...int) (row.Type, error) {
	types := make([]row.Type, len(indexes))
	for i, index := range indexes {
		types[i] = c.typeOf(index)
	}
	t, err := CommonType(types...)
	if err != nil {
		return t, fmt.Errorf("in %s, %w", c.name, err)
	}
	for _, index := range indexes {
		c.args[index] = c.widen(c.args[index], t)
	}
	return t, nil
}

func (c *call) unifyFrom(first int) (row.Type, error) {
	var indexes []int
	for i := first; i < len(c.args); i++ {
		indexes = append(indexes, i)
	}
	return c.unify(indexes...)
}

// widen is a cast that is known to exist.
func (env Env) widen(e *Expr, to row.Type) *Expr {
	return converted(OpCast, e, to, env.conversion(e.Type, to))
}

// OpNarrow is a cast that fails for a number that its integer type does not hold.
const OpNarrow = "NARROW"

// Assign converts e for a column or a parameter of type to, as INSERT does: a number to a decimal or a float, a whole
// number to an integer that holds it, a string to a string of any length, a date or a timestamp to a timestamp, and
// nested values part by part. It neither cuts nor pads strings, and does not check NOT NULL.
func (env Env) Assign(e *Expr, to row.Type) (*Expr, error) {
	if _, ok := common(e.Type, to); !ok || to.Kind == row.Date && e.Type.Kind.IsTimestamp() || dropsFraction(e.Type, to) {
		return nil, fmt.Errorf("%v does not convert to %v without a CAST", e.Type.WithNull(true), to.WithNull(true))
	}
	if to.Kind.IsString() && e.Type.Kind.IsString() || to.Kind.IsBytes() && e.Type.Kind.IsBytes() {
		return e, nil
	}
	check := rangeCheck(e.Type, to)
	if check == nil {
		return env.Cast(e, to)
	}
	convert, err := env.checkedConversion(e.Type, to)
	if err != nil {
		return nil, err
	}
	return converted(OpNarrow, e, to, then(check, convert)), nil
}

// dropsFraction is for types that have a common one.
func dropsFraction(from, to row.Type) bool {
	if from.Kind == to.Kind && from.Kind.IsNested() {
		return !slices.EqualFunc(partsOf(from), partsOf(to), func(a, b row.Type) bool { return !dropsFraction(a, b) })
	}
	return to.Kind.IsInteger() && (from.Kind.IsFloat() || from.Scale > 0)
}

// rangeCheck passes on the values whose whole numbers fit the integers of to. It is nil if all do.
func rangeCheck(from, to row.Type) conversion {
	if from.Kind == to.Kind && from.Kind.IsNested() {
		return nestedRangeCheck(partsOf(from), partsOf(to))
	}
	if !to.Kind.IsInteger() || from.Kind <= to.Kind {
		return nil
	}
	fits := func(v row.Value) bool { return wrap(v.Int(), to.Kind).Int() == v.Int() }
	if from.Kind == row.Decimal {
		fits = func(v row.Value) bool {
			_, err := strconv.ParseInt(from.Format(v), 10, to.Kind.Bits())
			return err == nil
		}
	}
	return func(v row.Value) (row.Value, error) {
		if !fits(v) {
			return null, fmt.Errorf("%s does not fit in %v", from.Format(v), to.Kind)
		}
		return v, nil
	}
}

func nestedRangeCheck(from, to []row.Type) conversion {
	checks := make([]conversion, len(from))
	for i := range checks {
		checks[i] = rangeCheck(from[i], to[i])
	}
	if !slices.ContainsFunc(checks, func(check conversion) bool { return check != nil }) {
		return nil
	}
	return func(v row.Value) (row.Value, error) {
		for i, item := range v.Items() {
			if check := checks[i%len(checks)]; check != nil && !item.IsNull() {
				if _, err := check(item); err != nil {
					return null, err
				}
			}
		}
		return v, nil
	}
}
