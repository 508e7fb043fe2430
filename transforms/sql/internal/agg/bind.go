package agg

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// A definition has the least and the most arguments, and sets a function's type and fold.
type definition struct {
	least, most int
	bind        func(env expr.Env, f *Function) error
}

var definitions = map[string]definition{
	"COUNT":                 {0, math.MaxInt, bindCount},
	"APPROX_COUNT_DISTINCT": {1, math.MaxInt, bindCount},
	"SUM":                   numeric(sum),
	"SUM0":                  {1, 1, bindSum0},
	"AVG":                   numeric(average),
	"VAR_POP":               numeric(spread{0, false}.of),
	"VAR_SAMP":              numeric(spread{1, false}.of),
	"VARIANCE":              numeric(spread{1, false}.of),
	"STDDEV_POP":            numeric(spread{0, true}.of),
	"STDDEV_SAMP":           numeric(spread{1, true}.of),
	"STDDEV":                numeric(spread{1, true}.of),
	"PERCENTILE":            {2, 2, bindPercentile},
	"MIN":                   extreme(least, -1),
	"MAX":                   extreme(greatest, 1),
	"FIRST_VALUE":           end(least),
	"LAST_VALUE":            end(greatest),
	"SINGLE_VALUE":          {1, 1, bindSingleValue},
	"LAG":                   {1, 3, bindLag},
	"LISTAGG":               {1, 2, bindListAgg},
	"ARRAY_AGG":             {1, 1, bindArrayAgg},
	"COLLECT":               {1, 1, bindCollect},
	"JSON_ARRAYAGG":         {2, 2, bindJSONArray},
	"JSON_OBJECTAGG":        {3, 3, bindJSONObject},
}

// Names returns the names of the functions, sorted.
func Names() []string { return slices.Sorted(maps.Keys(definitions)) }

// Has reports whether name, in upper case, is one of [Names].
func Has(name string) bool { return definitions[name].bind != nil }

// Bind checks a call, whose name and arguments are as in syntax.Call. COUNT(*) has no arguments.
// LAG is for a frame that runs from the first row to the current one. SINGLE_VALUE fails for a second row.
func Bind(env expr.Env, name string, distinct bool, args []*expr.Expr) (*Function, error) {
	d, ok := definitions[name]
	switch {
	case !ok:
		return nil, fmt.Errorf("%w %s", expr.ErrUnknown, name)
	case len(args) < d.least || len(args) > d.most || distinct && len(args) == 0:
		return nil, fmt.Errorf("%s cannot take %d arguments", name, len(args))
	}
	f := &Function{Name: name, Distinct: distinct, Args: slices.Clone(args)}
	if err := d.bind(env, f); err != nil {
		return nil, err
	}
	if f.Distinct && f.ordered {
		f.DistinctInOrder, f.Distinct, f.fold = true, false, withoutRepeats(f.fold)
	}
	f.Type = f.Type.WithNull(f.empty.IsNull())
	return f, nil
}

func (f *Function) mismatch(want string) error {
	return fmt.Errorf("%s takes %s, not %v", f.Name, want, f.Args[0].Type.WithNull(true))
}

// constant makes the last argument the function's Constant.
func (f *Function) constant(what string, accepts func(row.Kind) bool) (row.Value, error) {
	last := len(f.Args) - 1
	arg := f.Args[last]
	if !arg.IsLiteral() || arg.Value.IsNull() || !accepts(arg.Type.Kind) {
		return row.Value{}, fmt.Errorf("argument %d of %s must be a constant %s", last+1, f.Name, what)
	}
	f.Constant, f.Args = arg, f.Args[:last]
	return arg.Value, nil
}

func bindCount(_ expr.Env, f *Function) error {
	f.Type, f.fold, f.Distinct = row.Of(row.BigInt), counting(), f.Distinct || f.Name != "COUNT"
	return nil
}

func numeric(of func(row.Type) (row.Type, fold)) definition {
	return definition{1, 1, func(_ expr.Env, f *Function) error {
		if !f.Args[0].Type.Kind.IsNumber() {
			return f.mismatch("a number")
		}
		f.Type, f.fold = of(f.Args[0].Type)
		return nil
	}}
}

func bindSum0(env expr.Env, f *Function) (err error) {
	if err = numeric(sum).bind(env, f); err == nil {
		f.empty, err = f.Type.Parse("0")
	}
	return err
}

func extreme(needs need, order int) definition {
	return definition{1, 1, func(_ expr.Env, f *Function) error {
		f.Type, f.Distinct = f.Args[0].Type, false
		// Of the two zeros, -0 is the less, so that the order of the rows does not show.
		f.fold = choosing(needs, func(v, kept row.Value) bool {
			return cmp.Or(row.Compare(v, kept), cmp.Compare(v.Int(), kept.Int())) == order
		})
		return nil
	}}
}

func end(needs need) definition {
	return definition{1, 1, func(_ expr.Env, f *Function) error {
		f.Type, f.fold = f.Args[0].Type, choosing(needs, func(_, _ row.Value) bool { return needs == greatest })
		f.ordered, f.Distinct = true, false
		return nil
	}}
}

func bindSingleValue(_ expr.Env, f *Function) error {
	f.Type, f.fold = f.Args[0].Type, choosing(everything, func(_, _ row.Value) bool { return false })
	f.keepsNulls, f.result = true, func(c *cell) row.Value {
		if c.Count > 1 {
			sdk.Fail(errors.New("a subquery that is used as a value has more than one row"))
		}
		return c.Value
	}
	return nil
}

// bindLag keeps the default, which may differ from row to row, beside each value.
func bindLag(env expr.Env, f *Function) error {
	offset, fallback := row.IntValue(1), expr.Null()
	if len(f.Args) == 3 {
		f.Args, fallback = f.Args[:2], f.Args[2]
	}
	var err error
	if len(f.Args) == 2 {
		if offset, err = f.constant("integer", row.Kind.IsInteger); err != nil {
			return err
		}
	}
	if offset.Int() < 0 || offset.Int() > math.MaxInt32 {
		return fmt.Errorf("the offset of LAG must be from 0 to %d", math.MaxInt32)
	}
	f.Type = f.Args[0].Type
	if fallback, err = env.Assign(fallback, f.Type); err != nil {
		return fmt.Errorf("the default of LAG: %w", err)
	}
	f.Args = append(f.Args, fallback)
	f.fold = listing(offset.Int()+1, func(pairs row.Row) row.Value {
		if int64(len(pairs)) <= offset.Int() {
			return pairs[len(pairs)-1].Item(1)
		}
		return pairs[0].Item(0)
	})
	f.keepsNulls = true
	return nil
}

func joined(values row.Row, separator string) string {
	mustFit(raw.CheckWork(2 * (textBytes(values) + len(separator)*len(values))))
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.Text()
	}
	return strings.Join(texts, separator)
}

func bindListAgg(_ expr.Env, f *Function) (err error) {
	if !f.Args[0].Type.Kind.IsString() {
		return f.mismatch("a string")
	}
	separator := row.TextValue(",")
	if len(f.Args) == 2 {
		separator, err = f.constant("string", row.Kind.IsString)
	}
	f.Type = row.Of(row.VarChar)
	f.fold = listing(math.MaxInt64, func(values row.Row) row.Value { return row.TextValue(joined(values, separator.Text())) })
	f.concat = func(a, b row.Value) row.Value { return row.TextValue(a.Text() + separator.Text() + b.Text()) }
	return err
}

func bindArrayAgg(_ expr.Env, f *Function) error {
	f.Type = row.ArrayOf(f.Args[0].Type)
	f.fold = listing(math.MaxInt64, func(values row.Row) row.Value { return row.ListValue(values...) })
	f.concat = func(a, b row.Value) row.Value { return row.Value(raw.Of(raw.Nested, 0, a.Text()+b.Text())) }
	f.keepsNulls = true
	return nil
}

func bindCollect(_ expr.Env, f *Function) error {
	f.Type = row.MultisetOf(f.Args[0].Type)
	f.fold = tallying(func(counts []row.Entry, _ int64) row.Value { return row.MapValue(counts...) })
	f.empty = row.MapValue()
	return nil
}

// bindPercentile interpolates between the two values nearest to the rank.
func bindPercentile(env expr.Env, f *Function) (err error) {
	f.Type = row.Of(row.Double)
	for i, arg := range f.Args {
		if f.Args[i], err = env.Assign(arg, f.Type); err != nil {
			return fmt.Errorf("PERCENTILE takes numbers: %w", err)
		}
	}
	fraction, err := f.constant("number", row.Kind.IsNumber)
	if err == nil && !(0 <= fraction.Float() && fraction.Float() <= 1) {
		return fmt.Errorf("the fraction of PERCENTILE must be from 0 to 1, not %v", fraction.Float())
	}
	byRank := func(total int64, at func(rank int64) row.Value) row.Value {
		rank, between := math.Modf(fraction.Float() * float64(total-1))
		if between == 0 {
			return at(int64(rank))
		}
		return row.FloatValue((1-between)*at(int64(rank)).Float() + between*at(int64(rank)+1).Float())
	}
	f.fold = tallying(func(counts []row.Entry, total int64) row.Value {
		return byRank(total, func(rank int64) row.Value {
			return counts[slices.IndexFunc(counts, func(e row.Entry) bool { rank -= e.Value.Int(); return rank < 0 })].Key
		})
	})
	f.byRank = byRank
	return err
}

// jsonArgs replaces the last argument by its JSON text, and takes the first, which says what becomes of a NULL.
func (f *Function) jsonArgs(env expr.Env) error {
	onNull, last := f.Args[0].Value.Text(), len(f.Args)-1
	text, err := env.Call("JSON_STRING", f.Args[last])
	if f.Args[last].IsJSON() {
		text = f.Args[last]
	}
	if err == nil && onNull == "NULL" {
		text, err = env.Call("COALESCE", text, expr.String("null"))
	}
	f.Type, f.Args = row.Of(row.VarChar), append(f.Args[1:last], text)
	return err
}

func bindJSONArray(env expr.Env, f *Function) error {
	f.fold = listing(math.MaxInt64, func(texts row.Row) row.Value { return row.TextValue("[" + joined(texts, ",") + "]") })
	f.concat = func(a, b row.Value) row.Value { return row.TextValue(a.Text()[:len(a.Text())-1] + "," + b.Text()[1:]) }
	f.empty = row.TextValue("[]")
	return f.jsonArgs(env)
}

func bindJSONObject(env expr.Env, f *Function) error {
	if f.Args[1].Type.Kind.IsString() {
		f.fold = tallying(jsonObject)
		f.empty = row.TextValue("{}")
		return f.jsonArgs(env)
	}
	return fmt.Errorf("the key of %s must be a string, not %v", f.Name, f.Args[1].Type.WithNull(true))
}

func jsonObject(pairs []row.Entry, _ int64) row.Value {
	out := []byte("{")
	for i, pair := range pairs {
		key := pair.Key.Item(0)
		if pair.Value.Int() > 1 || i > 0 && key == pairs[i-1].Key.Item(0) {
			sdk.Fail(fmt.Errorf("JSON_OBJECTAGG has the key %q twice", key.Text()))
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(row.Of(row.VarChar).AppendJSON(out, key), ':'), pair.Key.Item(1).Text()...)
	}
	return row.TextValue(string(out) + "}")
}
