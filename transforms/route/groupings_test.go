package route_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/route"
)

func TestMain(m *testing.M) { proptest.Main(m) }

// sent is an element and the worker that it started on.
type sent struct{ N, Worker int }

type delivery struct {
	sent
	Task, TaskWorker, Nth int
}

// deliveries runs 0 to n-1 through a grouping.
func deliveries(t *rapid.T, n, tasks, workers int, group func(sdk.PCollection[sent]) route.Grouping[sent]) []delivery {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	var got sdktest.Collector[delivery]
	proptest.Run(t, func(p *sdk.Pipeline) {
		in := sdk.ParDo(sdk.Create(p, numbers), func(ctx *sdk.Context, n int, out *sdk.Emitter[sent]) error {
			out.Emit(sent{n, ctx.Worker()})
			return nil
		})
		got.Collect(route.Tasks(group(in), tasks, func(ctx *sdk.Context, task route.Task[int], v sent, out *sdk.Emitter[delivery]) error {
			if task.Count() != tasks {
				t.Errorf("a task of %d counts %d", tasks, task.Count())
			}
			*task.State()++
			out.Emit(delivery{v, task.Index(), ctx.Worker(), *task.State()})
			return nil
		}, nil))
	}, direct.Parallelism(workers))
	return got.Values()
}

func TestGroupings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, tasks, workers := rapid.IntRange(0, 60).Draw(t, "n"), rapid.IntRange(1, 7).Draw(t, "tasks"), rapid.IntRange(1, 4).Draw(t, "workers")
		// run checks that each element has reached that many tasks, and that each task has counted its own.
		run := func(reach int, group func(sdk.PCollection[sent]) route.Grouping[sent]) (all []delivery, perTask []int) {
			all, perTask = deliveries(t, n, tasks, workers, group), make([]int, tasks)
			reached := map[[2]int]bool{}
			perElement := make([]int, n)
			for _, d := range all {
				if perTask[d.Task]++; d.Nth != perTask[d.Task] {
					t.Fatalf("task %d counted %d at its element number %d", d.Task, d.Nth, perTask[d.Task])
				}
				reached[[2]int{d.N, d.Task}] = true
				perElement[d.N]++
			}
			if len(reached) != n*reach || slices.ContainsFunc(perElement, func(count int) bool { return count != reach }) {
				t.Fatalf("each element should reach %d tasks: %v", reach, all)
			}
			return all, perTask
		}

		if _, perTask := run(1, route.Shuffle); slices.Max(perTask)-slices.Min(perTask) > workers {
			t.Errorf("Shuffle is uneven: %v", perTask)
		}
		run(tasks, route.All)
		run(1, route.None)
		if _, perTask := run(1, route.Global); perTask[0] != n {
			t.Errorf("Global gave the tasks %v", perTask)
		}

		all, _ := run(1, func(in sdk.PCollection[sent]) route.Grouping[sent] {
			return route.Fields(in, func(v sent) []int { return []int{v.N % 20} })
		})
		owners := map[int]int{}
		for _, d := range all {
			if owner, ok := owners[d.N%20]; ok && owner != d.Task {
				t.Errorf("Fields gave the key %d to tasks %d and %d", d.N%20, owner, d.Task)
			}
			owners[d.N%20] = d.Task
		}
		if n >= 20 && tasks > 1 && !slices.ContainsFunc(all, func(d delivery) bool { return d.Task != all[0].Task }) {
			t.Errorf("Fields gave 20 keys to one of %d tasks", tasks)
		}

		all, _ = run(1, func(in sdk.PCollection[sent]) route.Grouping[sent] {
			return route.Direct(transforms.KeyBy(in, func(v sent) int { return v.N * v.N % tasks }))
		})
		for _, d := range all {
			if d.Task != d.N*d.N%tasks {
				t.Errorf("Direct gave %d to task %d", d.N, d.Task)
			}
		}

		all, _ = run(1, route.LocalOrShuffle)
		for _, d := range all {
			if d.Worker != d.TaskWorker && slices.ContainsFunc(all, func(other delivery) bool { return other.TaskWorker == d.Worker }) {
				t.Errorf("LocalOrShuffle moved %d off worker %d, which has a task", d.N, d.Worker)
			}
		}
	})
}

func ignore(*sdk.Context, route.Task[int], int, *sdk.Emitter[int]) error { return nil }

func TestGroupingMistakes(t *testing.T) {
	for want, build := range map[string]func(*sdk.Pipeline){
		"from 1 to 65536 tasks, not 0": func(p *sdk.Pipeline) { route.Tasks(route.All(transforms.Create(p, 1)), 0, ignore, nil) },
		"for task 2, and the tasks are 0 to 1": func(p *sdk.Pipeline) {
			route.Tasks(route.Direct(transforms.Create(p, sdk.KV[int, int]{Key: 2})), 2, ignore, nil)
		},
		"no function of package route has made": func(*sdk.Pipeline) { route.Tasks(route.Grouping[int]{}, 1, ignore, nil) },
	} {
		if err := sdktest.RunError(t, build); !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
