package lineage

import (
	"errors"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Batches is what later steps ask of a step that gathers elements and gives them one time. It is complete once the graph is.
type Batches struct {
	slicers []func(driver.Time) driver.Window
	// Refusal is set if a later step needs each element's own time. It is for bounded input, whose elements may have none.
	Refusal error
}

// Slice returns the longest span around t whose times are all the same to the later steps.
func (b *Batches) Slice(t driver.Time) driver.Window {
	span := driver.GlobalWindow()
	if t > driver.MinTime {
		for _, slice := range b.slicers {
			own := slice(t)
			span = driver.Window{Start: max(span.Start, own.Start), End: min(span.End, own.End)}
		}
	}
	return span
}

// Sliced reports whether there is more than one slice.
func (b *Batches) Sliced() bool { return len(b.slicers) > 0 }

// marks has the collections of batches, and nil for those whose times do not come from their inputs'.
type marks map[*driver.Collection]*Batches

// Gathers makes b hear from the steps after c, which is a collection of batches.
func Gathers(c graph.Collection, b *Batches) {
	all := graph.Shared[marks](c.Pipeline())
	if *all == nil {
		*all = marks{}
	}
	(*all)[c.Edge()] = b
}

// Retimes records that the elements of c have new times, so that later steps ask nothing of the batches before it.
func Retimes(c graph.Collection) {
	if len(*graph.Shared[marks](c.Pipeline())) > 0 {
		Gathers(c, nil)
	}
}

// NeedSlices keeps the elements of c from having been in a batch with those of another slice.
func NeedSlices(c graph.Collection, slice func(driver.Time) driver.Window) {
	for _, edge := range batchesBefore(c) {
		b := (*graph.Shared[marks](c.Pipeline()))[edge]
		b.slicers = append(b.slicers, slice)
	}
}

// NeedTicks is NeedSlices for a step that goes by the pipeline's ticks.
func NeedTicks(c graph.Collection) {
	tick := c.Pipeline().Tick()
	NeedSlices(c, func(t driver.Time) driver.Window {
		return driver.Window{Start: t.Truncate(tick), End: t.Truncate(tick).Add(tick)}
	})
}

// NeedTimes refuses batches before c, for a step that needs each element's own time. what names the step.
func NeedTimes(c graph.Collection, what string) {
	for _, edge := range batchesBefore(c) {
		err := errors.New("the elements of a batch from " + edge.Producer.Name + " share one event time, and each one's own is needed by " + what +
			"; make the batches after that step, or use transforms.MapAsync on single elements, or, if the batch's time will do or " +
			"you restore each element's with EmitAt, give the batches the option transforms.MixTimes")
		if edge.Bounded {
			(*graph.Shared[marks](c.Pipeline()))[edge].Refusal = err
		} else {
			c.Pipeline().Errorf("%w", err)
		}
	}
}

// Batched returns the name of a step whose batches give the elements of c their times, if there is one.
// Such elements have lost their order.
func Batched(c graph.Collection) (step string, ok bool) {
	if edges := batchesBefore(c); len(edges) > 0 {
		return edges[0].Producer.Name, true
	}
	return "", false
}

// batchesBefore returns the collections of batches from which the times of c come.
func batchesBefore(c graph.Collection) (found []*driver.Collection) {
	all, seen := *graph.Shared[marks](c.Pipeline()), map[*driver.Collection]bool{}
	for left := []*driver.Collection{c.Edge()}; len(all) > 0 && len(left) > 0; left = left[1:] {
		edge := left[0]
		batches, marked := all[edge]
		if seen[edge] || marked && batches == nil {
			continue
		}
		seen[edge], left = true, append(left, edge.Producer.Inputs...)
		if marked {
			found = append(found, edge)
		}
	}
	return found
}
