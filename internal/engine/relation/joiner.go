package relation

import (
	"slices"
	"sort"

	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/rowlog"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// manyPartners is the most rows of a side that are copied at once for a pass of the other.
const manyPartners = 4 * state.PieceRows

// joiner applies the changes of a join's two tables, in one task. A key's state is a bag of tallied values for each.
type joiner struct {
	left, right joinSide
	input       *mem.Layout
	rightAt     uintptr
	// on and pair may be nil.
	on   func(left, right mem.Pointer) bool
	pair func(out, left, right mem.Pointer)

	ctx *op.Context
	key *state.Store
	out *pairEmitter
	// met has copies of the partners that an index has given for a change.
	met mem.Slice
	// log has rows of the sides that are logged, beside those in their bags. recalled has the changes that were last read from it.
	log      *rowlog.Log
	recalled []textChange

	// The rest is for applyInserts. firstStamps gives equal rows the stamp of the first among them.
	firstStamps bool
	arrivals    []arrival
}

// joinSide is one of the tables of a join.
type joinSide struct {
	rows *keyBags
	// compare orders values, whatever their tallies, which are at partners.
	compare  Order
	partners weightAt
	// rangeOf is nil unless the join has [Within].
	rangeOf func(value mem.Pointer) index.Range
	// inPass says that a pass of the other side is using this side's index, which must then stay.
	inPass bool
	// single, if set, shows a value by itself while its having partners equals ifMatched.
	single        func(out, value mem.Pointer)
	ifMatched     bool
	forgetMatched bool
	// otherFixed says that the other side is bounded, so after its one tick nothing visits this side's rows.
	otherFixed bool
	// logged says that the side's new rows go to the joiner's log.
	logged bool
	// kept is room for a row on its way from the log to the bag.
	kept textChange

	// The rest is about the current key. due are its changes, and singles those of the values that it shows by themselves.
	bag          *Bag
	due, singles []Change
	// stamps are those of the changes that are due, if the result's rows are to have them.
	stamps []driver.Stamp
	// gained says how many partners each of the side's rows has got in a pass, and retallied has copies of those that have.
	gained    []int64
	retallied mem.Slice
	// aside, unless it is nil, has more of singles, where those may exceed memory.
	aside *spool.Spool
}

// begin turns to the current key.
func (j *joiner) begin() {
	bags := (*[2]Bag)(j.key.State())
	j.left.bag, j.left.due, j.left.stamps = &bags[0], j.left.due[:0], j.left.stamps[:0]
	j.right.bag, j.right.due, j.right.stamps = &bags[1], j.right.due[:0], j.right.stamps[:0]
}

// open returns the side that an input is of, and its change, whose row is from then on a tallied value with no partners.
func (j *joiner) open(input mem.Pointer) (*joinSide, Change) {
	side := &j.left
	if *side.partners.of(input) == 0 {
		side, input = &j.right, mem.Add(input, j.rightAt)
	}
	c := Change{input, *side.partners.of(input)}
	*side.partners.of(input) = 0
	return side, c
}

// end emits the changes of the values that show by themselves. found is the stamp of older left ones, or nil for the tick's.
func (j *joiner) end(found *driver.Stamp) {
	j.emitSingles(&j.left, found)
	j.emitSingles(&j.right, nil)
	if j.left.bag.Empty() && j.right.bag.Empty() {
		j.key.Clear()
	}
	j.left.due, j.right.due = reusable(j.left.due), reusable(j.right.due)
}

func (j *joiner) apply(values *mem.Slice) error {
	j.begin()
	left, right, due := &j.left, &j.right, j.input.View(values)
	for i := range due.Len() {
		side, c := j.open(due.At(i))
		side.due = append(side.due, c)
	}
	for _, s := range [...]*joinSide{left, right} {
		if !s.logged {
			s.due = s.prepare(s.due)
		}
	}
	if left.logged && right.logged && len(left.due) > len(right.due) {
		// The rows of the side that goes first are read back.
		left, right = right, left
	}
	// With all deletes first, any two rows that meet are both in the old tables or both in the new.
	for _, inserts := range [...]bool{false, true} {
		if !j.pass(left, right, inserts, 0) || !j.pass(right, left, inserts, 0) {
			return errImpure
		}
	}
	j.end(nil)
	return nil
}

// prepare nets changes, and makes them fit for the side's bags. The log makes copies of its own.
func (s *joinSide) prepare(changes []Change) []Change {
	if s.logged {
		return net(changes, s.compare)
	}
	return canonicalize(s.rows.Rows, net(changes, s.compare))
}

// pass applies the deletes or the inserts of one side, from an index on, and reports false if a deleted row was not there.
func (j *joiner) pass(own, other *joinSide, inserts bool, from int) bool {
	if !slices.ContainsFunc(own.due[from:], func(c Change) bool { return c.Weight > 0 == inserts }) {
		return true
	}
	partners := j.recall(other)
	if own.logged && len(own.stamps) == 0 && (partners.Len() > 1 || !other.bag.Empty()) {
		// Equal rows are worth finding only if each may visit several partners.
		own.due = own.prepare(own.due)
	}
	if ranges := other.index(own.due[from:], inserts); ranges != nil {
		return j.passByRanges(own, other, ranges, inserts, from)
	}
	if other.bag.Moved && other.rows.large.Len() > manyPartners {
		return j.passMany(own, other, inserts, from)
	}
	if partners.Len() == 0 {
		partners = other.fetch()
	}
	var stamp *driver.Stamp
	for i := from; i < len(own.due); i++ {
		c := own.due[i]
		if c.Weight > 0 != inserts {
			continue
		}
		if len(own.stamps) > 0 {
			stamp = &own.stamps[i]
		}
		count := j.meet(c, other, partners, stamp)
		if own.single != nil {
			*own.partners.of(c.Row) = count
		}
		if !j.put(own, c) {
			return false
		}
	}
	if other.single != nil {
		j.retally(other, partners)
	}
	return true
}

// fetch returns the side's rows, for a pass of the other side.
func (s *joinSide) fetch() mem.View {
	all := s.rows.All(s.bag)
	if s.single != nil {
		s.gained = append(s.gained[:0], make([]int64, all.Len())...)
	}
	return all
}

// meet emits the pairs that a change makes with the rows of the other side, and returns how many partners it has.
func (j *joiner) meet(c Change, other *joinSide, partners mem.View, stamp *driver.Stamp) (count int64) {
	for at := range partners.Len() {
		left, right := c.Row, partners.At(at)
		weight := other.rows.Weight(right)
		if other == &j.left {
			left, right = right, left
		}
		if j.on != nil && !j.on(left, right) {
			continue
		}
		count += weight
		if j.pair != nil {
			j.pair(j.out.push(j.key.Key(), c.Weight*weight), left, right)
			stampLast(j.out.out, stamp)
		}
		if other.single != nil {
			other.gained[at] += c.Weight
		}
	}
	return count
}

// put applies the change of a tallied value, and reports false if that was not there to delete.
func (j *joiner) put(s *joinSide, c Change) bool {
	if s.logged {
		return j.putInLog(s, c)
	}
	matched := *s.partners.of(c.Row) > 0
	if s.single != nil && matched == s.ifMatched {
		s.singles = append(s.singles, c)
	}
	return matched && s.forgetMatched || s.otherFixed && j.ctx.Due() > driver.MinTime || s.rows.Add(s.bag, c.Row, c.Weight) >= 0
}

// retally replaces each of a side's rows that has gained or lost partners.
func (j *joiner) retally(s *joinSide, rows mem.View) {
	// The rows are copied first, since they move when the bag changes.
	layout, next := s.rows.change, s.retallied.Len()
	for at, gained := range s.gained {
		if gained != 0 {
			layout.Copy(layout.Push(&s.retallied), rows.At(at))
		}
	}
	for _, gained := range s.gained {
		if gained != 0 {
			row := layout.View(&s.retallied).At(next)
			j.put(s, Change{row, -s.rows.Weight(row)})
			*s.partners.of(row) += gained
			j.put(s, Change{row, s.rows.Weight(row)})
			next++
		}
	}
}

// emitSingles gives a value that has just come its own stamp, if the side has those, and any other the one that is passed.
func (j *joiner) emitSingles(s *joinSide, stamp *driver.Stamp) {
	if s.single == nil {
		return
	}
	emit := func(c Change, stamp *driver.Stamp) {
		s.single(j.out.push(j.key.Key(), c.Weight), c.Row)
		stampLast(j.out.out, stamp)
	}
	if s.aside != nil {
		j.emitAside(s, emit, stamp)
		return
	}
	singles := net(s.singles, s.compare)
	for i := 0; i < len(s.stamps) && len(singles) > 0; i++ {
		c := s.due[i]
		if at, found := sort.Find(len(singles), func(at int) int { return s.compare(c.Row, singles[at].Row) }); found {
			singles[at].Weight -= c.Weight
			emit(c, &s.stamps[i])
		}
	}
	for _, c := range singles {
		if c.Weight != 0 {
			emit(c, stamp)
		}
	}
	s.singles = reusable(s.singles[:0])
	s.rows.change.Truncate(&s.retallied, 0)
}
