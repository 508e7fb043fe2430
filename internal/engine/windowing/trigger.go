package windowing

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// TriggerKind is the sort of a node of a Trigger.
type TriggerKind int

// The sorts of trigger.
const (
	AtWatermark TriggerKind = iota
	AfterCount
	AfterDelay
	Repeatedly
	Any
	All
)

// Trigger is a condition on the rows that a window has taken since it last fired. The zero value
// fires at the watermark and for each late row.
type Trigger struct {
	Kind  TriggerKind
	Count int64
	Delay time.Duration
	// Parts are for Repeatedly, Any and All, and Early and Late for AtWatermark.
	Parts       []Trigger
	Early, Late *Trigger
}

// IsDefault reports whether t is the zero value.
func (t *Trigger) IsDefault() bool { return t.WaitsForWatermark() && t.Late == nil }

// WaitsForWatermark reports that t fires at the watermark and never before.
func (t *Trigger) WaitsForWatermark() bool { return t.Kind == AtWatermark && t.Early == nil }

// canFireEarly reports whether enough rows and time make t fire before the watermark does.
func (t *Trigger) canFireEarly() bool {
	return t.Ready(Progress{Rows: math.MaxInt64, Waited: math.MaxInt64})
}

// Repeats reports whether t can fire more than once.
func (t *Trigger) Repeats() bool { return t.Kind == Repeatedly || t.Kind == AtWatermark }

// Validate returns why t makes no sense.
func (t *Trigger) Validate() error { return t.validate(true) }

func (t *Trigger) validate(mayRepeat bool) error {
	phased := t.Early != nil || t.Late != nil
	switch {
	case phased && t.Kind != AtWatermark:
		return errors.New("only window.AtWatermark takes Early and Late")
	case !mayRepeat && (phased || t.Kind == Repeatedly):
		return fmt.Errorf("the trigger %q fires more than once, so it cannot be part of Any or All; put Repeatedly around the whole", t)
	case t.Kind == AfterCount && t.Count < 1:
		return fmt.Errorf("a trigger's count is %d, and must be at least 1", t.Count)
	case t.Kind == AfterDelay && t.Delay < time.Millisecond:
		return fmt.Errorf("a trigger's delay is %v, and must be at least 1ms", t.Delay)
	case (t.Kind == Any || t.Kind == All) && len(t.Parts) == 0:
		return errors.New("window.Any and window.All need at least one trigger")
	}
	var errs []error
	for part := range t.children {
		errs = append(errs, part.validate(t.Kind != Any && t.Kind != All))
	}
	return errors.Join(errs...)
}

func (t *Trigger) children(yield func(*Trigger) bool) {
	for i := range t.Parts {
		if !yield(&t.Parts[i]) {
			return
		}
	}
	if t.Early != nil && !yield(t.Early) {
		return
	}
	if t.Late != nil {
		yield(t.Late)
	}
}

// Progress is what a trigger looks at.
type Progress struct {
	Rows int64
	// Waited is the processing time since the first of the rows.
	Waited time.Duration
	// Passed says that the watermark has passed the window, and Passing that it does so at this moment.
	Passed, Passing bool
}

// Ready reports whether t fires.
func (t *Trigger) Ready(p Progress) bool {
	switch t.Kind {
	case AfterCount:
		return p.Rows >= t.Count
	case AfterDelay:
		return p.Rows > 0 && p.Waited >= t.Delay
	case AtWatermark:
		if !p.Passed {
			return t.Early != nil && t.Early.Ready(p)
		}
		return p.Passing || t.Late == nil || t.Late.Ready(p)
	}
	for i := range t.Parts {
		if ready := t.Parts[i].Ready(p); ready != (t.Kind == All) {
			return ready
		}
	}
	return t.Kind == All
}

// Delays returns those of the AfterDelay triggers in t.
func (t *Trigger) Delays() (delays []time.Duration) {
	if t.Kind == AfterDelay {
		return []time.Duration{t.Delay}
	}
	for part := range t.children {
		delays = append(delays, part.Delays()...)
	}
	return delays
}

// continuation returns a trigger that passes on the panes of t without waiting again.
func (t *Trigger) continuation() Trigger {
	if t.WaitsForWatermark() {
		return Trigger{}
	}
	return Trigger{Early: &Trigger{Kind: AfterCount, Count: 1}}
}

func (t *Trigger) String() string {
	var parts []string
	for i := range t.Parts {
		parts = append(parts, t.Parts[i].String())
	}
	switch t.Kind {
	case AfterCount:
		return fmt.Sprintf("after %d rows", t.Count)
	case AfterDelay:
		return fmt.Sprintf("after %v", t.Delay)
	case Repeatedly:
		return "repeatedly " + parts[0]
	case Any:
		return "(" + strings.Join(parts, " or ") + ")"
	case All:
		return "(" + strings.Join(parts, " and ") + ")"
	}
	text := "at the watermark"
	if t.Early != nil {
		text += ", early " + t.Early.String()
	}
	if t.Late != nil {
		text += ", late " + t.Late.String()
	}
	return text
}
