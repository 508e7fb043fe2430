package sdk

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/penstock-go/penstock/internal/engine/lettertext"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

// DeadLetter is a record that a step could not handle.
type DeadLetter struct {
	Step string
	// Record is the text that did not parse, or the whole element, which [LetterDecoder] reads back. An element is written
	// by encoding/json, and a string as it is. If that would lose anything, the object has a further member, "$encoded".
	Record string
	Cause  string
	// Place is where a source found the record, such as a file and line.
	Place string
}

// DeadLetters gathers the records on which steps fail, which otherwise fail the run. Pass it as an
// option to any number of steps, then read its Collection. A panic is never a dead letter, and nor is
// a [Transient] error.
type DeadLetters struct {
	p     *Pipeline
	parts []PCollection[DeadLetter]
	all   PCollection[DeadLetter]
}

// NewDeadLetters returns dead letters that the pipeline must read, so that none go unseen.
func NewDeadLetters(p *Pipeline) *DeadLetters {
	d := &DeadLetters{p: p}
	place := userPlace()
	p.checks = append(p.checks, func() {
		if len(d.parts) > 0 && !p.isRead(d.all) {
			err := errors.New("no step reads these dead letters, so failed records would vanish; write their Collection somewhere")
			p.errs = append(p.errs, &BuildError{Place: place, Err: err})
		}
	})
	return d
}

func (p *Pipeline) isRead(c PCollection[DeadLetter]) bool {
	for _, view := range p.graph.Views {
		if view.Of == c.edge {
			return true
		}
	}
	for _, step := range p.graph.Steps {
		for _, in := range step.Inputs {
			if in == c.edge {
				return true
			}
		}
	}
	return false
}

// OptionName implements Option.
func (*DeadLetters) OptionName() string { return "DeadLetters" }

func (d *DeadLetters) attach(b *stepBuilder) {
	if !b.owns(d.p) {
		return
	}
	if d.all.p != nil {
		b.p.Errorf("these dead letters have been read already; call Collection after the last step that uses them")
	}
	index := len(b.step.Outputs)
	d.parts = append(d.parts, addOutput[DeadLetter](b).WithWindows(Windows{}))
	coders := &letterCoders{customs: b.p.customs}
	b.extras = append(b.extras, extraOutput{d, index, func(ctx *Context) {
		ctx.deadLetters, ctx.letterCoders = newEmitter[DeadLetter](ctx, index), coders
	}})
}

// Collection returns the dead letters of the steps that were given d, without windows.
func (d *DeadLetters) Collection() PCollection[DeadLetter] {
	switch {
	case d.all.p != nil:
	case len(d.parts) == 0:
		d.all = Empty[DeadLetter](d.p)
	default:
		d.all = Flatten(d.parts...)
	}
	return d.all
}

// Reject sends the current element to the step's dead letters and returns nil. It returns cause if the step has
// none, or if cause is [Transient]. [DoFn.Process] only has to return its error; this is for [DoFn.ProcessBatch].
// An element that is a DeadLetter keeps its Record and Place.
func Reject[T any](ctx *Context, element T, cause error) error {
	if !ctx.takesLetter(cause) {
		return cause
	}
	letter, described := any(element).(DeadLetter)
	if !described {
		letter.Record = letterRecord(ctx.letterCoders, element)
	}
	letter.Cause = cause.Error()
	ctx.sendDeadLetter(letter)
	return nil
}

// takesLetter reports whether an element that failed with cause goes to the step's dead letters. A transient cause says nothing against it.
func (c *Context) takesLetter(cause error) bool {
	return c.deadLetters != nil && c.Err() == nil && !errors.As(cause, new(panicked)) && !driver.IsTransient(cause)
}

// letterCoders has the coders of what one step rejects, which may be of any type. Any goroutine may use it.
type letterCoders struct {
	customs []coder.Custom
	byType  sync.Map
}

// letterRecord returns the [DeadLetter.Record] of an element.
func letterRecord[T any](coders *letterCoders, element T) string {
	cached, ok := coders.byType.Load(reflect.TypeFor[T]())
	if !ok {
		cached, _ = coder.For[T](coders.customs...)
		coders.byType.Store(reflect.TypeFor[T](), cached)
	}
	if c := cached.(*coder.Coder[T]); c != nil {
		if text, err := lettertext.Format(c, &element); err == nil {
			return text
		}
	}
	// What cannot be encoded could not be replayed either.
	return lettertext.Show(&element)
}

// LetterDecoder returns the function that gives back the element of a step's dead letter, to replay it.
// T is the type of that step's input.
func LetterDecoder[T any](p *Pipeline) func(DeadLetter) (T, error) {
	elements := CoderFor[T](p)
	return func(letter DeadLetter) (element T, _ error) {
		if err := lettertext.Parse(elements, letter.Record, &element); err != nil {
			return element, fmt.Errorf("reading a dead letter of %s: %w", letter.Step, err)
		}
		return element, nil
	}
}

func (c *Context) sendDeadLetter(letter DeadLetter) {
	letter.Step = c.step.Name
	letter.Cause = secret.Redact(strings.TrimSpace(letter.Cause))
	c.cell(deadLetterMetric).Add(1)
	c.deadLetters.EmitStamped(letter, Stamp{Time: c.Time(), Due: c.Due(), Window: GlobalWindow()})
}
