package expr

import (
	"fmt"
	"iter"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// A function whose result can be longer than its arguments checks that it fits in memory. If it can be many times longer, it does so first.

// maxMadeLength limits the strings whose length an argument dictates, however much memory there is.
const maxMadeLength = 1 << 28

var errTooLong = fmt.Errorf("the string would be longer than %d bytes", maxMadeLength)

// checkLength returns an error if what is named may not make a string of so many bytes.
func checkLength(what string, bytes int) error {
	err := errTooLong
	if bytes <= maxMadeLength {
		err = raw.CheckSize(bytes)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

// times multiplies a length without overflow, for [checkLength].
func times(bytes, n int) int { return bytes * min(max(n, 0), maxMadeLength/max(bytes, 1)+1) }

// made is [text] for a string that has been made anew, and is at most a few times as long as the arguments.
func made(s string) (row.Value, error) {
	if err := raw.CheckSize(len(s)); err != nil {
		return null, err
	}
	return text(s)
}

// valueBytes is the size of a row.Value.
const valueBytes = 32

// itemsOf is [row.Value.Items] for a function that needs them all at once.
func itemsOf(v row.Value) (row.Row, error) {
	n := countItems(v)
	if err := raw.CheckWork(n * valueBytes); err != nil {
		return nil, err
	}
	return row.Key(v.Text()).AppendTo(make(row.Row, 0, n)), nil
}

// each yields the items of some nested values.
func each(values ...row.Value) iter.Seq[row.Value] {
	return func(yield func(row.Value) bool) {
		for _, v := range values {
			for _, item := range v.All() {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// listOf returns an ARRAY or a ROW.
func listOf(items iter.Seq[row.Value]) (row.Value, error) {
	var list raw.List[row.Value]
	items(list.Add)
	return list.Value()
}

// mapOf takes keys and values in turn.
func mapOf(items iter.Seq[row.Value]) (row.Value, error) {
	var entries raw.Map[row.Value]
	var key row.Value
	hasKey := false
	for item := range items {
		if hasKey && !entries.Add(key, item) {
			break
		}
		key, hasKey = item, !hasKey
	}
	return entries.Value()
}
