package lower

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/sdk/driver"
)

// commit runs the commits that are ready, or sends them on to a commitFn. In the first case those of a sink
// may run before the engine has saved the state behind them.
func (t *task) commit(r *rootOperator) error {
	committer, ok := r.Operator.(driver.Committer)
	if !ok || t.withholds {
		return nil
	}
	for _, commit := range committer.TakeCommits() {
		if !t.commitsWait() {
			if err := t.harness.retry(t.root, commit.Run); err != nil {
				return err
			}
			continue
		}
		if commit.Record == nil {
			commit.Record = t.harness.acknowledgements.put(t.root, commit)
		}
		t.send(beam.EventTime(driver.MaxTime), address(len(t.exits)-1, 0), commit.Record)
	}
	return nil
}

func (w *harness) retry(step *driver.Step, call func(context.Context) error) error {
	return driver.DefaultRetry().Do(w.ctx, step.Name, func() error { return call(w.ctx) })
}

// commitFn runs a step's commits. It asks for stable input, so the engine holds each back until it is durable,
// and with it all that led to it.
type commitFn struct {
	Job  description
	Root int
}

func (f *commitFn) ProcessElement(ctx context.Context, _ int64, record []byte) error {
	return inHarness(ctx, &f.Job, func(w *harness, graph *driver.Graph) error {
		step := graph.Steps[f.Root]
		if step.Recommit != nil {
			return w.retry(step, func(ctx context.Context) error { return step.Recommit(ctx, record) })
		}
		if commit, ok := w.acknowledgements.take(step, string(record)); ok {
			return w.retry(step, commit.Run)
		}
		return nil // It is from a process that has died, and the source has offered the position again since.
	})
}

// acknowledgements holds the commits of sources, which need their live readers, while a token for each goes
// through the engine. No exchange lies on its way, so it comes back to this process.
type acknowledgements struct {
	mu      sync.Mutex
	waiting map[*driver.Step][]acknowledgement
}

type acknowledgement struct {
	driver.Commit
	token string
}

func (a *acknowledgements) put(step *driver.Step, commit driver.Commit) (token []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting == nil {
		a.waiting = map[*driver.Step][]acknowledgement{}
	}
	next := acknowledgement{commit, driver.NewRunID()}
	a.waiting[step] = append(a.waiting[step], next)
	return []byte(next.token)
}

// take also drops the commits before it, whose tokens a failure has lost along with their rows.
func (a *acknowledgements) take(step *driver.Step, token string) (driver.Commit, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	waiting := a.waiting[step]
	at := slices.IndexFunc(waiting, func(other acknowledgement) bool { return other.token == token })
	if at < 0 {
		return driver.Commit{}, false
	}
	a.waiting[step] = waiting[at+1:]
	return waiting[at].Commit, true
}

const idleReader = "Unfuse"

func (b *builder) addCommits(scope beam.Scope, root *driver.Step, commits beam.PCollection) {
	if root.Bounded() {
		// An engine that commits bundles one by one makes an exchange durable.
		beam.ParDo0(scope.Scope("AfterExchange"), &commitFn{b.job.description, root.ID}, beam.Reshuffle(scope, commits))
		return
	}
	beam.ParDo0(scope.Scope("AfterCheckpoint"), &commitFn{b.job.description, root.ID}, commits)
	// The engine would fuse the DoFn into the stage before it, and hold back that stage's input instead. It
	// does not if the collection has a reader that cannot be fused. This one moves nothing, since nobody reads it.
	beam.Reshuffle(scope.Scope(idleReader), commits)
}

// requireStableInput sets what Beam's Go SDK has no way to say. The DoFns without an output are the commitFns.
func requireStableInput(pipeline *pipepb.Pipeline) error {
	const requirement = "beam:requirement:pardo:stable_input:v1"
	for _, transform := range pipeline.GetComponents().GetTransforms() {
		spec := transform.GetSpec()
		if spec.GetUrn() != graphx.URNParDo || len(transform.GetOutputs()) > 0 {
			continue
		}
		payload := new(pipepb.ParDoPayload)
		err := proto.Unmarshal(spec.GetPayload(), payload)
		payload.RequiresStableInput = true
		if err == nil {
			spec.Payload, err = proto.Marshal(payload)
		}
		if err != nil {
			return fmt.Errorf("building the Beam pipeline: %w", err)
		}
		if !slices.Contains(pipeline.GetRequirements(), requirement) {
			pipeline.Requirements = append(pipeline.Requirements, requirement)
		}
	}
	return nil
}
