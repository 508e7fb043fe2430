package relation

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Versions is a versioned table. Its fields are unexported because table.Versions has them too.
type Versions struct {
	// pairs have a key and a revision, which holds from its Time.
	pairs   graph.Collection
	endless bool
}

// VersionsOf reads each row of an append-only table as a version of its key, which holds from the time of its value.
func VersionsOf(t Table, at Func, opts []graph.Option) Versions {
	t.needAppendOnly("the input of VersionsOf")
	pair := mem.PairOf(t.key(), revisionsOf(t.Pipeline(), t.value()).Go())
	copyParts := copier(t.Row(), pair, copied{"Key", "Key"}, copied{"Value", "Value.Row"})
	rowAt, fromAt := offsetOf(pair, "Value.Row"), offsetOf(pair, "Value.Time")
	return Versions{op.ParDo(t.changes, pair, graph.With(opts, graph.Kind("VersionsOf")), func(*op.Context) (op.DoFn, error) {
		timesOf := at.open()
		return op.DoFn{Process: func(_ *op.Context, in *batch.Batch, out *op.Outlet) error {
			pairs := out.OneEach(in.Len()).Values()
			copyParts(pairs, in.Values())
			times := timesOf(pairs.Field(rowAt))
			for i := range pairs.Len() {
				*(*driver.Time)(mem.Add(pairs.At(i), fromAt)) = timeAt(times, i)
			}
			return nil
		}}, nil
	}), t.traits.Endless}
}

var errNoTime = errors.New("an upsert has no event time to hold from; give the source sdk.EventTime, or use transforms.WithEventTime")

// VersionsFromUpserts reads each table.Upsert as a version that holds from its event time.
func VersionsFromUpserts(in graph.Collection, opts []graph.Option) Versions {
	opts, leave := in.Pipeline().Composite("VersionsFromUpserts", opts)
	defer leave()
	lineage.NeedTimes(in, "VersionsFromUpserts")
	pairs, _ := revise(in)
	checked := op.ParDo(pairs, pairs.Elem(), append(opts, graph.Named("Check")), func(*op.Context) (op.DoFn, error) {
		var kept []int32
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
			kept = kept[:0]
			for i := range in.Len() {
				ctx.Select(i)
				if ctx.Time() != driver.MinTime {
					kept = append(kept, int32(i))
				} else if err := ctx.RejectRow(in, i, errNoTime); err != nil {
					return err
				}
			}
			out.ForwardRows(in, kept)
			return nil
		}}, nil
	})
	return Versions{checked, !in.Bounded()}
}

// TemporalJoin pairs each value of an append-only table with the version that its key had at the value's time.
// The shape has no Right. It takes [On], and lateType is the type of the elements of [op.LateRows].
func TemporalJoin(left Table, at Func, versions Versions, shape Shape, lateType reflect.Type, opts []graph.Option) Table {
	p := left.Pipeline()
	opts, leave := p.Composite(shape.name("TemporalJoin"), withMeaning(opts, "%s", shape.describe()))
	defer leave()
	left.needAppendOnly("the left table of a temporal join")
	shape.needPair(p)
	row, _ := part(versions.pairs.Elem(), "Value.Row")
	shared := temporalJoiner{shape: shape, probes: timedChangesOf(left.value()), revisions: revisionsOf(p, row), when: timetableOf(left.changes, versions.pairs)}
	shared.on, opts = takeOn(left.value(), row, opts)
	shared.late, opts = takeLateChanges(p, lateType, opts)
	// An input is a probe, which is a row that asks for a version, or else a version beside a probe that has no weight.
	input := mem.StructOf(field("Probe", shared.probes.change), field("Version", p.KeyType(shared.revisions.Go()).Go()))
	shared.input, shared.versionAt = mem.LayoutOf(input), offsetOf(input, "Version")
	inputsOf := func(pairs graph.Collection, name, to string) graph.Collection {
		return rearrange(pairs, mem.PairOf(left.key(), input), "MapValues", append(named(name), graph.KeepsKeys{}), copied{"Key", "Key"}, copied{"Value", to})
	}
	both := op.Flatten(inputsOf(byTime(left, at, shared.when, false), "Left", "Value.Probe"), inputsOf(versions.pairs, "Right", "Value.Version"))
	lineage.ReadStamps(versions.pairs)
	history := state.NewMap(p, "versions", timeType, shared.revisions.Go(), nil)
	opts = applyOptions(append(slices.Concat(opts, shared.late.options()), graph.WithOrigins{}), versions.endless, "the current version of every key", history)
	changes := state.Keyed(both, emptyType, shape.Out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		j := shared
		j.ctx, j.key, j.history, j.out = ctx, key, history.Of(ctx), newPairEmitter(ctx.Out(), shape.Out)
		return state.Fn{ProcessDue: j.apply, ProcessMany: j.applyMany, Order: spool.Order{Compare: j.versionsFirst}}, nil
	})
	return Table{changes, Traits{Keyed: left.traits.Keyed, AppendOnly: true, Endless: left.traits.Endless}}
}

// temporalJoiner keeps the versions of each key by time, in one task.
type temporalJoiner struct {
	shape     Shape
	on        func(left, right mem.Pointer) bool
	probes    timedChanges
	revisions revisions
	input     *mem.Layout
	versionAt uintptr
	when      timetable
	late      lateChanges

	ctx     *op.Context
	key     *state.Store
	history *state.Entries
	out     *pairEmitter
	arrived []int
}

func (j *temporalJoiner) apply(values *mem.Slice) error {
	j.take(j.input.View(values), j.completeFrom())
	j.forget()
	return nil
}

func (j *temporalJoiner) applyMany(rows state.Rows) error {
	completeFrom := j.completeFrom()
	err := j.key.InPieces(func(values *mem.Slice) error {
		j.take(j.input.View(values), completeFrom)
		return nil
	}, rows)
	j.forget()
	return err
}

// versionsFirst orders the inputs of a key's tick for applyMany.
func (j *temporalJoiner) versionsFirst(a, b spool.Row) int {
	if x, y := *j.probes.weight.of(a.Value), *j.probes.weight.of(b.Value); x != 0 || y != 0 {
		return cmp.Compare(x, y)
	}
	return j.revisions.compare(a.Field(j.versionAt), b.Field(j.versionAt))
}

// completeFrom returns the time before which a probe may lack its version. Versions are dropped only before one that had
// begun by an earlier tick.
func (j *temporalJoiner) completeFrom() driver.Time {
	if oldest := (*revision)(j.history.First().Value); oldest != nil && j.when.due(oldest.Time) < j.ctx.Due() {
		return oldest.Time
	}
	return driver.MinTime
}

// take adds the versions among some inputs, and then answers the probes.
func (j *temporalJoiner) take(due mem.View, completeFrom driver.Time) {
	j.addVersions(due)
	for i := range due.Len() {
		if probe := due.At(i); *j.probes.weight.of(probe) != 0 {
			j.answer(probe, j.key.StampOf(i), completeFrom)
		}
	}
}

// forget drops the versions that no probe to come can need.
func (j *temporalJoiner) forget() {
	if current := j.versionAtTime(j.ctx.Due().Add(-j.when.lag)); current != nil {
		from := current.Time
		for oldest := j.history.First(); *(*driver.Time)(oldest.Key) < from; oldest = j.history.First() {
			j.history.Delete(oldest.Key)
		}
	}
}

func (j *temporalJoiner) addVersions(due mem.View) {
	j.arrived = j.arrived[:0]
	for i := range due.Len() {
		if *j.probes.weight.of(due.At(i)) == 0 {
			j.arrived = append(j.arrived, i)
		}
	}
	versions := due.Field(j.versionAt)
	slices.SortFunc(j.arrived, func(a, b int) int { return j.revisions.compare(j.key.Row(versions, a), j.key.Row(versions, b)) })
	for _, i := range j.arrived {
		next := (*revision)(versions.At(i))
		// A change log dates a delete by the row that it removes, so that is nearly always old.
		if !next.Deleted && j.when.due(next.Time) < j.ctx.Due() {
			j.late.judge.Missed(j.ctx, 1)
		}
		if rival := (*revision)(j.history.Get(mem.Pointer(&next.Time))); rival == nil || next.compare(rival.version) >= 0 {
			j.revisions.Canonicalize(versions.At(i))
			j.revisions.Layout().Copy(j.history.Put(mem.Pointer(&next.Time)), versions.At(i))
		}
	}
}

// versionAtTime returns the version that holds at t, or nil.
func (j *temporalJoiner) versionAtTime(t driver.Time) *revision {
	t++
	return (*revision)(j.history.Before(mem.Pointer(&t)).Value)
}

// answer emits the result of a probe, if it has one.
func (j *temporalJoiner) answer(probe mem.Pointer, stamp driver.Stamp, completeFrom driver.Time) {
	t, value, weight := timeOf(probe), j.probes.value(probe), *j.probes.weight.of(probe)
	version := j.versionAtTime(t)
	matches := version != nil && !version.Deleted && (j.on == nil || j.on(value, j.revisions.row(version)))
	if t < completeFrom {
		j.probes.reportLate(j.ctx, j.late, j.key.Key(), probe, matches || j.shape.Left != nil)
	}
	switch {
	case matches:
		j.shape.Pair(j.out.push(j.key.Key(), weight), value, j.revisions.row(version))
	case j.shape.Left != nil:
		j.shape.Left(j.out.push(j.key.Key(), weight), value)
	default:
		return
	}
	j.out.out.Stamp(&stamp)
}
