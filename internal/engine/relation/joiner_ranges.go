package relation

import (
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Within is the option of a join that wants only the pairs whose values have ranges that meet, and whose [On] cannot fail for any pair that it may skip.
// The join may still emit other pairs. It returns the functions of one task, for a left value and for a right one.
type Within func() [2]func(value mem.Pointer) index.Range

// OptionName implements [graph.Option].
func (Within) OptionName() string { return "Within" }

// A side gets an index once it has fewPartners rows under a key, and more than fewVisits changes have visited them all.
// The index is only in memory, so rows that go to disk lose it.
const fewPartners, fewVisits = 32, 4

// rangeIndex watches the bag of one side of a key.
type rangeIndex struct {
	side   *joinSide
	visits int
	// ranges has copies of the bag's changes, or is nil.
	ranges *index.Ranges
}

// Change implements [Watcher].
func (x *rangeIndex) Change(row mem.Pointer, before, after int64) {
	if x.side.rows.large.Paged() && !x.side.inPass {
		x.ranges, x.visits = nil, 0
	}
	if x.ranges == nil {
		return
	}
	if before != 0 {
		x.ranges.Delete(x.side.rangeOf(row), row)
	}
	if after != 0 {
		change := x.side.rows.change.New()
		x.side.rows.set(change, row, after)
		x.side.rows.Rows.Canonicalize(change)
		x.ranges.Insert(x.side.rangeOf(change), change)
	}
}

// index returns that of the side's rows, if one is worth having for the inserts or the deletes among some changes.
func (s *joinSide) index(changes []Change, inserts bool) *index.Ranges {
	if s.rangeOf == nil || !s.bag.Moved || s.rows.large.Len() < fewPartners || s.rows.large.Paged() {
		return nil
	}
	x, known := s.rows.watcher().(*rangeIndex)
	if !known {
		x = &rangeIndex{side: s}
		s.rows.keepWatcher(x)
	}
	for i := 0; i < len(changes) && x.visits <= fewVisits; i++ {
		if changes[i].Weight > 0 == inserts {
			x.visits++
		}
	}
	if x.ranges == nil && x.visits > fewVisits {
		x.ranges = index.NewRanges(s.rows.Compare)
		s.rows.watch(x)
	}
	return x.ranges
}

// passByRanges is pass for another side that has an index.
func (j *joiner) passByRanges(own, other *joinSide, ranges *index.Ranges, inserts bool, from int) bool {
	// A row that is only tested for partners, and is not stored once it has one, needs no count of them.
	settles := j.pair == nil && own.single != nil && other.single == nil && (own.forgetMatched || own.otherFixed && j.ctx.Due() > driver.MinTime)
	other.inPass = true
	defer func() { other.inPass = false }()
	for i := from; i < len(own.due); i++ {
		c := own.due[i]
		if c.Weight > 0 != inserts {
			continue
		}
		var stamp *driver.Stamp
		if len(own.stamps) > 0 {
			stamp = &own.stamps[i]
		}
		count := int64(0)
		other.gained = append(other.gained[:0], 0)
		other.rows.change.Truncate(&j.met, 0)
		for _, partner := range ranges.Meeting(own.rangeOf(c.Row)) {
			found := j.meet(c, other, mem.One(partner), stamp)
			count += found
			if found != 0 && settles {
				break
			}
			if found != 0 && other.single != nil {
				other.rows.change.Copy(other.rows.change.Push(&j.met), partner)
			}
		}
		other.gained = other.gained[:0]
		for range j.met.Len() {
			other.gained = append(other.gained, c.Weight)
		}
		j.retally(other, other.rows.change.View(&j.met))
		if own.single != nil {
			*own.partners.of(c.Row) = count
		}
		if !j.put(own, c) {
			return false
		}
	}
	return true
}
