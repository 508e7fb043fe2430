// Package raw has the representation of SQL's values and the encoding of their keys, both of which checkpoints hold.
//
// A row.Value is a [Value] with the methods that users need, and converts to one at no cost. What only the planner and
// the operators need is here, as functions that take either type.
package raw

// Value is one SQL value. The zero Value is NULL.
type Value struct{ cell }

// cell has exported fields so that a coder can be derived from it. The methods of row.Value that have the same
// names hide them. Within one type, field-by-field order is SQL's order.
type cell struct {
	IsNull Tag
	Int    int64
	Text   string
}

// Like is satisfied by [Value] and by row.Value.
type Like interface{ ~struct{ cell } }

// Tag tells how a value is held.
type Tag uint8

// The tags. That of a decimal is Decimal plus its scale.
const (
	Null Tag = iota
	Int
	Float
	Text
	Nested
	Decimal
)

// Of returns the value that has the given parts.
func Of(tag Tag, n int64, text string) Value { return Value{cell{tag, n, text}} }

// Unsigned turns -0 into +0, so that == agrees with SQL's order. It leaves any other value as it is.
func Unsigned[V Like](v V) V {
	w := Value(v)
	if w.IsNull == Float && w.Int == -1 {
		w.Int = 0
	}
	return V(w)
}

// AddMillis returns a timestamp that is later by so many milliseconds.
func AddMillis[V Like](v V, millis int64) V {
	w := Value(v)
	w.Int += millis
	return V(w)
}
