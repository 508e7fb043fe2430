package op

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lettertext"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

// DeadLetter has the fields of sdk.DeadLetter.
type DeadLetter struct{ Step, Record, Cause, Place string }

// DeadLetters gathers the records on which steps fail. It is given to each of those steps as an option.
type DeadLetters struct {
	p *graph.Pipeline
	// elem is the type by which users know a [DeadLetter].
	elem  reflect.Type
	parts []graph.Collection
	all   *graph.Collection
}

// NewDeadLetters returns dead letters that the pipeline must read, so that none go unseen.
func NewDeadLetters(p *graph.Pipeline, elem reflect.Type) *DeadLetters {
	d := &DeadLetters{p: p, elem: elem}
	p.Check(func() error {
		if len(d.parts) == 0 || d.isRead() {
			return nil
		}
		return errors.New("no step reads these dead letters, so failed records would vanish; write their Collection somewhere")
	})
	return d
}

func (d *DeadLetters) isRead() bool {
	return d.all != nil && (len(d.all.Edge().Readers) > 0 ||
		slices.ContainsFunc(d.p.Graph().Views, func(view *driver.View) bool { return view.Of == d.all.Edge() }))
}

func (d *DeadLetters) attach(b *Builder) {
	if !b.Owns(d.p) {
		return
	}
	if d.all != nil {
		b.P.Errorf("these dead letters have been read already; call Collection after the last step that uses them")
	}
	b.letters, b.records = len(b.Step.Outputs), &letterRecords{letter: d.elem, customs: b.P.Customs(), byType: map[reflect.Type]*codec.Type{}}
	d.parts = append(d.parts, b.AddOutput(d.elem).Unwindowed())
}

// Collection returns the dead letters of the steps that were given d, without windows.
func (d *DeadLetters) Collection() graph.Collection {
	switch {
	case d.all != nil:
	case len(d.parts) == 0:
		d.all = new(Empty(d.p, d.elem))
	default:
		d.all = new(Flatten(d.parts...))
	}
	return *d.all
}

// letterBox is where one operator puts its dead letters.
type letterBox struct {
	out     *Outlet
	records *letterRecords
}

// letterRecords has the codecs of what one step rejects, which may be of any type. Any goroutine may use it.
type letterRecords struct {
	letter  reflect.Type
	customs []codec.Custom

	mu     sync.Mutex
	byType map[reflect.Type]*codec.Type
}

func (r *letterRecords) codecOf(typ reflect.Type) *codec.Type {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byType[typ] == nil {
		r.byType[typ] = codec.Of(typ, r.customs)
	}
	return r.byType[typ]
}

// HasDeadLetters reports whether the step was given any.
func (c *Context) HasDeadLetters() bool { return c.letters != nil }

// LetterRecord returns the text by which a dead letter holds an element. The step must have dead letters. Any goroutine may call it.
func (c *Context) LetterRecord(typ reflect.Type, element mem.Pointer) string {
	return lettertext.Record(c.letters.records.codecOf(typ), element)
}

// takesLetter reports whether an element that failed with cause goes to the step's dead letters. A transient cause says nothing against it.
func (c *Context) takesLetter(cause error) bool {
	return c.letters != nil && c.Err() == nil && !fault.IsPanic(cause) && !driver.IsTransient(cause)
}

// Reject sends an element to the step's dead letters and returns nil, or returns cause if they do not take it.
// An element that is a dead letter keeps its record and its place.
func (c *Context) Reject(typ reflect.Type, element mem.Pointer, cause error) error {
	if !c.takesLetter(cause) {
		return cause
	}
	var letter DeadLetter
	if typ == c.letters.records.letter {
		letter = *(*DeadLetter)(element)
	} else {
		letter.Record = c.LetterRecord(typ, element)
	}
	letter.Cause = cause.Error()
	c.SendDeadLetter(letter)
	return nil
}

// RejectRow is [Context.Reject] for a row of a batch.
func (c *Context) RejectRow(in *batch.Batch, row int, cause error) error {
	return c.Reject(in.Type().Go(), in.Values().At(row), cause)
}

// SendDeadLetter emits a letter with the times of the current element.
func (c *Context) SendDeadLetter(letter DeadLetter) {
	letter.Step = c.step.Name
	letter.Cause = secret.Redact(strings.TrimSpace(letter.Cause))
	deadLetterMetric.Cell(c).Add(1)
	*(*DeadLetter)(c.letters.out.Push()) = letter
	c.letters.out.Stamp(&driver.Stamp{Time: c.Time(), Due: c.Due(), Window: driver.GlobalWindow()})
}
