package agg

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// EncodedRow is an element with its own windows, sorted by start and end. One that has none is too late.
type EncodedRow struct {
	Value   []byte
	Windows []driver.Window
}

// EncodedPair is an EncodedRow under its encoded key.
type EncodedPair struct {
	Key   string
	Value EncodedRow
}

// JudgedRow is an encoded element that is in the window of its stamp, or else is too late.
type JudgedRow struct {
	Value   []byte
	TooLate bool
}

// doubtfulRow is a row whose windows have all expired, but may yet merge with an open one.
type doubtfulRow struct {
	Row       EncodedRow
	Time, Due driver.Time
	Origin    driver.Origin
}

// judge merges a key's windows as the later steps will, and so learns which rows they would set aside.
// The state of a key is the serial number of its next doubtful row.
type judge struct {
	ctx  *op.Context
	key  *state.Store
	rule graph.Windowing
	// windows has the merged windows, each with the serial numbers of its doubtful rows. An open one has none.
	windows  OpenWindows
	doubtful *state.Entries
}

// JudgeMerging takes a stream of [EncodedPair] and gives one of [JudgedRow]. It marks the rows that are too late for all that
// their windows merge into, and gives the others once for each of their own windows. If it starts empty in a job that
// is under way, it knows fewer windows than the step that merges, but still passes each row whose own window is open.
func JudgeMerging(in graph.Collection, s windowing.Strategy, opts ...graph.Option) graph.Collection {
	p, serial := in.Pipeline(), reflect.TypeFor[int64]()
	windows, doubtful := newWindowMap(p, "windows", reflect.TypeFor[[]int64]()), state.NewMap(p, "doubtful", serial, reflect.TypeFor[doubtfulRow](), nil)
	opts = graph.With(opts, windows, doubtful, mergeOrder(s), graph.StateMeaning(s.String()), lineage.StartsEmpty())
	return state.Keyed(in, serial, reflect.TypeFor[JudgedRow](), opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		j := &judge{ctx, key, s, OpenWindows{Entries: windows.Of(ctx)}, doubtful.Of(ctx)}
		return state.Fn{Process: j.add, OnTimer: j.onTimer}, nil
	})
}

func (j *judge) expiry(w driver.Window) driver.Time { return graph.Expiry(w, j.rule.Lateness()) }

func (j *judge) add(value mem.Pointer) error {
	stamp := j.ctx.Stamp()
	this := doubtfulRow{*(*EncodedRow)(value), stamp.Time, stamp.Due, stamp.Origin}
	if len(this.Row.Windows) == 0 {
		j.setAside(&this)
		return nil
	}
	// Rows behind the watermark wait here as they would where windows merge, which keeps their order.
	if waitForEarlier(j.ctx, j.key, this.Row.Windows[0], j.expire) {
		return nil
	}
	serial, open := *(*int64)(j.key.State()), false
	for _, own := range this.Row.Windows {
		var serials []int64
		merged := MergeWindows(j.windows, j.rule, own, func(_ driver.Window, value mem.Pointer) {
			theirs := *(*[]int64)(value)
			// Appending the shorter list keeps a window that grows from being copied each time.
			if len(theirs) > len(serials) {
				serials, theirs = theirs, serials
			}
			serials = append(serials, theirs...)
		})
		if j.expiry(merged) < this.Due {
			serials = append(serials, serial)
		} else {
			j.admit(serials)
			serials, open = nil, true
		}
		*(*[]int64)(j.windows.Put(merged)) = serials
		j.key.SetTimerBy(0, max(j.expiry(merged), this.Due))
	}
	*(*int64)(j.key.State())++
	if open {
		j.pass(&this)
	} else {
		*(*doubtfulRow)(j.doubtful.Put(mem.Pointer(&serial))) = this
	}
	return nil
}

// admit passes on doubtful rows in the order in which they came. A row with several windows may have gone already.
func (j *judge) admit(serials []int64) {
	slices.Sort(serials)
	for _, serial := range serials {
		if row := j.doubtful.Get(mem.Pointer(&serial)); row != nil {
			j.pass((*doubtfulRow)(row))
			j.doubtful.Delete(mem.Pointer(&serial))
		}
	}
}

func (j *judge) onTimer(timer state.Timer) error {
	j.expire(timer.At)
	return nil
}

// expire is called as the watermark passes t. The rows still in doubt are all due then, so nothing can save them any more.
func (j *judge) expire(t driver.Time) {
	for first := j.doubtful.First(); first.Key != nil; first = j.doubtful.First() {
		j.setAside((*doubtfulRow)(first.Value))
		j.doubtful.Delete(first.Key)
	}
	for w := range j.windows.All() {
		if expiry := j.expiry(w); expiry > t {
			j.key.SetTimer(0, expiry)
			return
		}
		j.windows.Delete(w)
	}
	j.key.Clear()
}

func (j *judge) pass(row *doubtfulRow) {
	for _, w := range row.Row.Windows {
		j.emit(row, w, false)
	}
}

func (j *judge) setAside(row *doubtfulRow) { j.emit(row, driver.GlobalWindow(), true) }

func (j *judge) emit(row *doubtfulRow, w driver.Window, tooLate bool) {
	*(*JudgedRow)(j.ctx.Out().Push()) = JudgedRow{row.Row.Value, tooLate}
	j.ctx.Out().Stamp(&driver.Stamp{Time: row.Time, Due: row.Due, Window: w, Origin: row.Origin})
}
