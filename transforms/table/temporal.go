package table

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// Versions is a versioned table: for each key, the values that it has had and the time from which each held.
type Versions[K, V any] struct {
	revisions sdk.PCollection[sdk.KV[K, revision[V]]]
	endless   bool
}

// VersionsOf reads each row of an append-only table as a version of its key, which holds from the time that
// at gives it. Of two with the same time, the later to come holds.
func VersionsOf[K, V any](t Table[sdk.KV[K, V]], at func(V) time.Time, opts ...sdk.Option) Versions[K, V] {
	t.needAppendOnly("the input of VersionsOf")
	return Versions[K, V]{transforms.Map(t.changes, func(c change[sdk.KV[K, V]]) sdk.KV[K, revision[V]] {
		return sdk.KV[K, revision[V]]{Key: c.Row.Key, Value: revision[V]{Time: sdk.TimeOf(at(c.Row.Value)), Row: c.Row.Value}}
	}, withKind(opts, "VersionsOf")...), t.endless}
}

// VersionsFromUpserts reads each upsert as a version that holds from its event time. From that of a delete
// on, the key has no value. Of two with the same time, [Upsert.Version] says which holds, and then the order of the source.
func VersionsFromUpserts[K, V any](in sdk.PCollection[Upsert[K, V]], opts ...sdk.Option) Versions[K, V] {
	opts, leave := in.Pipeline().Composite("VersionsFromUpserts", opts)
	defer leave()
	lineage.NeedTimes(graph.Collection(in), "VersionsFromUpserts")
	return Versions[K, V]{transforms.TryMap(revisions(in), func(r sdk.KV[K, revision[V]]) (sdk.KV[K, revision[V]], error) {
		if r.Value.Time == sdk.MinTime {
			return r, errors.New("an upsert has no event time to hold from; give the source sdk.EventTime, or use transforms.WithEventTime")
		}
		return r, nil
	}, append(opts, sdk.Named("Check"))...), !in.Bounded()}
}

// TemporalJoin pairs each value of an append-only table with the version that its key had at the value's
// time, in the tick that holds that time. The result is append-only, so a version that comes after that tick
// serves only later rows, and counts in sdk.MetricExpiredWindows. It also takes [On].
//
// Whenever a key has a row or a version, those before its current version are dropped. A left row that comes after its
// tick gets its version if that is still kept, and is otherwise late: see [LateRows].
func TemporalJoin[K, L, R any](left Table[sdk.KV[K, L]], at func(L) time.Time, versions Versions[K, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, R]]] {
	return joinAsOf("TemporalJoin", left, at, versions, opts, JoinShape[L, R, transforms.Joined[L, R]]{Pair: joined[L, R]})
}

// LeftTemporalJoin is [TemporalJoin] that also adds each left value that has no partner. It does so with one
// whose version may have been dropped too, and counts that in sdk.MetricExpiredWindows.
func LeftTemporalJoin[K, L, R any](left Table[sdk.KV[K, L]], at func(L) time.Time, versions Versions[K, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, transforms.Optional[R]]]] {
	return joinAsOf("LeftTemporalJoin", left, at, versions, opts, leftOuter[L, R]())
}

// TemporalJoinInto is either of the temporal joins, with rows of the caller's making. The shape has no Right.
func TemporalJoinInto[K, L, R, Out any](left Table[sdk.KV[K, L]], at func(L) time.Time, versions Versions[K, R], shape JoinShape[L, R, Out], opts ...sdk.Option) Table[sdk.KV[K, Out]] {
	return joinAsOf(shape.sides()+"TemporalJoin", left, at, versions, opts, shape)
}

// asOf is a row that asks for a version or, if that has no weight, a version.
type asOf[L, R any] struct {
	Probe   change[timed[L]]
	Version revision[R]
}

func joinAsOf[K, L, R, Out any](kind string, left Table[sdk.KV[K, L]], at func(L) time.Time, versions Versions[K, R], opts []sdk.Option, shape JoinShape[L, R, Out]) Table[sdk.KV[K, Out]] {
	type output = change[sdk.KV[K, Out]]
	p := left.Pipeline()
	opts, leave := p.Composite(kind, meaning(opts, "%s", shape.describe()))
	defer leave()
	left.needAppendOnly("the left table of a temporal join")
	if shape.needPair(p, true); shape.Right != nil {
		p.Errorf("a temporal join cannot show the versions that have no partner")
	}
	on, opts := sdk.TakeOption[condition[L, R]](opts, nil)
	late, opts := takeLateRows[sdk.KV[K, L]](p, opts)
	when := timetableOf(graph.Collection(left.changes), graph.Collection(versions.revisions))
	both := sdk.Flatten(
		transforms.MapValues(byTime(left, at, when, false), func(c change[timed[L]]) asOf[L, R] { return asOf[L, R]{Probe: c} }, sdk.Named("Left")),
		transforms.MapValues(versions.revisions, func(r revision[R]) asOf[L, R] { return asOf[L, R]{Version: r} }, sdk.Named("Right")))
	lineage.ReadStamps(graph.Collection(versions.revisions))
	history, order := sdk.NewSortedMap[sdk.Time, revision[R]](p, "versions"), sdk.KeyCoderFor[revision[R]](p)
	changes := sdk.KeyedWith(both, func(*sdk.Context) (sdk.KeyedFn[K, asOf[L, R], struct{}, output], error) {
		var arrived []int
		return sdk.KeyedFn[K, asOf[L, R], struct{}, output]{ProcessDue: func(ctx *sdk.Context, key *sdk.Key[K, struct{}], due []asOf[L, R], out *sdk.Emitter[output]) error {
			known := history.Of(ctx)
			oldest, _, mayLack := known.First()
			arrived = arrived[:0]
			for i := range due {
				if due[i].Probe.Weight == 0 {
					arrived = append(arrived, i)
				}
			}
			slices.SortFunc(arrived, func(i, j int) int { return compareRevisions(ctx, order, &due[i].Version, &due[j].Version, i, j) })
			for _, i := range arrived {
				version := &due[i].Version
				// A change log dates a delete by the row that it removes, so that is nearly always old.
				if !version.Deleted && when.due(version.Time) < ctx.Due() {
					late.judge.Missed(ctx, 1)
				}
				if rival, taken := known.Get(version.Time); !taken || cmp.Or(cmp.Compare(version.Version, rival.Version), cmp.Compare(version.Sequence, rival.Sequence)) >= 0 {
					known.Put(version.Time, order.Canonical(version))
				}
			}
			for i := range due {
				probe := due[i].Probe
				if probe.Weight == 0 {
					continue
				}
				version, ok := versionAt(known, probe.Row.Time)
				matches := ok && !version.Deleted && (on == nil || on(probe.Row.Value, version.Row))
				// Versions are dropped only before one that had begun by an earlier tick.
				if mayLack && probe.Row.Time < oldest && when.due(oldest) < ctx.Due() {
					reportLate(ctx, late, key.Key(), probe, matches || shape.Left != nil)
				}
				if matches {
					emitPairAs(out, key.Key(), shape.Pair(probe.Row.Value, version.Row), probe.Weight, ctx.StampOf(i))
				} else if shape.Left != nil {
					emitPairAs(out, key.Key(), shape.Left(probe.Row.Value), probe.Weight, ctx.StampOf(i))
				}
			}
			if current, ok := versionAt(known, ctx.Due().Add(-when.lag)); ok {
				for t := range known.Before(current.Time) {
					known.Delete(t)
				}
			}
			return nil
		}}, nil
	}, applyOptions(append(append(opts, sdk.WithOrigins()), late.options()...), versions.endless, "the current version of every key", history)...)
	return Table[sdk.KV[K, Out]]{changes: changes, key: keyIf[K, Out](p, left.HasKey()), appendOnly: true, endless: left.endless}
}

func versionAt[R any](known *sdk.Entries[sdk.Time, revision[R]], t sdk.Time) (revision[R], bool) {
	for _, version := range known.Before(t + 1) {
		return version, true
	}
	return revision[R]{}, false
}
