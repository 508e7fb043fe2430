package sdk

import (
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/lettertext"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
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

// The engine writes a letter as its own type, so the two must have the same fields.
var _ = op.DeadLetter(DeadLetter{})

// DeadLetters gathers the records on which steps fail, which otherwise fail the run. Pass it as an
// option to any number of steps, then read its Collection. A panic is never a dead letter, and nor is
// a [Transient] error.
type DeadLetters op.DeadLetters

// NewDeadLetters returns dead letters that the pipeline must read, so that none go unseen.
func NewDeadLetters(p *Pipeline) *DeadLetters {
	return (*DeadLetters)(op.NewDeadLetters(p.engine(), reflect.TypeFor[DeadLetter]()))
}

// OptionName implements Option.
func (*DeadLetters) OptionName() string { return "DeadLetters" }

// Collection returns the dead letters of the steps that were given d, without windows.
func (d *DeadLetters) Collection() PCollection[DeadLetter] {
	return PCollection[DeadLetter]((*op.DeadLetters)(d).Collection())
}

// Reject sends the current element to the step's dead letters and returns nil. It returns cause if the step has
// none, or if cause is [Transient]. [DoFn.Process] only has to return its error; this is for [DoFn.ProcessBatch].
// An element that is a DeadLetter keeps its Record and Place.
func Reject[T any](ctx *Context, element T, cause error) error {
	return ctx.engine().Reject(reflect.TypeFor[T](), mem.Pointer(&element), cause)
}

// LetterDecoder returns the function that gives back the element of a step's dead letter, to replay it.
// T is the type of that step's input.
func LetterDecoder[T any](p *Pipeline) func(DeadLetter) (T, error) {
	elements := p.engine().Type(reflect.TypeFor[T]())
	return func(letter DeadLetter) (element T, _ error) {
		if err := lettertext.Parse(elements, letter.Record, mem.Pointer(&element)); err != nil {
			return element, fmt.Errorf("reading a dead letter of %s: %w", letter.Step, err)
		}
		return element, nil
	}
}
