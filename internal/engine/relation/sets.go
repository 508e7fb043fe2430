package relation

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Distinct returns each row of t once.
func Distinct(t Table, opts []graph.Option) Table {
	return recount("Distinct", opts, func(c counts) int64 { return min(c.Left, 1) }, t)
}

// Intersect returns once each row that both tables have.
func Intersect(left, right Table, opts []graph.Option) Table {
	return recount("Intersect", opts, func(c counts) int64 { return min(c.Left, c.Right, 1) }, left, right)
}

// IntersectAll returns each row as often as the table that has it less often.
func IntersectAll(left, right Table, opts []graph.Option) Table {
	return recount("IntersectAll", opts, func(c counts) int64 { return min(c.Left, c.Right) }, left, right)
}

// Except returns once each row that left has and right has not.
func Except(left, right Table, opts []graph.Option) Table {
	return recount("Except", opts, func(c counts) int64 { return max(min(c.Left, 1)-c.Right, 0) }, left, right)
}

// ExceptAll returns each row as many times more as left has it than right.
func ExceptAll(left, right Table, opts []graph.Option) Table {
	return recount("ExceptAll", opts, func(c counts) int64 { return max(c.Left-c.Right, 0) }, left, right)
}

// counts says how often two tables have a row.
type counts struct{ Left, Right int64 }

// recount returns each row of one or two tables as often as copies says. The result has the key of the first.
func recount(kind string, opts []graph.Option, copies func(counts) int64, tables ...Table) Table {
	first, countsType := tables[0], reflect.TypeFor[counts]()
	opts, leave := first.Pipeline().Composite(kind, withMeaning(opts, "%s", kind))
	defer leave()
	// A right table may take copies away, and then even rows that are only appended can delete.
	adds := copies(counts{1, 1}) > 0
	traits, pair := Traits{Keyed: first.traits.Keyed, AppendOnly: adds}, mem.PairOf(first.Row(), countsType)
	var parts []graph.Collection
	for i, t := range tables {
		traits.AppendOnly = traits.AppendOnly && t.traits.AppendOnly
		traits.Endless = traits.Endless || t.traits.Endless
		parts = append(parts, rearrange(t.changes, pair, "ByRow", nil, copied{"Row", "Key"}, copied{"Weight", "Value." + countsType.Field(i).Name}))
	}
	in, out := op.Flatten(parts...), first.changes.Elem()
	opts = applyOptions(opts, traits.Endless, "every distinct row; see table.Retain")
	changes := state.Keyed(in, countsType, out, opts, func(ctx *op.Context, row *state.Store) (state.Fn, error) {
		r := &recounter{copies: copies, adds: adds, stamped: in.Bounded() || traits.AppendOnly, row: row, emit: rowEmitter(ctx.Out(), out)}
		return state.Fn{ProcessDue: r.apply, ProcessMany: r.applyMany}, nil
	})
	if max(copies(counts{2, 0}), copies(counts{2, 2})) == 1 {
		lineage.KeepsOnly(changes, lineage.FirstStamps)
	}
	return Table{changes, traits}
}

// recounter keeps the counts of each row, in one task.
type recounter struct {
	copies func(counts) int64
	// stamped says that the result only grows, so that its rows have stamps of their own.
	adds, stamped bool
	row           *state.Store
	emit          func(row mem.Pointer, weight int64, stamp *driver.Stamp)
	sorter        sorter
	stamp         driver.Stamp
}

func (r *recounter) apply(values *mem.Slice) error {
	due, kept := *(*[]counts)(mem.Pointer(values)), (*counts)(r.row.State())
	before := *kept
	for _, c := range due {
		kept.Left, kept.Right = kept.Left+c.Left, kept.Right+c.Right
	}
	return r.settle(before, func(before counts) {
		byTime := func(i, j int) int {
			a, b := r.row.StampOf(i), r.row.StampOf(j)
			return compareTimes(&a, &b)
		}
		for _, i := range r.sorter.sort(len(due), byTime) {
			if gained := r.step(&before, due[i]); gained > 0 {
				r.stamp = r.row.StampOf(i)
				r.emit(r.row.Key(), gained, &r.stamp)
			}
		}
	})
}

func (r *recounter) applyMany(rows state.Rows) error {
	kept := (*counts)(r.row.State())
	before := *kept
	byTime := r.row.NewSpool(inTime)
	for row := range rows {
		c := (*counts)(row.Value)
		kept.Left, kept.Right = kept.Left+c.Left, kept.Right+c.Right
		if r.stamped {
			byTime.Add(row)
		}
	}
	defer byTime.Close()
	return r.settle(before, func(before counts) {
		for row := range byTime.All() {
			if gained := r.step(&before, *(*counts)(row.Value)); gained > 0 {
				r.stamp = r.row.StampOfRow(row)
				r.emit(r.row.Key(), gained, &r.stamp)
			}
		}
	})
}

// settle emits the copies that the row has gained or lost since it had some counts. replay gives each new copy the stamp of
// the change that brings it about.
func (r *recounter) settle(before counts, replay func(before counts)) error {
	kept := *(*counts)(r.row.State())
	if kept.Left < 0 || kept.Right < 0 {
		return errImpure
	}
	switch gained := r.copies(kept) - r.copies(before); {
	case gained == 0:
	case !r.stamped:
		r.emit(r.row.Key(), gained, nil)
	case r.adds:
		replay(before)
	default:
		replay(counts{before.Left, kept.Right}) // What is taken away counts first, so that no copy is taken back.
	}
	if kept == (counts{}) {
		r.row.Clear()
	}
	return nil
}

// step adds one of a tick's changes to some counts, and returns the copies that this gains.
func (r *recounter) step(sum *counts, change counts) int64 {
	before := *sum
	*sum = counts{before.Left + change.Left, min(before.Right+change.Right, (*counts)(r.row.State()).Right)}
	return r.copies(*sum) - r.copies(before)
}
