package table

import (
	"errors"
	"log"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

type failAtEnd bool

func (failAtEnd) OptionName() string { return "FailAtEnd" }

// FailAtEnd is for [FlatMapWith] over a table whose rows pass through states that mean little, such as a sum that is 0 on
// its way. A row whose function fails gives nothing while it is there, and fails the run only if it is still there when
// the input ends. Such rows count in sdk.MetricFailedRows, and each task logs its first. If no row can leave, this does nothing.
func FailAtEnd() sdk.Option { return failAtEnd(true) }

// FlatMapWith replaces each row by those that a function emits for it. setup makes that function for each
// task, so it may keep buffers. An error fails the run; see also [FailAtEnd].
func FlatMapWith[In, Out any](t Table[In], setup func(emit func(Out)) func(In) error, opts ...sdk.Option) Table[Out] {
	onError := func(*sdk.Context) func(error, int64) error { return func(err error, _ int64) error { return err } }
	waits, opts := sdk.TakeOption(opts, failAtEnd(false))
	if bool(waits) && !t.appendOnly {
		failures := sdk.NewOutput[change[string]]()
		onError, opts = setAside(t.Pipeline(), failures), append(opts, failures)
		defer failOnFinal(failures)
	}
	changes := sdk.ParDoWith(t.changes, func(ctx *sdk.Context) (sdk.DoFn[change[In], change[Out]], error) {
		var to *sdk.Emitter[change[Out]]
		var weight int64
		fn, failed := setup(func(row Out) { to.Emit(change[Out]{row, weight}) }), onError(ctx)
		return sdk.DoFn[change[In], change[Out]]{Process: func(_ *sdk.Context, c change[In], out *sdk.Emitter[change[Out]]) error {
			to, weight = out, c.Weight
			err := fn(c.Row)
			if err == nil || isTransient(err) {
				return err
			}
			return failed(err, weight)
		}}, nil
	}, withKind(opts, "FlatMap")...)
	return Table[Out]{changes: changes, appendOnly: t.appendOnly, endless: t.endless}
}

// setAside makes a table of errors, which come and go with their rows.
func setAside(p *sdk.Pipeline, failures *sdk.Output[change[string]]) func(*sdk.Context) func(error, int64) error {
	count := sdk.NewCounter(p, sdk.MetricFailedRows)
	return func(ctx *sdk.Context) func(error, int64) error {
		logged := false
		return func(err error, weight int64) error {
			if !logged {
				log.Printf("a row is left out until it changes, and fails the run if it never does: %q", err)
				logged = true
			}
			count.Add(ctx, max(weight, 0))
			failures.Emit(ctx, change[string]{err.Error(), weight})
			return nil
		}
	}
}

func failOnFinal(failures *sdk.Output[change[string]]) {
	sdk.ParDo(ToFinal(Table[string]{changes: failures.Collection()}), func(ctx *sdk.Context, cause string, _ *sdk.Emitter[struct{}]) error {
		if ctx.Draining() {
			return nil // the input has been cut short, so the row might yet have changed
		}
		return errors.New(cause)
	}, sdk.Kind("Fail"))
}

// isTransient reports whether err says nothing against the row on which it came, so that the row must not be left out.
func isTransient(err error) bool { return err != nil && errors.As(err, new(*driver.TransientError)) }
