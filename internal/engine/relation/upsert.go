package relation

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// revision starts the type that [revisions] describes, an upsert without its key. The row may lie in this struct's
// padding, so it is assigned only field by field. The order of the fields decides between two that nothing else tells apart.
type revision struct {
	version
	Time    driver.Time
	Deleted bool
}

// version orders the upserts of a key.
type version struct{ Version, Sequence int64 }

func (v version) compare(other version) int {
	return cmp.Or(cmp.Compare(v.Version, other.Version), cmp.Compare(v.Sequence, other.Sequence))
}

// revisions describes the revisions of rows of one type.
type revisions struct {
	*codec.Type
	rowAt uintptr
}

func revisionsOf(p *graph.Pipeline, row reflect.Type) revisions {
	typ := mem.StructOf(field("Version", int64Type), field("Sequence", int64Type), field("Time", timeType), field("Deleted", boolType), field("Row", row))
	return revisions{p.Type(typ), offsetOf(typ, "Row")}
}

func (r revisions) row(of *revision) mem.Pointer { return mem.Add(mem.Pointer(of), r.rowAt) }

// compare says which of two revisions that are due for a key is the later.
func (r revisions) compare(x, y spool.Row) int {
	a, b := (*revision)(x.Value), (*revision)(y.Value)
	sign := cmp.Or(a.compare(b.version), cmp.Compare(a.Time, b.Time))
	if sign == 0 {
		sign = x.Origin().Compare(y.Origin())
	}
	if sign == 0 {
		sign = r.Compare(x.Value, y.Value)
	}
	return sign
}

// revise turns a stream of table.Upsert into pairs of a key and a revision.
func revise(in graph.Collection) (graph.Collection, revisions) {
	key, _ := part(in.Elem(), "Key")
	row, _ := part(in.Elem(), "Row")
	r, rows := revisionsOf(in.Pipeline(), row), mem.LayoutOf(row)
	pair := mem.PairOf(key, r.Go())
	copyParts := copier(in.Elem(), pair, copied{"Key", "Key"}, copied{"Row", "Value.Row"})
	revisionAt, versionAt := offsetOf(pair, "Value"), offsetOf(in.Elem(), "Version")
	return inTicks(in, pair, 0, []graph.Option{graph.Kind("ByKey")}, func(made mem.View, in *batch.Batch) error {
		upserts := in.Values()
		copyParts(made, upserts)
		for i := range made.Len() {
			upsert, next := upserts.At(i), (*revision)(mem.Add(made.At(i), revisionAt))
			next.version, next.Time = *(*version)(mem.Add(upsert, versionAt)), in.Stamps().TimesAt(i).Event
			switch o := *(*Op)(upsert); o {
			case Insert, Update:
			case Delete:
				next.Deleted = true
				rows.Clear(r.row(next))
			default:
				return fmt.Errorf("an upsert has the unknown operation %v", o)
			}
		}
		return nil
	}), r
}

// latest starts the state of a key of an upsert stream, and the row follows as in a [revision]. It outlives the row,
// so that an older version cannot bring that back.
type latest struct {
	version
	Seen, Live bool
}

// FromUpserts returns the table that has the latest row of each key, in a stream of table.Upsert.
func FromUpserts(in graph.Collection, out reflect.Type, opts []graph.Option) Table {
	p := in.Pipeline()
	opts, leave := p.Composite("FromUpserts", opts)
	defer leave()
	row, _ := part(in.Elem(), "Row")
	typ := mem.StructOf(field("Version", int64Type), field("Sequence", int64Type), field("Seen", boolType), field("Live", boolType), field("Row", row))
	shared := upserter{onlyRow: onlyRow{rows: p.KeyType(row), rowAt: offsetOf(typ, "Row")}}
	shared.updating, opts = takeUpdating(in, opts)
	shared.batcher, shared.batched = lineage.Batched(in)
	if !in.Bounded() {
		lineage.NeedTicks(in)
	}
	in, shared.revisions = revise(in)
	shared.keys = in.Pair().Key
	opts = applyOptions(append(opts, graph.WithOrigins{}), shared.endless, "every key, deleted ones too; see table.Retention")
	changes := state.Keyed(in, typ, out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		u := shared
		u.ctx, u.key, u.out = ctx, key, newPairEmitter(ctx.Out(), out)
		newestFirst := spool.Order{Compare: func(a, b spool.Row) int { return u.revisions.compare(b, a) }}
		return state.Fn{ProcessDue: u.apply, ProcessMany: u.applyMany, Order: newestFirst, OnTimer: u.expire}, nil
	})
	return Table{changes, Traits{Keyed: true, Endless: shared.endless}}
}

// upserter applies the revisions of each key, in one task.
type upserter struct {
	*updating
	onlyRow
	revisions revisions
	keys      *codec.Type
	// batched says that the upserts have lost their order, in the step that batcher names.
	batched bool
	batcher string
	ctx     *op.Context
}

func (u *upserter) apply(values *mem.Slice) error {
	due, kept := u.revisions.Layout().View(values), (*latest)(u.key.State())
	at, onlyDeletes := 0, true
	for i := range due.Len() {
		onlyDeletes = onlyDeletes && (*revision)(due.At(i)).Deleted
		if i > 0 && u.revisions.compare(u.key.Row(due, i), u.key.Row(due, at)) > 0 {
			at = i
		}
	}
	newest := (*revision)(due.At(at))
	if onlyDeletes && !kept.Seen {
		u.reportUnmatched(u.ctx, u.keys.Go(), u.key.Key())
	}
	if kept.Seen && newest.compare(kept.version) < 0 {
		return nil
	}
	if u.batched && u.hasRival(newest, due) {
		// A returned error could become a dead letter, and leave the key with either row.
		fault.Fail(fmt.Errorf("the key %s has two rows in one tick, and their order was lost in the batches of %s; use transforms.MapAsync "+
			"on single elements, or give each upsert a Version, such as its row's time (in SQL, keep the last row by that column with "+
			"ROW_NUMBER), or, if either row will do, give the batches the option transforms.MixTimes", batch.Format(u.keys, u.key.Key()), u.batcher))
	}
	kept.version, kept.Seen = newest.version, true
	if newest.Deleted {
		u.replace(&kept.Live, nil, nil)
	} else {
		stamp := u.key.StampOf(at)
		u.replace(&kept.Live, u.revisions.row(newest), &stamp)
	}
	u.renew(u.ctx, u.key)
	return nil
}

// applyMany gives apply the revisions that can matter: the newest, a rival of that, and one that is no delete.
func (u *upserter) applyMany(rows state.Rows) error {
	var few []spool.Row
	rivalled, inserted := false, false
	for row := range rows {
		rival := len(few) > 0 && !rivalled && u.batched && u.hasRival((*revision)(few[0].Value), mem.One(row.Value))
		insert := !inserted && !(*revision)(row.Value).Deleted
		if len(few) == 0 || rival || insert {
			few, rivalled, inserted = append(few, row), rivalled || rival, inserted || insert
		}
	}
	return u.key.Together(u.apply, few...)
}

// hasRival reports whether another of a tick's revisions has the version of newest, and says something else.
func (u *upserter) hasRival(newest *revision, due mem.View) bool {
	for i := range due.Len() {
		r := (*revision)(due.At(i))
		if r.version == newest.version && (r.Deleted != newest.Deleted || !u.rows.Equal(u.revisions.row(r), u.revisions.row(newest))) {
			return true
		}
	}
	return false
}

func (u *upserter) expire(state.Timer) error {
	if !u.ctx.Draining() {
		u.replace(&(*latest)(u.key.State()).Live, nil, nil)
		u.key.Clear()
	}
	return nil
}

// onlyRow changes the one row that a key may have, which is at an offset in its state.
type onlyRow struct {
	rows  *codec.Type
	rowAt uintptr
	key   *state.Store
	out   *pairEmitter
}

func (o *onlyRow) row() mem.Pointer { return mem.Add(o.key.State(), o.rowAt) }

// replace sets the row to next, or to none if that is nil, and emits the difference. live says whether there is a row.
func (o *onlyRow) replace(live *bool, next mem.Pointer, stamp *driver.Stamp) {
	row := o.row()
	if *live {
		if next != nil && o.rows.Equal(row, next) {
			return
		}
		o.out.Emit(o.key.Key(), row, -1, nil)
	}
	*live = next != nil
	if next == nil {
		o.rows.Layout().Clear(row)
		return
	}
	o.rows.Layout().Copy(row, next)
	o.rows.Canonicalize(row)
	o.out.Emit(o.key.Key(), row, 1, stamp)
}

// CheckKey returns a table of pairs with its key declared to be unique. The run fails if a key has two rows at the end of a tick.
func CheckKey(t Table, opts []graph.Option) Table {
	p, in, out := t.Pipeline(), t.byKey(), t.changes.Elem()
	typ := mem.StructOf(field("Live", boolType), field("Row", t.value()))
	pair, rows := in.Pair(), p.KeyType(t.value())
	layout, weight := pair.Value.Layout(), weightIn(pair.Value.Go())
	opts = applyOptions(opts, t.traits.Endless, "every row; see table.Retain")
	t.changes = state.Keyed(in, typ, out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		only, compare := &onlyRow{rows, offsetOf(typ, "Row"), key, newPairEmitter(ctx.Out(), out)}, rows.Compare
		var due []Change
		return state.Fn{ProcessDue: func(values *mem.Slice) error {
			live, count, stamp := (*bool)(key.State()), int64(0), ctx.Stamp()
			var next mem.Pointer
			if *live {
				count, next = 1, only.row()
			}
			if values.Len() == 1 {
				stamp = key.StampOf(0)
			}
			due = net(weight.refer(due[:0], layout.View(values)), compare)
			for _, c := range due {
				count += c.Weight
				if c.Weight > 0 {
					next = c.Row
				}
			}
			switch {
			case count > 1:
				return fmt.Errorf("the key %s is not unique: it has %d rows, one of them %s", batch.Format(pair.Key, key.Key()), count, batch.Format(rows, next))
			case count < 0:
				return errImpure
			case count == 0:
				only.replace(live, nil, nil)
				key.Clear()
			default:
				only.replace(live, next, &stamp)
			}
			return nil
		}}, nil
	})
	return t.WithKey(true)
}
