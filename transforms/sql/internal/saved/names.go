// Package saved declares the names under which SQL's steps save their state. They are part of the checkpoint format:
// state belongs to a step's name, and a savepoint of Flink cannot be given another.
//
// A name is a word and a hash of what decides the rows of a part of the plan. Each node has an origin, which is a hash of
// its operator's encoding and its inputs' origins, and so has each of its columns. Expressions are encoded with those
// origins in place of columns. So a name changes whenever the state would mean something else, and does not change with
// aliases, nor with what other queries read of a shared table.
//
// The encodings look like EXPLAIN's text and Go's syntax, but share no code with either, so those are free to change.
// Every text in this package is fixed. To encode something new, add a text that is empty for all plans that were possible before.
package saved

import (
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// The names of the scopes and steps that hold state within those of a [Namer], or beside them.
const (
	Sink    = "Sink"
	Sort    = "Sort"
	Top     = "Top"
	Letters = "Dead letters"
	// Partitions is the step of an incremental OVER.
	Partitions = "Partitions"
)

// TimeCheck returns the name of the scope that checks the time column of a table of the program's.
func TimeCheck(t *plan.Table) string { return "Check the time of " + t.Identity }

// Namer names the nodes of plans, and remembers their origins. Its zero value is ready for use by one goroutine.
type Namer struct{ origins map[*plan.Node]origins }

// Node returns the name of the scope that has the steps of n.
func (m *Namer) Node(n *plan.Node) string {
	word, _ := operator(n.Op, nil)
	scan, isScan := n.Op.(plan.Scan)
	if !isScan {
		return word + " " + m.fingerprint(n)
	}
	// The state of a source that only appends is how far it has read, which holds for any columns.
	t, id := scan.Table, scan.Table.Identity
	if scan.Versions || t.Rows != nil || !n.AppendOnly {
		id = m.fingerprint(n)
	} else if scan.Partitions != nil {
		id = hash(text(id), text(expression(scan.Partitions, nil)))
	}
	// A position may count only the rows that pass the filters.
	for _, f := range scan.Filters {
		of := t.StoredType(f.Column)
		id = hash(text(id), text(t.Stored[f.Column]), text(string(f.Op)), texts(plan.Map(f.Values, func(v row.Value) string { return literal(v, of) })))
	}
	return word + " " + t.Name + " " + id[:nameDigits]
}

// Scopes returns the names of the scopes of all the nodes of some plans, sorted. A name is there once for each node that has it.
func (m *Namer) Scopes(roots []*plan.Node) []string {
	return slices.Sorted(slices.Values(plan.Map(plan.Sorted(roots...), func(n *plan.Node) string { return withoutMarks.Replace(m.Node(n)) })))
}

// PlanNote returns the key of the note that says which of its plans a job runs, given the first.
func (m *Namer) PlanNote(first []*plan.Node) string {
	return "Plan " + hash(texts(plan.Map(first, m.fingerprint)))
}

// StatisticsNote returns the key of the note that has a table's statistics.
func StatisticsNote(t *plan.Table) string { return "Statistics " + t.Identity }

// Insert returns the name of the scope that writes the rows of n to a table.
func (m *Namer) Insert(table string, n *plan.Node) string {
	return "Insert " + table + " " + m.fingerprint(n)
}

// Changes returns the name of the scope that makes a changelog of the rows of n.
func (m *Namer) Changes(n *plan.Node) string { return "Changes " + m.fingerprint(n) }

// Exposed returns the meaning of the state that serves the rows of n. All queries have one type of row, so only
// this tells a checkpoint of another query from its own.
func (m *Namer) Exposed(n *plan.Node) sdk.Option {
	return sdk.StateMeaning("the rows of the query " + m.fingerprint(n))
}

// SameValues reports whether two columns of n have one origin. Either may be plan.None.
func (m *Namer) SameValues(n *plan.Node, a, b int) bool {
	columns := m.of(n).columns
	return a != plan.None && b != plan.None && columns[a] == columns[b]
}

const nameDigits = 8

// fingerprint is a hash of the rows that n reads and gives. It includes the delays that are added to saved times.
func (m *Namer) fingerprint(n *plan.Node) string {
	own := m.of(n)
	parts := plan.Map(slices.Concat([]string{own.rows}, own.columns), text)
	for _, in := range n.Inputs {
		for i, c := range in.Columns {
			if c.Delay != 0 {
				parts = append(parts, text(m.of(in).columns[i]), integer(c.Delay))
			}
		}
	}
	return hash(parts...)[:nameDigits]
}

// scopeUses counts the uses of each name in a pipeline, since separate queries may have parts in common.
type scopeUses struct{ counts map[string]int }

var withoutMarks = strings.NewReplacer("/", "_", "#", "_")

// Scope opens a scope of p. A name that p has had before gets its count, as in "Join 54c1ff42 (2)".
func Scope(p *sdk.Pipeline, name string) (leave func()) {
	uses := sdk.PerPipeline[scopeUses](p)
	if uses.counts == nil {
		uses.counts = map[string]int{}
	}
	name = withoutMarks.Replace(name)
	uses.counts[name]++
	if count := uses.counts[name]; count > 1 {
		name += " (" + strconv.Itoa(count) + ")"
	}
	return p.Scope(name)
}
