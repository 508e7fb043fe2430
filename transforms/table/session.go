package table

import (
	"cmp"
	"iter"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/transforms"
)

type session[A any] struct {
	End   sdk.Time
	Group group[A]
}

// sessionChange is the changes of one key and millisecond.
type sessionChange[T, A any] struct {
	Time  sdk.Time
	Value group[A]
	// Straggler takes the place of Value for a change that comes after the tick that holds its time. Only the
	// key's sessions can tell whether it is late.
	Straggler *change[T]
}

// lastClosed is a key's last closed session. It is kept while a row could still overlap it.
type lastClosed struct {
	Known bool
	End   sdk.Time
}

// sessioner keeps the sessions of keys, in one task. Their accumulators stay whole, so that they can merge.
type sessioner[T, K, A, R any] struct {
	closing
	accumulator[T, A, R]
	late     lateRows[T]
	gap      sdk.Time
	results  *coder.Coder[R]
	sessions *sdk.SortedMap[sdk.Time, session[A]]
	// instants has the rows of each millisecond, to split a session by. It is nil if no row can leave.
	instants *sdk.SortedMap[sdk.Time, group[A]]

	// shown gathers what the current key's tick does to its results.
	shown  []change[Pair[sdk.Window, R]]
	netter *netter[Pair[sdk.Window, R]]
	// The accumulator's functions take pointers, which would move a local variable to the heap.
	current, other group[A]
	value          R
}

func (w *windowQuery[T, K, A, R]) sessions(gap sdk.Time, retracts bool, opts []sdk.Option) sdk.PCollection[change[sdk.KV[Windowed[K], R]]] {
	type input = sdk.KV[K, sessionChange[T, A]]
	p := w.in.Pipeline()
	stragglers := sdk.NewOutput[input]()
	place := func(ctx *sdk.Context, c *change[T], key *Pair[K, sdk.Time]) (sdk.Time, bool) {
		key.First, key.Second = w.key(c.Row), sdk.TimeOf(w.at(c.Row))
		if ctx.Due() > w.lastTick(key.Second) {
			stragglers.Emit(ctx, input{Key: key.First, Value: sessionChange[T, A]{Time: key.Second, Straggler: new(*c)}})
			return 0, false
		}
		return ctx.Due(), true
	}
	groups := transforms.Map(foldLocally(w.in, w.open, func() placer[T, Pair[K, sdk.Time]] { return place }, stragglers),
		func(g sdk.KV[Pair[K, sdk.Time], group[A]]) input {
			return input{Key: g.Key.First, Value: sessionChange[T, A]{Time: g.Key.Second, Value: g.Value}}
		}, sdk.Named("ByKey"))
	lineage.KeepsOnly(graph.Collection(stragglers.Collection()), lineage.NoStamps)
	shared := sessioner[T, K, A, R]{closing: w.closing, late: w.late, gap: gap, results: sdk.KeyCoderFor[R](p), sessions: sdk.NewSortedMap[sdk.Time, session[A]](p, "sessions")}
	if opts = append(append(opts, shared.sessions), w.late.options()...); retracts {
		shared.instants = sdk.NewSortedMap[sdk.Time, group[A]](p, "instants")
		opts = append(opts, shared.instants)
	}
	shown := sdk.KeyCoderFor[Pair[sdk.Window, R]](p)
	return sdk.KeyedWith(sdk.Flatten(groups, stragglers.Collection()), func(*sdk.Context) (sdk.KeyedFn[K, sessionChange[T, A], lastClosed, change[sdk.KV[Windowed[K], R]]], error) {
		s := shared
		s.accumulator, s.netter = w.open(), newNetter(shown)
		return sdk.KeyedFn[K, sessionChange[T, A], lastClosed, change[sdk.KV[Windowed[K], R]]]{ProcessDue: s.apply, OnTimer: s.close}, nil
	}, opts...)
}

func (s *sessioner[T, K, A, R]) apply(ctx *sdk.Context, key *sdk.Key[K, lastClosed], due []sessionChange[T, A], out *sdk.Emitter[change[sdk.KV[Windowed[K], R]]]) error {
	due = s.admit(ctx, *key.State(), due)
	slices.SortFunc(due, func(a, b sessionChange[T, A]) int { return cmp.Compare(a.Time, b.Time) })
	for len(due) > 0 {
		// Each round takes out the sessions that a run of changes touches, and puts back what they become.
		span, run := sdk.Window{Start: due[0].Time, End: s.end(due[0].Time)}, 0
		s.current = group[A]{}
		for ; run < len(due) && due[run].Time < span.End; run++ {
			s.absorb(&s.current, &due[run].Value)
			span = s.takeOverlapping(ctx, span, sdk.Window{Start: due[run].Time, End: s.end(due[run].Time)})
		}
		emptied, err := s.noteInstants(ctx, due[:run])
		if err != nil {
			return err
		}
		if emptied {
			s.shrink(ctx, span, due[:run])
		} else {
			s.put(ctx, span)
		}
		due = due[run:]
	}
	for _, c := range s.netter.net(s.shown) {
		emitPair(out, Windowed[K]{c.Row.First, key.Key()}, c.Row.Second, c.Weight)
	}
	s.shown = s.shown[:0]
	s.schedule(ctx, key)
	return nil
}

// end returns the end of the session that a row at t has by itself.
func (s *sessioner[T, K, A, R]) end(t sdk.Time) sdk.Time { return s.clock.SessionEnd(t, s.gap) }

// admit returns the changes that are not late.
func (s *sessioner[T, K, A, R]) admit(ctx *sdk.Context, closed lastClosed, due []sessionChange[T, A]) []sessionChange[T, A] {
	kept := 0
	for i := range due {
		if c := &due[i]; c.Straggler != nil {
			start, _, open := s.sessions.Of(ctx).First()
			inTime := open && start <= c.Time || ctx.Due() <= s.lastTick(s.end(c.Time)-1)
			if !inTime || closed.Known && c.Time < closed.End {
				s.late.add(ctx, *c.Straggler)
				continue
			}
			c.Value.Rows = c.Straggler.Weight
			s.add(&c.Value.Acc, c.Straggler.Row, c.Straggler.Weight)
		}
		due[kept], kept = due[i], kept+1
	}
	return due[:kept]
}

// takeOverlapping merges into the current session those that a row's own window overlaps, and returns its new span.
func (s *sessioner[T, K, A, R]) takeOverlapping(ctx *sdk.Context, span, own sdk.Window) sdk.Window {
	span.End = max(span.End, own.End)
	sessions := s.sessions.Of(ctx)
	for start, old := range sessions.Before(own.End) {
		if old.End <= own.Start {
			break
		}
		sessions.Delete(start)
		// The older accumulator is the larger, so the other is merged into it.
		s.current, s.other = old.Group, s.current
		s.show(sdk.Window{Start: start, End: old.End}, -1)
		s.absorb(&s.current, &s.other)
		span = sdk.Window{Start: min(span.Start, start), End: max(span.End, old.End)}
	}
	return span
}

// noteInstants reports whether the changes, which are in order, leave any of their instants without rows.
func (s *sessioner[T, K, A, R]) noteInstants(ctx *sdk.Context, changes []sessionChange[T, A]) (emptied bool, err error) {
	if s.instants == nil {
		return false, nil
	}
	instants := s.instants.Of(ctx)
	for i := 0; i < len(changes); {
		t := changes[i].Time
		for s.other, _ = instants.Get(t); i < len(changes) && changes[i].Time == t; i++ {
			s.absorb(&s.other, &changes[i].Value)
		}
		switch {
		case s.other.Rows < 0:
			return false, errImpure
		case s.other.Rows == 0:
			instants.Delete(t)
			emptied = true
		default:
			instants.Put(t, s.other)
		}
	}
	return emptied, nil
}

// shrink puts back the current session, in which the changes have left instants without rows.
func (s *sessioner[T, K, A, R]) shrink(ctx *sdk.Context, span sdk.Window, changes []sessionChange[T, A]) {
	if s.current.Rows == 0 {
		return
	}
	instants := s.instants.Of(ctx)
	first, last := firstTime(instants.From(span.Start)), firstTime(instants.Before(span.End))
	for _, c := range changes {
		if first < c.Time && c.Time < last && firstTime(instants.From(c.Time)) >= s.end(firstTime(instants.Before(c.Time))) {
			s.split(ctx, span)
			return
		}
	}
	s.put(ctx, sdk.Window{Start: first, End: s.end(last)})
}

func firstTime[V any](entries iter.Seq2[sdk.Time, V]) sdk.Time {
	for t := range entries {
		return t
	}
	return sdk.MinTime
}

// split makes the sessions of a span anew.
func (s *sessioner[T, K, A, R]) split(ctx *sdk.Context, within sdk.Window) {
	var span sdk.Window
	s.current = group[A]{}
	for t, rows := range s.instants.Of(ctx).From(within.Start) {
		if t >= within.End {
			break
		}
		if s.current.Rows > 0 && t >= span.End {
			s.put(ctx, span)
		}
		if s.current.Rows == 0 {
			span.Start = t
		}
		span.End, s.other = s.end(t), rows
		s.absorb(&s.current, &s.other)
	}
	if s.current.Rows > 0 {
		s.put(ctx, span)
	}
}

// put stores the current session, and starts another.
func (s *sessioner[T, K, A, R]) put(ctx *sdk.Context, span sdk.Window) {
	s.show(span, 1)
	s.sessions.Of(ctx).Put(span.Start, session[A]{span.End, s.current})
	s.current = group[A]{}
}

// show inserts or deletes the result of the current session, if open sessions are shown.
func (s *sessioner[T, K, A, R]) show(span sdk.Window, weight int64) {
	if !s.quiet {
		s.read(nil, s.results, &s.current.Acc, &s.value)
		s.shown = append(s.shown, change[Pair[sdk.Window, R]]{Pair[sdk.Window, R]{span, s.value}, weight})
	}
}

func (s *sessioner[T, K, A, R]) schedule(ctx *sdk.Context, key *sdk.Key[K, lastClosed]) {
	_, first, open := s.sessions.Of(ctx).First()
	switch closed := *key.State(); {
	case open && !s.never:
		// A delete can leave a session that would have closed already.
		key.SetTimer(0, max(s.lastTick(first.End-1), ctx.Due()))
	case closed.Known && s.lastTick(s.end(closed.End-1)-1) > ctx.Due():
		key.SetTimer(0, s.lastTick(s.end(closed.End-1)-1))
	default:
		key.ClearTimer(0)
		key.Clear()
	}
}

func (s *sessioner[T, K, A, R]) close(ctx *sdk.Context, key *sdk.Key[K, lastClosed], _ sdk.Timer, out *sdk.Emitter[change[sdk.KV[Windowed[K], R]]]) error {
	sessions, end := s.sessions.Of(ctx), sdk.MinTime
	for start, closed := range sessions.All() {
		if s.lastTick(closed.End-1) > ctx.Due() {
			break
		}
		if s.current, end = closed.Group, closed.End; s.quiet {
			s.read(nil, s.results, &s.current.Acc, &s.value)
			emitPairAs(out, Windowed[K]{sdk.Window{Start: start, End: end}, key.Key()}, s.value, 1, s.resultStamp(ctx, end))
		}
		sessions.Delete(start)
		*key.State() = lastClosed{true, end}
	}
	if s.instants != nil {
		for t := range s.instants.Of(ctx).Before(end) {
			s.instants.Of(ctx).Delete(t)
		}
	}
	s.schedule(ctx, key)
	return nil
}
