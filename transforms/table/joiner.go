package table

import (
	"sort"

	"github.com/penstock-go/penstock/sdk"
)

// joinChange is a change of one side. The other has no weight.
type joinChange[L, R any] struct {
	Left  change[L]
	Right change[R]
}

// tallied is a row with its number of partners, which stays 0 unless the join shows rows by themselves.
type tallied[T any] struct {
	Row      T
	Partners int64
}

type joinState[L, R any] struct {
	Left  bag[tallied[L]]
	Right bag[tallied[R]]
}

// joinSide is what a task needs for one side of a join whose other side has rows of type U.
type joinSide[T, U, Out any] struct {
	rows *bags[tallied[T]]
	// on and pair may be nil.
	on   func(T, U) bool
	pair func(T, U) Out
	// single, if set, shows a row by itself while its having partners equals ifMatched.
	single        func(T) Out
	ifMatched     bool
	forgetMatched bool
	// otherFixed says that the other side is bounded, so after its one tick nothing visits this side's rows.
	otherFixed bool

	// due are the current key's changes, and singles those of the rows that it shows by themselves.
	due, singles []change[tallied[T]]
	// stamps are those of the changes that are due, if the result's rows are to have them.
	stamps []sdk.Stamp
	// partners is a copy of the side's rows, and gained says how many partners each has got in this pass.
	partners []change[tallied[T]]
	gained   []int64
}

type joiner[K, L, R, Out any] struct {
	left   joinSide[L, R, Out]
	right  joinSide[R, L, Out]
	sorter sorter
	// firstStamps gives equal rows the stamp of the first among them.
	firstStamps bool
}

func newJoiner[K, L, R, Out any](shape JoinShape[L, R, Out], on func(L, R) bool, lefts bagStore[tallied[L]], rights bagStore[tallied[R]]) *joiner[K, L, R, Out] {
	return &joiner[K, L, R, Out]{
		left:  joinSide[L, R, Out]{rows: lefts.open(), on: on, pair: shape.Pair, single: shape.Left, ifMatched: shape.leftIfMatched},
		right: joinSide[R, L, Out]{rows: rights.open(), on: swapped(on), pair: swapped(shape.Pair), single: shape.Right},
	}
}

func swapped[A, B, R any](fn func(A, B) R) func(B, A) R {
	if fn == nil {
		return nil
	}
	return func(b B, a A) R { return fn(a, b) }
}

func (j *joiner[K, L, R, Out]) apply(ctx *sdk.Context, key *sdk.Key[K, joinState[L, R]], due []joinChange[L, R], out *sdk.Emitter[change[sdk.KV[K, Out]]]) error {
	left, right, state := &j.left, &j.right, key.State()
	left.due, right.due = left.due[:0], right.due[:0]
	for i := range due {
		if c := &due[i]; c.Left.Weight != 0 {
			left.due = append(left.due, change[tallied[L]]{tallied[L]{Row: c.Left.Row}, c.Left.Weight})
		} else {
			right.due = append(right.due, change[tallied[R]]{tallied[R]{Row: c.Right.Row}, c.Right.Weight})
		}
	}
	left.due, right.due = canonicalize(left.rows.rows, left.rows.net(left.due)), canonicalize(right.rows.rows, right.rows.net(right.due))
	// With all deletes first, any two rows that meet are both in the old tables or both in the new.
	for _, inserts := range [...]bool{false, true} {
		if !pass(ctx, key.Key(), inserts, 0, left, &state.Left, right, &state.Right, out) ||
			!pass(ctx, key.Key(), inserts, 0, right, &state.Right, left, &state.Left, out) {
			return errImpure
		}
	}
	emitSingles(key.Key(), left, ctx.Stamp(), out)
	emitSingles(key.Key(), right, ctx.Stamp(), out)
	if state.Left.empty() && state.Right.empty() {
		key.Clear()
	}
	return nil
}

// pass applies the deletes or the inserts of one side, from an index on, and reports false if a deleted row was not there.
func pass[K, T, U, Out any](
	ctx *sdk.Context, key K, inserts bool, from int,
	own *joinSide[T, U, Out], ownRows *bag[tallied[T]], other *joinSide[U, T, Out], otherRows *bag[tallied[U]],
	out *sdk.Emitter[change[sdk.KV[K, Out]]],
) bool {
	var partners []change[tallied[U]]
	fetched := false
	stamp := ctx.Stamp()
	for i := from; i < len(own.due); i++ {
		c := &own.due[i]
		if c.Weight > 0 != inserts {
			continue
		}
		if !fetched {
			partners, fetched = other.fetch(ctx, otherRows), true
		}
		if own.stamps != nil {
			stamp = own.stamps[i]
		}
		count := int64(0)
		for at := range partners {
			partner := &partners[at]
			if own.on != nil && !own.on(c.Row.Row, partner.Row.Row) {
				continue
			}
			if count += partner.Weight; own.pair != nil {
				emitPairAs(out, key, own.pair(c.Row.Row, partner.Row.Row), c.Weight*partner.Weight, stamp)
			}
			if other.single != nil {
				other.gained[at] += c.Weight
			}
		}
		if own.single != nil {
			c.Row.Partners = count
		}
		if !own.put(ctx, ownRows, c) {
			return false
		}
	}
	if fetched && other.single != nil {
		other.retally(ctx, otherRows)
	}
	return true
}

// fetch returns the side's rows, for a pass of the other side.
func (s *joinSide[T, U, Out]) fetch(ctx *sdk.Context, rows *bag[tallied[T]]) []change[tallied[T]] {
	all := s.rows.all(ctx, rows)
	if s.single != nil {
		s.partners, s.gained = append(s.partners[:0], all...), append(s.gained[:0], make([]int64, len(all))...)
	}
	return all
}

// put applies a change of a row whose partners are counted, and reports false if the row was not there to delete.
func (s *joinSide[T, U, Out]) put(ctx *sdk.Context, rows *bag[tallied[T]], c *change[tallied[T]]) bool {
	matched := c.Row.Partners > 0
	if s.single != nil && matched == s.ifMatched {
		s.singles = append(s.singles, change[tallied[T]]{tallied[T]{Row: c.Row.Row}, c.Weight})
	}
	return matched && s.forgetMatched || s.otherFixed && ctx.Due() > sdk.MinTime || s.rows.add(ctx, rows, c) >= 0
}

func (s *joinSide[T, U, Out]) retally(ctx *sdk.Context, rows *bag[tallied[T]]) {
	for at, gained := range s.gained {
		if c := &s.partners[at]; gained != 0 {
			c.Weight = -c.Weight
			s.put(ctx, rows, c)
			c.Weight, c.Row.Partners = -c.Weight, c.Row.Partners+gained
			s.put(ctx, rows, c)
		}
	}
}

// emitSingles gives a row that has just come its own stamp, if the side has those, and any other row the one that is passed.
func emitSingles[K, T, U, Out any](key K, s *joinSide[T, U, Out], stamp sdk.Stamp, out *sdk.Emitter[change[sdk.KV[K, Out]]]) {
	singles := s.rows.net(s.singles)
	for i := 0; i < len(s.stamps) && len(singles) > 0; i++ {
		c := &s.due[i]
		c.Row.Partners = 0
		at, found := sort.Find(len(singles), func(at int) int { return s.rows.compare(&c.Row, &singles[at].Row) })
		if found {
			singles[at].Weight -= c.Weight
			emitPairAs(out, key, s.single(c.Row.Row), c.Weight, s.stamps[i])
		}
	}
	for _, c := range singles {
		if c.Weight != 0 {
			emitPairAs(out, key, s.single(c.Row.Row), c.Weight, stamp)
		}
	}
	s.singles = s.singles[:0]
}
