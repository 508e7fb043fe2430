package window

import (
	"cmp"
	"errors"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/driver"
)

// pairsGate is the type of [gatePairs]. Only [LateRows] names that function, so other programs do not compile it.
type pairsGate[T any] func(in sdk.PCollection[T], g gate[T], opts []sdk.Option) (_ sdk.PCollection[T], ok bool)

type encodedPair = sdk.KV[string, windowing.EncodedRow]

func isPair(t reflect.Type) bool {
	return t.PkgPath() == reflect.TypeFor[encodedPair]().PkgPath() && strings.HasPrefix(t.Name(), "KV[")
}

// gatePairs stands in for the gate where a stream has merging windows and an output for late rows. It judges each row by
// the windows of its key. If the elements have no key, it adds no step and reports false.
func gatePairs[T any](in sdk.PCollection[T], g gate[T], opts []sdk.Option) (_ sdk.PCollection[T], ok bool) {
	p := in.Pipeline()
	pairs := sdk.CoderFor[T](p)
	if pairs == nil || !isPair(reflect.TypeFor[T]()) {
		return in, false
	}
	appendKey, err := coder.KeyField(pairs, "Key")
	if err != nil {
		// Nothing can group by this field, so the sessions are those of a key that is made later.
		return in, false
	}
	var passed sdk.PCollection[T]
	encoded := sdk.ParDoWith(in, func(*sdk.Context) (sdk.DoFn[T, encodedPair], error) {
		task, byKey := g, keepsSessions(passed.Edge())
		var key, value []byte
		return sdk.DoFn[T, encodedPair]{Process: func(ctx *sdk.Context, v T, out *sdk.Emitter[encodedPair]) error {
			stamp := task.stamp(ctx)
			var row windowing.EncodedRow
			if !task.isLeftOver(stamp) {
				if err := task.assignWindows(ctx, v, stamp.Time); err != nil || len(task.windows) == 0 {
					return err
				}
				row.Windows = slices.Clone(task.windows)
				slices.SortFunc(row.Windows, byStart)
				if !byKey {
					row.Windows = task.openWindows(ctx, row.Windows, stamp.Due)
				}
			}
			var keyErr, valueErr error
			key, keyErr = appendKey(key[:0], &v)
			value, valueErr = pairs.Append(value[:0], &v)
			if err := errors.Join(keyErr, valueErr); err != nil {
				return err
			}
			row.Value = slices.Clone(value)
			out.EmitStamped(encodedPair{Key: string(key), Value: row}, stamp)
			return nil
		}}, nil
	}, opts...)

	// A scope with a name is not counted, so the steps around it keep their names and their saved state.
	defer p.Scope(strings.ReplaceAll(path.Base(encoded.Edge().Producer.Name), "#", " ") + " late rows")()
	judged := windowing.JudgeMerging(encoded, g.Strategy, sdk.Named("Judge"), sdk.StateMeaning("rows of "+pairs.Schema()))
	passed = sdk.ParDo(judged, func(ctx *sdk.Context, row windowing.JudgedRow, out *sdk.Emitter[T]) error {
		var v T
		if _, err := pairs.Decode(row.Value, &v); err != nil {
			return err
		}
		if row.TooLate {
			g.setAside(ctx, v, ctx.Stamp())
		} else {
			out.Emit(v)
		}
		return nil
	}, sdk.Named("Decode"), g.late, g.lateness)
	return passed, true
}

// keepsSessions reports whether all the pairs of c reach the steps that merge their windows under the keys that they have now.
// Otherwise a pair that the judge lets into a session of its key may be too late there, and would be in no output.
func keepsSessions(c *driver.Collection) bool {
	return !slices.ContainsFunc(c.Readers, func(step *driver.Step) bool {
		if step.Kind != driver.ParDo && step.Kind != driver.Flatten {
			return false
		}
		if step.Kind == driver.ParDo && !step.KeepsKeys {
			return slices.ContainsFunc(step.Outputs, reachesState)
		}
		return !keepsSessions(step.Outputs[0])
	})
}

// reachesState reports whether a step with keys comes after c.
func reachesState(c *driver.Collection) bool {
	seen := map[*driver.Step]bool{}
	for left := slices.Clone(c.Readers); len(left) > 0; left = left[1:] {
		step := left[0]
		if step.Kind == driver.Keyed {
			return true
		}
		for _, out := range step.Outputs {
			if !seen[step] {
				left = append(left, out.Readers...)
			}
		}
		seen[step] = true
	}
	return false
}

// byStart is the order in which a step that merges takes the windows of one row.
func byStart(a, b sdk.Window) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
}
