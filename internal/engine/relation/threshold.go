package relation

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// Gap is the strings from Start on that are less than End.
type Gap struct{ Start, End string }

// Partnerless is the first of the left values of [Threshold] that never have a partner.
const Partnerless = "\xff"

func (g Gap) admits(value string) bool {
	return value < g.Start || g.End <= value && value < Partnerless
}

// Threshold is a semi-join, or with matched at false an anti-join, of pairs whose values are strings. The least and the greatest right
// value of a key decide which left ones have no partner: those in the gap that gapOf returns, which must end by [Partnerless].
// So a change on the right visits only the left rows that the gap's ends pass.
func Threshold(left, right Table, gapOf func(least, greatest string) Gap, matched bool, opts []graph.Option) Table {
	p, out := left.Pipeline(), left.changes.Elem()
	opts, leave := p.Composite("Threshold", withMeaning(opts, "keeps the rows with a partner: %t", matched))
	defer leave()
	inputsOf := func(t Table, side string) graph.Collection {
		return rearrange(t.changes, mem.PairOf(t.key(), reflect.TypeFor[thresholdInput]()), "Map", named(side),
			copied{"Row.Key", "Key"}, copied{"Row.Value", "Value.Row"}, copied{"Weight", "Value." + side})
	}
	text := reflect.TypeFor[string]()
	lefts, rights := newBagStore(p, "left", text, nil), newBagStore(p, "right", text, nil)
	bags, endless := mem.StructOf(field("Left", BagOf(text)), field("Right", BagOf(text))), left.traits.Endless || right.traits.Endless
	opts = applyOptions(opts, endless, "the rows of both tables; see table.Retain", lefts.Map, rights.Map)
	changes := state.Keyed(op.Flatten(inputsOf(left, "Left"), inputsOf(right, "Right")), bags, out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		t := &thresholder{lefts: lefts.Open(ctx), rights: rights.Open(ctx), gapOf: gapOf, matched: matched, key: key, out: newPairEmitter(ctx.Out(), out)}
		return state.Fn{ProcessDue: t.applyAll, ProcessMany: t.applyMany, Order: byValue(func(a, b mem.Pointer) int {
			return compareTurns(*(*thresholdInput)(a), *(*thresholdInput)(b))
		})}, nil
	})
	return Table{changes, Traits{Keyed: left.traits.Keyed, Endless: endless}}
}

// thresholdInput is a change of one side. The other has no weight.
type thresholdInput struct {
	Row         string
	Left, Right int64
}

// compareTurns puts the left deletes first and the left inserts last, so that each row is judged only by a gap that it exists with.
func compareTurns(a, b thresholdInput) int {
	return cmp.Or(cmp.Compare(cmp.Compare(a.Left, 0), cmp.Compare(b.Left, 0)), cmp.Compare(a.Row, b.Row))
}

// thresholder applies the changes of a [Threshold], in one task.
type thresholder struct {
	lefts, rights *keyBags
	gapOf         func(least, greatest string) Gap
	matched       bool
	key           *state.Store
	out           *pairEmitter

	// bags are the current key's, and gap is the one by which its left rows are shown. stale says that the right ones have changed since.
	bags  *[2]Bag
	gap   Gap
	stale bool
	row   string
}

func (t *thresholder) applyAll(values *mem.Slice) error {
	due := *(*[]thresholdInput)(mem.Pointer(values))
	slices.SortFunc(due, compareTurns)
	t.begin()
	for _, in := range due {
		t.take(in)
	}
	t.end()
	return nil
}

func (t *thresholder) applyMany(due state.Rows) error {
	t.begin()
	for in := range due {
		t.take(*(*thresholdInput)(in.Value))
	}
	t.end()
	return nil
}

func (t *thresholder) begin() {
	t.bags = (*[2]Bag)(t.key.State())
	t.gap = t.findGap()
}

func (t *thresholder) end() {
	t.moveGap()
	if t.bags[0].Empty() && t.bags[1].Empty() {
		t.key.Clear()
	}
}

func (t *thresholder) findGap() Gap {
	b := &t.bags[1]
	if b.Empty() {
		return Gap{"", Partnerless}
	}
	least := *(*string)(t.rights.Leading(b, 1).At(0))
	return t.gapOf(least, *(*string)(t.rights.Greatest(b).Row))
}

func (t *thresholder) take(in thresholdInput) {
	if in.Left > 0 {
		t.moveGap()
	}
	t.row = in.Row
	t.lefts.Rows.Canonicalize(mem.Pointer(&t.row))
	if in.Left == 0 {
		t.rights.Add(&t.bags[1], mem.Pointer(&t.row), in.Right)
		t.stale = true
		return
	}
	t.lefts.Add(&t.bags[0], mem.Pointer(&t.row), in.Left)
	if t.gap.admits(t.row) == t.matched {
		t.out.Emit(t.key.Key(), mem.Pointer(&t.row), in.Left, nil)
	}
}

// moveGap emits the changes of the left rows that are in only one of the old gap and the new.
func (t *thresholder) moveGap() {
	if !t.stale {
		return
	}
	old := t.gap
	t.gap, t.stale = t.findGap(), false
	ends := [...]string{old.Start, old.End, t.gap.Start, t.gap.End}
	slices.Sort(ends[:])
	t.flip(ends[0], ends[1])
	t.flip(ends[2], ends[3])
}

func (t *thresholder) flip(start, end string) {
	emit := func(count int64) {
		if t.gap.admits(t.row) != t.matched {
			count = -count
		}
		t.out.Emit(t.key.Key(), mem.Pointer(&t.row), count, nil)
	}
	if b := &t.bags[0]; !b.Moved {
		all := t.lefts.All(b)
		for i := range all.Len() {
			t.row = *(*string)(all.At(i))
			if start <= t.row && t.row < end {
				emit(t.lefts.Weight(all.At(i)))
			}
		}
		return
	}
	t.row = start
	for at := t.lefts.large.From(mem.Pointer(&t.row)); at.Key != nil && *(*string)(at.Key) < end; at.Step(mem.Pointer(&t.row)) {
		t.row = *(*string)(at.Key)
		emit(*(*int64)(at.Value))
	}
}
