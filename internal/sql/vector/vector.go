// Package vector holds SQL's rows as columns, so that a loop over a column does the work of a call for each row.
//
// A [Vector] has the parts of its values in slices of their own, and a [Batch] has a vector for each column. A batch rides in
// an engine's batch as its batch.Columns, on an edge whose elements are rows, changes of rows or a connector's records. A step
// that reads vectors takes them from a [Reader], which also turns rows into them, and any other step gets rows. So each
// step is free to emit either form, and runners, encodings and checkpoints know only rows.
//
// A batch and its vectors are valid only during the call that passes them, since their maker uses the slices again. The strings
// in them are ordinary ones, which never change, though each may keep a larger block of memory alive.
package vector

import (
	"errors"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Vector is a column of values. Each slice is either as long as the column or empty.
type Vector struct {
	// Tag is that of every value which is not NULL. It is raw.Null only if there is no such value.
	Tag raw.Tag
	// Words has the row.Value.Int of each value, and is empty for strings and nested values.
	Words []int64
	// Texts has the row.Value.Text of each value. Beside Words it is empty, unless a decimal is too wide for a
	// word or a timestamp is finer than a millisecond.
	Texts []string
	// Nulls marks the NULLs, whose words are 0 and whose texts are empty. It may be empty if there are none.
	Nulls []bool
}

// TagOf returns the tag of the values of a type.
func TagOf(t row.Type) raw.Tag {
	switch k := t.Kind; {
	case k == row.Null:
		return raw.Null
	case k == row.Decimal:
		return raw.Decimal + raw.Tag(t.Scale)
	case k.IsFloat():
		return raw.Float
	case k.IsString() || k.IsBytes():
		return raw.Text
	case k.IsNested():
		return raw.Nested
	}
	return raw.Int
}

func isText(tag raw.Tag) bool { return tag == raw.Text || tag == raw.Nested }

// Resize returns n elements in the memory of reuse. They hold whatever was there.
func Resize[T any](reuse []T, n int) []T { return slices.Grow(reuse[:0], n)[:n] }

// Reset gives v a tag and room for n values, each of which the caller must set.
func (v *Vector) Reset(tag raw.Tag, n int) {
	v.Tag, v.Nulls = tag, v.Nulls[:0]
	if isText(tag) {
		v.Words, v.Texts = v.Words[:0], Resize(v.Texts, n)
	} else {
		v.Words, v.Texts = Resize(v.Words, n), v.Texts[:0]
	}
}

// Len returns the number of values.
func (v *Vector) Len() int { return max(len(v.Words), len(v.Texts)) }

// Plain reports that Words tells the values apart, but for NULL.
func (v *Vector) Plain() bool { return len(v.Texts) == 0 }

// IsNull reports whether value i is NULL.
func (v *Vector) IsNull(i int) bool { return len(v.Nulls) > 0 && v.Nulls[i] }

// Value returns value i.
func (v *Vector) Value(i int) row.Value {
	var value raw.Value
	if !v.IsNull(i) {
		value.IsNull = v.Tag
	}
	if len(v.Words) > 0 {
		value.Int = v.Words[i]
	}
	if len(v.Texts) > 0 {
		value.Text = v.Texts[i]
	}
	return row.Value(value)
}

var errMixed = errors.New("a column has values of two types, or decimals of two scales; whoever makes a row must keep to its columns' types")

// Set sets value i, which is NULL or has the vector's tag.
func (v *Vector) Set(i int, to row.Value) {
	value := raw.Value(to)
	switch {
	case value.IsNull == raw.Null:
		v.NullsToSet()[i] = true
	case value.IsNull != v.Tag:
		fault.Fail(errMixed)
	case len(v.Nulls) > 0:
		v.Nulls[i] = false
	}
	if len(v.Words) > 0 {
		v.Words[i] = value.Int
	}
	if value.Text != "" || len(v.Texts) > 0 {
		v.Texts = zeroed(v.Texts, v.Len())
		v.Texts[i] = value.Text
	}
}

// NullsToSet returns Nulls at its full length.
func (v *Vector) NullsToSet() []bool {
	v.Nulls = zeroed(v.Nulls, v.Len())
	return v.Nulls
}

// zeroed returns a part of a vector at its full length, with zeros if it was empty.
func zeroed[T any](part []T, n int) []T {
	if len(part) == 0 {
		part = Resize(part, n)
		clear(part)
	}
	return part
}

// Assign makes v the n values that at gives.
func (v *Vector) Assign(n int, at func(i int) row.Value) {
	tag := raw.Null
	for i := 0; i < n && tag == raw.Null; i++ {
		tag = raw.Value(at(i)).IsNull
	}
	v.Reset(tag, n)
	for i := range n {
		if value := raw.Value(at(i)); value.IsNull == tag && tag != raw.Null && value.Text == "" && v.Plain() {
			v.Words[i] = value.Int
		} else {
			v.Set(i, row.Value(value))
		}
	}
}

// Repeat makes v n copies of a value.
func (v *Vector) Repeat(value row.Value, n int) { v.Assign(n, func(int) row.Value { return value }) }

// Truncate keeps the first n values.
func (v *Vector) Truncate(n int) { *v = v.Range(0, n) }

// Range returns the values from start to before end, in v's memory.
func (v *Vector) Range(start, end int) Vector {
	return Vector{v.Tag, batch.Part(v.Words, start, end), batch.Part(v.Texts, start, end), batch.Part(v.Nulls, start, end)}
}

// Gather makes v the given values of another vector.
func (v *Vector) Gather(from *Vector, rows []int32) {
	v.Tag, v.Words, v.Texts, v.Nulls = from.Tag, Gather(v.Words, from.Words, rows), Gather(v.Texts, from.Texts, rows), Gather(v.Nulls, from.Nulls, rows)
}

// Gather returns the given elements of a slice in the memory of reuse, or none if the slice is empty.
func Gather[T any](reuse, from []T, rows []int32) []T {
	if len(from) == 0 {
		return reuse[:0]
	}
	to := Resize(reuse, len(rows))
	for i, row := range rows {
		to[i] = from[row]
	}
	return to
}

// CopyTexts moves strings into one allocation of their own, so that they keep nothing else of their input alive.
func CopyTexts(texts []string) {
	var all strings.Builder
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	all.Grow(size)
	for i, text := range texts {
		all.WriteString(text)
		texts[i] = all.String()[all.Len()-len(text):]
	}
}

// Scatter sets the given values of v, which have not been set since its Reset, to those of another vector in turn.
func (v *Vector) Scatter(rows []int32, from *Vector) {
	if from.Tag != v.Tag || len(from.Nulls) > 0 || from.Plain() != v.Plain() {
		for i, row := range rows {
			v.Set(int(row), from.Value(i))
		}
		return
	}
	for i, word := range from.Words {
		v.Words[rows[i]] = word
	}
	for i, text := range from.Texts {
		v.Texts[rows[i]] = text
	}
}

// Append adds the values of another vector.
func (v *Vector) Append(from *Vector) {
	before, n := v.Len(), from.Len()
	switch {
	case v.Tag == raw.Null:
		v.Tag = from.Tag
	case from.Tag != raw.Null && from.Tag != v.Tag:
		fault.Fail(errMixed)
	}
	v.Texts, v.Nulls = Extend(v.Texts, before, from.Texts, n, ""), Extend(v.Nulls, before, from.Nulls, n, false)
	if isText(v.Tag) {
		v.Words = v.Words[:0]
	} else {
		v.Words = append(v.Words, from.Words...)
	}
}

// Extend joins two columns of the given lengths, of which either may be empty to stand for copies of absent.
func Extend[T any](to []T, length int, more []T, n int, absent T) []T {
	if len(to) == 0 && len(more) == 0 {
		return to
	}
	to = append(batch.Pad(to, length, absent), more...)
	return batch.Pad(to, length+n, absent)
}
