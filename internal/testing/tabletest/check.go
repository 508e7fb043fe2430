package tabletest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/table"
)

// seen is a change of one of a query's tables.
type seen struct {
	Node   int
	Due    sdk.Time
	Change table.Change[row]
}

func observe(index int, changes sdk.PCollection[table.Change[row]]) sdk.PCollection[seen] {
	return sdk.ParDo(changes, func(ctx *sdk.Context, c table.Change[row], out *sdk.Emitter[seen]) error {
		out.Emit(seen{index, ctx.Due(), c})
		return nil
	})
}

func lastOf(tick int) sdk.Time {
	if tick == 0 {
		return sdk.MinTime
	}
	return sdk.Time(2*earliest + tick*int(Tick.Milliseconds()) - 1)
}

// check demands exactly the net changes, each in its tick, which is the law and more.
func (q *Query) check(got []seen) error {
	for index, n := range q.nodes {
		difference := map[seen]int{}
		n.changed(ticks-1, func(tick int, r row, weight int) {
			op := table.Insert
			if weight < 0 {
				op, weight = table.Delete, -weight
			}
			difference[seen{index, lastOf(tick), table.Change[row]{Op: op, Row: r}}] = weight
		})
		for _, s := range got {
			if s.Node == index {
				difference[s]--
			}
		}
		maps.DeleteFunc(difference, func(_ seen, count int) bool { return count == 0 })
		if len(difference) == 0 {
			continue
		}
		first := slices.MinFunc(slices.Collect(maps.Keys(difference)), func(a, b seen) int { return cmp.Compare(a.Due, b.Due) })
		tick := min(n.tickOf(int(first.Due)), ticks-1)
		text := fmt.Sprintf("%v lacks %d of %v in the tick up to %d, where it should hold %v", n, difference[first], first.Change, first.Due, n.states[tick])
		for _, in := range n.inputs {
			text += fmt.Sprintf("\ninput: %v", in.states[tick])
		}
		return fmt.Errorf("%s", text)
	}
	return nil
}

func stamped[T any](v T, tick int) sdktest.Stamped[T] {
	return sdktest.Stamped[T]{Value: v, Stamp: sdk.Stamp{Time: lastOf(tick), Due: lastOf(tick), Window: sdk.GlobalWindow()}}
}

// appended leaves out the tick of a row that bounded input has, since that is due at its own time once it has left the table.
func appended(n *node, r row, tick int) seen {
	if n.states[0][r] > 0 {
		tick = 0
	}
	return seen{Due: lastOf(tick), Change: table.Change[row]{Row: r}}
}

func assertOutputs(n *node, t rows) {
	var appends []seen
	var upserts []sdktest.Stamped[table.Upsert[int, int]]
	var snapshots []sdktest.Stamped[[]row]
	n.changed(ticks-1, func(tick int, r row, weight int) {
		for range weight {
			appends = append(appends, appended(n, r, tick))
		}
		u := table.Upsert[int, int]{Op: table.Insert, Key: r.Key, Row: r.Value, Version: int64(lastOf(tick))}
		switch {
		case weight < 0 && groups(n.states[tick])[r.Key] != nil:
			return
		case weight < 0:
			u.Op = table.Delete
		case tick > 0 && groups(n.states[tick-1])[r.Key] != nil:
			u.Op = table.Update
		}
		upserts = append(upserts, stamped(u, tick))
	})
	before := state{}
	for tick, s := range n.states {
		if !maps.Equal(before, s) {
			snapshots = append(snapshots, stamped(expand(s), tick))
		}
		before = s
	}
	sdktest.Equal(table.ToFinal(t), expand(n.states[ticks-1])...)
	sdktest.Equal(sdktest.WithStamps(table.ToSnapshots(t)), snapshots...)
	if t.AppendOnly() {
		sdktest.Equal(sdk.ParDo(table.ToAppend(t), func(ctx *sdk.Context, r row, out *sdk.Emitter[seen]) error {
			out.Emit(appended(n, r, n.tickOf(int(ctx.Due()))))
			return nil
		}), appends...)
	}
	if t.HasKey() {
		sdktest.Equal(sdktest.WithStamps(table.ToUpserts(t)), upserts...)
	}
}

// expand lists the rows in order.
func expand(s state) (all []row) {
	for r, count := range s {
		all = append(all, slices.Repeat([]row{r}, count)...)
	}
	slices.SortFunc(all, func(a, b row) int { return cmp.Or(a.Key-b.Key, a.Value-b.Value) })
	return all
}

// groups lists each key's values in order.
func groups(s state) map[int][]int {
	values := map[int][]int{}
	for _, r := range expand(s) {
		values[r.Key] = append(values[r.Key], r.Value)
	}
	return values
}
