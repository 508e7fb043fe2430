package direct_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

type (
	counted struct {
		Note  string
		Count int
	}
	recounted struct {
		Count int
		Extra []float64 `penstock:"new"`
	}
	miscounted struct{ Count string }
)

// counter counts its rows thrice: in state of type S, in a map with such keys and values, and as rows that wait.
func counter[S any](w *world, in sdk.PCollection[int], count func(*S) *int, opts ...sdk.Option) {
	p := in.Pipeline()
	rows := sdk.ParDo(in, func(_ *sdk.Context, n int, out *sdk.Emitter[sdk.KV[int, S]]) error {
		row := sdk.KV[int, S]{}
		*count(&row.Value) = n
		out.Emit(row)
		return nil
	})
	entries := sdk.NewSortedMap[S, S](p, "entries")
	w.write(sdk.Keyed(rows, func(ctx *sdk.Context, key *sdk.Key[int, S], row S, _ *sdk.Emitter[string]) error {
		*count(key.State())++
		entries.Of(ctx).Put(row, row)
		key.SetTimer(0, 999)
		return nil
	}, func(ctx *sdk.Context, key *sdk.Key[int, S], _ sdk.Timer, out *sdk.Emitter[string]) error {
		sum := 0
		for k, v := range entries.Of(ctx).All() {
			sum += *count(&k) + *count(&v)
		}
		out.Emit(fmt.Sprint(*count(key.State()), " ", sum/2))
		return nil
	}, append(opts, entries, sdk.InDueOrder())...), fmt.Sprint("sink", *sdk.PerPipeline[int](p)))
	*sdk.PerPipeline[int](p)++
}

func plain(w *world, in sdk.PCollection[int], opts ...sdk.Option) {
	counter(w, in, func(c *counted) *int { return &c.Count }, opts...)
}

func TestUpgrades(t *testing.T) {
	type program = func(w *world, in sdk.PCollection[int])
	named := func(name string, opts ...sdk.Option) program {
		return func(w *world, in sdk.PCollection[int]) { plain(w, in, append(opts, sdk.Named(name))...) }
	}
	unnamed := func(n int) program {
		return func(w *world, in sdk.PCollection[int]) {
			for range n {
				plain(w, in)
			}
		}
	}
	withSide := func(source string, readers int) program {
		return func(w *world, in sdk.PCollection[int]) {
			side := sdk.Create(in.Pipeline(), []int{100}, sdk.Named(source))
			for range readers {
				view := sdk.NewView(side, func(all []int) (int, error) { return len(all), nil })
				in = sdk.ParDo(in, func(ctx *sdk.Context, n int, out *sdk.Emitter[int]) error {
					out.Emit(n * view.Get(ctx))
					return nil
				}, view)
			}
			plain(w, in, sdk.Named("Count"))
		}
	}
	// Of 20 numbers, 10 are read before the upgrade, and the last of those waits.
	const kept, afresh = "20 190", "10 145"
	for name, c := range map[string]struct {
		before, after program
		// refusal is in the error of a start without wayOut.
		refusal []string
		wayOut  []direct.Option
		want    []string
	}{
		"fields are added and removed": {before: named("Count"), want: []string{kept}, after: func(w *world, in sdk.PCollection[int]) {
			counter(w, in, func(c *recounted) *int { return &c.Count }, sdk.Named("Count"))
		}},
		"a step is added": {before: named("Count"), want: []string{afresh, kept}, after: func(w *world, in sdk.PCollection[int]) {
			named("Count")(w, in)
			named("More")(w, in)
		}},
		"a field has another type": {
			before: named("Count"), after: func(w *world, in sdk.PCollection[int]) {
				counter(w, in, func(*miscounted) *int { return new(int) }, sdk.Named("Count"))
			},
			refusal: []string{"step Count (added at upgrade_test.go:", "Count was int", "--drop_state='Count'"}, wayOut: []direct.Option{direct.DropState("Count")}, want: []string{"0 0"},
		},
		"a removed field told entries apart": {
			before: named("Count"), after: func(w *world, in sdk.PCollection[int]) {
				counter(w, in, func(*struct{ Note string }) *int { return new(int) }, sdk.Named("Count"))
			},
			refusal: []string{"step Count", "differ only in", "Count"}, wayOut: []direct.Option{direct.DropState("Count")}, want: []string{"0 0"},
		},
		"the meaning changes": {
			before: named("Count", sdk.StateMeaning("cents")), after: named("Count", sdk.StateMeaning("euros")),
			refusal: []string{"step Count", "cents", "euros"}, wayOut: []direct.Option{direct.DropState("Count")}, want: []string{afresh},
		},
		"a step is renamed": {
			before: named("Count"), after: named("Tally"),
			refusal: []string{"step Count has saved state", "--move_state='Count=NEW'"}, wayOut: []direct.Option{direct.MoveState("Count", "Tally")}, want: []string{kept},
		},
		"a count of unnamed steps could shift": {
			before: unnamed(1), after: unnamed(2),
			refusal: []string{"step Keyed", "sdk.Named"}, wayOut: []direct.Option{direct.MoveState("Keyed", "Keyed")}, want: []string{afresh, kept},
		},
		"a side input is kept": {before: withSide("Side", 1), after: withSide("Side", 1), want: []string{kept}},
		"a side input is new to what was read": {
			before: withSide("Side", 1), after: withSide("Side", 2),
			refusal: []string{"bounded input Side", "--drop_state='Side'"}, wayOut: []direct.Option{direct.DropState("Side")}, want: []string{kept},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, keep := newWorld(20), direct.Checkpoints(t.TempDir(), time.Hour)
			build := func(add program) func(*sdk.Pipeline) {
				return func(p *sdk.Pipeline) { add(w, w.numbers(p, 1, true)) }
			}
			w.stopAt(t, 10, (*direct.Job).Stop, build(c.before), keep)
			if c.refusal != nil {
				_, err := direct.Run(t.Context(), build(c.after), keep)
				mustFail(t, err, c.refusal...)
				_, err = direct.Run(t.Context(), build(c.after), keep, direct.DropState("Nothing"))
				mustFail(t, err, "no step or scope Nothing")
			}
			// The way out is given twice, as it is when a service manager restarts the job.
			w.stopAt(t, 15, (*direct.Job).Stop, build(c.after), append(c.wayOut, keep)...)
			_, err := direct.Run(t.Context(), build(c.after), append(c.wayOut, keep)...)
			mustSucceed(t, err)
			w.mustHave(t, c.want)
		})
	}
}

func TestRowsThatWaitForAGroupAreUpgraded(t *testing.T) {
	w, keep := newWorld(20), direct.Checkpoints(t.TempDir(), time.Hour)
	w.stopAt(t, 10, (*direct.Job).Stop, func(p *sdk.Pipeline) { sumOf(w, p, func(c *counted) *int { return &c.Count }) }, keep, direct.Parallelism(1))
	after := func(p *sdk.Pipeline) { sumOf(w, p, func(c *recounted) *int { return &c.Count }) }
	_, err := direct.Run(t.Context(), after, keep, direct.DropState("Read"))
	mustFail(t, err, "step Fold/Merge", "read again")
	_, err = direct.Run(t.Context(), after, keep, direct.Parallelism(3))
	mustSucceed(t, err)
	w.mustHave(t, []string{"190"})
}

func sumOf[A any](w *world, p *sdk.Pipeline, sum func(*A) *int) {
	totals := sdk.Fold(keyBy(w.numbers(p, 1, false), 1), sdk.Combiner[int, A, int]{
		Add: func(a *A, n int) { *sum(a) += n }, Merge: func(a *A, other A) { *sum(a) += *sum(&other) }, Result: func(a A) int { return *sum(&a) },
	})
	w.write(sdk.ParDo(totals, func(_ *sdk.Context, total pair, out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprint(total.Value))
		return nil
	}), "sink")
}

func TestANewStreamDoesNotReopenCommittedParts(t *testing.T) {
	w, keep := newWorld(30), direct.Checkpoints(t.TempDir(), time.Hour)
	build := func(names ...string) func(*sdk.Pipeline) {
		return func(p *sdk.Pipeline) {
			var streams []sdk.PCollection[int]
			for _, name := range names {
				streams = append(streams, w.numbers(p, 1, true, sdk.Named(name)))
			}
			w.write(sdk.ParDo(sdk.Flatten(streams...), func(_ *sdk.Context, n int, out *sdk.Emitter[string]) error {
				out.Emit(fmt.Sprintf("%02d", n))
				return nil
			}), "sink")
		}
	}
	w.stopAt(t, 25, (*direct.Job).Stop, build("old"), keep)
	_, err := direct.Run(t.Context(), build("old", "new"), keep)
	mustSucceed(t, err)
	var want []string
	for n := range 60 {
		want = append(want, fmt.Sprintf("%02d", n/2))
	}
	w.mustHave(t, want)
	_, err = direct.Run(t.Context(), build("old", "new", "newer"), keep)
	mustFail(t, err, "sink/Prepare", "has ended", "newer")
}

func TestAListThatHasChangedIsNotReadOn(t *testing.T) {
	keep := []direct.Option{direct.Checkpoints(t.TempDir(), time.Microsecond), direct.BatchSize(1), direct.Parallelism(1)}
	values := upTo(1 << 20)
	started := make(chan struct{})
	job, err := direct.New(keep...).Start(t.Context(), func(p *sdk.Pipeline) {
		sdk.ParDo(sdk.Create(p, values), func(_ *sdk.Context, n int, _ *sdk.Emitter[int]) error {
			if n == 0 {
				close(started)
			}
			return nil
		})
	})
	mustSucceed(t, err)
	<-started
	job.Stop()
	if result, err := job.Wait(); err != nil || !result.Stopped {
		t.Fatal(result, err)
	}
	slices.Reverse(values)
	_, err = direct.Run(t.Context(), func(p *sdk.Pipeline) { sdk.Create(p, values) }, keep...)
	mustFail(t, err, "step Create", "not those that it gave")
}
