package table

import (
	"cmp"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// Take keeps the first n values that each key of an append-only table gets: those of earlier ticks, and
// within a tick the least by compare, which may be nil, and then those that came first. The result is append-only,
// and only a count is stored for each key.
func Take[K, V any](t Table[sdk.KV[K, V]], n int, compare func(a, b V) int, opts ...sdk.Option) Table[sdk.KV[K, V]] {
	type output = change[sdk.KV[K, V]]
	p := t.Pipeline()
	opts, leave := p.Composite("Take", meaning(opts, "the first %d", n))
	defer leave()
	t.needAppendOnly("the input")
	if n < 1 {
		p.Errorf("this needs to take at least one value; it takes %d", n)
	}
	lineage.ReadStamps(graph.Collection(t.changes))
	values, length := sdk.KeyCoderFor[V](p), t.ticks()
	changes := sdk.KeyedWith(byKey(t), func(*sdk.Context) (sdk.KeyedFn[K, change[V], int64, output], error) {
		var s sorter
		return sdk.KeyedFn[K, change[V], int64, output]{ProcessDue: func(ctx *sdk.Context, key *sdk.Key[K, int64], due []change[V], out *sdk.Emitter[output]) error {
			taken := key.State()
			if *taken == int64(n) {
				return nil
			}
			order := func(i, j int) (sign int) {
				if compare != nil {
					sign = compare(due[i].Row, due[j].Row)
				}
				if sign == 0 {
					sign = length.compareDue(ctx, i, j)
				}
				if sign == 0 {
					sign = values.Compare(&due[i].Row, &due[j].Row)
				}
				return sign
			}
			for _, i := range s.sort(len(due), order) {
				if copies := min(due[i].Weight, int64(n)-*taken); copies > 0 {
					*taken += copies
					emitPairAs(out, key.Key(), due[i].Row, copies, ctx.StampOf(i))
				}
			}
			return nil
		}}, nil
	}, applyOptions(append(opts, sdk.WithOrigins()), t.endless, "a count for every key")...)
	return Table[sdk.KV[K, V]]{changes: changes, key: keyIf[K, V](p, n == 1 || t.HasKey()), appendOnly: true, endless: t.endless}
}

// Earliest keeps the first value of each key of an append-only table, by the time that at gives it and then
// in the order of the source. It is added in the tick that holds that time, so the result is append-only, unlike that of
// [First]. A row that comes after that tick is late only if its key has put out a later one: see [LateRows].
func Earliest[K, V any](t Table[sdk.KV[K, V]], at func(V) time.Time, opts ...sdk.Option) Table[sdk.KV[K, V]] {
	type output = change[sdk.KV[K, V]]
	p := t.Pipeline()
	opts, leave := p.Composite("Earliest", opts)
	defer leave()
	t.needAppendOnly("the input")
	late, opts := takeLateRows[sdk.KV[K, V]](p, opts)
	lineage.ReadStamps(graph.Collection(t.changes))
	when := timetableOf(graph.Collection(t.changes))
	rows := transforms.MapValues(byTime(t, at, when, false), func(c change[timed[V]]) change[V] { return change[V]{c.Row.Value, c.Weight} })
	// The state is saved as that of Take is, with the time of the row in place of a count.
	opts, leaveTake := p.Composite("Take", meaning(opts, "the first 1"))
	defer leaveTake()
	values := sdk.KeyCoderFor[V](p)
	changes := sdk.KeyedWith(rows, func(*sdk.Context) (sdk.KeyedFn[K, change[V], int64, output], error) {
		return sdk.KeyedFn[K, change[V], int64, output]{ProcessDue: func(ctx *sdk.Context, key *sdk.Key[K, int64], due []change[V], out *sdk.Emitter[output]) error {
			taken := key.State()
			if *taken == 0 {
				first := 0
				for i := 1; i < len(due); i++ {
					sign := at(due[i].Row).Compare(at(due[first].Row))
					if sign == 0 {
						sign = cmp.Or(compareOrigins(ctx, i, first), values.Compare(&due[i].Row, &due[first].Row))
					}
					if sign < 0 {
						first = i
					}
				}
				*taken = rememberTime(sdk.TimeOf(at(due[first].Row)))
				emitPairAs(out, key.Key(), due[first].Row, 1, ctx.StampOf(first))
				return nil
			}
			for _, c := range due {
				if t := sdk.TimeOf(at(c.Row)); t < recallTime(*taken) && when.due(t) < ctx.Due() {
					late.add(ctx, output{sdk.KV[K, V]{Key: key.Key(), Value: c.Row}, c.Weight})
				}
			}
			return nil
		}}, nil
	}, applyOptions(append(append(opts, sdk.WithOrigins()), late.options()...), t.endless, "a time for every key")...)
	return Table[sdk.KV[K, V]]{changes: changes, key: keyIf[K, V](p, true), appendOnly: true, endless: t.endless}
}
