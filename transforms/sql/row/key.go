package row

import "github.com/penstock-go/penstock/internal/sql/raw"

// Key is a sequence of values in one string. Keys whose values have the same types are equal, and
// ordered, as those values are by [Compare]. Keys can be joined with +. The empty Key has no values.
type Key string

// KeyOf returns the key of values.
func KeyOf(values ...Value) Key {
	key := make([]byte, 0, 64)
	for _, v := range values {
		key = raw.AppendKey(key, v)
	}
	return Key(key)
}

// Key returns the key of some columns of r.
func (r Row) Key(columns []int) Key {
	key := make([]byte, 0, 64)
	for _, column := range columns {
		key = raw.AppendKey(key, r[column])
	}
	return Key(key)
}

// AppendTo appends the values of k to r. They share k's memory.
func (k Key) AppendTo(r Row) Row {
	for k != "" {
		var v Value
		v, k = k.cut()
		r = append(r, v)
	}
	return r
}

// cut returns the first value of k, which must have one, and the rest.
func (k Key) cut() (Value, Key) {
	first, rest := raw.Cut(string(k))
	return Value(first), Key(rest)
}
