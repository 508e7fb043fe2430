package over

import (
	"errors"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// operator keeps partitions up to date, in one task.
type operator struct {
	*evaluator
	ctx     *op.Context
	key     *state.Store
	out     *sdk.Emitter[result]
	bounded bool
	// forgets drops the rows that are past the limit, since none of them can come back.
	forgets bool

	// The rest is about the current key's tick. before is the number of rows that it had.
	before int
	// sum is the net change of the row that came last.
	sum change
	// moves is empty if all rows are to be computed again.
	moves []move
	all   bool
	spans []span
	// shown is what was last stored of a row's results.
	shown  row.Key
	packer packer
	memory arena.Slices[row.Value]
}

// move is a row that a tick has added or removed.
type move struct {
	item
	// at is the index of the row once the tick is applied or, if it is gone, that of the next one.
	at     int
	weight int64
}

// A tick with more than manyMoves, which are also over a part of the rows, computes all rows again and need not list them.
const manyMoves, partOfRows = 1 << 12, 16

var errNeverThere = errors.New("a row is deleted that was never inserted, so a function before this step gave two results for one row")

func compareChanges(a, b change) int { return strings.Compare(a.Row.Key, b.Row.Key) }

func (o *operator) applyAll(values *mem.Slice) error {
	due := *(*[]change)(mem.Pointer(values))
	slices.SortFunc(due, compareChanges)
	o.begin()
	for _, c := range due {
		if err := o.take(c); err != nil {
			return err
		}
	}
	return o.end()
}

func (o *operator) applyMany(due state.Rows) error {
	o.begin()
	for c := range due {
		if err := o.take(*(*change)(c.Value)); err != nil {
			return err
		}
	}
	return o.end()
}

func (o *operator) begin() {
	o.enter((*partition)(o.key.State()))
	o.before, o.sum, o.all, o.moves = o.Rows, change{}, o.Rows == 0, o.moves[:0]
}

// take nets a tick's changes, which must come in order so that none shifts an earlier one.
func (o *operator) take(c change) error {
	if c.Row.Key == o.sum.Row.Key && o.sum.Weight != 0 {
		o.sum.Weight += c.Weight
		return nil
	}
	c, o.sum = o.sum, c
	return o.apply(c)
}

func (o *operator) apply(c change) error {
	for range c.Weight {
		o.note(move{c.Row, o.insert(c.Row), 1})
	}
	if c.Weight >= 0 {
		return nil
	}
	// Of equal rows the last go, which leaves the others their places.
	at := o.search(func(key string) bool { return key > c.Row.Key }) + int(c.Weight)
	if at < 0 || o.at(at).Row.Key != c.Row.Key {
		return errNeverThere
	}
	for range -c.Weight {
		o.emit(o.remove(at), -1)
		o.note(move{c.Row, at, -1})
	}
	return nil
}

func (o *operator) note(m move) {
	if len(o.moves) > max(manyMoves, o.Rows/partOfRows) {
		o.all, o.moves = true, nil
	}
	if !o.all {
		o.moves = append(o.moves, m)
	}
	for _, frames := range o.Kept.frames {
		if frames != nil {
			frames.Change(m.at, o.decode(m.item), m.weight)
		}
	}
}

// end emits what the tick has done to the results.
func (o *operator) end() error {
	if err := o.apply(o.sum); err != nil {
		return err
	}
	o.open(o.partition)
	switch {
	case o.bounded:
		return o.finish()
	case o.all:
		o.refresh([]span{{0, o.Rows}})
	case len(o.moves) > 0 && o.Rows > 0:
		o.refresh(o.reached())
	}
	for o.forgets && o.Rows > 0 && o.at(o.Rows-1).Shown == "" {
		o.remove(o.Rows - 1)
	}
	if o.Rows == 0 {
		o.key.Clear()
	}
	return nil
}

// finish emits the rows of a partition that has no further tick.
func (o *operator) finish() error {
	stamp := o.ctx.Stamp()
	for i := 0; i < o.Rows && o.results(i) != nil; i++ {
		stamp.Origin = sdk.Origin{Position: uint64(i) + 1}
		o.out.EmitStamped(result{append(o.at(i).Row.appendTo(o.newRow()), o.last...), 1}, stamp)
		if o.ctx.Stopping(i) {
			return o.ctx.Err()
		}
	}
	o.nodes.Clear()
	o.key.Clear()
	return nil
}

func (o *operator) newRow() row.Row { return o.memory.Take(o.Width + len(o.Calls))[:0] }

func (o *operator) emit(e entry, weight int64) {
	if e.Shown != "" {
		o.out.Emit(result{e.Shown.AppendTo(e.Row.appendTo(o.newRow())), weight})
	}
}

// refresh computes the rows of some spans again, which are in order of their starts, and those after them while their results differ.
func (o *operator) refresh(spans []span) {
	i, moves := 0, o.moves
	// nextNew returns the index of the first row from i on that may be new.
	nextNew := func() int {
		for len(moves) > 0 && (moves[0].weight < 0 || moves[0].at < i) {
			moves = moves[1:]
		}
		switch {
		case o.all:
			return i
		case len(moves) == 0:
			return o.Rows
		}
		return moves[0].at
	}
	for _, s := range spans {
		i = max(i, s.start)
		for differs := false; i < o.Rows && (i < s.end || differs); {
			differs = o.show(i) || nextNew() == i
			i++
			if !differs && o.byPeers {
				i = min(o.peersOf(i-1).end, nextNew())
			}
		}
	}
}

// show stores the results of a row and emits its change, if they differ from those that it has.
func (o *operator) show(i int) (differs bool) {
	if !o.differs(i) {
		return false
	}
	e := o.at(i)
	o.emit(e, -1)
	e.Shown = o.shown
	o.emit(e, 1)
	o.setShown(i, o.shown)
	return true
}

// differs computes the results of a row, and reports whether it was shown with others. If so it leaves them in o.shown.
func (o *operator) differs(i int) bool {
	packed := o.packer.pack(o.results(i))
	if string(packed) == string(o.at(i).Shown) {
		return false
	}
	// Rows with the same results share them, which counts if they are long lists.
	if string(packed) != string(o.shown) {
		o.shown = row.Key(packed)
	}
	return true
}
