package window

import (
	"cmp"
	"errors"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// gatePairs stands in for the gate where a stream has merging windows and an output for late rows. It judges each row by
// the windows of its key. If the elements have no key, it adds no step and reports false.
func gatePairs(in graph.Collection, g gate, opts []sdk.Option) (_ graph.Collection, ok bool) {
	pairs := in.Type()
	if pairs.Err() != nil || !graph.IsKV(pairs.Go()) {
		return in, false
	}
	keys, _ := pairs.Field(0)
	if keys.Err() != nil || keys.CheckKey() != nil {
		// Nothing can group by this field, so the sessions are those of a key that is made later.
		return in, false
	}
	var passed graph.Collection
	encoded := op.ParDo(in, reflect.TypeFor[agg.EncodedPair](), opts, func(*op.Context) (op.DoFn, error) {
		return op.DoFn{Process: op.EachElement((&pairEncoder{gate: g, keys: keys, pairs: pairs, byKey: keepsSessions(passed.Edge())}).encode)}, nil
	})

	// A scope with a name is not counted, so the steps around it keep their names and their saved state.
	defer (*sdk.Pipeline)(in.Pipeline()).Scope(strings.ReplaceAll(path.Base(encoded.Edge().Producer.Name), "#", " ") + " late rows")()
	judged := agg.JudgeMerging(encoded, g.Strategy, sdk.Named("Judge"), sdk.StateMeaning("rows of "+pairs.Schema()))
	passed = op.EachBatch(judged, in.Elem(), []sdk.Option{sdk.Named("Decode"), g.late, g.lateness}, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		v := pairs.Layout().New()
		for i, row := range *in.Typed().(*[]agg.JudgedRow) {
			ctx.Select(i)
			if _, err := pairs.Decode(row.Value, v); err != nil {
				return err
			}
			if row.TooLate {
				g.setAside(ctx, v, ctx.Stamp())
			} else {
				out.PushCopy(v)
				out.Inherit()
			}
		}
		return nil
	})
	return passed, true
}

// pairEncoder prepares pairs for the judge, in one task.
type pairEncoder struct {
	gate
	keys, pairs *codec.Type
	// byKey says that the judge's verdict holds for the later steps. Otherwise each row goes by its own windows.
	byKey      bool
	key, value []byte
}

func (e *pairEncoder) encode(ctx *op.Context, v mem.Pointer, out *op.Outlet) error {
	stamp := e.stamp(ctx)
	var row agg.EncodedRow
	if !e.isLeftOver(stamp) {
		if err := e.assignWindows(ctx, v, stamp.Time); err != nil || len(e.windows) == 0 {
			return err
		}
		row.Windows = slices.Clone(e.windows)
		slices.SortFunc(row.Windows, byStart)
		if !e.byKey {
			row.Windows = e.openWindows(ctx, row.Windows, stamp.Due)
		}
	}
	var keyErr, valueErr error
	e.key, keyErr = e.keys.AppendCanonical(e.key[:0], v)
	e.value, valueErr = e.pairs.Append(e.value[:0], v)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return err
	}
	row.Value = slices.Clone(e.value)
	*(*agg.EncodedPair)(out.Push()) = agg.EncodedPair{Key: string(e.key), Value: row}
	out.Stamp(&stamp)
	return nil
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
