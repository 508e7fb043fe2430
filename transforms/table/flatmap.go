package table

import (
	"errors"
	"fmt"
	"log"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

// patience says how long a row whose function fails may stay. The zero patience fails the run at once.
type patience struct {
	waits bool
	// until is the last tick whose rows may stay until the input ends. Those of later ticks may stay until their tick ends.
	until sdk.Time
}

func (patience) OptionName() string { return "FailAtEnd" }

// FailAtEnd is for [FlatMapWith] over a table whose rows pass through states that mean little, such as a sum that is 0 on
// its way. A row whose function fails gives nothing while it is there, and fails the run only if it is still there when
// the input ends. Such rows count in sdk.MetricFailedRows, and each task logs its first. If no row can leave, this does nothing.
func FailAtEnd() sdk.Option { return patience{true, sdk.MaxTime} }

// FailAtEndOfTick is [FailAtEnd] for input that never ends: the row fails the run if it is still there at the end of its tick.
// With spareInitial that does not hold for the rows that the table has before the first tick, such as a [Total] of no rows.
func FailAtEndOfTick(spareInitial bool) sdk.Option {
	if spareInitial {
		return patience{true, sdk.MinTime}
	}
	return patience{true, sdk.MinTime - 1}
}

type skipFailed[T any] struct{ output *sdk.Output[Pair[T, string]] }

func (skipFailed[T]) OptionName() string { return "SkipFailed, with this type," }

// SkipFailed makes [FlatMapWith] go on without a row whose function fails. Each time that such a row is inserted, it goes
// to output with the text of its error, and counts in sdk.MetricFailedRows. An sdk.Transient error still fails the run.
func SkipFailed[T any](output *sdk.Output[Pair[T, string]]) sdk.Option { return skipFailed[T]{output} }

// FlatMapWith replaces each row by those that a function emits for it. setup makes that function for each
// task, so it may keep buffers. An error fails the run; see also [FailAtEnd], [FailAtEndOfTick] and [SkipFailed].
func FlatMapWith[In, Out any](t Table[In], setup func(emit func(Out)) func(In) error, opts ...sdk.Option) Table[Out] {
	wait, opts := sdk.TakeOption(opts, patience{})
	skip, opts := sdk.TakeOption(opts, skipFailed[In]{})
	wait.waits = wait.waits && !t.appendOnly
	failures := newFailures(t.Pipeline(), wait, skip.output != nil)
	if opts = withKind(opts, "FlatMap"); wait.waits {
		opts = append(opts, failures.causes)
		defer failures.watch()
	}
	if skip.output != nil {
		opts = append(opts, skip.output)
	}
	changes := sdk.ParDoWith(t.changes, func(ctx *sdk.Context) (sdk.DoFn[change[In], change[Out]], error) {
		var to *sdk.Emitter[change[Out]]
		var weight int64
		fn, leaveOut := setup(func(row Out) { to.Emit(change[Out]{row, weight}) }), failures.open(ctx)
		return sdk.DoFn[change[In], change[Out]]{Process: func(_ *sdk.Context, c change[In], out *sdk.Emitter[change[Out]]) error {
			to, weight = out, c.Weight
			err := fn(c.Row)
			if err == nil || !leaveOut(err, weight) {
				return err
			}
			for n := weight; n > 0 && skip.output != nil; n-- {
				skip.output.Emit(ctx, Pair[In, string]{c.Row, err.Error()})
			}
			return nil
		}}, nil
	}, opts...)
	return Table[Out]{changes: changes, appendOnly: t.appendOnly, endless: t.endless}
}

// failures deals with the rows on which the function of one step fails.
type failures struct {
	patience
	skips bool
	count sdk.Counter
	// causes is a table of errors, which come and go with their rows. It is kept even if the rows are skipped, so that
	// a job can resume with or without that.
	causes *sdk.Output[change[string]]
}

func newFailures(p *sdk.Pipeline, wait patience, skips bool) *failures {
	f := &failures{patience: wait, skips: skips, causes: sdk.NewOutput[change[string]]()}
	if wait.waits || skips {
		f.count = sdk.NewCounter(p, sdk.MetricFailedRows)
	}
	if skips {
		f.until = sdk.MaxTime
	}
	return f
}

// open returns, for one task, the function that reports whether the run goes on without a change that has failed.
func (f *failures) open(ctx *sdk.Context) func(err error, weight int64) bool {
	logged := false
	return func(err error, weight int64) bool {
		if !f.waits && !f.skips || driver.IsTransient(err) {
			return false
		}
		if !logged && f.skips {
			log.Printf("a row is skipped: %q", secret.Redact(err.Error()))
		} else if !logged {
			log.Printf("a row is left out until it changes, and fails the run if it stays: %q", secret.Redact(err.Error()))
		}
		logged = true
		f.count.Add(ctx, max(weight, 0))
		if f.waits {
			f.causes.Emit(ctx, change[string]{err.Error(), weight})
		}
		return true
	}
}

// watch adds the steps that fail the run for a cause that has stayed too long.
func (f *failures) watch() {
	causes := Table[string]{changes: f.causes.Collection()}
	end := causes.ticks().last(sdk.MaxTime)
	deadline := func(tick sdk.Time) sdk.Time {
		if tick > f.until {
			return tick
		}
		return end
	}
	sdk.ParDo(rowsAt(causes, deadline, nil), func(ctx *sdk.Context, cause string, _ *sdk.Emitter[struct{}]) error {
		switch {
		case f.skips:
			return nil
		case ctx.Due() < end:
			return fmt.Errorf("%s, in a row of the tick that ends at %v (in SQL, SET 'table.exec.failed-rows' = 'skip' goes on without such rows)", cause, ctx.Due())
		case ctx.Draining():
			return nil // the input has been cut short, so the row might yet have changed
		}
		return errors.New(cause)
	}, sdk.Kind("Fail"))
}
