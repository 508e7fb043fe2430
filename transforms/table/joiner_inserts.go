package table

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/sdk"
)

// applyInserts is apply for a join whose result only grows. It takes the rows in order of event time, and
// a pair gets the stamp of the one that completes it.
func (j *joiner[K, L, R, Out]) applyInserts(ctx *sdk.Context, key *sdk.Key[K, joinState[L, R]], due []joinChange[L, R], out *sdk.Emitter[change[sdk.KV[K, Out]]]) error {
	left, right, state := &j.left, &j.right, key.State()
	left.due, left.stamps, right.due, right.stamps = left.due[:0], left.stamps[:0], right.due[:0], right.stamps[:0]
	order := j.arrange(ctx, due)
	if j.firstStamps && len(order) > 2 {
		order = j.netIntoFirsts(due, order)
	}
	for len(order) > 0 {
		fromLeft, fromRight, isLeft := len(left.due), len(right.due), due[order[0]].Left.Weight != 0
		for ; len(order) > 0 && due[order[0]].Left.Weight != 0 == isLeft; order = order[1:] {
			if c := &due[order[0]]; isLeft {
				left.admit(&c.Left, ctx.StampOf(order[0]))
			} else {
				right.admit(&c.Right, ctx.StampOf(order[0]))
			}
		}
		left.settle(fromLeft)
		right.settle(fromRight)
		if !pass(ctx, key.Key(), true, fromLeft, left, &state.Left, right, &state.Right, out) ||
			!pass(ctx, key.Key(), true, fromRight, right, &state.Right, left, &state.Left, out) {
			return errImpure
		}
	}
	// A left row that has waited for a partner shows from the time of that.
	found := ctx.Stamp()
	if len(right.stamps) > 0 {
		found = right.stamps[0]
	}
	emitSingles(key.Key(), left, found, out)
	emitSingles(key.Key(), right, ctx.Stamp(), out)
	if state.Left.empty() && state.Right.empty() {
		key.Clear()
	}
	return nil
}

// arrange returns the order in which to take a tick's rows. A side that is looked up goes first, so that the rows of the other
// keep their stamps: in an outer or a semi-join the inner side, and among rows of one time the smaller side, or else the right.
func (j *joiner[K, L, R, Out]) arrange(ctx *sdk.Context, due []joinChange[L, R]) []int {
	lefts := 0
	for i := range due {
		if due[i].Left.Weight != 0 {
			lefts++
		}
	}
	leftLast, bySide := 2*lefts >= len(due), false
	if j.left.single != nil || j.right.single != nil {
		leftLast, bySide = j.left.single != nil, true
	}
	return j.sorter.sort(len(due), func(a, b int) int {
		side := 0
		if isLeft := due[a].Left.Weight != 0; isLeft != (due[b].Left.Weight != 0) {
			side = -1
			if isLeft == leftLast {
				side = 1
			}
		}
		if bySide && side != 0 {
			return side
		}
		first, second := ctx.StampOf(a), ctx.StampOf(b)
		return cmp.Or(cmp.Compare(first.Time, second.Time), side, first.Origin.Compare(second.Origin))
	})
}

// netIntoFirsts moves the weights of equal rows to the first of them in an order, and returns the order of those that remain.
func (j *joiner[K, L, R, Out]) netIntoFirsts(due []joinChange[L, R], order []int) []int {
	j.left.netIntoFirsts(slices.Clone(order), func(i int) *change[L] { return &due[i].Left })
	j.right.netIntoFirsts(slices.Clone(order), func(i int) *change[R] { return &due[i].Right })
	return slices.DeleteFunc(order, func(i int) bool { return due[i].Left.Weight == 0 && due[i].Right.Weight == 0 })
}

func (s *joinSide[T, U, Out]) netIntoFirsts(order []int, at func(int) *change[T]) {
	order = slices.DeleteFunc(order, func(i int) bool { return at(i).Weight == 0 })
	var a, b tallied[T]
	compare := func(i, j int) int {
		a.Row, b.Row = at(i).Row, at(j).Row
		return s.rows.compare(&a, &b)
	}
	slices.SortStableFunc(order, compare)
	for first, i := 0, 1; i < len(order); i++ {
		if compare(order[first], order[i]) != 0 {
			first = i
			continue
		}
		at(order[first]).Weight += at(order[i]).Weight
		at(order[i]).Weight = 0
	}
}

// admit adds a row to those that are due.
func (s *joinSide[T, U, Out]) admit(c *change[T], stamp sdk.Stamp) {
	if s.pair == nil && s.single == nil && len(s.stamps) > 0 {
		stamp = s.stamps[0] // The rows are in no result, so they may as well be netted.
	}
	s.due, s.stamps = append(s.due, change[tallied[T]]{tallied[T]{Row: c.Row}, c.Weight}), append(s.stamps, stamp)
}

// settle nets the rows from an index on that have equal stamps, since many equal rows then cost no more than one.
func (s *joinSide[T, U, Out]) settle(from int) {
	kept := from
	for start, end := from, from; start < len(s.due); start = end {
		stamp := s.stamps[start]
		for end < len(s.due) && s.stamps[end] == stamp {
			end++
		}
		for _, c := range canonicalize(s.rows.rows, s.rows.net(s.due[start:end])) {
			s.due[kept], s.stamps[kept] = c, stamp
			kept++
		}
	}
	s.due, s.stamps = s.due[:kept], s.stamps[:kept]
}
