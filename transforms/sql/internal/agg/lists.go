package agg

import (
	"slices"
	"weak"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// A list of at least longList values is remembered. A task forgets all but the last when they take more than listBytes.
const longList, listBytes = 64, 16 << 20

// lists remembers the results of long lists, for one task. A list that has only grown at its end is then extended, and not made anew.
type lists struct {
	known map[weak.Pointer[more]]listed
	bytes int
}

// listed is the result for the first values of a cell's List and of its Counts.
type listed struct {
	result          row.Value
	folded, arrived int
}

func (l *lists) read(call *Call, c *cell) row.Value {
	if call.concat == nil || call.unique || c.Count < longList {
		return call.readCell(c)
	}
	key := weak.Make(c.More)
	last, known := l.known[key]
	result, extended := row.Value{}, false
	if known {
		result, extended = last.extend(call, c.More)
	}
	if !extended {
		result = call.readCell(c)
	}
	l.bytes += len(result.Text()) - len(last.result.Text())
	if l.known == nil || l.bytes > listBytes {
		l.known, l.bytes = map[weak.Pointer[more]]listed{}, len(result.Text())
	}
	l.known[key] = listed{result, len(c.More.List), len(c.More.Counts)}
	return result
}

// extend reports false unless all new values follow the old ones.
func (l listed) extend(call *Call, m *more) (result row.Value, ok bool) {
	folded, arrived := m.List[l.folded:], m.Counts[l.arrived:]
	slices.SortFunc(arrived, compareArrived)
	if l.arrived > 0 && (len(folded) > 0 || len(arrived) > 0 && compareArrived(arrived[0], m.Counts[l.arrived-1]) < 0) {
		return result, false
	}
	var added cell
	for _, v := range folded {
		call.take(&added, v, 1)
	}
	for _, e := range arrived {
		call.take(&added, e.Value, 1)
	}
	if added.Count == 0 {
		return l.result, true
	}
	return call.concat(l.result, call.result(&added)), true
}

func (c *Call) readCell(of *cell) row.Value {
	if c.byArrival() {
		return c.readArrived(of)
	}
	return c.read(of)
}
