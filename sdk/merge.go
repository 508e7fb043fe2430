package sdk

import (
	"errors"
	"slices"
)

// openWindow is a window that may still merge, as the key of a map that is sorted by end.
type openWindow struct{ End, Start Time }

func (w openWindow) window() Window { return Window{Start: w.Start, End: w.End} }

// serials are the numbers of a window's elements, as half-open ranges.
type serials [][2]int64

// join may change both.
func (s serials) join(other serials) serials {
	if len(s) < len(other) {
		s, other = other, s
	}
	for _, span := range other {
		switch last := &s[len(s)-1]; {
		case last[1] == span[0]:
			last[1] = span[1]
		case last[0] == span[1]:
			last[0] = span[0]
		default:
			s = append(s, span)
		}
	}
	return s
}

// encodedRow is an element's canonical key and its value, both encoded. Windows are settled on these so
// that the step is compiled once, and not again for the types of every Keyed step.
type encodedRow = KV[string, []byte]

type waitingRow struct {
	Value []byte
	Time  Time
}

type keepsKeys bool

func (keepsKeys) OptionName() string { return "KeepsKeys" }

// KeepsKeys promises that a ParDo gives one pair for each that it takes, with the same key and stamp. Late rows can
// then be judged, before that step, by the sessions that are made after it.
func KeepsKeys() Option { return keepsKeys(true) }

// settleWindows returns in with each element in its final windows, so that state can hang on them,
// and the options for the Keyed step that reads it.
func settleWindows[K, V any](in PCollection[KV[K, V]], opts []Option) (PCollection[KV[K, V]], []Option) {
	in = AssignWindows(in)
	if windowing := in.windows.Windowing; windowing == nil || !windowing.Merging() {
		return in, opts
	}
	_, leave := in.p.Composite("MergeWindows", nil)
	defer leave()
	keys, values := KeyCoderFor[K](in.p), CoderFor[V](in.p)
	encoded := ParDo(in, func(_ *Context, row KV[K, V], out *Emitter[encodedRow]) error {
		key, keyErr := keys.AppendCanonical(nil, &row.Key)
		value, valueErr := values.Append(nil, &row.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return err
		}
		out.Emit(encodedRow{string(key), value})
		return nil
	}, Named("Encode"), KeepsKeys())
	return ParDo(settle(encoded, schemaOf(keys)+" => "+schemaOf(values)), func(_ *Context, encoded encodedRow, out *Emitter[KV[K, V]]) error {
		var row KV[K, V]
		_, keyErr := keys.Decode([]byte(encoded.Key), &row.Key)
		_, valueErr := values.Decode(encoded.Value, &row.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return err
		}
		out.Emit(row)
		return nil
	}, Named("Decode")), append(slices.Clip(opts), InDueOrder())
}

// settler holds a key's elements until their windows can merge no more. Its state is the next serial.
type settler struct {
	windowing Windowing
	lateness  *Lateness
	open      *SortedMap[openWindow, serials]
	rows      *SortedMap[int64, waitingRow]
}

// settle takes the schema of what is encoded, which an upgrade cannot reach and so must not change.
func settle(in PCollection[encodedRow], schema string) PCollection[encodedRow] {
	s := settler{in.windows.Windowing, NewLateness(in.p, in.windows.Windowing.Lateness() > 0), NewSortedMap[openWindow, serials](in.p, "open"), NewSortedMap[int64, waitingRow](in.p, "rows")}
	settled := Keyed(in.WithWindows(Windows{}), s.add, s.release, s.open, s.rows, s.lateness, InDueOrder(), Named("Merge"), StateMeaning(s.windowing.String()), StateMeaning("rows of "+schema))
	return settled.WithWindows(Windows{Windowing: s.windowing.Merged(), Assigned: true})
}

func (s settler) add(ctx *Context, key *Key[string, int64], v []byte, _ *Emitter[encodedRow]) error {
	serial, open := key.State(), s.open.Of(ctx)
	s.rows.Of(ctx).Put(*serial, waitingRow{v, ctx.Time()})
	window, rows := ctx.Window(), serials{{*serial, *serial + 1}}
	*serial++

	from, byOverlap := openWindow{MinTime, MinTime}, s.windowing.MergesByOverlap()
	if byOverlap {
		from.End = window.Start + 1
	}
	// live is the first start among the merged windows that were open before this element.
	live, lateness := MaxTime, s.windowing.Lateness()
	for again := true; again; {
		again = false
		for other, theirs := range open.From(from) {
			if merged, ok := s.windowing.Merge(other.window(), window); ok {
				window, rows, again = merged, theirs.join(rows), !byOverlap
				open.Delete(other)
				if expiry(other.window(), lateness) >= ctx.Due() {
					live = min(live, other.Start)
				}
			} else if byOverlap {
				break
			}
		}
	}
	// An element that begins its window may also belong to one that has expired.
	if window.Start < live && ctx.Due() > max(ctx.Window().Start, ctx.Time()).Add(lateness) && ctx.Due() <= expiry(window, lateness) {
		s.lateness.Missed(ctx, 1)
	}
	open.Put(openWindow{window.End, window.Start}, rows)
	first, _, _ := open.First()
	key.SetTimer(0, expiry(first.window(), lateness))
	return nil
}

func (s settler) release(ctx *Context, key *Key[string, int64], timer Timer, out *Emitter[encodedRow]) error {
	open, rows := s.open.Of(ctx), s.rows.Of(ctx)
	for w, spans := range open.All() {
		if next := expiry(w.window(), s.windowing.Lateness()); next > timer.At {
			key.SetTimer(0, next)
			return nil
		}
		open.Delete(w)
		// A timer fires behind its time only for elements that came after their window had expired.
		late := timer.At < ctx.Due()
		for _, span := range spans {
			for serial := span[0]; serial < span[1]; serial++ {
				row, _ := rows.Get(serial)
				rows.Delete(serial)
				if late {
					s.lateness.SetAside(ctx, 1)
					continue
				}
				// The rows were numbered in due order, so the serial stands in for the origin.
				out.EmitStamped(encodedRow{key.Key(), row.Value}, Stamp{Time: row.Time, Due: ctx.Due(), Window: w.window(), Origin: Origin{Position: uint64(serial) + 1}})
			}
		}
	}
	key.Clear()
	return nil
}
