package op

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sort"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// View is a side input, which is given as an option to each step that reads it.
type View struct {
	p    *graph.Pipeline
	view *driver.View
}

type viewValue struct {
	value mem.Pointer
	rows  int
}

func (v *viewValue) Rows() int { return v.rows }

// NewView returns a view that build makes from all the elements of in. They come sorted, and build may keep them.
func NewView(in graph.Collection, build func(all *batch.Batch) (mem.Pointer, error)) *View {
	p, from, place := in.Pipeline(), in.Edge().Producer.Name, fault.UserPlace()
	if !in.Bounded() {
		p.Errorf("a side input must be bounded, and %s gives a stream; to apply changing values to a stream, use route.Broadcast", from)
	}
	view := &driver.View{ID: len(p.Graph().Views), Of: in.Edge()}
	view.Build = func(rows driver.Batch) (driver.ViewValue, error) {
		all, built := batch.Of(rows), &viewValue{rows: rows.Len()}
		err := fault.Protect(func() (err error) {
			values := all.Values()
			sort.Slice(reflect.ValueOf(all.Typed()).Elem().Interface(), func(i, j int) bool { return all.Type().Compare(values.At(i), values.At(j)) < 0 })
			built.value, err = build(all)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("side input made at %s from %s: %w", place, from, err)
		}
		return built, nil
	}
	p.Graph().Views = append(p.Graph().Views, view)
	return &View{p, view}
}

// OptionName implements [graph.Option].
func (*View) OptionName() string { return "View" }

func (v *View) attach(b *Builder) {
	if b.Owns(v.p) && !slices.Contains(b.Step.Views, v.view) {
		b.Step.Views = append(b.Step.Views, v.view)
	}
}

// Get returns what the view's function has built.
func (v *View) Get(ctx *Context) mem.Pointer {
	index := slices.Index(ctx.step.Views, v.view)
	if index < 0 {
		panic(errors.New("a View is used in a step that was not given it as an option"))
	}
	return ctx.views[index].(*viewValue).value
}

// LoadViews is the first thing that an operator's Open does.
func (c *Context) LoadViews() (err error) {
	for i, view := range c.step.Views {
		if c.views[i], err = c.env.View(view); err != nil {
			return err
		}
	}
	return nil
}
