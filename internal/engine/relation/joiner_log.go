package relation

import (
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/rowlog"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// Most rows of a join are stored and then seldom or never read. So where a side only appends, its keys and values are strings, and
// its rows need no tallies, they go to a log first. A key's rows move on to its bag when many of them are read.

// textChange is the change of a tallied string.
type textChange struct {
	row              string
	partners, weight int64
}

// joinLog is the [state.Buffer] of a joiner.
type joinLog struct {
	*joiner
	places []rowlog.Place
	kept   []int32
}

// openLog returns nil if neither side is logged.
func (j *joiner) openLog() state.Buffer {
	if !j.left.logged && !j.right.logged {
		return nil
	}
	j.log = rowlog.New()
	return &joinLog{joiner: j}
}

func (j *joiner) number(s *joinSide) int {
	if s == &j.left {
		return 0
	}
	return 1
}

func (j *joiner) keyText() string { return *(*string)(j.key.Key()) }

// putInLog is put for a side that is logged.
func (j *joiner) putInLog(s *joinSide, c Change) bool {
	return c.Weight > 0 && (j.log.Add(j.log.Place(j.keyText()), j.number(s), j.keyText(), *(*string)(c.Row), c.Weight) || s.keep(*(*string)(c.Row), c.Weight))
}

// keep adds copies of a string to the side's bag.
func (s *joinSide) keep(row string, weight int64) bool {
	c := &s.kept
	c.row = row
	if !s.bag.Moved {
		s.rows.Rows.Canonicalize(mem.Pointer(c))
	}
	return s.rows.Add(s.bag, mem.Pointer(c), weight) >= 0
}

// recall returns the current key's rows of a side if they are few and all in the log. Otherwise it sees to it that they are all in the bag.
func (j *joiner) recall(s *joinSide) mem.View {
	if !s.logged {
		return mem.View{}
	}
	j.recalled = j.recalled[:0]
	for row, weight := range j.log.Rows(j.number(s), j.keyText()) {
		if len(j.recalled) == maxInline || !s.bag.Empty() {
			j.log.Remove(j.number(s), j.keyText(), func(row string, weight int64) { s.keep(row, weight) })
			return mem.View{}
		}
		j.recalled = append(j.recalled, textChange{row: row, weight: weight})
	}
	return s.rows.change.View((*mem.Slice)(mem.Pointer(&j.recalled)))
}

// Sift logs the rows whose keys have never had a row of the other side, which thus need no cell.
func (l *joinLog) Sift(pairs mem.View) (_ []int32, taken bool) {
	if !l.left.logged || !l.right.logged {
		return nil, false
	}
	type change struct {
		row    string
		weight int64
	}
	type pair struct {
		key   string
		sides [2]change
	}
	at := func(i int) (p *pair, side int) {
		p = (*pair)(pairs.At(i))
		if p.sides[0].weight == 0 {
			side = 1
		}
		return p, side
	}
	l.kept = l.kept[:0]
	l.places = l.log.Places(l.places, pairs)
	for i, place := range l.places {
		_, side := at(i)
		l.log.Mark(place, side)
	}
	partnered := 0
	for _, place := range l.places {
		if l.log.HasBoth(place) {
			partnered++
		}
	}
	// Taking a few rows would not pay for copying the others.
	if partnered > pairs.Len()/4*3 {
		return nil, false
	}
	for i, place := range l.places {
		p, side := at(i)
		if c := p.sides[side]; c.weight <= 0 || l.log.HasBoth(place) || !l.log.Add(place, side, p.key, c.row, c.weight) {
			l.kept = append(l.kept, int32(i))
		}
	}
	return l.kept, true
}

func (l *joinLog) Wasteful() bool { return l.log.Wasteful() }

func (l *joinLog) Size() (keys, rows int) { return l.log.Size() }

func (l *joinLog) Unload(enter func(key mem.Pointer, add func()) bool) {
	log := l.log
	l.log, l.recalled, l.left.logged, l.right.logged = nil, nil, false, false
	var row rowlog.Row
	add := func() {
		l.begin()
		[...]*joinSide{&l.left, &l.right}[row.Side].keep(row.Value, row.Weight)
	}
	for row = range log.Drain() {
		if !enter(mem.Pointer(&row.Key), add) {
			return
		}
	}
}
