package livetable

import (
	"cmp"
	"errors"
	"iter"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

func ascending(a, b mem.Pointer) int  { return cmp.Compare(*(*int)(a), *(*int)(b)) }
func descending(a, b mem.Pointer) int { return ascending(b, a) }

var ints = codec.Of(reflect.TypeFor[int](), nil)

func change(row int, weight int64) Change { return Change{mem.Pointer(&row), weight} }

func values(rows iter.Seq[mem.Pointer]) (all []int) {
	for row := range rows {
		all = append(all, *(*int)(row))
	}
	return all
}

var ids uint64

func write(w *writer, tick driver.Time, changes ...Change) {
	for i := range changes {
		ids++
		w.add(changes[i], ids)
	}
	w.seal(tick, changes)
	w.publish(tick)
}

func TestEverySnapshotStaysTheSortedBagOfItsTick(t *testing.T) {
	changes := rapid.Custom(func(t *rapid.T) Change {
		return change(rapid.IntRange(0, 30).Draw(t, "row"), rapid.SampledFrom([]int64{1, 1, -1, 2}).Draw(t, "weight"))
	})
	rapid.Check(t, func(t *rapid.T) {
		table, counts := newTable(new(group), ints, ints, descending), make([]int64, 31)
		w := table.newWriter()
		var snapshots []Snapshot
		var models [][]int
		for tick, some := range rapid.SliceOf(rapid.SliceOf(changes)).Draw(t, "ticks") {
			write(w, driver.Time(tick), some...)
			for _, change := range some {
				counts[*(*int)(change.Row)] += change.Weight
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
			if got := values(s.From(mem.Pointer(&from))); s.Len() != len(model) || !slices.Equal(got, model[first:]) {
				t.Fatalf("tick %d has %d rows, and from %d on %v, want %v", tick, s.Len(), from, got, model)
			}
			slices.Reverse(model)
			if got := values(s.Rows(from)); !slices.Equal(got, model[min(from, len(model)):]) {
				t.Fatalf("tick %d shows %v after %d rows, of %v", tick, got, from, model)
			}
		}
	})
}

func (n *node) depth() int {
	if n == nil {
		return 0
	}
	return 1 + max(n.left.depth(), n.right.depth())
}

func TestRowsInOrderMakeAShallowTree(t *testing.T) {
	rows := tree{compare: ascending}
	for n := range 100_000 {
		rows.add(mem.Pointer(&n), 1, uint64(n))
	}
	if depth := rows.root.depth(); depth > 60 {
		t.Errorf("the depth is %d", depth)
	}
}

func TestATableRemembersWhatASlowerOneNeedsUpToALimit(t *testing.T) {
	both := new(group)
	fast, slow := newTable(both, ints, ints, nil), newTable(both, ints, ints, nil)
	toFast, toSlow := fast.newWriter(), slow.newWriter()
	for tick := range 10 {
		write(toFast, driver.Time(tick), change(tick, 1))
	}
	write(toSlow, 2)
	moment, err := Together(fast, slow)
	if s, _ := fast.In(moment); err != nil || s.At() != 2 || !slices.Equal(values(s.Rows(0)), []int{0, 1, 2}) || len(fast.versions) != 8 {
		t.Fatalf("at %d it has %v, and %d versions: %v", s.At(), values(s.Rows(0)), len(fast.versions), err)
	}
	for tick := range 4 {
		write(toFast, driver.Time(10+tick), slices.Repeat([]Change{change(0, 1)}, maxHistory/2)...)
	}
	if _, err := Together(fast, slow); !errors.Is(err, ErrApart) || len(fast.versions) > 3 {
		t.Errorf("with %d versions, reading both gives %v", len(fast.versions), err)
	}
	write(toSlow, 13)
	if moment, err := Together(fast, slow); err != nil || moment.at != 13 || len(fast.versions) != 1 {
		t.Errorf("with %d versions, both are at %d: %v", len(fast.versions), moment.at, err)
	}
}

func TestAWatcherThatFallsBehindIsCutOff(t *testing.T) {
	table := newTable(new(group), ints, ints, nil)
	w, updates := table.newWriter(), 0
	write(w, 0)
	var last error
	for _, last = range table.Watch(t.Context()) {
		// One large tick is taken, and one that comes on top of it is not.
		for range min(updates+1, 2) {
			write(w, driver.Time(ids), slices.Repeat([]Change{change(0, 1)}, maxBacklog+1)...)
		}
		updates++
	}
	if !errors.Is(last, ErrTooSlow) || updates != 3 || len(table.watchers) > 0 {
		t.Errorf("the watch has ended after %d updates with %v", updates, last)
	}
}
