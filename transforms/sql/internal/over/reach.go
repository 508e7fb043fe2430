package over

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// reached returns spans, in order of their starts, from which [operator.refresh] finds every row whose results the tick's moves
// have changed.
func (o *operator) reached() []span {
	o.spans = o.spans[:0]
	// The first spans are those near each move, and so are in order.
	o.addNear()
	start, end := o.Frame.Start.Unbounded, o.Frame.End.Unbounded
	if start && end {
		// All rows have one frame, so the first old one tells whether they change.
		o.add(0, 1)
	} else if end {
		o.addEarlier()
	}
	for k := range o.functions {
		switch f := &o.functions[k]; {
		case f.Name == plan.Lead || f.Name == plan.Lag:
			o.addReaching(f.reach(o.Row(0)))
		case f.Name == plan.NTile:
			o.addTileEdges(o.tiles(f))
		case (f.Name == plan.PercentRank || f.Name == plan.CumeDist) && o.before != o.Rows:
			o.add(0, o.Rows)
		case f.Name == plan.Rank || f.Name == plan.PercentRank || f.Name == plan.CumeDist:
			o.addPeerEdges()
		case f.frames != nil && start != end && !f.Converges():
			o.addUnbalanced(f)
		}
	}
	for _, m := range o.moves {
		o.add(m.at, m.at+1)
	}
	slices.SortFunc(o.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return o.spans
}

func (o *operator) add(start, end int) {
	o.spans = append(o.spans, span{min(max(start, 0), o.Rows), end})
}

// addNear adds, for each move, the rows that have it within the bounded reach of their frames, and the row after those.
func (o *operator) addNear() {
	first, last := o.Frame.Start, o.Frame.End
	if first.Unbounded {
		first = last
	} else if last.Unbounded {
		last = first
	}
	back, ahead := max(-clamp(min(first.Offset, last.Offset)), 0), max(clamp(max(first.Offset, last.Offset)), 0)
	for _, m := range o.moves {
		if o.Frame.Rows || first.Unbounded {
			o.add(m.at-ahead, m.at+back+2)
		} else {
			o.add(o.findNear(m.item, mirrored(last), false), o.findNear(m.item, mirrored(first), true)+1)
		}
	}
}

func mirrored(b plan.Bound) plan.Bound {
	b.Offset = -b.Offset
	return b
}

// addReaching adds the rows that look across a move, at the row so many ahead. Those that are too near the end to have had one are left out.
func (o *operator) addReaching(ahead int) {
	shift := len(o.moves)
	for _, m := range o.moves {
		if ahead > 0 {
			o.add(m.at-ahead, min(m.at, o.Rows-ahead+shift))
		} else {
			o.add(max(m.at, -ahead-shift), m.at-ahead+1)
		}
	}
}

// addEarlier is for frames that run to the end. It looks back from each move, in growing steps, for a row whose results have stayed.
func (o *operator) addEarlier() {
	floor := 0
	for i := range o.moves {
		near, back := o.spans[i].start, 1
		for near-back >= floor && o.differs(near-back) {
			back *= 2
		}
		o.add(max(near-back+1, floor), near)
		floor = near
	}
}

// addPeerEdges adds the first peer of each move, and the row after the last.
func (o *operator) addPeerEdges() {
	for i, m := range o.moves {
		if i == 0 || m.sortKeys() != o.moves[i-1].sortKeys() {
			start, end := o.find(m.sortKeys(), false), o.find(m.sortKeys(), true)
			o.add(start, start+1)
			o.add(end, end+1)
		}
	}
}

// addTileEdges adds the rows that can have crossed the edge between two tiles. No row has shifted by more than the number of moves.
func (o *operator) addTileEdges(tiles int) {
	edge := func(tile, rows int) int { return tile*(rows/tiles) + min(tile, rows%tiles) }
	shift := len(o.moves)
	for tile := min(tiles, max(o.before, o.Rows)); tile > 0; tile-- {
		was, is := edge(tile, o.before), edge(tile, o.Rows)
		if was == is && is+shift < o.moves[0].at {
			return
		}
		o.add(min(was, is)-shift, max(was, is)+shift)
	}
}

// addUnbalanced is for a frame with one open end, and a function of which a row's result may stay while the next one's changes.
// It adds all the rows that see a move, except where the moves that they see cancel out.
func (o *operator) addUnbalanced(f *function) {
	net, count := map[row.Value]int64{}, len(o.moves)
	for n := range count {
		i := n
		if o.Frame.End.Unbounded {
			i = count - 1 - n
		}
		if v, taken := f.Value(o.decode(o.moves[i].item)); taken {
			net[v] += o.moves[i].weight
			if net[v] == 0 && !f.Ordered() {
				delete(net, v)
			}
		}
		switch near := o.spans[i]; {
		case len(net) == 0:
		case o.Frame.End.Unbounded && i == 0:
			o.add(0, near.end)
		case o.Frame.End.Unbounded:
			o.add(o.spans[i-1].start, near.end)
		case i == count-1:
			o.add(near.start, o.Rows)
		default:
			o.add(near.start, o.spans[i+1].end)
		}
	}
}
