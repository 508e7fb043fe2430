package expr

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func collectionLibrary() library {
	return library{
		"ROW":             {{"*+", bindRow}},
		"ARRAY":           {{"*+", bindArray}},
		"MAP":             {{"**+", bindMap}},
		"ITEM":            {{"ai", bindElement}, {"m*", bindLookup}},
		"CARDINALITY":     {counting("a", 1), counting("m", 2)},
		"ELEMENT":         {{"a", func(c *call) (*Expr, error) { return c.partial(*c.typeOf(0).Elem, unary(onlyElement)) }}},
		"ARRAY_CONTAINS":  {withElement(&typeBoolean, func(array, v row.Value) (row.Value, error) { return boolean(positionIn(array, v) > 0) })},
		"ARRAY_POSITION":  {withElement(&typeInt, arrayPosition)},
		"ARRAY_APPEND":    {withElement(nil, func(array, v row.Value) (row.Value, error) { return listOf(each(array, row.ListValue(v))) })},
		"ARRAY_PREPEND":   {withElement(nil, func(array, v row.Value) (row.Value, error) { return listOf(each(row.ListValue(v), array)) })},
		"ARRAY_REMOVE":    {withElement(nil, without)},
		"ARRAY_CONCAT":    {ofArrays("a+", func(arrays row.Row) (row.Value, error) { return listOf(each(arrays...)) })},
		"ARRAY_DISTINCT":  {ofArrays("a", union)},
		"ARRAY_UNION":     {ofArrays("aa", union)},
		"ARRAY_EXCEPT":    {ofArrays("aa", func(arrays row.Row) (row.Value, error) { return distinctly(arrays[:1], arrays[1], false) })},
		"ARRAY_INTERSECT": {ofArrays("aa", func(arrays row.Row) (row.Value, error) { return distinctly(arrays[:1], arrays[1], true) })},
		"ARRAY_REVERSE":   {ofArrays("a", reversedArray)},
		"ARRAY_SLICE":     {{"ai|i", func(c *call) (*Expr, error) { return c.total(c.typeOf(0), strict(slice)) }}},
		"ARRAY_SORT":      {{"a|bb", func(c *call) (*Expr, error) { return c.total(c.typeOf(0), strict(sorted)) }}},
		"ARRAY_MIN":       {extremeElement(-1)},
		"ARRAY_MAX":       {extremeElement(1)},
		"ARRAY_JOIN":      {{"as|s", bindArrayJoin}},
		"MAP_KEYS":        {ofEntries(func(t row.Type) row.Type { return *t.Key }, func(key, _ row.Value) row.Value { return key })},
		"MAP_VALUES":      {ofEntries(func(t row.Type) row.Type { return *t.Elem }, func(_, value row.Value) row.Value { return value })},
		"MAP_ENTRIES":     {ofEntries(entryType, func(key, value row.Value) row.Value { return row.ListValue(key, value) })},
		"MAP_FROM_ARRAYS": {{"aa", func(c *call) (*Expr, error) {
			return c.total(row.MapOf(*c.typeOf(0).Elem, *c.typeOf(1).Elem), binary(zip))
		}}},
		"MAP_UNION": {{"m+", bindMapUnion}},
	}
}

var list = variadic(func(items row.Row) (row.Value, error) { return listOf(slices.Values(items)) })

func bindRow(c *call) (*Expr, error) {
	fields := make([]row.Column, len(c.args))
	for i := range fields {
		fields[i] = row.Column{Name: fmt.Sprint("EXPR$", i), Type: c.typeOf(i).WithNull(true)}
	}
	return c.node(row.StructOf(fields...).WithNull(false), list)
}

func bindArray(c *call) (*Expr, error) {
	elem, err := c.unifyFrom(0)
	if err != nil {
		return nil, err
	}
	return c.node(row.ArrayOf(elem.WithNull(true)).WithNull(false), list)
}

func bindMap(c *call) (*Expr, error) {
	if len(c.args)%2 != 0 {
		return nil, errors.New("MAP takes a value after each key")
	}
	var indexes [2][]int
	for i := range c.args {
		indexes[i%2] = append(indexes[i%2], i)
	}
	key, keyErr := c.unify(indexes[0]...)
	value, valueErr := c.unify(indexes[1]...)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, err
	}
	t := row.MapOf(key.WithNull(true), value.WithNull(true)).WithNull(false)
	return c.node(t, variadic(func(items row.Row) (row.Value, error) { return mapOf(slices.Values(items)) }))
}

func bindElement(c *call) (*Expr, error) {
	if index := c.args[1].Value; !index.IsNull() && index.Int() < 1 {
		return nil, fmt.Errorf("arrays count from 1, so there is no element %d", index.Int())
	}
	x := new(indexer)
	return c.partial(*c.typeOf(0).Elem, binary(func(array, index row.Value) (row.Value, error) { return x.item(array, int(index.Int()-1)), nil }))
}

// unifyPart gives the first argument's elements or keys, and the second argument, their common type.
func (c *call) unifyPart(part *row.Type, whole func(row.Type) row.Type) error {
	t, ok := common(*part, c.typeOf(1))
	if !ok {
		return c.mismatch()
	}
	c.args[0], c.args[1] = c.widen(c.args[0], whole(t.WithNull(true))), c.widen(c.args[1], t)
	return nil
}

func bindLookup(c *call) (*Expr, error) {
	t := c.typeOf(0)
	if err := c.unifyPart(t.Key, func(key row.Type) row.Type { t.Key = &key; return t }); err != nil {
		return nil, err
	}
	x := new(indexer)
	return c.partial(*t.Elem, binary(func(entries, wanted row.Value) (row.Value, error) { return x.lookUp(entries, wanted), nil }))
}

func counting(params string, itemsEach int) form {
	return form{params, func(c *call) (*Expr, error) {
		x := new(indexer)
		return c.total(typeInt, unary(func(v row.Value) (row.Value, error) { return integer(x.count(v) / itemsEach) }))
	}}
}

func onlyElement(array row.Value) (row.Value, error) {
	if n := countItems(array); n > 1 {
		return null, fmt.Errorf("ELEMENT takes an array of at most one element, not %d", n)
	}
	return array.Item(0), nil
}

// withElement is a function of an array and a value that may be NULL. A nil result type is the array's.
func withElement(result *row.Type, fn func(array, v row.Value) (row.Value, error)) form {
	return form{"a*", func(c *call) (*Expr, error) {
		if err := c.unifyPart(c.typeOf(0).Elem, row.ArrayOf); err != nil {
			return nil, err
		}
		t := c.typeOf(0)
		if result != nil {
			t = *result
		}
		return c.partial(t, lenient(func(a operands) (row.Value, error) {
			if a[0].IsNull() {
				return null, nil
			}
			return fn(a[0], a[1])
		}))
	}}
}

// where yields the items that keep reports true for. It is given their indexes too.
func where(array row.Value, keep func(i int, item row.Value) bool) iter.Seq[row.Value] {
	return func(yield func(row.Value) bool) {
		array.All()(func(i int, item row.Value) bool { return !keep(i, item) || yield(item) })
	}
}

func without(array, v row.Value) (row.Value, error) {
	return listOf(where(array, func(_ int, item row.Value) bool { return item != v }))
}

// positionIn counts from 1, and gives 0 for a value that is not there.
func positionIn(array, v row.Value) int {
	for i, item := range array.All() {
		if item == v {
			return i + 1
		}
	}
	return 0
}

func arrayPosition(array, v row.Value) (row.Value, error) {
	if v.IsNull() {
		return null, nil
	}
	return integer(positionIn(array, v))
}

// ofArrays is a function from arrays to an array, all of one type.
func ofArrays(params string, fn func(arrays row.Row) (row.Value, error)) form {
	return form{params, func(c *call) (*Expr, error) {
		t, err := c.unifyFrom(0)
		if err != nil {
			return nil, err
		}
		return c.total(t, variadic(func(arrays row.Row) (row.Value, error) {
			if slices.ContainsFunc(arrays, row.Value.IsNull) {
				return null, nil
			}
			return fn(arrays)
		}))
	}}
}

func union(arrays row.Row) (row.Value, error) { return distinctly(arrays, null, false) }

// distinctly keeps the first of each item of some arrays that is among others, or of each that is not.
func distinctly(arrays row.Row, others row.Value, among bool) (row.Value, error) {
	// A map takes this much for each entry while it grows, and is checked after so many.
	const entryBytes, checkEvery = 3 * valueBytes, 1 << 12
	wanted := map[row.Value]bool{}
	set := func(v row.Value, is bool) error {
		before := len(wanted)
		wanted[v] = is
		if len(wanted) == before || len(wanted)%checkEvery != 0 {
			return nil
		}
		return raw.CheckWork(entryBytes * len(wanted))
	}
	for v := range each(others) {
		if err := set(v, among); err != nil {
			return null, err
		}
	}
	var kept raw.List[row.Value]
	for v := range each(arrays...) {
		if is, known := wanted[v]; is || !known && !among {
			kept.Add(v)
			if err := set(v, false); err != nil {
				return null, err
			}
		}
	}
	return kept.Value()
}

func reversedArray(arrays row.Row) (row.Value, error) {
	items, err := itemsOf(arrays[0])
	if err != nil {
		return null, err
	}
	slices.Reverse(items)
	return row.ListValue(items...), nil
}

func slice(a operands) (row.Value, error) {
	count := countItems(a[0])
	fromStart := func(position int) int {
		if position < 0 {
			position += count + 1
		}
		return max(position, 1)
	}
	first, last := fromStart(a.int(1)), fromStart(a.intOr(2, count))
	return listOf(where(a[0], func(i int, _ row.Value) bool { return first <= i+1 && i+1 <= last }))
}

func sorted(a operands) (row.Value, error) {
	items, err := itemsOf(a[0])
	if err != nil {
		return null, err
	}
	ascending := a[1].IsNull() || a[1].Bool()
	nullsFirst := a[2].Bool() || a[2].IsNull() && ascending
	slices.SortFunc(items, func(x, y row.Value) int {
		if hasNull := x.IsNull() || y.IsNull(); hasNull && nullsFirst || !hasNull && ascending {
			return row.Compare(x, y)
		}
		return row.Compare(y, x)
	})
	return row.ListValue(items...), nil
}

// extremeElement keeps an element that compares to the others as better says.
func extremeElement(better int) form {
	return form{"a", func(c *call) (*Expr, error) {
		return c.partial(*c.typeOf(0).Elem, unary(func(array row.Value) (best row.Value, _ error) {
			for _, item := range array.All() {
				if !item.IsNull() && (best.IsNull() || row.Compare(item, best) == better) {
					best = item
				}
			}
			return best, nil
		}))
	}}
}

func bindArrayJoin(c *call) (*Expr, error) {
	if !c.typeOf(0).Elem.Kind.IsString() {
		return nil, c.mismatch()
	}
	return c.total(typeString, strict(func(a operands) (row.Value, error) {
		return join(func(yield func(row.Value) bool) {
			a[0].All()(func(_ int, item row.Value) bool { return yield(cmp.Or(item, a[2])) })
		}, a.text(1))
	}))
}

func entryType(t row.Type) row.Type {
	return row.StructOf(row.Column{Name: "key", Type: *t.Key}, row.Column{Name: "value", Type: *t.Elem})
}

func ofEntries(elem func(row.Type) row.Type, fn func(key, value row.Value) row.Value) form {
	return form{"m", func(c *call) (*Expr, error) {
		return c.total(row.ArrayOf(elem(c.typeOf(0))), unary(func(entries row.Value) (row.Value, error) {
			return listOf(func(yield func(row.Value) bool) {
				entries.Entries()(func(key, value row.Value) bool { return yield(fn(key, value)) })
			})
		}))
	}}
}

func zip(keys, values row.Value) (row.Value, error) {
	if k, v := countItems(keys), countItems(values); k != v {
		return null, fmt.Errorf("MAP_FROM_ARRAYS has %d keys for %d values", k, v)
	}
	var entries raw.Map[row.Value]
	rest := values.Text()
	for _, key := range keys.All() {
		var value raw.Value
		value, rest = raw.Cut(rest)
		entries.Add(key, row.Value(value))
	}
	return entries.Value()
}

func bindMapUnion(c *call) (*Expr, error) {
	t, err := c.unifyFrom(0)
	if err != nil {
		return nil, err
	}
	return c.total(t, variadic(func(maps row.Row) (row.Value, error) {
		if slices.ContainsFunc(maps, row.Value.IsNull) {
			return null, nil
		}
		return mapOf(each(maps...))
	}))
}
