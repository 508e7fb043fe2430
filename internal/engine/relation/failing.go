package relation

import (
	"errors"
	"fmt"
	"log"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

// FailAtEnd is the option that lets a row whose function fails stay in an updating table, where it gives nothing.
type FailAtEnd struct {
	// Until is the last tick whose rows fail the run only if they are still there when the input ends. Those of later
	// ticks fail it if they are still there when their tick ends.
	Until driver.Time
}

// SkipFailed is the option that makes the run go on without a row whose function fails. Each time that such a row is
// inserted, it goes to Output in a struct of two fields, the row and the text of its error.
type SkipFailed struct{ Output *op.Output }

// OptionName implements [graph.Option].
func (FailAtEnd) OptionName() string { return "FailAtEnd" }

// OptionName implements [graph.Option].
func (SkipFailed) OptionName() string { return "SkipFailed" }

// FailedFunc deals with the error of a function on the current element, a row of in. It returns nil if the run goes on.
type FailedFunc = func(in *batch.Batch, row int, cause error) error

// FlatMap adds a step that emits any number of changes for each, by the function that setup makes for each task.
// It takes [FailAtEnd] and [SkipFailed].
func FlatMap(t Table, out reflect.Type, opts []graph.Option, setup func(*op.Context, FailedFunc) op.BatchFunc) Table {
	waits, opts := graph.TakeOptions[FailAtEnd](opts)
	skip, opts := graph.TakeOption(opts, SkipFailed{})
	f := &failures{until: driver.MaxTime, skipped: skip.Output, weight: weightIn(t.changes.Elem())}
	if len(waits) > 0 && !t.traits.AppendOnly {
		f.causes = op.NewOutput(reflect.TypeFor[cause]())
		opts = append(opts, f.causes)
		defer f.watch()
	}
	if f.skipped != nil {
		opts = append(opts, f.skipped)
	} else if f.causes != nil {
		f.until = waits[len(waits)-1].Until
	}
	if f.skipped != nil || f.causes != nil {
		f.count = op.NewMetric(t.Pipeline(), op.MetricFailedRows, driver.Counter)
	}
	return t.derive(op.ParDo(t.changes, out, append(opts, graph.Kind("FlatMap")), func(ctx *op.Context) (op.DoFn, error) {
		return op.DoFn{Process: setup(ctx, f.open(ctx))}, nil
	}))
}

// cause is a change of a table of errors, which come and go with their rows.
type cause struct {
	Row    string
	Weight int64
}

// failures deals with the rows on which the function of one step fails.
type failures struct {
	until  driver.Time
	weight weightAt
	count  op.Metric
	// causes is nil unless failed rows may stay. It is kept even if the rows are skipped, so that a job can
	// resume with or without that.
	causes *op.Output
	// skipped is nil unless failed rows are skipped.
	skipped *op.Output
}

func (f *failures) open(ctx *op.Context) FailedFunc {
	logged := false
	return func(in *batch.Batch, row int, err error) error {
		switch {
		case f.causes == nil && f.skipped == nil || driver.IsTransient(err):
			return ctx.RejectRow(in, row, err)
		case logged:
		case f.skipped != nil:
			log.Printf("a row is skipped: %q", secret.Redact(err.Error()))
		default:
			log.Printf("a row is left out until it changes, and fails the run if it stays: %q", secret.Redact(err.Error()))
		}
		logged = true
		f.leaveOut(ctx, in.Values().At(row), err.Error())
		return nil
	}
}

func (f *failures) leaveOut(ctx *op.Context, change mem.Pointer, text string) {
	weight := *f.weight.of(change)
	f.count.Cell(ctx).Add(max(weight, 0))
	if f.causes != nil {
		out := f.causes.Of(ctx)
		*(*cause)(out.Push()) = cause{text, weight}
		out.Inherit()
	}
	if f.skipped == nil {
		return
	}
	out, rows, textAt := f.skipped.Of(ctx), mem.LayoutOf(f.skipped.Elem().Field(0).Type), f.skipped.Elem().Field(1).Offset
	for range weight {
		failed := out.Push()
		rows.Copy(failed, change)
		*(*string)(mem.Add(failed, textAt)) = text
		out.Inherit()
	}
}

// watch adds the steps that fail the run for a cause that has stayed too long.
func (f *failures) watch() {
	causes := Table{changes: f.causes.Collection()}
	end := causes.Ticks().Last(driver.MaxTime)
	overdue := rowsAt(causes, nil, func(tick driver.Time) driver.Time {
		if tick > f.until {
			return tick
		}
		return end
	})
	op.Transform(overdue, emptyType, "Fail", nil, func(ctx *op.Context, in *batch.Batch, _ *op.Outlet) error {
		for row, text := range *in.Typed().(*[]string) {
			ctx.Select(row)
			switch {
			case f.skipped != nil:
			case ctx.Due() < end:
				return fmt.Errorf("%s, in a row of the tick that ends at %v (in SQL, SET 'table.exec.failed-rows' = 'skip' goes on without such rows)", text, ctx.Due())
			case ctx.Draining():
				// The input has been cut short, so the row might yet have changed.
			default:
				return errors.New(text)
			}
		}
		return nil
	})
}
