package relation

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
)

// Aggregator gives each query the [agg.Combiner] that suits it. table.Aggregator is a conversion of it.
// An accumulator holds a group's rows, or a change to them.
type Aggregator struct {
	// plan is called once for each query.
	plan func(*query) opener
}

// An opener returns an aggregator's functions for one task. If it is given the context of a Keyed step, Merge, Extract and Release are
// for the state of the current key, which may move into the step's sorted maps. If it is given nil, accumulators stay whole.
type opener func(ctx *op.Context) agg.Combiner

// query is what the aggregators of one operator learn of it, and ask of it.
type query struct {
	p *graph.Pipeline
	// retracts says that rows can leave a group.
	retracts bool
	// maps are for the step that holds the state. If there are any, a group's state grows with its rows.
	maps []graph.Option
}

func (q *query) plan(a Aggregator) opener {
	if a.plan == nil {
		q.p.Errorf("the aggregator is the zero value; use a function such as table.Count")
		a = Count()
	}
	return a.plan(q)
}

// Linear returns the aggregator that is c in every query and task.
func Linear(c agg.Combiner) Aggregator {
	return Aggregator{func(*query) opener { return func(*op.Context) agg.Combiner { return c } }}
}

// Count counts rows, in an int64.
func Count() Aggregator { return Linear(agg.Count()) }

// ByInput lets each query choose its aggregator by whether rows can leave its groups.
func ByInput(choose func(retracts bool) Aggregator) Aggregator {
	return Aggregator{func(q *query) opener { return q.plan(choose(q.retracts)) }}
}

// Adapt returns a with the functions that change makes of its own, for each task.
func (a Aggregator) Adapt(change func(inner agg.Combiner) agg.Combiner) Aggregator {
	return Aggregator{func(q *query) opener {
		open := q.plan(a)
		return func(ctx *op.Context) agg.Combiner { return change(open(ctx)) }
	}}
}

// Of gives a a value of each row in place of the row.
func (a Aggregator) Of(value Func) Aggregator {
	return a.Adapt(func(c agg.Combiner) agg.Combiner {
		change, valuesOf := c.Change, value.open()
		c.Change = func(accs []mem.Pointer, rows, weights mem.View) { change(accs, valuesOf(rows), weights) }
		return c
	})
}

// Where gives a only the rows for which keep gives true.
func (a Aggregator) Where(keep Func) Aggregator {
	return a.Adapt(func(c agg.Combiner) agg.Combiner {
		change, verdictsOf := c.Change, keep.open()
		c.Change = func(accs []mem.Pointer, rows, weights mem.View) {
			verdicts := verdictsOf(rows)
			for start, end := 0, 0; start < len(accs); start = end + 1 {
				for end = start; end < len(accs) && *(*bool)(verdicts.At(end)); {
					end++
				}
				if end > start {
					change(accs[start:end], rows.Range(start, end), weights.Range(start, end))
				}
			}
		}
		return c
	})
}

// Finish passes the result of a through fn.
func (a Aggregator) Finish(fn Func) Aggregator {
	return a.Adapt(func(c agg.Combiner) agg.Combiner {
		extract, inner := c.Extract, mem.LayoutOf(c.Result).New()
		c.Result, c.Extract = fn.Result, func(result, acc mem.Pointer) {
			extract(inner, acc)
			fn.Apply(mem.One(result), mem.One(inner))
		}
		return c
	})
}

// And computes two aggregates. Its accumulator and its result are laid out as a table.Pair.
func And(first, second Aggregator) Aggregator {
	return Aggregator{func(q *query) opener {
		openFirst, openSecond := q.plan(first), q.plan(second)
		return func(ctx *op.Context) agg.Combiner {
			a, b := openFirst(ctx), openSecond(ctx)
			c := agg.Combiner{Acc: bothOf(a.Acc, b.Acc), Result: bothOf(a.Result, b.Result)}
			b = inField(b, c.Acc, 1)
			resultAt := c.Result.Field(1).Offset
			c.Change = func(accs []mem.Pointer, rows, weights mem.View) {
				a.Change(accs, rows, weights)
				b.Change(accs, rows, weights)
			}
			c.Merge = func(acc, other mem.Pointer) {
				a.Merge(acc, other)
				b.Merge(acc, other)
			}
			c.Extract = func(result, acc mem.Pointer) {
				a.Extract(result, acc)
				b.Extract(mem.Add(result, resultAt), acc)
			}
			c.Release = func(acc mem.Pointer) {
				release(&a, acc)
				release(&b, acc)
			}
			return c
		}
	}}
}

// bothOf returns a type with the fields of a table.Pair.
func bothOf(first, second reflect.Type) reflect.Type {
	return mem.StructOf(field("First", first), field("Second", second))
}

// inField returns c for an accumulator that is field i of a struct.
func inField(c agg.Combiner, outer reflect.Type, i int) agg.Combiner {
	at := outer.Field(i).Offset
	var fields []mem.Pointer
	return agg.Combiner{
		Acc: outer, Result: c.Result,
		Change: func(accs []mem.Pointer, rows, weights mem.View) {
			fields = resize(fields, len(accs))
			for i, acc := range accs {
				fields[i] = mem.Add(acc, at)
			}
			c.Change(fields, rows, weights)
			clear(fields)
		},
		Merge:   func(acc, other mem.Pointer) { c.Merge(mem.Add(acc, at), mem.Add(other, at)) },
		Extract: func(result, acc mem.Pointer) { c.Extract(result, mem.Add(acc, at)) },
		Release: func(acc mem.Pointer) { release(&c, mem.Add(acc, at)) },
	}
}

// resize returns n pointers in the memory of reuse. Its users clear them afterwards, or they would keep a local fold's table alive.
func resize(reuse []mem.Pointer, n int) []mem.Pointer { return slices.Grow(reuse[:0], n)[:n] }

func release(c *agg.Combiner, acc mem.Pointer) {
	if c.Release != nil {
		c.Release(acc)
	}
}

// Each computes any number of aggregates whose accumulators and results have the given types. Its own are slices of those.
func Each(acc, result reflect.Type, parts []Aggregator) Aggregator {
	return Aggregator{func(q *query) opener {
		opens := make([]opener, len(parts))
		for i, part := range parts {
			opens[i] = q.plan(part)
		}
		return func(ctx *op.Context) agg.Combiner {
			e := &eachOf{accs: mem.LayoutOf(acc), results: mem.LayoutOf(result), none: mem.LayoutOf(result).Make(0)}
			for _, open := range opens {
				e.parts = append(e.parts, open(ctx))
			}
			return agg.Combiner{Acc: reflect.SliceOf(acc), Result: reflect.SliceOf(result), Change: e.change, Merge: e.merge, Extract: e.extract, Release: e.release}
		}
	}}
}

// eachOf has the functions of [Each], in one task.
type eachOf struct {
	parts         []agg.Combiner
	accs, results *mem.Layout
	// none is the result if there are no parts.
	none    mem.Slice
	targets []mem.Pointer
}

// part returns the accumulator of part i. An empty slice stands for no rows, and gets its elements here.
func (e *eachOf) part(acc mem.Pointer, i int) mem.Pointer {
	all := (*mem.Slice)(acc)
	if all.Len() < len(e.parts) {
		*all = mem.Slice{}
		e.accs.Extend(all, len(e.parts))
	}
	return e.accs.View(all).At(i)
}

func (e *eachOf) change(accs []mem.Pointer, rows, weights mem.View) {
	for i := range e.parts {
		e.targets = resize(e.targets, len(accs))
		for row, acc := range accs {
			e.targets[row] = e.part(acc, i)
		}
		e.parts[i].Change(e.targets, rows, weights)
	}
	clear(e.targets)
}

func (e *eachOf) merge(acc, other mem.Pointer) {
	theirs := e.accs.View((*mem.Slice)(other))
	for i := range theirs.Len() {
		e.parts[i].Merge(e.part(acc, i), theirs.At(i))
	}
}

func (e *eachOf) extract(result, acc mem.Pointer) {
	all := (*mem.Slice)(result)
	*all = e.none
	results := e.results.Extend(all, len(e.parts))
	for i := range e.parts {
		e.parts[i].Extract(results.At(i), e.part(acc, i))
	}
}

func (e *eachOf) release(acc mem.Pointer) {
	own := e.accs.View((*mem.Slice)(acc))
	for i := range own.Len() {
		release(&e.parts[i], own.At(i))
	}
}
