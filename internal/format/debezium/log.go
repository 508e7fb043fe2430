package debezium

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
)

// Change is what an event does to one row, or a truncation.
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

// turn orders the changes that wait for the end of their tick.
type turn struct {
	Tick              sdk.Time
	Version, Sequence int64
	Time              sdk.Time
	Origin            sdk.Origin
	Serial            int64
}

func compareTurns(a, b turn) int {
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

// closeRun moves the latest changes among those that wait.
func (s *logState[K, T]) closeRun(runs *sdk.Entries[turn, []held[K, T]]) {
	if len(s.Run) > 0 {
		runs.Put(s.Run[0].Turn, slices.Clone(s.Run))
		s.Run = s.Run[:0]
	}
}

// pass is one call of a table's step, at the end of a tick.
type pass[K, T any] struct {
	*logState[K, T]
	ctx *sdk.Context
	key *sdk.Key[sdk.Slot, logState[K, T]]
	out *sdk.Emitter[Change[K, T]]
	// tick is 0 for bounded input, which is all in the tick before time.
	tick time.Duration
	now  sdk.Time
	// turn is that of the current change.
	turn turn
	// runs has the changes that wait, by the turn of each run's first.
	runs *sdk.Entries[turn, []held[K, T]]
}

// eachDue merges the runs, and takes out the changes whose tick has ended.
func (p *pass[K, T]) eachDue(apply func(*Change[K, T])) {
	p.closeRun(p.runs)
	for {
		first, run, ok := p.runs.First()
		if !ok || first.Tick > p.now {
			return
		}
		p.runs.Delete(first)
		next, _, more := p.runs.First()
		for ; len(run) > 0 && run[0].Turn.Tick <= p.now && (!more || compareTurns(run[0].Turn, next) < 0); run = run[1:] {
			p.turn = run[0].Turn
			apply(&run[0].Change)
		}
		if len(run) > 0 {
			p.runs.Put(run[0].Turn, run)
		}
	}
}

// keep returns a row for the state. That of bounded input is gone before a copy would save any memory.
func (p *pass[K, T]) keep(values *coder.Coder[T], row *T) T {
	if p.tick == 0 {
		return *row
	}
	return values.Canonical(row)
}

// endOfTick returns the last millisecond of the tick that holds t.
func endOfTick(t sdk.Time, tick time.Duration) sdk.Time {
	if tick == 0 || t <= sdk.MinTime {
		return sdk.MinTime
	}
	return min(t.Truncate(tick).Add(tick)-1, sdk.MaxTime)
}

// wakeAfter sets a timer for the tick that is d from now, and returns its time.
func (p *pass[K, T]) wakeAfter(d time.Duration) sdk.Time {
	at := endOfTick(p.now.Add(d), p.tick)
	if at > p.now {
		p.key.SetTimer(int64(at), at)
	}
	return at
}

// emit puts out a change with the event time and origin of the current one.
func (p *pass[K, T]) emit(c Change[K, T]) {
	p.out.EmitStamped(c, sdk.Stamp{Time: p.turn.Time, Due: max(p.ctx.Due(), p.turn.Time), Window: sdk.GlobalWindow(), Origin: p.turn.Origin})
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
	type key = sdk.Key[sdk.Slot, logState[K, T]]
	var tick time.Duration
	if !in.Bounded() {
		tick = in.Pipeline().Tick()
		lineage.NeedTicks(graph.Collection(in))
	}
	together := sdk.ParDo(graph.Unwindowed(in), func(ctx *sdk.Context, c Change[K, T], out *sdk.Emitter[sdk.KV[sdk.Slot, Change[K, T]]]) error {
		stamp := ctx.Stamp()
		if c.Op == Truncate && stamp.Time == sdk.MinTime {
			stamp.Time = stamp.Due // It has no row to take a time from.
		}
		stamp = sdk.Stamp{Time: stamp.Time, Due: endOfTick(stamp.Due, tick), Window: sdk.GlobalWindow(), Origin: stamp.Origin}
		out.EmitStamped(sdk.KV[sdk.Slot, Change[K, T]]{Value: c}, stamp)
		return nil
	}, sdk.Named("Together"))
	waiting := sdk.NewSortedMapFunc[turn, []held[K, T]](in.Pipeline(), "waiting", compareTurns)
	hold := func(ctx *sdk.Context, k *key, c Change[K, T], _ *sdk.Emitter[Change[K, T]]) error {
		stamp, state := ctx.Stamp(), k.State()
		if state.Serial++; state.Serial == 1 {
			state.Midway = lineage.Midway(ctx)
		}
		if c.Op == Truncate && state.Midway {
			return reject(ctx, c, errMidway)
		}
		order := c.Place.Version
		if byLog && c.Place.Snapshot && c.Place.Log != 0 {
			order = math.MinInt64
		} else if byLog && c.Place.Log != 0 {
			order = c.Place.Log
		}
		at := turn{stamp.Due, order, c.Place.Sequence, stamp.Time, stamp.Origin, state.Serial}
		if n := len(state.Run); n == maxRun || n > 0 && compareTurns(at, state.Run[n-1].Turn) < 0 {
			state.closeRun(waiting.Of(ctx))
		}
		state.Run = append(state.Run, held[K, T]{at, c})
		if _, set := k.Timer(int64(stamp.Due)); !set {
			k.SetTimer(int64(stamp.Due), stamp.Due)
		}
		return nil
	}
	release := func(ctx *sdk.Context, k *key, timer sdk.Timer, out *sdk.Emitter[Change[K, T]]) error {
		p := &pass[K, T]{logState: k.State(), ctx: ctx, key: k, out: out, tick: tick, now: timer.At, runs: waiting.Of(ctx)}
		return apply(p)
	}
	return sdk.Keyed(together, hold, release, append(slices.Clip(opts), waiting, sdk.WithOrigins(), lineage.StartsEmpty(), sdk.Named("Log"))...)
}
