package bind

import (
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

const maxGroupingSets = 1 << 12

// groups is how a block has been grouped. The first columns of its node are the keys.
type groups struct {
	at syntax.Node
	// keys are over the columns of FROM.
	keys exprSet
}

// exprSet numbers the different expressions that are added to it.
type exprSet struct {
	list    []*expr.Expr
	numbers map[string]int
	// ops spares most expressions that are not in the set from being printed.
	ops map[string]bool
}

func (s *exprSet) add(e *expr.Expr) int {
	if s.numbers == nil {
		s.numbers, s.ops = map[string]int{}, map[string]bool{}
	}
	if s.find(e) < 0 {
		s.numbers[e.String()], s.ops[e.Op], s.list = len(s.list), true, append(s.list, e)
	}
	return s.find(e)
}

// find returns the number of e, or -1.
func (s *exprSet) find(e *expr.Expr) int {
	if s.ops[e.Op] {
		if number, ok := s.numbers[e.String()]; ok {
			return number
		}
	}
	return -1
}

// groupBy binds a GROUP BY. It returns the keys, and for each grouping set those that are in it.
func (k *block) groupBy(written []syntax.Expr) (keys exprSet, sets [][]int) {
	sets = [][]int{nil}
	var window *syntax.Call
	for _, item := range written {
		choices := [][]syntax.Expr{{item}}
		if grouping, ok := item.(*syntax.Grouping); ok {
			choices = grouping.Sets
		} else if call, ok := item.(*syntax.Call); ok && isGroupWindow(call.Name) {
			if window != nil {
				fail(call, "a GROUP BY can have only one window")
			}
			window = call
			continue
		}
		if len(sets)*len(choices) > maxGroupingSets {
			fail(item, "the GROUP BY has more than %d grouping sets", maxGroupingSets)
		}
		var crossed [][]int
		for _, choice := range choices {
			more := plan.Map(choice, func(e syntax.Expr) int { return keys.add(k.bindIn(clause{name: "GROUP BY"}, e)) })
			crossed = append(crossed, plan.Map(sets, func(set []int) []int { return slices.Concat(set, more) })...)
		}
		sets = crossed
	}
	if window != nil {
		if window.Name == string(plan.Session) && len(sets) > 1 {
			panic(syntax.Unsupported(window, "SESSION with grouping sets"))
		}
		bounds := plan.Map(k.groupWindow(window, keys.list), keys.add)
		sets = plan.Map(sets, func(set []int) []int { return slices.Concat(set, bounds) })
	}
	return keys, sets
}

func (b *Binder) isAggregate(name string) bool {
	return b.Aggregates[name] != nil || b.Scalars[name] == nil && name != plan.Lag && agg.Has(name)
}

func (k *block) aggregate(c *syntax.Call) *expr.Expr {
	if !k.clause.aggregates {
		fail(c, "the aggregate function %s cannot stand in %s", c.Name, k.clause.name)
	}
	// An alias never stands for what is being aggregated.
	defer func(aliases *scope) { k.aliases = aliases }(k.aliases)
	k.aliases = nil
	call := k.aggregateCall(c, clause{name: "another aggregate function", subqueries: true})
	if read := expr.Columns(call.Args...); len(read) > 0 && read[0] >= perLevel {
		panic(syntax.Unsupported(c, "an aggregate in a subquery that reads only columns of the query around it"))
	}
	return k.put(&deferred{at: c, aggregate: &call}, call.Type)
}

func (k *block) aggregateCall(c *syntax.Call, within clause) plan.Call {
	args := plan.Map(c.Args, func(e syntax.Expr) *expr.Expr { return k.bindIn(within, e) })
	bind, own := k.Aggregates[c.Name]
	if !own {
		bind = func(env expr.Env, distinct bool, args []*expr.Expr) (*agg.Function, error) {
			return agg.Bind(env, c.Name, distinct, args)
		}
	}
	f, err := bind(k.Env, c.Distinct, args)
	k.checkCall(c, err)
	call := plan.Call{Function: *f, Filter: expr.Bool(true)}
	if c.Filter != nil {
		within.name = "FILTER"
		call.Filter = k.condition(within, c.Filter)
	}
	return call
}

func (k *block) grouping(c *syntax.Call) *expr.Expr {
	if !k.clause.aggregates || len(c.Args) == 0 || len(c.Args) > 62 {
		fail(c, "%s takes from 1 to 62 keys of the GROUP BY, and cannot stand in %s", c.Name, k.clause.name)
	}
	args := plan.Map(c.Args, func(e syntax.Expr) *expr.Expr { return k.bindIn(clause{name: c.Name}, e) })
	return k.put(&deferred{at: c, grouping: args}, plan.PlaceType)
}

// group adds the aggregate of all the calls that have been bound.
func (k *block) group(at syntax.Node, keys exprSet, sets [][]int) {
	a := plan.Aggregate{Keys: keys.list}
	pending := slices.DeleteFunc(slices.Clone(k.deferred), func(d *deferred) bool { return d.aggregate == nil })
	known := map[string]int{}
	places := plan.Map(pending, func(d *deferred) int {
		call := d.aggregate.Rewrite(k.settle)
		text := call.Format(nil)
		if _, ok := known[text]; !ok {
			known[text], a.Calls = len(a.Calls), append(a.Calls, call)
		}
		return known[text]
	})
	if len(sets) > 1 {
		width := k.node.Width()
		k.node = repeatPerSet(k.node, keys.list, sets)
		a.Keys = k.node.Refs()[width:]
	}
	k.node, k.groups = plan.New(a, k.node), &groups{at, keys}
	for i, d := range pending {
		d.value = k.node.Ref(len(a.Keys) + places[i])
	}
	for _, d := range k.deferred {
		if d.grouping != nil {
			d.value = k.groupingValue(d, sets)
		}
	}
}

// repeatPerSet gives each row once for each grouping set, with the keys that are in that, and then its number.
func repeatPerSet(in *plan.Node, keys []*expr.Expr, sets [][]int) *plan.Node {
	copies := make([]*plan.Node, len(sets))
	for number, set := range sets {
		added := slices.Clone(keys)
		for i, key := range keys {
			if !slices.Contains(set, i) {
				added[i] = expr.Literal(row.Value{}, key.Type)
			}
		}
		copies[number] = plan.Extend(in, append(added, expr.Int(int64(number)))...)
	}
	return plan.New(plan.Union{}, copies...)
}

// groupingValue has a bit for each argument, which is set if the row's grouping set leaves that out.
func (k *block) groupingValue(d *deferred, sets [][]int) *expr.Expr {
	var cases []*expr.Expr
	for number, set := range sets {
		bits := int64(0)
		for _, arg := range d.grouping {
			key := k.groups.keys.find(arg)
			if key < 0 {
				fail(d.at, "each argument of GROUPING must be a key of the GROUP BY")
			}
			bits <<= 1
			if !slices.Contains(set, key) {
				bits++
			}
		}
		if number < len(sets)-1 {
			cases = append(cases, k.call(d.at, "=", k.node.Ref(len(k.groups.keys.list)), expr.Int(int64(number))))
		}
		cases = append(cases, expr.Literal(row.IntValue(bits), plan.PlaceType))
	}
	if len(cases) == 1 {
		return cases[0]
	}
	return k.call(d.at, "CASE", cases...)
}

// asKey returns the column of the grouped node that has the value of e, or nil if e may be made of such.
func (k *block) asKey(e *expr.Expr) *expr.Expr {
	if key := k.groups.keys.find(e); key >= 0 && !e.IsLiteral() {
		return k.node.Ref(key)
	}
	if !e.IsColumn() || e.Index >= perLevel {
		return nil
	}
	at, name := k.groups.at, ""
	if written := k.named[e]; written != nil {
		at, name = written, written.Parts[len(written.Parts)-1].Name
	} else if i := slices.IndexFunc(k.scope.fields, func(f field) bool { return slices.Contains(expr.Columns(f.value), e.Index) }); i >= 0 {
		name = k.scope.fields[i].name
	}
	panic(syntax.Errorf(at, "the column %q must be in GROUP BY or inside an aggregate function", name))
}
