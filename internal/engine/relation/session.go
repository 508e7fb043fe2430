package relation

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// lastClosed is the state of a key: its last closed session. It is kept while a row could still overlap that.
type lastClosed struct {
	Known bool
	End   driver.Time
}

// sessioner keeps the sessions of keys, in one task. Their accumulators stay whole, so that they can merge.
type sessioner struct {
	*closing
	*accumulator
	ctx  *op.Context
	key  *state.Store
	out  windowEmitter
	late lateChanges
	rule graph.Windowing
	gap  driver.Time
	// sessions has the end and the group of each open session.
	sessions agg.OpenWindows
	// instants has the group of each millisecond, to split a session by. It is nil if no row can leave.
	instants *state.Entries

	// inputs is the layout of the step's values. A straggler is at stragglerAt in one, and has its weight at stragglerWeight.
	inputs          *mem.Layout
	stragglerAt     uintptr
	stragglerWeight weightAt
	// shown gathers what the current key's tick does to its results, as changes of a window and a result.
	shown       mem.Slice
	shownRows   *codec.Type
	shownType   *codec.Type
	shownLayout *mem.Layout
	shownWeight weightAt

	// current is the group of the session that is being made. The rest is memory to reuse.
	current, other, result mem.Pointer
	due                    []mem.Pointer
	netted                 []Change
}

// resultInShown is the offset of a result that follows a window.
const resultInShown = 16

// groupAfter returns the group that follows a time, in an input value or a saved session.
func groupAfter(timed mem.Pointer) mem.Pointer { return mem.Add(timed, groupInTimed) }

// foldInstants gives the changes of each key and millisecond. A change that comes after the tick that holds its time is a
// straggler, and is not folded, since only the key's sessions can tell whether it is late.
func (w *windowPlan) foldInstants() graph.Collection {
	key, change := w.Key.Result, w.In.changes.Type()
	value := mem.StructOf(field("Time", timeType), field("Value", w.group), field("Straggler", reflect.PointerTo(change.Go())))
	pair, instant := mem.PairOf(key, value), bothOf(key, timeType)
	valueAt, stragglerAt, instantAt, keyType := pair.Field(1).Offset, value.Field(2).Offset, instant.Field(1).Offset, w.p.KeyType(key)
	stragglers := op.NewOutput(pair)
	groups := w.foldLocally(w.In, instant, func(ctx *op.Context) placer {
		timesOf, out := w.At.open(), stragglers.Of(ctx)
		return func(in *batch.Batch, changes, keys mem.View, ticks []driver.Time) {
			w.Key.Apply(keys, changes)
			times := timesOf(changes)
			for i, due := range ticks {
				t := timeAt(times, i)
				*(*driver.Time)(mem.Add(keys.At(i), instantAt)) = t
				if due <= w.lastTick(t) {
					continue
				}
				ticks[i] = leftOut
				ctx.Select(i)
				straggler := out.Push()
				keyType.Layout().Copy(straggler, keys.At(i))
				keyType.Canonicalize(straggler)
				*(*driver.Time)(mem.Add(straggler, valueAt)) = t
				*(*mem.Pointer)(mem.Add(straggler, valueAt+stragglerAt)) = change.Layout().Box(in.Values().At(i))
				out.Inherit()
			}
		}
	}, stragglers)
	byKey := op.Rearrange(groups, pair, "Map", []graph.Option{graph.Named("ByKey")}, op.Move{Type: key},
		op.Move{Type: timeType, From: instantAt, To: valueAt}, op.Move{Type: w.group, From: groups.Elem().Field(1).Offset, To: valueAt + groupInTimed})
	lineage.KeepsOnly(stragglers.Collection(), lineage.NoStamps)
	return op.Flatten(byKey, stragglers.Collection())
}

func (w *windowPlan) sessions(rule windowing.Strategy, opts []graph.Option) graph.Collection {
	in, first := w.foldInstants(), rule.Assign(0, nil)[0]
	input, shown := in.Elem().Field(1).Type, bothOf(reflect.TypeFor[driver.Window](), w.results.Go())
	shared := sessioner{
		closing: &w.closing, late: w.late, rule: rule, gap: first.End - first.Start,
		inputs: mem.LayoutOf(input), stragglerAt: input.Field(2).Offset, stragglerWeight: weightIn(w.In.changes.Elem()),
		shownRows: w.p.KeyType(shown), shownType: w.p.Type(ChangeOf(shown)), shownLayout: mem.LayoutOf(ChangeOf(shown)), shownWeight: weightIn(ChangeOf(shown)),
	}
	sessions := state.NewMap(w.p, "sessions", timeType, mem.StructOf(field("End", timeType), field("Group", w.group)), nil)
	opts = append(graph.With(opts, sessions), w.late.options()...)
	var instants *state.Map
	if w.retracts {
		instants = state.NewMap(w.p, "instants", timeType, w.group, nil)
		opts = append(opts, instants)
	}
	return state.Keyed(in, reflect.TypeFor[lastClosed](), w.Out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		s := shared
		s.accumulator, s.ctx, s.key, s.out = w.open(nil), ctx, key, w.emitter(ctx)
		s.current, s.other, s.result = s.groups.New(), s.groups.New(), s.results.Layout().New()
		s.sessions = agg.OpenWindows{Entries: sessions.Of(ctx), ByStart: true}
		if instants != nil {
			s.instants = instants.Of(ctx)
		}
		return state.Fn{ProcessDue: s.apply, ProcessMany: s.applyMany, Order: byValue(byLeadingTime), OnTimer: s.close}, nil
	})
}

func byLeadingTime(a, b mem.Pointer) int { return cmp.Compare(timeOf(a), timeOf(b)) }

func (s *sessioner) apply(values *mem.Slice) error {
	all, firstStart := s.inputs.View(values), s.firstStart()
	s.due = s.due[:0]
	for i := range all.Len() {
		if s.admit(all.At(i), firstStart) {
			s.due = append(s.due, all.At(i))
		}
	}
	slices.SortFunc(s.due, byLeadingTime)
	if err := s.merge(s.due); err != nil {
		return err
	}
	s.emitShown()
	s.schedule()
	return nil
}

// merge applies values that are in order of time, and are all that the tick has of their times.
func (s *sessioner) merge(due []mem.Pointer) error {
	for len(due) > 0 {
		// Each round takes out the sessions that a run of changes touches, and puts back what they become.
		span, run := s.alone(timeOf(due[0])), 0
		s.groups.Clear(s.current)
		for joins := true; joins; joins = run < len(due) && timeOf(due[run]) < span.End {
			for ; run < len(due) && timeOf(due[run]) < span.End; run++ {
				s.absorb(s.current, groupAfter(due[run]))
				span.End = max(span.End, s.alone(timeOf(due[run])).End)
			}
			span = s.takeOverlapping(span)
		}
		emptied, err := s.noteInstants(due[:run])
		if err != nil {
			return err
		}
		if emptied {
			s.shrink(span, due[:run])
		} else {
			s.put(span)
		}
		due = due[run:]
	}
	return nil
}

// alone returns the session that a row at t has by itself.
func (s *sessioner) alone(t driver.Time) driver.Window {
	return driver.Window{Start: t, End: s.clock.SessionEnd(t, s.gap)}
}

// firstStart returns the start of the key's first open session, or Done.
func (s *sessioner) firstStart() driver.Time {
	if first := s.sessions.First(); first.Key != nil {
		return timeOf(first.Key)
	}
	return driver.Done
}

// admit reports whether a value is not late, and fills in its group. firstStart is from before the tick.
func (s *sessioner) admit(value mem.Pointer, firstStart driver.Time) bool {
	change := *(*mem.Pointer)(mem.Add(value, s.stragglerAt))
	if change == nil {
		return true
	}
	t, weight, closed := timeOf(value), *s.stragglerWeight.of(change), *(*lastClosed)(s.key.State())
	if inTime := firstStart <= t || s.ctx.Due() <= s.lastTick(s.alone(t).End-1); !inTime || closed.Known && t < closed.End {
		s.late.add(s.ctx, change, weight)
		return false
	}
	*rowsIn(groupAfter(value)) = weight
	s.add(accIn(groupAfter(value)), change, weight)
	return true
}

// takeOverlapping moves into the current session the saved ones that its span overlaps, and returns its new span.
func (s *sessioner) takeOverlapping(span driver.Window) driver.Window {
	first := true
	return agg.MergeWindows(s.sessions, s.rule, span, func(old driver.Window, saved mem.Pointer) {
		theirs := groupAfter(saved)
		s.show(old, theirs, -1)
		if first {
			// The saved accumulator is mostly the larger, so the current one is merged into it.
			s.groups.Copy(s.other, s.current)
			s.groups.Copy(s.current, theirs)
			theirs, first = s.other, false
		}
		s.absorb(s.current, theirs)
	})
}

// noteInstants reports whether the changes, which are in order, leave any of their instants without rows.
func (s *sessioner) noteInstants(changes []mem.Pointer) (emptied bool, err error) {
	for i := 0; i < len(changes) && s.instants != nil; {
		t := timeOf(changes[i])
		group := s.instants.Put(mem.Pointer(&t))
		for ; i < len(changes) && timeOf(changes[i]) == t; i++ {
			s.absorb(group, groupAfter(changes[i]))
		}
		switch rows := *rowsIn(group); {
		case rows < 0:
			return false, errImpure
		case rows == 0:
			s.instants.Delete(mem.Pointer(&t))
			emptied = true
		}
	}
	return emptied, nil
}

// shrink puts back the current session, in which the changes have left instants without rows.
func (s *sessioner) shrink(span driver.Window, changes []mem.Pointer) {
	if *rowsIn(s.current) == 0 {
		return
	}
	first, last := s.instantFrom(span.Start), s.instantBefore(span.End)
	for _, change := range changes {
		if t := timeOf(change); first < t && t < last && s.instantFrom(t) >= s.alone(s.instantBefore(t)).End {
			s.split(span)
			return
		}
	}
	s.put(driver.Window{Start: first, End: s.alone(last).End})
}

// instantFrom and instantBefore return the nearest instant with rows, or MinTime if there is none.
func (s *sessioner) instantFrom(t driver.Time) driver.Time {
	return instantAt(s.instants.From(mem.Pointer(&t)))
}

func (s *sessioner) instantBefore(t driver.Time) driver.Time {
	return instantAt(s.instants.Before(mem.Pointer(&t)))
}

func instantAt(at state.Cursor) driver.Time {
	if at.Key == nil {
		return driver.MinTime
	}
	return timeOf(at.Key)
}

// split makes the sessions of a span anew, from its instants.
func (s *sessioner) split(within driver.Window) {
	var span driver.Window
	s.groups.Clear(s.current)
	for at := s.instants.From(mem.Pointer(&within.Start)); at.Key != nil && timeOf(at.Key) < within.End; {
		t := timeOf(at.Key)
		s.groups.Copy(s.other, at.Value)
		if *rowsIn(s.current) > 0 && t >= span.End {
			s.put(span)
		}
		if *rowsIn(s.current) == 0 {
			span.Start = t
		}
		span.End = s.alone(t).End
		s.absorb(s.current, s.other)
		at.Step(mem.Pointer(&t))
	}
	if *rowsIn(s.current) > 0 {
		s.put(span)
	}
}

// put stores the current session, and starts another.
func (s *sessioner) put(span driver.Window) {
	s.show(span, s.current, 1)
	s.groups.Copy(groupAfter(s.sessions.Put(span)), s.current)
	s.groups.Clear(s.current)
}

// show inserts or deletes the result of a session, if open sessions are shown.
func (s *sessioner) show(span driver.Window, group mem.Pointer, weight int64) {
	if !s.quiet {
		change := s.shownLayout.Push(&s.shown)
		*(*driver.Window)(change), *s.shownWeight.of(change) = span, weight
		s.read(mem.Add(change, resultInShown), accIn(group))
	}
}

func (s *sessioner) emitShown() {
	if s.shown.Len() == 0 {
		return
	}
	s.netted = net(s.shownWeight.refer(s.netted[:0], s.shownLayout.View(&s.shown)), s.shownRows.Compare)
	for _, c := range s.netted {
		s.out.emit(*(*driver.Window)(c.Row), s.key.Key(), mem.Add(c.Row, resultInShown), c.Weight, nil)
	}
	s.shownLayout.Truncate(&s.shown, 0)
}

// schedule sets the key's timer for its first open session or, failing that, for when the last closed one can be forgotten.
func (s *sessioner) schedule() {
	first, closed := s.sessions.First(), *(*lastClosed)(s.key.State())
	switch {
	case first.Key != nil && !s.never:
		// A delete can leave a session that would have closed already.
		s.key.SetTimer(0, max(s.lastTick(timeOf(first.Value)-1), s.ctx.Due()))
	case closed.Known && s.lastTick(s.alone(closed.End-1).End-1) > s.ctx.Due():
		s.key.SetTimer(0, s.lastTick(s.alone(closed.End-1).End-1))
	default:
		s.key.ClearTimer(0)
		s.key.Clear()
	}
}

func (s *sessioner) close(state.Timer) error {
	end := driver.MinTime
	for span, saved := range s.sessions.All() {
		if s.lastTick(span.End-1) > s.ctx.Due() {
			break
		}
		end = span.End
		if s.quiet {
			s.read(s.result, accIn(groupAfter(saved)))
			s.out.emit(span, s.key.Key(), s.result, 1, new(s.resultStamp(s.ctx, end)))
		}
		s.sessions.Delete(span)
		*(*lastClosed)(s.key.State()) = lastClosed{true, end}
	}
	for s.instants != nil {
		first := s.instants.First()
		if first.Key == nil || timeOf(first.Key) >= end {
			break
		}
		s.instants.Delete(first.Key)
	}
	s.schedule()
	return nil
}
