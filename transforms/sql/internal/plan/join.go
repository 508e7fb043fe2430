package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// JoinKind says which rows a join has.
type JoinKind int8

// The kinds. Semi and Anti have only the left columns.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Semi
	Anti
)

func (k JoinKind) String() string {
	return [...]string{"inner", "left", "right", "full", "semi", "anti"}[k]
}

// Keeps reports whether the rows of a side, 0 or 1, are there when they have no partner.
func (k JoinKind) Keeps(side int) bool {
	return k == Full || side == 0 && (k == Left || k == Anti) || side == 1 && k == Right
}

// Sieves reports whether the join only chooses among the left rows.
func (k JoinKind) Sieves() bool { return k == Semi || k == Anti }

// Join pairs the rows of two inputs.
type Join struct {
	Kind JoinKind
	Cond *expr.Expr
	// Lookup, if set, is where the join asks for the right table as of the time of processing. That must be bounded.
	Lookup syntax.Pos
	Method JoinMethod
	// Untimed keeps a join whose condition bounds times from being an interval join, which would set late rows aside.
	Untimed bool
}

// JoinMethod says how a join finds partners.
type JoinMethod int8

const (
	// Symmetric keeps the rows of both sides as state, so either may change.
	Symmetric JoinMethod = iota
	// BuildLeft and BuildRight are hash joins of bounded tables, and name the side that is expected to be the smaller.
	BuildLeft
	BuildRight
	// Threshold is for a semi-join or an anti-join with one [Inequality]. It keeps the left rows in order, and only the values of the right.
	Threshold
)

// Equality is a part of a join's condition that its key can stand for.
type Equality struct {
	// Sides each read the columns of their own input, from 0.
	Sides [2]*expr.Expr
	// NullSafe says that NULL equals NULL.
	NullSafe bool
}

// Side returns 0 or 1 if e reads only the columns of that input of a join, and None if it reads both or neither.
func Side(e *expr.Expr, leftWidth int) int {
	switch read := expr.Columns(e); {
	case len(read) == 0:
		return None
	case read[len(read)-1] < leftWidth:
		return 0
	case read[0] >= leftWidth:
		return 1
	}
	return None
}

// Equated returns the two sides of a = b or a IS NOT DISTINCT FROM b, or nil.
func Equated(e *expr.Expr) (sides []*expr.Expr, nullSafe bool) {
	if e.Op == "NOT" && e.Args[0].Op == "IS DISTINCT FROM" {
		return e.Args[0].Args, true
	}
	if e.Op == "=" {
		return e.Args, false
	}
	return nil, false
}

// SameValues reports whether values of two types are equal exactly when their keys are.
func SameValues(a, b row.Type) bool {
	j, k := a.Kind, b.Kind
	return a.Same(b) || j.IsInteger() && k.IsInteger() || j.IsString() && k.IsString() || j.IsBytes() && k.IsBytes() ||
		j == k && !j.IsNested() && a.Scale == b.Scale
}

// SplitCond returns the equalities between the sides in a join's condition, and the rest of it.
func SplitCond(cond *expr.Expr, leftWidth int) (equal []Equality, rest *expr.Expr) {
	var others []*expr.Expr
	for _, part := range cond.Conjuncts() {
		if e, ok := equality(part, leftWidth); ok {
			equal = append(equal, e)
		} else {
			others = append(others, part)
		}
	}
	return equal, expr.And(others...)
}

func equality(cond *expr.Expr, leftWidth int) (e Equality, ok bool) {
	sides, nullSafe := Equated(cond)
	if sides == nil {
		return e, false
	}
	first, second := Side(sides[0], leftWidth), Side(sides[1], leftWidth)
	if first == None || second != 1-first {
		return e, false
	}
	e = Equality{[2]*expr.Expr{sides[first], Shift(sides[second], -leftWidth)}, nullSafe}
	if SameValues(e.Sides[0].Type, e.Sides[1].Type) {
		return e, true
	}
	// Only exact numbers are compared without a common type.
	common, err := expr.CommonType(e.Sides[0].Type, e.Sides[1].Type)
	if err != nil || common.Scale < max(e.Sides[0].Type.Scale, e.Sides[1].Type.Scale) {
		return e, false
	}
	for i, side := range e.Sides {
		if e.Sides[i], err = (expr.Env{}).Cast(side, common); err != nil {
			return e, false
		}
	}
	return e, true
}

// Interval bounds how far apart in time the partners of a join are, so that it can forget old rows.
type Interval struct {
	// Times are a column of each input.
	Times [2]int
	// Either stands for both, in that its rows are due as late as those of either.
	Either Column
	// Lower and Upper bound the right time less the left, in milliseconds.
	Lower, Upper int64
	// Windows says that the times are the ends of windows, which partners share.
	Windows bool
}

// IntervalOf returns the interval of the join n, or nil if it has none.
func IntervalOf(n *Node) *Interval {
	j, left, right := n.Op.(Join), n.Inputs[0], n.Inputs[1]
	if !left.AppendOnly || !right.AppendOnly || j.Kind == Semi || j.isLookup() || j.Untimed || j.Method != Symmetric {
		return nil
	}
	equal, _ := SplitCond(j.Cond, left.Width())
	both := func(role Role) int {
		return slices.IndexFunc(equal, func(e Equality) bool {
			return columnOf(e.Sides[0], left.Columns).Role == role && columnOf(e.Sides[1], right.Columns).Role == role
		})
	}
	var found *Interval
	if end := both(WindowEnd); end != None && both(WindowStart) != None {
		found = &Interval{Times: [2]int{equal[end].Sides[0].Index, equal[end].Sides[1].Index}, Windows: true}
	} else if found = boundedTimes(j.Cond, slices.Concat(left.Columns, right.Columns), left.Width()); found == nil {
		return nil
	}
	l, r := left.Columns[found.Times[0]], right.Columns[found.Times[1]]
	found.Either = Column{Delay: max(l.Delay, r.Delay), lag: max(l.lag, r.lag), closing: l.closing.or(r.closing)}
	return found
}

// IsPlainJoin reports whether n is a join in which time plays no part.
func (n *Node) IsPlainJoin() bool {
	j, ok := n.Op.(Join)
	return ok && !j.isLookup() && IntervalOf(n) == nil
}

// maxReach keeps an interval within a time.Duration.
const maxReach = math.MaxInt64 / 4_000_000

func boundedTimes(cond *expr.Expr, columns []Column, leftWidth int) *Interval {
	var candidates []*Interval
	for _, part := range cond.Conjuncts() {
		if !slices.Contains([]string{"=", "<", "<=", ">", ">="}, part.Op) {
			continue
		}
		a, aPlus := offsetTime(part.Args[0], columns)
		b, bPlus := offsetTime(part.Args[1], columns)
		if a == None || b == None || a < leftWidth == (b < leftWidth) {
			continue
		}
		// The comparison becomes one of the right time less the left with a bound.
		times, bound, above := [2]int{b, a - leftWidth}, bPlus-aPlus, part.Op[0] == '>'
		if a < leftWidth {
			times, bound, above = [2]int{a, b - leftWidth}, aPlus-bPlus, part.Op[0] == '<'
		}
		at := slices.IndexFunc(candidates, func(c *Interval) bool { return c.Times == times })
		if at == None {
			at, candidates = len(candidates), append(candidates, &Interval{Times: times, Lower: math.MinInt64, Upper: math.MaxInt64})
		}
		if c := candidates[at]; part.Op == "=" {
			c.Lower, c.Upper = max(c.Lower, bound), min(c.Upper, bound)
		} else if above {
			c.Lower = max(c.Lower, bound)
		} else {
			c.Upper = min(c.Upper, bound)
		}
	}
	for _, c := range candidates {
		if -maxReach < c.Lower && c.Upper < maxReach && c.Lower <= c.Upper {
			return c
		}
	}
	return nil
}

// offsetTime returns the time column that e reads and the milliseconds that it adds, or None.
func offsetTime(e *expr.Expr, columns []Column) (column int, plus int64) {
	if columnOf(e, columns).IsTime() {
		return e.Index, 0
	}
	if column, plus, ok := Offset(e); ok && columnOf(column, columns).IsTime() {
		return column.Index, plus
	}
	return None, 0
}

// Offset splits an expression into what is left of it without the constant intervals that it adds or
// subtracts, and their sum in milliseconds. It reports whether there were any.
func Offset(e *expr.Expr) (rest *expr.Expr, plus int64, ok bool) {
	isSpan := func(e *expr.Expr) bool {
		return e.IsLiteral() && e.Type.Kind == row.IntervalMillis && !e.Value.IsNull()
	}
	switch {
	case e.Op == "+" && len(e.Args) == 2 && isSpan(e.Args[0]):
		rest, plus = e.Args[1], e.Args[0].Value.Int()
	case e.Op == "+" && len(e.Args) == 2 && isSpan(e.Args[1]):
		rest, plus = e.Args[0], e.Args[1].Value.Int()
	case e.Op == "-" && len(e.Args) == 2 && isSpan(e.Args[1]):
		rest, plus = e.Args[0], -e.Args[1].Value.Int()
	default:
		return e, 0, false
	}
	rest, more, _ := Offset(rest)
	return rest, plus + more, true
}

// Rewrite implements Op.
func (j Join) Rewrite(fn func(*expr.Expr) *expr.Expr) Op {
	j.Cond = fn(j.Cond)
	return j
}

func (j Join) isLookup() bool { return j.Lookup.Source != nil }

func (j Join) describe(names []string) string {
	return fmt.Sprintf("Join %v%s%s%s%s", j.Kind, onlyIf(j.isLookup(), " lookup"), onlyIf(!j.Cond.IsTrue(), " on "+j.Cond.Format(names)),
		[...]string{BuildLeft: ", hashing the left", BuildRight: ", hashing the right", Threshold: ", by threshold"}[j.Method], onlyIf(j.Untimed, ", untimed"))
}

func (j Join) derive(n *Node) {
	left, interval := n.Inputs[0], IntervalOf(n)
	for i := range n.Columns {
		c, side := &n.Columns[i], 0
		if i >= left.Width() {
			side = 1
		}
		padded := j.Kind.Keeps(1 - side)
		c.Type.NotNull = c.Type.NotNull && !padded
		switch {
		case side == 0 && j.isLookup():
		case padded || interval == nil:
			*c = c.plain()
		case interval.Windows && c.Role >= WindowTime:
			*c = c.heldUntil(interval.Either)
			c.Delay, c.closing = interval.Either.Delay, interval.Either.closing
		case !interval.Windows && i == interval.Times[side]+side*left.Width():
			reach := max(0, [2]int64{interval.Upper, -interval.Lower}[side])
			c.Role, c.Delay, c.lag = EventTime, interval.Either.Delay+reach, interval.Either.Wait()+reach
		default:
			*c = c.plain()
		}
	}
	n.AppendOnly = n.AppendOnly && (interval != nil || j.Kind == Inner || j.Kind == Semi) || j.isLookup() && left.AppendOnly
	if j.Kind.Sieves() {
		n.Columns, n.Keys = n.Columns[:left.Width()], left.Keys
	} else {
		j.deriveKeys(n)
	}
}

func (j Join) deriveKeys(n *Node) {
	left, right := n.Inputs[0], n.Inputs[1]
	equal, _ := SplitCond(j.Cond, left.Width())
	matchesOnce := func(side int) bool {
		return n.Inputs[1-side].UniqueIn(Indexes(Map(equal, func(e Equality) *expr.Expr { return e.Sides[1-side] }))...)
	}
	rightKeys := Map(right.Keys, func(key []int) []int { return Map(key, func(c int) int { return c + left.Width() }) })
	if matchesOnce(0) && !j.Kind.Keeps(1) {
		n.addKeys(left.Keys...)
	}
	if matchesOnce(1) && !j.Kind.Keeps(0) {
		n.addKeys(rightKeys...)
	}
	for _, l := range left.Keys {
		// Without a column that tells, a left row and a right row that are both alone could look alike.
		if j.Kind != Full || slices.ContainsFunc(l, func(c int) bool { return left.Columns[c].Type.NotNull }) {
			n.addKeys(Map(rightKeys, func(r []int) []int { return slices.Concat(l, r) })...)
		}
	}
}

// TemporalJoin pairs each left row with the version that a right row had at its time.
type TemporalJoin struct {
	At    syntax.Pos
	Outer bool
	Cond  *expr.Expr
	// Time is a column of the left input.
	Time *expr.Expr
	// Versions is empty until the right input has been made a table of versions. Then it has those of its
	// columns that the constants below name, and after them the key.
	Versions []*expr.Expr
}

// The places in [TemporalJoin.Versions].
const (
	VersionTime = iota
	VersionLive
	VersionNumber
	VersionSequence
	VersionKey
)

// Rewrite implements Op.
func (j TemporalJoin) Rewrite(fn func(*expr.Expr) *expr.Expr) Op {
	j.Cond, j.Time, j.Versions = fn(j.Cond), fn(j.Time), Map(j.Versions, fn)
	return j
}

func (j TemporalJoin) describe(names []string) string {
	return fmt.Sprintf("Temporal join%s as of %s on %s%s", onlyIf(j.Outer, " left"), j.Time.Format(names), j.Cond.Format(names), list(", versions by ", j.Versions, names))
}

func (j TemporalJoin) derive(n *Node) {
	left := n.Inputs[0]
	for i := range n.Columns {
		c := &n.Columns[i]
		if i == j.Time.Index && c.IsTime() {
			c.Role = EventTime
		} else {
			*c = c.plain()
		}
		c.Type.NotNull = c.Type.NotNull && (!j.Outer || i < left.Width())
	}
	n.Keys, n.AppendOnly = left.Keys, true
}

// RightColumn returns the column whose values the right side of e has, perhaps as a wider type, or None.
func (e Equality) RightColumn() int {
	side := e.Sides[1]
	if side.Op == expr.OpCast && side.Type.Kind.IsNumber() && side.Args[0].Type.Kind.IsNumber() && side.Type.Kind >= side.Args[0].Type.Kind {
		side = side.Args[0]
	}
	if !side.IsColumn() {
		return None
	}
	return side.Index
}
