package sink

import (
	"context"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// committer offers the commits of a Keyed step to the runner, each as a record that a checkpoint can hold.
type committer struct {
	records *codec.Type
	commit  func(ctx context.Context, record mem.Pointer) error
	// step is set once it has been added.
	step *driver.Step
}

func newCommitter(p *graph.Pipeline, record reflect.Type, commit func(context.Context, mem.Pointer) error) *committer {
	return &committer{records: p.Type(record), commit: commit}
}

// keyed adds the step that commits.
func (c *committer) keyed(in graph.Collection, stateType reflect.Type, opts []graph.Option, setup func(*op.Context, *state.Store) (state.Fn, error)) {
	opts = graph.With(opts, graph.Named("Commit"), state.Recommit(c.recommit))
	c.step = state.Keyed(in, stateType, reflect.TypeFor[struct{}](), opts, setup).Edge().Producer
}

func (c *committer) recommit(ctx context.Context, encoded []byte) error {
	record := c.records.Layout().New()
	if _, err := c.records.Decode(encoded, record); err != nil {
		return c.step.Wrap(err)
	}
	return c.run(ctx, record)
}

func (c *committer) run(ctx context.Context, record mem.Pointer) error {
	return c.step.Wrap(fault.Protect(func() error { return c.commit(ctx, record) }))
}

// offer takes over a record.
func (c *committer) offer(ctx *op.Context, key *state.Store, record mem.Pointer) (err error) {
	pending := driver.Commit{Run: func(ctx context.Context) error { return c.run(ctx, record) }}
	if ctx.Env().Durable {
		pending.Record, err = c.records.Append(nil, record)
	}
	key.Commits().Offer(pending)
	return err
}
