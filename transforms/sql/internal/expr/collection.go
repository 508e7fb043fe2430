package expr

import (
	"errors"
	"fmt"
	"slices"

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
		"ARRAY_CONTAINS":  {withElement(&typeBoolean, func(items row.Row, v row.Value) row.Value { return row.BoolValue(slices.Contains(items, v)) })},
		"ARRAY_POSITION":  {withElement(&typeInt, positionIn)},
		"ARRAY_APPEND":    {withElement(nil, func(items row.Row, v row.Value) row.Value { return row.ListValue(append(items, v)...) })},
		"ARRAY_PREPEND":   {withElement(nil, func(items row.Row, v row.Value) row.Value { return row.ListValue(slices.Insert(items, 0, v)...) })},
		"ARRAY_REMOVE":    {withElement(nil, without)},
		"ARRAY_CONCAT":    {ofArrays("a+", func(arrays []row.Row) row.Row { return slices.Concat(arrays...) })},
		"ARRAY_DISTINCT":  {ofArrays("a", union)},
		"ARRAY_UNION":     {ofArrays("aa", union)},
		"ARRAY_EXCEPT":    {ofArrays("aa", func(arrays []row.Row) row.Row { return distinctly(arrays[0], arrays[1], false) })},
		"ARRAY_INTERSECT": {ofArrays("aa", func(arrays []row.Row) row.Row { return distinctly(arrays[0], arrays[1], true) })},
		"ARRAY_REVERSE":   {ofArrays("a", func(arrays []row.Row) row.Row { slices.Reverse(arrays[0]); return arrays[0] })},
		"ARRAY_SLICE":     {{"ai|i", func(c *call) (*Expr, error) { return c.total(c.typeOf(0), strict(slice)) }}},
		"ARRAY_SORT":      {{"a|bb", func(c *call) (*Expr, error) { return c.total(c.typeOf(0), strict(sorted)) }}},
		"ARRAY_MIN":       {extremeElement(slices.MinFunc)},
		"ARRAY_MAX":       {extremeElement(slices.MaxFunc)},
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

var list = variadic(func(items row.Row) (row.Value, error) { return row.ListValue(items...), nil })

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
	return c.node(t, variadic(func(items row.Row) (row.Value, error) { return mapOf(items), nil }))
}

func bindElement(c *call) (*Expr, error) {
	if index := c.args[1].Value; !index.IsNull() && index.Int() < 1 {
		return nil, fmt.Errorf("arrays count from 1, so there is no element %d", index.Int())
	}
	return c.partial(*c.typeOf(0).Elem, binary(func(array, index row.Value) (row.Value, error) { return array.Item(int(index.Int() - 1)), nil }))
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
	return c.partial(*t.Elem, binary(func(entries, wanted row.Value) (row.Value, error) {
		for key, value := range entries.Entries() {
			if row.Compare(key, wanted) == 0 {
				return value, nil
			}
		}
		return null, nil
	}))
}

func counting(params string, itemsEach int) form {
	return total(params, typeInt, unary(func(v row.Value) (row.Value, error) {
		n := 0
		for range v.All() {
			n++
		}
		return integer(n / itemsEach)
	}))
}

func onlyElement(array row.Value) (row.Value, error) {
	if n := len(array.Items()); n > 1 {
		return null, fmt.Errorf("ELEMENT takes an array of at most one element, not %d", n)
	}
	return array.Item(0), nil
}

// withElement is a function of an array and a value that may be NULL. A nil result type is the array's.
func withElement(result *row.Type, fn func(items row.Row, v row.Value) row.Value) form {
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
			return fn(a[0].Items(), a[1]), nil
		}))
	}}
}

func without(items row.Row, v row.Value) row.Value {
	return row.ListValue(slices.DeleteFunc(items, func(item row.Value) bool { return item == v })...)
}

func positionIn(items row.Row, v row.Value) row.Value {
	if v.IsNull() {
		return null
	}
	return row.IntValue(int64(slices.Index(items, v) + 1))
}

// ofArrays is a function from arrays to an array, all of one type.
func ofArrays(params string, fn func(arrays []row.Row) row.Row) form {
	return form{params, func(c *call) (*Expr, error) {
		t, err := c.unifyFrom(0)
		if err != nil {
			return nil, err
		}
		return c.total(t, variadic(func(values row.Row) (row.Value, error) {
			arrays := make([]row.Row, len(values))
			for i, v := range values {
				arrays[i] = v.Items()
				if v.IsNull() {
					return null, nil
				}
			}
			return row.ListValue(fn(arrays)...), nil
		}))
	}}
}

func union(arrays []row.Row) row.Row { return distinctly(slices.Concat(arrays...), nil, false) }

// distinctly keeps the first of each item that is among others, or of each that is not.
func distinctly(items, others row.Row, among bool) row.Row {
	wanted := map[row.Value]bool{}
	for _, v := range items {
		wanted[v] = !among
	}
	for _, v := range others {
		wanted[v] = among
	}
	return slices.DeleteFunc(items, func(v row.Value) bool {
		drop := !wanted[v]
		wanted[v] = false
		return drop
	})
}

func slice(a operands) (row.Value, error) {
	items := a[0].Items()
	fromStart := func(position int) int {
		if position < 0 {
			position += len(items) + 1
		}
		return max(position, 1)
	}
	first, last := fromStart(a.int(1)), min(fromStart(a.intOr(2, len(items))), len(items))
	return row.ListValue(items[min(first-1, last):last]...), nil
}

func sorted(a operands) (row.Value, error) {
	items, ascending := a[0].Items(), a[1].IsNull() || a[1].Bool()
	nullsFirst := a[2].Bool() || a[2].IsNull() && ascending
	slices.SortFunc(items, func(x, y row.Value) int {
		if hasNull := x.IsNull() || y.IsNull(); hasNull && nullsFirst || !hasNull && ascending {
			return row.Compare(x, y)
		}
		return row.Compare(y, x)
	})
	return row.ListValue(items...), nil
}

func extremeElement(pick func(row.Row, func(a, b row.Value) int) row.Value) form {
	return form{"a", func(c *call) (*Expr, error) {
		return c.partial(*c.typeOf(0).Elem, unary(func(array row.Value) (row.Value, error) {
			if items := slices.DeleteFunc(array.Items(), row.Value.IsNull); len(items) > 0 {
				return pick(items, row.Compare), nil
			}
			return null, nil
		}))
	}}
}

func bindArrayJoin(c *call) (*Expr, error) {
	if !c.typeOf(0).Elem.Kind.IsString() {
		return nil, c.mismatch()
	}
	return c.total(typeString, strict(func(a operands) (row.Value, error) {
		items := a[0].Items()
		for i, item := range items {
			if item.IsNull() {
				items[i] = a[2]
			}
		}
		return join(items, a.text(1))
	}))
}

func entryType(t row.Type) row.Type {
	return row.StructOf(row.Column{Name: "key", Type: *t.Key}, row.Column{Name: "value", Type: *t.Elem})
}

func ofEntries(elem func(row.Type) row.Type, fn func(key, value row.Value) row.Value) form {
	return form{"m", func(c *call) (*Expr, error) {
		return c.total(row.ArrayOf(elem(c.typeOf(0))), unary(func(entries row.Value) (row.Value, error) {
			var items row.Row
			for key, value := range entries.Entries() {
				items = append(items, fn(key, value))
			}
			return row.ListValue(items...), nil
		}))
	}}
}

func zip(keyArray, valueArray row.Value) (row.Value, error) {
	keys, values := keyArray.Items(), valueArray.Items()
	if len(keys) != len(values) {
		return null, fmt.Errorf("MAP_FROM_ARRAYS has %d keys for %d values", len(keys), len(values))
	}
	entries := make([]row.Entry, len(keys))
	for i := range entries {
		entries[i] = row.Entry{Key: keys[i], Value: values[i]}
	}
	return row.MapValue(entries...), nil
}

func bindMapUnion(c *call) (*Expr, error) {
	t, err := c.unifyFrom(0)
	if err != nil {
		return nil, err
	}
	return c.total(t, variadic(func(maps row.Row) (row.Value, error) {
		var items row.Row
		for _, entries := range maps {
			items = append(items, entries.Items()...)
			if entries.IsNull() {
				return null, nil
			}
		}
		return mapOf(items), nil
	}))
}
