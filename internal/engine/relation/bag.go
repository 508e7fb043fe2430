package relation

import (
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// maxInline is the most distinct rows that a key's bag holds within the key's state.
const maxInline = 16

// Bag is an ordered multiset of rows. Most keys have few, and those stay in the key's state, which costs one
// allocation. More move to a sorted map, where they are saved one by one. [BagOf] gives its true type.
type Bag struct {
	// Inline has changes. They are net and in order up to Tidy.
	Inline mem.Slice
	Tidy   unsaved
	Moved  bool
}

// Empty reports whether b has no rows.
func (b *Bag) Empty() bool { return !b.Moved && b.Inline.Len() == 0 }

// unsaved is a count that is 0 after decoding. A bag is sorted again then, since an upgrade may have changed the fields
// that order its rows. It is a struct because a codec ignores the methods of a number, and its name is in saved schemas.
type unsaved struct{ n int32 }

func (unsaved) MarshalBinary() ([]byte, error) { return nil, nil }
func (*unsaved) UnmarshalBinary([]byte) error  { return nil }

// BagOf returns the type of a [Bag] of rows.
func BagOf(row reflect.Type) reflect.Type {
	return mem.StructOf(field("Inline", reflect.SliceOf(ChangeOf(row))), field("Tidy", reflect.TypeFor[unsaved]()), field("Moved", boolType))
}

// bagStore describes the bags of one step, of which each key may have one.
type bagStore struct {
	// Map is where large bags move to. It must be among the step's options.
	Map  *state.Map
	Rows *codec.Type
	// Compare is the order of the rows, in which only equal ones tie.
	Compare Order
	change  *mem.Layout
	changes *codec.Type
	weight  weightAt
}

// newBagStore takes the name of the sorted map, and the order of the rows or nil. Rows that tie go in their order as keys.
func newBagStore(p *graph.Pipeline, name string, row reflect.Type, order Order) *bagStore {
	rows, change := p.KeyType(row), ChangeOf(row)
	s := &bagStore{state.NewMap(p, name, row, int64Type, order), rows, rows.Compare, mem.LayoutOf(change), p.Type(change), weightIn(change)}
	if order != nil {
		s.Compare = func(a, b mem.Pointer) int {
			if sign := order(a, b); sign != 0 {
				return sign
			}
			return rows.Compare(a, b)
		}
	}
	return s
}

// alone returns the option by which a step whose bags never have more than one row keeps just the change of that.
func (s *bagStore) alone() state.InMemory {
	return state.InMemory{
		Type: s.change.Type(),
		Save: func(change, saved mem.Pointer) { (*Bag)(saved).Inline = mem.SliceOfOne(change) },
		Load: func(change, saved mem.Pointer) {
			if inline := s.change.View(&(*Bag)(saved).Inline); inline.Len() > 0 {
				s.change.Copy(change, inline.At(0))
			}
		},
	}
}

// keyBags works on the bag of the current key, for one task.
type keyBags struct {
	bagStore
	large *state.Entries
	// copied has the changes that were last read from the sorted map.
	copied mem.Slice
}

// Open returns the bags of an operator.
func (s *bagStore) Open(ctx *op.Context) *keyBags {
	return &keyBags{bagStore: *s, large: s.Map.Of(ctx)}
}

// Weight returns the weight of one of the changes that [keyBags.Leading] has returned.
func (s *bagStore) Weight(change mem.Pointer) int64 { return *s.weight.of(change) }

// tidy sorts a bag that has been decoded.
func (s *keyBags) tidy(b *Bag) {
	if b.Inline.Len() != int(b.Tidy.n) {
		s.sort(b)
	}
}

func (s *keyBags) sort(b *Bag) {
	changes := net(s.weight.refer(nil, s.change.View(&b.Inline)), s.Compare)
	b.Inline, b.Tidy.n = s.change.Make(len(changes)), int32(len(changes))
	for i, c := range changes {
		s.set(s.change.View(&b.Inline).At(i), c.Row, c.Weight)
	}
}

func (s *bagStore) set(change, row mem.Pointer, weight int64) {
	s.Rows.Layout().Copy(change, row)
	*s.weight.of(change) = weight
}

// Add adds copies of a row, or takes them away, and returns how many the bag then has. It may keep a shallow copy
// of the row, which should therefore be canonical.
func (s *keyBags) Add(b *Bag, row mem.Pointer, weight int64) int64 {
	if b.Moved {
		count := (*int64)(s.large.Put(row))
		*count += weight
		if w := s.watcher(); w != nil {
			w.Change(row, *count-weight, *count)
		}
		if *count != 0 {
			return *count
		}
		s.large.Delete(row)
		b.Moved = s.large.Len() > 0
		return 0
	}
	s.tidy(b)
	count := s.addInline(b, row, weight)
	b.Tidy.n = int32(b.Inline.Len())
	if b.Tidy.n > maxInline {
		all := s.change.View(&b.Inline)
		for i := range all.Len() {
			*(*int64)(s.large.Put(all.At(i))) = s.Weight(all.At(i))
		}
		*b = Bag{Moved: true}
	}
	return count
}

func (s *keyBags) addInline(b *Bag, row mem.Pointer, weight int64) int64 {
	all := s.change.View(&b.Inline)
	low, high := 0, all.Len()
	for low < high {
		middle := (low + high) / 2
		switch sign := s.Compare(row, all.At(middle)); {
		case sign < 0:
			high = middle
		case sign > 0:
			low = middle + 1
		default:
			count := s.Weight(all.At(middle)) + weight
			*s.weight.of(all.At(middle)) = count
			if count == 0 {
				s.remove(b, middle)
			}
			return count
		}
	}
	s.set(s.change.Insert(&b.Inline, low), row, weight)
	return weight
}

// remove drops an inline change. Unlike [mem.Layout.Delete] it keeps all the room, which the next insert will need.
func (s *keyBags) remove(b *Bag, at int) {
	all := s.change.View(&b.Inline)
	for i := at + 1; i < all.Len(); i++ {
		s.change.Copy(all.At(i-1), all.At(i))
	}
	s.change.Truncate(&b.Inline, all.Len()-1)
}

// Distinct returns the number of different rows.
func (s *keyBags) Distinct(b *Bag) int {
	if b.Moved {
		return s.large.Len()
	}
	s.tidy(b)
	return b.Inline.Len()
}

// Leading returns the changes of up to n different rows, the least first. They are valid until the next call.
func (s *keyBags) Leading(b *Bag, n int) mem.View {
	n = min(n, s.Distinct(b))
	if !b.Moved {
		return s.change.View(&b.Inline).Range(0, n)
	}
	s.change.Truncate(&s.copied, 0)
	copies, at := s.change.Extend(&s.copied, n), s.large.First()
	for i := range n {
		if i > 0 {
			at.Step(copies.At(i - 1))
		}
		s.set(copies.At(i), at.Key, *(*int64)(at.Value))
	}
	return copies
}

// All is [keyBags.Leading] for every row.
func (s *keyBags) All(b *Bag) mem.View { return s.Leading(b, math.MaxInt) }

// Greatest returns the last row, which is valid until the next call. Its Row is nil if the bag is empty.
func (s *keyBags) Greatest(b *Bag) Change {
	n := s.Distinct(b)
	switch {
	case n == 0:
		return Change{}
	case b.Moved:
		last := s.large.Last()
		return Change{last.Key, *(*int64)(last.Value)}
	}
	last := s.change.View(&b.Inline).At(n - 1)
	return Change{last, s.Weight(last)}
}

// apply adds net changes, whose rows it makes canonical.
func (s *keyBags) apply(b *Bag, changes []Change) error {
	for _, c := range canonicalize(s.Rows, changes) {
		if s.Add(b, c.Row, c.Weight) < 0 {
			return errImpure
		}
	}
	return nil
}

// fill is apply for an empty bag and at most maxInline changes, which are in order. Rows that are strings
// share one allocation, so those that leave stay in memory until the last of them does.
func (s *keyBags) fill(b *Bag, changes []Change) error {
	if slices.ContainsFunc(changes, func(c Change) bool { return c.Weight < 0 }) {
		return errImpure
	}
	if !isText(s.Rows) {
		canonicalize(s.Rows, changes)
	} else {
		size := 0
		for _, c := range changes {
			size += len(*(*string)(c.Row))
		}
		var all strings.Builder
		all.Grow(size)
		for _, c := range changes {
			row, start := (*string)(c.Row), all.Len()
			all.WriteString(*row)
			*row = all.String()[start:]
		}
	}
	inline := s.change.Extend(&b.Inline, len(changes))
	for i, c := range changes {
		s.set(inline.At(i), c.Row, c.Weight)
	}
	b.Tidy.n = int32(len(changes))
	return nil
}

// isText reports whether values are strings that are compared as such.
func isText(t *codec.Type) bool { return t.Go().Kind() == reflect.String && t.Kind() == codec.Text }
