package debezium

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk"
)

// Change is what an event does to one row, or a truncation. Op stays its first field, where code without type parameters reads it.
type Change[K, T any] struct {
	Op  Op
	Key K
	Row T
	// Unchanged are the columns that keep their old values.
	Unchanged []string
	Place     Place
	// Move, unless it is 0, is the same for the delete and the insert by which a row changes its key.
	Move int64
}

// Reject is [sdk.Reject] for a change, whose dead letter is to be in the reader's own terms.
type Reject[K, T any] func(ctx *sdk.Context, c Change[K, T], cause error) error

// MoveOf returns the [Change.Move] of an event's changes. Postgres's connector sends a change of key as a delete and a
// create at one position, so any delete of Postgres may be half of one.
func MoveOf(e *Event, unchanged []string) int64 {
	if e.Op == "u" && e.Source.LSN == 0 && len(unchanged) > 0 {
		return -1 - rand.Int64N(1<<62)
	}
	return e.Source.LSN
}

// turn is the sort key of a change that waits for the end of its tick.
type turn struct {
	Tick              sdk.Time
	Version, Sequence int64
	Time              sdk.Time
	Origin            sdk.Origin
	Serial            int64
}

func compareTurns(a, b *turn) int {
	switch {
	case a.Tick != b.Tick:
		return cmp.Compare(a.Tick, b.Tick)
	case a.Version != b.Version:
		return cmp.Compare(a.Version, b.Version)
	case a.Sequence != b.Sequence:
		return cmp.Compare(a.Sequence, b.Sequence)
	}
	return cmp.Or(cmp.Compare(a.Time, b.Time), a.Origin.Compare(b.Origin), cmp.Compare(a.Serial, b.Serial))
}

// turnOf returns the turn of a change. With byLog, its position in the log counts, and a snapshot comes before the log.
func turnOf(at *Place, byLog bool, stamp sdk.Stamp, serial int64) turn {
	version := at.Version
	if byLog && at.Log != 0 {
		version = at.Log
		if at.Snapshot {
			version = math.MinInt64
		}
	}
	return turn{stamp.Due, version, at.Sequence, stamp.Time, stamp.Origin, serial}
}

// held is a change that waits for the end of its tick.
type held[K, T any] struct {
	Turn   turn
	Change Change[K, T]
}

// maxRun is how many changes wait as one entry of a sorted map. They mostly come in order, and an entry for each would cost more than reading them.
const maxRun = 64

// logState is what a table's step keeps beside its sorted maps.
type logState[K, T any] struct {
	Serial int64
	// Run has the latest changes, as far back as they are in order.
	Run []held[K, T]
	// Midway says that the table may have rows from before the step's first change.
	Midway bool
	// Truncations has the latest of each source table.
	Truncations []held[K, T]
	// Floor is the greatest version that a truncation has given a delete.
	Floor version
}

// pass is one task of a table's step. It applies the changes of a tick when that has ended.
type pass[K, T any] struct {
	*logState[K, T]
	ctx   *op.Context
	key   *state.Store
	ticks relation.Ticks
	// now is the end of the current tick, and turn that of the current change.
	now  sdk.Time
	turn turn
	// runs has the changes that wait, in slices of held changes that are in order, by the turn of the first.
	runs *state.Entries
}

// closeRun moves the latest changes among those that wait.
func (p *pass[K, T]) closeRun() {
	if len(p.Run) > 0 {
		*(*[]held[K, T])(p.runs.Put(mem.Pointer(&p.Run[0].Turn))) = append([]held[K, T](nil), p.Run...)
		p.Run = p.Run[:0]
	}
}

// eachDue merges the runs, and takes out the changes whose tick has ended.
func (p *pass[K, T]) eachDue(apply func(*Change[K, T])) {
	p.closeRun()
	for first := p.runs.First(); first.Key != nil && (*turn)(first.Key).Tick <= p.now; first = p.runs.First() {
		run := *(*[]held[K, T])(first.Value)
		p.runs.Delete(first.Key)
		// The run is taken as far as the next one's first change, or else to the end of the tick.
		next := turn{Tick: p.now + 1, Version: math.MinInt64, Sequence: math.MinInt64, Time: math.MinInt64}
		if second := (*turn)(p.runs.First().Key); second != nil && second.Tick <= p.now {
			next = *second
		}
		for ; len(run) > 0 && compareTurns(&run[0].Turn, &next) < 0; run = run[1:] {
			p.turn = run[0].Turn
			apply(&run[0].Change)
		}
		if len(run) > 0 {
			*(*[]held[K, T])(p.runs.Put(mem.Pointer(&run[0].Turn))) = run
		}
	}
}

// keep returns a row for the state. That of bounded input is gone before a copy would save any memory.
func (p *pass[K, T]) keep(values *codec.Type, row T) T {
	if p.ticks != 0 {
		values.Canonicalize(mem.Hide(mem.Pointer(&row)))
	}
	return row
}

// wakeAfter sets a timer for the tick that is d from now, and returns its time.
func (p *pass[K, T]) wakeAfter(d time.Duration) sdk.Time {
	at := p.ticks.Last(p.now.Add(d))
	if at > p.now {
		p.key.SetTimer(int64(at), at)
	}
	return at
}

// emit puts out a change with the event time and origin of the current one.
func (p *pass[K, T]) emit(c Change[K, T]) {
	out := p.ctx.Out()
	*(*Change[K, T])(out.Push()) = c
	out.Stamp(&sdk.Stamp{Time: p.turn.Time, Due: max(p.ctx.Due(), p.turn.Time), Window: sdk.GlobalWindow(), Origin: p.turn.Origin})
}

// truncatedBy returns the truncation that is known to follow a place, or nil.
func (p *pass[K, T]) truncatedBy(at *Place) *held[K, T] {
	for i := range p.Truncations {
		if t := &p.Truncations[i]; at.sameTable(&t.Change.Place) && at.compare(&t.Change.Place) < 0 {
			return t
		}
	}
	return nil
}

// noteTruncation reports false if a later one has been applied.
func (p *pass[K, T]) noteTruncation(c *Change[K, T]) bool {
	if p.truncatedBy(&c.Place) != nil {
		return false
	}
	p.Truncations = slices.DeleteFunc(p.Truncations, func(t held[K, T]) bool { return t.Change.Place.Table == c.Place.Table })
	p.Truncations = append(p.Truncations, held[K, T]{p.turn, *c})
	return true
}

var errMidway = errors.New("the source's table has been truncated or read anew, and the rows to delete are not all known, because this step was " +
	"added to a job that was under way, as by an upgrade of Penstock; start the job without its checkpoint, and read the events from a snapshot or this TRUNCATE on")

// follow adds the step that calls apply at the end of each tick. The tick's changes are in the order of their source or, with byLog,
// of the log. One task has all of a table, because a truncation concerns every key, and a row takes its large values from one key to the next.
func follow[K, T any](in sdk.PCollection[Change[K, T]], byLog bool, reject Reject[K, T], apply func(*pass[K, T]) error, opts []sdk.Option) sdk.PCollection[Change[K, T]] {
	changes := graph.Collection(in)
	ticks, waiting := relation.TicksOf(changes), newRuns(changes.Pipeline(), reflect.TypeFor[[]held[K, T]]())
	opts = graph.With(opts, waiting, graph.WithOrigins{}, lineage.StartsEmpty(), graph.Named("Log"))
	return sdk.PCollection[Change[K, T]](state.Keyed(together(changes), reflect.TypeFor[logState[K, T]](), changes.Elem(), opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		p := &pass[K, T]{ctx: ctx, key: key, ticks: ticks, runs: waiting.Of(ctx)}
		hold := func(change mem.Pointer) error {
			c := (*Change[K, T])(change)
			p.logState = (*logState[K, T])(key.State())
			p.Serial++
			if p.Serial == 1 {
				p.Midway = lineage.Midway(ctx)
			}
			if c.Op == Truncate && p.Midway {
				return reject((*sdk.Context)(ctx), *c, errMidway)
			}
			at := turnOf(&c.Place, byLog, ctx.Stamp(), p.Serial)
			if n := len(p.Run); n == maxRun || n > 0 && compareTurns(&at, &p.Run[n-1].Turn) < 0 {
				p.closeRun()
			}
			p.Run = append(p.Run, held[K, T]{at, *c})
			key.SetTimerBy(int64(at.Tick), at.Tick)
			return nil
		}
		release := func(timer state.Timer) error {
			p.logState, p.now = (*logState[K, T])(key.State()), timer.At
			return apply(p)
		}
		return state.Fn{Process: hold, OnTimer: release}, nil
	}))
}

// newRuns returns the sorted map of the changes that wait, whose values have the type run.
func newRuns(p *graph.Pipeline, run reflect.Type) *state.Map {
	return state.NewMap(p, "waiting", reflect.TypeFor[turn](), run, func(a, b mem.Pointer) int { return compareTurns((*turn)(a), (*turn)(b)) })
}

// together gives all changes one key, and makes each due at the end of its tick.
func together(in graph.Collection) graph.Collection {
	if !in.Bounded() {
		lineage.NeedTicks(in)
	}
	ticks, layout, pair := relation.TicksOf(in), in.Type().Layout(), mem.PairOf(reflect.TypeFor[sdk.Slot](), in.Elem())
	changeAt := pair.Field(1).Offset
	return op.EachBatch(in.Unwindowed(), pair, []graph.Option{graph.Named("Together")}, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		for i := range in.Len() {
			ctx.Select(i)
			change, own := in.Values().At(i), ctx.Stamp()
			if *(*Op)(change) == Truncate && own.Time == sdk.MinTime {
				own.Time = own.Due // A truncation has no row to take a time from.
			}
			layout.Copy(mem.Add(out.Push(), changeAt), change)
			out.Stamp(&sdk.Stamp{Time: own.Time, Due: ticks.Last(own.Due), Window: sdk.GlobalWindow(), Origin: own.Origin})
		}
		return nil
	})
}
