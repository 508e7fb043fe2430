package relation

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// arrival is one of the changes that are due for a key. index leads to its stamp.
type arrival struct {
	Change
	index  int32
	isLeft bool
}

// applyInserts is apply for a join whose result only grows. It takes the rows in order of event time, and
// a pair gets the stamp of the one that completes it.
func (j *joiner) applyInserts(values *mem.Slice) error {
	j.begin()
	if err := j.insert(j.arrange(j.input.View(values))); err != nil {
		return err
	}
	// A left row that has waited for a partner shows from the time of that.
	var found *driver.Stamp
	if len(j.right.stamps) > 0 {
		found = &j.right.stamps[0]
	}
	j.end(found)
	return nil
}

// insert applies rows in the order given.
func (j *joiner) insert(order []arrival) error {
	if j.firstStamps && len(order) > 2 {
		order = j.netIntoFirsts(order)
	}
	for len(order) > 0 {
		own, other, isLeft := &j.right, &j.left, order[0].isLeft
		if isLeft {
			own, other = other, own
		}
		from := len(own.due)
		for ; len(order) > 0 && order[0].isLeft == isLeft; order = order[1:] {
			stamp := j.key.StampOf(int(order[0].index))
			if j.hidden(own) && len(own.stamps) > 0 {
				stamp = own.stamps[0] // The rows may as well be netted.
			}
			own.due, own.stamps = append(own.due, order[0].Change), append(own.stamps, stamp)
		}
		own.netEqualStamps(from)
		if !j.pass(own, other, true, from) {
			return errImpure
		}
	}
	return nil
}

// hidden reports whether a side's rows are in no result, as the right ones of a semi-join are.
func (j *joiner) hidden(s *joinSide) bool { return j.pair == nil && s.single == nil }

// arrange returns a tick's rows in the order in which to take them. A side that is looked up goes first, so that the rows of the
// other keep their stamps: in an outer or a semi-join the inner side, and among rows of one time the smaller side, or else the right.
func (j *joiner) arrange(due mem.View) []arrival {
	lefts := 0
	j.arrivals = j.arrivals[:0]
	for i := range due.Len() {
		side, c := j.open(due.At(i))
		if side == &j.left {
			lefts++
		}
		j.arrivals = append(j.arrivals, arrival{c, int32(i), side == &j.left})
	}
	leftLast, bySide := j.precedence(2*lefts >= due.Len())
	slices.SortFunc(j.arrivals, func(a, b arrival) int {
		side := 0
		if a.isLeft != b.isLeft {
			side = -1
			if a.isLeft == leftLast {
				side = 1
			}
		}
		if bySide && side != 0 {
			return side
		}
		first, second := j.key.Row(due, int(a.index)), j.key.Row(due, int(b.index))
		if sign := cmp.Or(cmp.Compare(first.Times().Event, second.Times().Event), side); sign != 0 {
			return sign
		}
		return first.Origin().Compare(second.Origin())
	})
	return j.arrivals
}

// precedence says which side goes last, and whether it does so whatever the times.
func (j *joiner) precedence(leftIsLarger bool) (leftLast, bySide bool) {
	if j.left.single != nil || j.right.single != nil {
		return j.left.single != nil, true
	}
	return leftIsLarger, false
}

// netIntoFirsts moves the weights of equal rows to the first of them, and returns those that remain.
func (j *joiner) netIntoFirsts(order []arrival) []arrival {
	for _, side := range [...]*joinSide{&j.left, &j.right} {
		var own []*arrival
		for i := range order {
			if order[i].isLeft == (side == &j.left) {
				own = append(own, &order[i])
			}
		}
		slices.SortStableFunc(own, func(a, b *arrival) int { return side.compare(a.Row, b.Row) })
		for first, i := 0, 1; i < len(own); i++ {
			if side.compare(own[first].Row, own[i].Row) != 0 {
				first = i
				continue
			}
			own[first].Weight += own[i].Weight
			own[i].Weight = 0
		}
	}
	return slices.DeleteFunc(order, func(a arrival) bool { return a.Weight == 0 })
}

// netEqualStamps nets the rows from an index on that have equal stamps, since many equal rows then cost no more than one.
func (s *joinSide) netEqualStamps(from int) {
	kept := from
	for start, end := from, from; start < len(s.due); start = end {
		stamp := s.stamps[start]
		for end < len(s.due) && s.stamps[end] == stamp {
			end++
		}
		for _, c := range s.prepare(s.due[start:end]) {
			s.due[kept], s.stamps[kept] = c, stamp
			kept++
		}
	}
	s.due, s.stamps = s.due[:kept], s.stamps[:kept]
}
