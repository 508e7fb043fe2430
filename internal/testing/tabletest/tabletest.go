// Package tabletest draws random queries over random changing tables, evaluates them naively at every tick,
// and asserts that package table agrees. It serves the property tests and the runners' suite alike.
package tabletest

import (
	"fmt"
	"maps"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/table"
)

// Tick is the batch interval that a query must be run with.
const Tick = 4 * time.Millisecond

// A row's value is also its time, from earliest to before earliest+span. Everything has settled
// by the last tick. Tick 0 is that of bounded input.
const (
	earliest, span = -8, 48
	ticks          = 28
	// maxLag is that of the tables that an interval join takes, so that what follows settles in time.
	maxLag  = 4
	maxRows = 200
)

type (
	row   = sdk.KV[int, int]
	rows  = table.Table[row]
	state = map[row]int
)

func timeOf(value int) time.Time { return time.UnixMilli(int64(value)) }
func rowTime(r row) time.Time    { return timeOf(r.Value) }
func rowKey(r row) int           { return r.Key }
func rowValue(r row) int         { return r.Value }
func millis(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// mix folds results into a value, so that every operator takes and gives the same type.
func mix(parts ...int) int {
	sum := 0
	for _, part := range parts {
		sum = ((sum*7+part-earliest)%span + span) % span
	}
	return sum + earliest
}

// node is a table in a query, and what it must hold at each tick.
type node struct {
	name    string
	inputs  []*node
	build   func(p *sdk.Pipeline, inputs []rows) rows
	bounded bool
	// appendOnly is what the table must say of itself.
	appendOnly bool
	// lag is how long interval joins can have held its rows.
	lag    int
	states [ticks]state
	// source has the rows of an input that only appends, by split and then by position.
	// It is nil for other tables, over which operators are drawn so that the order of arrival cannot show.
	source []event[row]
}

// tickOf returns the index of the tick that holds a time.
func (n *node) tickOf(t int) int {
	if n.bounded || sdk.Time(t) <= sdk.MinTime {
		return 0
	}
	return 1 + int(sdk.Time(t).Truncate(Tick)-2*earliest)/int(Tick.Milliseconds())
}

// tickFor returns the index of the tick in which an operator by time handles a time.
func (n *node) tickFor(t int) int { return n.tickOf(t + n.lag) }

// changed calls fn with each row whose count differs between a tick and the one before, up to a tick.
func (n *node) changed(through int, fn func(tick int, r row, weight int)) {
	for tick := range through + 1 {
		difference := maps.Clone(n.states[tick])
		if tick > 0 {
			for r, count := range n.states[tick-1] {
				difference[r] -= count
			}
		}
		for r, weight := range difference {
			if weight != 0 {
				fn(tick, r, weight)
			}
		}
	}
}

// Query is a graph of tables.
type Query struct {
	intn  func(n int) int
	nodes []*node
}

// Draw returns a query with that many operators. intn returns a number from 0 to n-1.
func Draw(intn func(n int) int, operators int) *Query {
	q := &Query{intn: intn}
	for range 2 {
		q.nodes = append(q.nodes, q.drawInput())
	}
	for len(q.nodes) < 2+operators {
		q.add(catalog[intn(len(catalog))])
	}
	return q
}

// DrawEach returns a query with one operator of each family.
func DrawEach(intn func(n int) int) *Query {
	q := Draw(intn, 0)
	for _, draw := range catalog {
		q.add(draw)
	}
	return q
}

// add draws an operator, or a further input if its result is too large to evaluate naively.
func (q *Query) add(draw func(*Query) *node) {
	n := draw(q)
	for _, s := range n.states {
		if len(expand(s)) > maxRows {
			n = q.drawInput()
			break
		}
	}
	q.nodes = append(q.nodes, n)
}

// pick returns a table, and more often a recent one.
func (q *Query) pick() *node {
	return q.nodes[len(q.nodes)-1-min(q.intn(len(q.nodes)), q.intn(len(q.nodes)))]
}

func (q *Query) pickAppendOnly() *node {
	if n := q.pick(); n.appendOnly {
		return n
	}
	return q.addAppends()
}

func (q *Query) addAppends() *node {
	q.nodes = append(q.nodes, q.drawAppends())
	return q.nodes[len(q.nodes)-1]
}

// derive returns the node whose state at each tick is what batch makes of its inputs.
func derive(name string, appendOnly bool, inputs []*node, build func(*sdk.Pipeline, []rows) rows, batch func(n *node, tick int, out state)) *node {
	n := &node{name: name, inputs: inputs, build: build, bounded: true, appendOnly: appendOnly}
	for _, in := range inputs {
		n.bounded, n.lag = n.bounded && in.bounded, max(n.lag, in.lag)
	}
	return n.evaluate(batch)
}

func (n *node) evaluate(batch func(n *node, tick int, out state)) *node {
	for tick := range n.states {
		n.states[tick] = state{}
		batch(n, tick, n.states[tick])
		maps.DeleteFunc(n.states[tick], func(_ row, count int) bool { return count == 0 })
	}
	return n
}

func (n *node) String() string {
	if len(n.inputs) == 0 {
		return n.name
	}
	return fmt.Sprint(n.name, n.inputs)
}

// Build adds the query to a pipeline, with the assertion that each table's retract stream gives its state
// at every tick. With outputs, the other ways to turn the last table into a stream are asserted too.
func (q *Query) Build(p *sdk.Pipeline, outputs bool) {
	built := map[*node]rows{}
	var changes []sdk.PCollection[seen]
	for index, n := range q.nodes {
		var inputs []rows
		for _, in := range n.inputs {
			inputs = append(inputs, built[in])
		}
		t := n.build(p, inputs)
		built[n] = t
		if t.AppendOnly() != n.appendOnly {
			p.Errorf("%v says that its being append-only is %t", n, t.AppendOnly())
		}
		for _, s := range n.states {
			if t.HasKey() && len(groups(s)) != len(expand(s)) {
				p.Errorf("%v says that it has a key, and should hold %v", n, s)
			}
		}
		changes = append(changes, observe(index, table.ToRetractions(t)))
	}
	sdktest.Satisfies(sdk.Flatten(changes...), q.check)
	if last := q.nodes[len(q.nodes)-1]; outputs {
		assertOutputs(last, built[last])
	}
}
