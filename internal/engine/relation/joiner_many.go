package relation

import (
	"cmp"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// isLeft reports the side of an input that has not been opened.
func (j *joiner) isLeft(input mem.Pointer) bool { return *j.left.partners.of(input) != 0 }

// bySide orders inputs for applyMany: the left ones first, and each side by value.
func (j *joiner) bySide(a, b mem.Pointer) int {
	switch left := j.isLeft(a); {
	case left && j.isLeft(b):
		return j.left.compare(a, b)
	case left:
		return -1
	case j.isLeft(b):
		return 1
	}
	return j.right.compare(mem.Add(a, j.rightAt), mem.Add(b, j.rightAt))
}

// applyMany is apply for inputs in the order of bySide.
func (j *joiner) applyMany(rows state.Rows) error {
	j.begin()
	// The spools have the net deletes and inserts of each side, in the order of the passes.
	sides := [...]*joinSide{&j.left, &j.right, &j.left, &j.right}
	var passes [len(sides)]*spool.Spool
	var side *joinSide
	var sum Change
	keep := func() {
		if sum.Weight == 0 {
			return
		}
		i := 0
		if side == &j.right {
			i++
		}
		if sum.Weight > 0 {
			i += 2
		}
		if passes[i] == nil {
			passes[i] = spool.New(j.ctx, side.rows.changes, spool.Order{})
		}
		change := side.rows.change.New()
		side.rows.set(change, sum.Row, sum.Weight)
		passes[i].Add(spool.Row{Value: change})
	}
	for row := range rows {
		own, c := j.open(row.Value)
		if own == side && own.compare(sum.Row, c.Row) == 0 {
			sum.Weight += c.Weight
			continue
		}
		keep()
		side, sum = own, c
	}
	keep()
	for i, changes := range passes {
		if changes == nil {
			continue
		}
		own := sides[i]
		for own.due = range state.Pieces(j.key, own.rows.weight.changes(changes.All())) {
			canonicalize(own.rows.Rows, own.due)
			if !j.pass(own, sides[i^1], i >= 2, 0) {
				return errImpure
			}
			j.setAside(&j.left)
			j.setAside(&j.right)
		}
		own.due = nil
	}
	j.end(nil)
	return nil
}

// applyManyInserts is applyInserts for inputs in any order.
func (j *joiner) applyManyInserts(rows state.Rows) error {
	order := spool.Order{Compare: func(a, b spool.Row) int { return cmp.Or(j.bySide(a.Value, b.Value), inTime.Compare(a, b)) }}
	lefts, rights, lead := j.key.NewSpool(order), j.key.NewSpool(order), 0
	for row := range rows {
		if j.isLeft(row.Value) {
			lefts.Add(row)
			lead++
		} else {
			rights.Add(row)
			lead--
		}
	}
	lefts, rights = j.netInTime(lefts, &j.left, 0), j.netInTime(rights, &j.right, j.rightAt)
	leftLast, bySide := j.precedence(lead >= 0)
	first, last := lefts.Read(), rights.Read()
	defer lefts.Close()
	defer rights.Close()
	var found *driver.Stamp
	if last.More() {
		found = new(j.key.StampOfRow(last.Row))
	}
	if leftLast {
		first, last = last, first
	}
	j.begin()
	err := j.key.InPieces(func(values *mem.Slice) error {
		due := j.input.View(values)
		j.arrivals = j.arrivals[:0]
		for i := range due.Len() {
			side, c := j.open(due.At(i))
			j.arrivals = append(j.arrivals, arrival{c, int32(i), side == &j.left})
		}
		err := j.insert(j.arrivals)
		for _, s := range [...]*joinSide{&j.left, &j.right} {
			j.setAside(s)
			j.setStampsAside(s)
			s.due, s.stamps = s.due[:0], s.stamps[:0]
		}
		return err
	}, func(yield func(spool.Row) bool) {
		for first.More() || last.More() {
			next := first
			if !first.More() || !bySide && last.More() && last.Row.Times().Event < first.Row.Times().Event {
				next = last
			}
			row := next.Row
			next.Next()
			if !yield(row) {
				return
			}
		}
	})
	if err == nil {
		j.end(found)
	}
	return err
}

// netInTime takes a side's inputs by value and then by time, and returns them by time. It nets the rows that [joiner.insert]
// would, since that sees only a piece of them at once. The side's change lies at an offset in an input.
func (j *joiner) netInTime(inputs *spool.Spool, s *joinSide, offset uintptr) *spool.Spool {
	netted, whateverStamps := j.key.NewSpool(inTime), j.firstStamps || j.hidden(s)
	weight := func(r spool.Row) *int64 { return s.partners.of(mem.Add(r.Value, offset)) }
	var first spool.Row
	for row := range inputs.All() {
		switch {
		case first.Value == nil:
			first = row
		case j.bySide(first.Value, row.Value) == 0 && (whateverStamps || inTime.Compare(first, row) == 0):
			*weight(first) += *weight(row)
		default:
			netted.Add(first)
			first = row
		}
	}
	if first.Value != nil {
		netted.Add(first)
	}
	return netted
}

// passMany is pass for another side that has many rows. It reads them some at a time.
func (j *joiner) passMany(own, other *joinSide, inserts bool, from int) bool {
	var taken []int
	for i := from; i < len(own.due); i++ {
		if own.due[i].Weight > 0 == inserts {
			taken = append(taken, i)
		}
	}
	if len(taken) == 0 {
		return true
	}
	counts := make([]int64, len(taken))
	for partners := range other.rows.stretches(other.bag, other.compare) {
		other.gained = append(other.gained[:0], make([]int64, partners.Len())...)
		for n, i := range taken {
			var stamp *driver.Stamp
			if len(own.stamps) > 0 {
				stamp = &own.stamps[i]
			}
			counts[n] += j.meet(own.due[i], other, partners, stamp)
		}
		if other.single != nil {
			j.retally(other, partners)
			j.setAside(other)
		}
	}
	for n, i := range taken {
		if own.single != nil {
			*own.partners.of(own.due[i].Row) = counts[n]
		}
		if !j.put(own, own.due[i]) {
			return false
		}
	}
	return true
}

// arrived is the tally of a value that has been set aside only for its stamp. It sorts after the changes of that value.
const arrived = -1

// setAside moves the changes of the values that a side shows by themselves to where they can leave memory.
func (j *joiner) setAside(s *joinSide) {
	for _, c := range s.singles {
		j.addAside(s, c, 0, nil)
	}
	s.singles = s.singles[:0]
	s.rows.change.Truncate(&s.retallied, 0)
}

// setStampsAside is setAside for the stamps of the values that have just come.
func (j *joiner) setStampsAside(s *joinSide) {
	for i := 0; s.single != nil && i < len(s.stamps); i++ {
		stamp := &s.stamps[i]
		j.addAside(s, s.due[i], arrived, &driver.Stamps{Times: []driver.Times{{Event: stamp.Time, Due: stamp.Due}}, Origins: []driver.Origin{stamp.Origin}})
	}
}

func (j *joiner) addAside(s *joinSide, c Change, tally int64, stamp *driver.Stamps) {
	if s.aside == nil {
		s.aside = spool.New(j.ctx, s.rows.changes, byValue(func(a, b mem.Pointer) int {
			return cmp.Or(s.compare(a, b), cmp.Compare(*s.partners.of(b), *s.partners.of(a)))
		}))
	}
	change := s.rows.change.New()
	s.rows.set(change, c.Row, c.Weight)
	*s.partners.of(change) = tally
	s.aside.Add(spool.Row{Value: change, Stamps: stamp})
}

// emitAside is emitSingles for a side that has set changes aside.
func (j *joiner) emitAside(s *joinSide, emit func(Change, *driver.Stamp), stamp *driver.Stamp) {
	j.setAside(s)
	j.setStampsAside(s)
	// sum is the net change of the current value, and told the part of it that has been emitted.
	var sum Change
	var told int64
	finish := func() {
		if sum.Weight != told {
			emit(Change{sum.Row, sum.Weight - told}, stamp)
		}
	}
	for row := range s.aside.All() {
		c := Change{row.Value, s.rows.Weight(row.Value)}
		if sum.Row == nil || s.compare(sum.Row, c.Row) != 0 {
			finish()
			sum, told = Change{Row: c.Row}, 0
		}
		if *s.partners.of(c.Row) != arrived {
			sum.Weight += c.Weight
		} else if sum.Weight != 0 {
			told += c.Weight
			emit(c, new(j.key.StampOfRow(row)))
		}
	}
	finish()
	s.aside = nil
}
