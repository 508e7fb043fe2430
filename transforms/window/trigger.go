package window

import (
	"time"

	"github.com/penstock-go/penstock/internal/engine/windowing"
)

// Trigger says when an aggregate emits a pane for a key and window. It is an option of [Into], and the
// default is [AtWatermark]. Counts and delays start again with each pane.
//
// No trigger loses rows: those that it has not fired are emitted in a last pane when the window expires.
// Which rows an early pane has depends on the order of arrival, and so can differ between runs.
type Trigger struct{ trigger windowing.Trigger }

// OptionName implements sdk.Option.
func (Trigger) OptionName() string { return "Trigger" }

// AtWatermark fires when the watermark passes the end of the window, and then for each late row.
func AtWatermark() Trigger { return Trigger{} }

// Early makes AtWatermark also fire before the end of the window, each time that early does.
func (t Trigger) Early(early Trigger) Trigger {
	t.trigger.Early = &early.trigger
	return t
}

// Late makes AtWatermark fire after the end of the window each time that late does, not for each row.
func (t Trigger) Late(late Trigger) Trigger {
	t.trigger.Late = &late.trigger
	return t
}

// AfterCount fires once, when the pane has n rows. Later rows wait for the window to expire, which the
// global window does only when the input ends, so a stream usually wants [Repeatedly] around it.
func AfterCount(n int) Trigger {
	return Trigger{windowing.Trigger{Kind: windowing.AfterCount, Count: int64(n)}}
}

// AfterDelay fires once, d of processing time after the pane's first row.
func AfterDelay(d time.Duration) Trigger {
	return Trigger{windowing.Trigger{Kind: windowing.AfterDelay, Delay: d.Truncate(time.Millisecond)}}
}

// Repeatedly fires each time that t would.
func Repeatedly(t Trigger) Trigger { return composite(windowing.Repeatedly, []Trigger{t}) }

// Any fires once, as soon as one of the triggers would.
func Any(triggers ...Trigger) Trigger { return composite(windowing.Any, triggers) }

// All fires once, when all of the triggers would have.
func All(triggers ...Trigger) Trigger { return composite(windowing.All, triggers) }

// Every is a forced output interval: it fires after each n rows or d of processing time, whichever
// comes first.
func Every(n int, d time.Duration) Trigger { return Repeatedly(Any(AfterCount(n), AfterDelay(d))) }

func composite(kind windowing.TriggerKind, triggers []Trigger) Trigger {
	whole := windowing.Trigger{Kind: kind}
	for _, part := range triggers {
		whole.Parts = append(whole.Parts, part.trigger)
	}
	return Trigger{whole}
}
