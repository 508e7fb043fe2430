package livetable

import (
	"cmp"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/sdk/driver"
)

func ascending(a, b *int) int  { return cmp.Compare(*a, *b) }
func descending(a, b *int) int { return cmp.Compare(*b, *a) }

func values(rows func(func(*int) bool)) (all []int) {
	for row := range rows {
		all = append(all, *row)
	}
	return all
}

var ids uint64

func write(w *Writer[int], tick driver.Time, changes ...Change[int]) {
	for i := range changes {
		ids++
		w.Add(&changes[i], ids)
	}
	w.Seal(tick, changes)
	w.Publish(tick)
}

func TestEverySnapshotStaysTheSortedBagOfItsTick(t *testing.T) {
	changes := rapid.Custom(func(t *rapid.T) Change[int] {
		return Change[int]{rapid.IntRange(0, 30).Draw(t, "row"), rapid.SampledFrom([]int64{1, 1, -1, 2}).Draw(t, "weight")}
	})
	rapid.Check(t, func(t *rapid.T) {
		table, counts := New(new(Group), ascending, descending), make([]int64, 31)
		w := table.NewWriter()
		var snapshots []Snapshot[int]
		var models [][]int
		for tick, some := range rapid.SliceOf(rapid.SliceOf(changes)).Draw(t, "ticks") {
			write(w, driver.Time(tick), some...)
			for _, change := range some {
				counts[change.Row] += change.Weight
			}
			var model []int
			for row, count := range counts {
				model = append(model, slices.Repeat([]int{row}, int(max(count, 0)))...)
			}
			snapshots, models = append(snapshots, table.Read()), append(models, model)
		}
		from := rapid.IntRange(0, 31).Draw(t, "from")
		for tick, s := range snapshots {
			model := models[tick]
			first, _ := slices.BinarySearch(model, from)
			if got := values(s.Seek(func(row *int) bool { return *row < from })); s.Len() != len(model) || !slices.Equal(got, model[first:]) {
				t.Fatalf("tick %d has %d rows, and from %d on %v, want %v", tick, s.Len(), from, got, model)
			}
			slices.Reverse(model)
			if got := values(s.Rows(from)); !slices.Equal(got, model[min(from, len(model)):]) {
				t.Fatalf("tick %d shows %v after %d rows, of %v", tick, got, from, model)
			}
		}
	})
}

func (n *node[T]) depth() int {
	if n == nil {
		return 0
	}
	return 1 + max(n.left.depth(), n.right.depth())
}

func TestRowsInOrderMakeAShallowTree(t *testing.T) {
	rows := tree[int]{compare: ascending}
	for n := range 100_000 {
		rows.add(&n, 1, uint64(n))
	}
	if depth := rows.root.depth(); depth > 60 {
		t.Errorf("the depth is %d", depth)
	}
}

func TestATableRemembersWhatASlowerOneNeedsUpToALimit(t *testing.T) {
	group := new(Group)
	fast, slow := New(group, ascending, nil), New(group, ascending, nil)
	toFast, toSlow := fast.NewWriter(), slow.NewWriter()
	for tick := range 10 {
		write(toFast, driver.Time(tick), Change[int]{tick, 1})
	}
	write(toSlow, 2)
	moment, err := Together(fast.History, slow.History)
	if s, _ := fast.In(moment); err != nil || s.At != 2 || !slices.Equal(values(s.Rows(0)), []int{0, 1, 2}) || len(fast.versions) != 8 {
		t.Fatalf("at %d it has %v, and %d versions: %v", s.At, values(s.Rows(0)), len(fast.versions), err)
	}
	for tick := range 4 {
		write(toFast, driver.Time(10+tick), slices.Repeat([]Change[int]{{0, 1}}, maxHistory/2)...)
	}
	if _, err := Together(fast.History, slow.History); !errors.Is(err, ErrApart) || len(fast.versions) > 3 {
		t.Errorf("with %d versions, reading both gives %v", len(fast.versions), err)
	}
	write(toSlow, 13)
	if moment, err := Together(fast.History, slow.History); err != nil || moment.At != 13 || len(fast.versions) != 1 {
		t.Errorf("with %d versions, both are at %d: %v", len(fast.versions), moment.At, err)
	}
}

func TestAWatcherThatFallsBehindIsCutOff(t *testing.T) {
	table := New(new(Group), ascending, nil)
	w, updates := table.NewWriter(), 0
	write(w, 0)
	var last error
	for _, last = range table.Watch(t.Context()) {
		// One large tick is taken, and one that comes on top of it is not.
		for range min(updates+1, 2) {
			write(w, driver.Time(ids), slices.Repeat([]Change[int]{{0, 1}}, maxBacklog+1)...)
		}
		updates++
	}
	if !errors.Is(last, ErrTooSlow) || updates != 3 || len(table.watchers) > 0 {
		t.Errorf("the watch has ended after %d updates with %v", updates, last)
	}
}
