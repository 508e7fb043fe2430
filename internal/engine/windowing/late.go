package windowing

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
)

// EncodedRow is an element with its own windows, sorted by start and end. One that has none is too late.
type EncodedRow struct {
	Value   []byte
	Windows []sdk.Window
}

// JudgedRow is an encoded element that is in the window of its stamp, or else is too late.
type JudgedRow struct {
	Value   []byte
	TooLate bool
}

// doubtfulRow is a row whose windows have all expired, but may yet merge with an open one.
type doubtfulRow struct {
	Row       EncodedRow
	Time, Due sdk.Time
	Origin    sdk.Origin
}

// judge merges a key's windows as [merging] and the step before a Keyed one do, and so learns which rows they would set aside.
// The three must keep to one rule. The state of a key is the serial number of its next doubtful row.
type judge struct {
	Strategy
	// windows has the merged windows, each with the serial numbers of its doubtful rows. An open one has none.
	windows  *sdk.SortedMap[byEnd, []int64]
	doubtful *sdk.SortedMap[int64, doubtfulRow]
}

// JudgeMerging marks the rows of a stream that are too late for all that their windows merge into, and gives the others once for each
// of their own windows. Keys and values are encoded so that the step is compiled once. If it starts empty in a job that
// is under way, it knows fewer windows than the step that merges, but still passes each row whose own window is open.
func JudgeMerging(in sdk.PCollection[sdk.KV[string, EncodedRow]], s Strategy, opts ...sdk.Option) sdk.PCollection[JudgedRow] {
	p := in.Pipeline()
	j := &judge{s, sdk.NewSortedMap[byEnd, []int64](p, "windows"), sdk.NewSortedMap[int64, doubtfulRow](p, "doubtful")}
	return sdk.Keyed(in, j.add, j.onTimer, append(slices.Clip(opts), j.windows, j.doubtful, s.mergeOrder(), sdk.StateMeaning(s.String()), lineage.StartsEmpty())...)
}

func (j *judge) add(ctx *sdk.Context, key *sdk.Key[string, int64], row EncodedRow, out *sdk.Emitter[JudgedRow]) error {
	stamp := ctx.Stamp()
	this := doubtfulRow{row, stamp.Time, stamp.Due, stamp.Origin}
	if len(row.Windows) == 0 {
		this.setAside(out)
		return nil
	}
	// Rows behind the watermark wait here as they would where windows merge, which keeps their order.
	if this.Due > row.Windows[0].Start {
		if key.Hold() {
			return nil
		}
		// It may have been released just before the timer.
		if t, set := key.Timer(0); set && t < this.Due {
			key.ClearTimer(0)
			j.expire(ctx, key, t, out)
		}
	}
	windows, doubtful := j.windows.Of(ctx), j.doubtful.Of(ctx)
	serial, open := *key.State(), false
	for _, own := range row.Windows {
		merged, serials := j.merge(windows, own)
		if j.Expiry(merged) < this.Due {
			serials = append(serials, serial)
		} else {
			j.admit(doubtful, serials, out)
			serials, open = nil, true
		}
		windows.Put(byEnd{merged.End, merged.Start}, serials)
		next := max(j.Expiry(merged), this.Due)
		if t, set := key.Timer(0); !set || next < t {
			key.SetTimer(0, next)
		}
	}
	*key.State()++
	if open {
		this.pass(out)
	} else {
		doubtful.Put(serial, this)
	}
	return nil
}

// merge takes the windows that merge with w out of the map, and returns what they become with its doubtful rows.
func (j *judge) merge(windows *sdk.Entries[byEnd, []int64], w sdk.Window) (_ sdk.Window, serials []int64) {
	from := byEnd{End: sdk.MinTime, Start: sdk.MinTime}
	if j.Sessions {
		from.End = w.Start + 1
	}
	for again := true; again; {
		again = false
		for other, theirs := range windows.From(from) {
			merged, ok := j.Merge(other.window(), w)
			if !ok && j.Sessions {
				break
			}
			if !ok {
				continue
			}
			w, again = merged, !j.Sessions
			windows.Delete(other)
			// Appending the shorter list keeps a window that grows from being copied each time.
			if len(theirs) > len(serials) {
				serials, theirs = theirs, serials
			}
			serials = append(serials, theirs...)
		}
	}
	return w, serials
}

// admit passes on doubtful rows in the order in which they came. A row with several windows may have gone already.
func (*judge) admit(doubtful *sdk.Entries[int64, doubtfulRow], serials []int64, out *sdk.Emitter[JudgedRow]) {
	slices.Sort(serials)
	for _, serial := range serials {
		if row, ok := doubtful.Get(serial); ok {
			doubtful.Delete(serial)
			row.pass(out)
		}
	}
}

func (j *judge) onTimer(ctx *sdk.Context, key *sdk.Key[string, int64], timer sdk.Timer, out *sdk.Emitter[JudgedRow]) error {
	j.expire(ctx, key, timer.At, out)
	return nil
}

// expire is called as the watermark passes t. The rows still in doubt are all due then, so nothing can save them any more.
func (j *judge) expire(ctx *sdk.Context, key *sdk.Key[string, int64], t sdk.Time, out *sdk.Emitter[JudgedRow]) {
	windows, doubtful := j.windows.Of(ctx), j.doubtful.Of(ctx)
	for serial, row := range doubtful.All() {
		doubtful.Delete(serial)
		row.setAside(out)
	}
	for w := range windows.All() {
		if expiry := j.Expiry(w.window()); expiry > t {
			key.SetTimer(0, expiry)
			return
		}
		windows.Delete(w)
	}
	key.Clear()
}

func (r *doubtfulRow) pass(out *sdk.Emitter[JudgedRow]) {
	for _, w := range r.Row.Windows {
		out.EmitStamped(JudgedRow{Value: r.Row.Value}, r.stamp(w))
	}
}

func (r *doubtfulRow) setAside(out *sdk.Emitter[JudgedRow]) {
	out.EmitStamped(JudgedRow{Value: r.Row.Value, TooLate: true}, r.stamp(sdk.GlobalWindow()))
}

func (r *doubtfulRow) stamp(w sdk.Window) sdk.Stamp {
	return sdk.Stamp{Time: r.Time, Due: r.Due, Window: w, Origin: r.Origin}
}
