package sdktest

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
)

const passedMetric = "sdktest_passed"

// exportAll lets a difference be shown for types that encode themselves.
var exportAll = cmp.Exporter(func(reflect.Type) bool { return true })

// Stamped is an element with its times, window and pane.
type Stamped[T any] struct {
	Value T
	Stamp sdk.Stamp
}

// stampOf leaves out the origin, which depends on what else the pipeline does.
func stampOf(ctx *sdk.Context) sdk.Stamp {
	stamp := ctx.Stamp()
	stamp.Origin = sdk.Origin{}
	return stamp
}

// WithStamps returns each element of in with its stamp, once for each of its windows.
func WithStamps[T any](in sdk.PCollection[T]) sdk.PCollection[Stamped[T]] {
	return sdk.ParDo(in, func(ctx *sdk.Context, v T, out *sdk.Emitter[Stamped[T]]) error {
		out.Emit(Stamped[T]{v, stampOf(ctx)})
		return nil
	}, sdk.Kind("WithStamps"))
}

// Equal asserts that by its end a collection has held exactly these elements, in any order. They are
// compared as keys are, and a difference is shown by go-cmp.
func Equal[T any](in sdk.PCollection[T], want ...T) {
	values := sdk.CoderFor[T](in.Pipeline())
	Satisfies(in, func(got []T) error {
		want := sortedCopy(want, values.Compare)
		if slices.EqualFunc(got, want, func(a, b T) bool { return values.Equal(&a, &b) }) {
			return nil
		}
		return fmt.Errorf("the elements differ (-want +got):\n%s", cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateNaNs(), exportAll))
	})
}

// EqualWith is Equal with the comparison left to go-cmp and its options. Both sides are sorted first.
func EqualWith[T any](in sdk.PCollection[T], want []T, opts ...cmp.Option) {
	values := sdk.CoderFor[T](in.Pipeline())
	Satisfies(in, func(got []T) error {
		if diff := cmp.Diff(sortedCopy(want, values.Compare), got, cmpopts.EquateEmpty(), cmp.Options(opts)); diff != "" {
			return fmt.Errorf("the elements differ (-want +got):\n%s", diff)
		}
		return nil
	})
}

func sortedCopy[T any](values []T, compare func(a, b *T) int) []T {
	return slices.SortedFunc(slices.Values(values), func(a, b T) int { return compare(&a, &b) })
}

// Satisfies asserts that check accepts all the elements of a collection, sorted, when it has ended.
// It is a step of the pipeline, so it works on every runner, and it runs on an empty collection too.
func Satisfies[T any](in sdk.PCollection[T], check func(got []T) error) {
	p := in.Pipeline()
	_, leave := p.Composite("Assert", nil)
	defer leave()
	if count, ok := asserted.Load(p); ok {
		*count.(*int)++
	}
	values := sdk.CoderFor[T](p)
	chunks := sdk.ParDoWith(sdk.PCollection[T](op.AssignWindows(graph.Collection(in)).Unwindowed()), func(*sdk.Context) (sdk.DoFn[T, chunk], error) {
		return sdk.DoFn[T, chunk]{ProcessBatch: func(_ *sdk.Context, in []T, out *sdk.Emitter[chunk]) (err error) {
			codes := make([][]byte, len(in))
			for i := range in {
				if codes[i], err = values.Append(nil, &in[i]); err != nil {
					return err
				}
			}
			out.Emit(chunk{Value: codes})
			return nil
		}}, nil
	})
	checkAtEnd(chunks, func(codes [][]byte) error {
		got := make([]T, len(codes))
		for i, code := range codes {
			if _, err := values.Decode(code, &got[i]); err != nil {
				return err
			}
		}
		return check(sortedCopy(got, values.Compare))
	})
}

// chunk holds encoded elements, so that the steps that gather them are compiled once and not for
// each type that a test asserts on.
type chunk = sdk.KV[sdk.Slot, [][]byte]

func checkAtEnd(chunks sdk.PCollection[chunk], check func(codes [][]byte) error) {
	p := chunks.Pipeline()
	passed, seen := sdk.NewCounter(p, passedMetric), sdk.NewSortedMap[int, [][]byte](p, "seen")
	sdk.Keyed(sdk.Flatten(chunks, sdk.Create(p, []chunk{{}})),
		func(ctx *sdk.Context, key *sdk.Key[sdk.Slot, struct{}], codes [][]byte, _ *sdk.Emitter[struct{}]) error {
			seen.Of(ctx).Put(seen.Of(ctx).Len(), codes)
			key.SetTimer(0, sdk.MaxTime)
			return nil
		},
		func(ctx *sdk.Context, _ *sdk.Key[sdk.Slot, struct{}], _ sdk.Timer, _ *sdk.Emitter[struct{}]) error {
			var all [][]byte
			for _, codes := range seen.Of(ctx).All() {
				all = append(all, codes...)
			}
			if err := check(all); err != nil {
				return err
			}
			passed.Add(ctx, 1)
			return nil
		}, seen, sdk.Named("Check"))
}
