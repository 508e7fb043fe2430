package pubsubio

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/internal/testing/servers/freezetest"
	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

func TestFrozenServersAreRetried(t *testing.T) {
	t.Parallel()
	for _, frozen := range []string{"reading", "publishing"} {
		s, networks := pubsubtest.Fake(t), map[string]*freezetest.Network{"reading": freezetest.New(t), "publishing": freezetest.New(t)}
		in, out := s.Queue(t, false), s.Queue(t, false)
		j := &job{t: t}
		j.ctx, j.cancel = context.WithTimeout(stall.WithLimit(t.Context(), 500*time.Millisecond), pubsubtest.Patience)
		var err error
		j.Job, err = direct.New(direct.Checkpoints(t.TempDir(), 20*time.Millisecond)).Start(j.ctx, func(p *sdk.Pipeline) {
			texts := Read(p, from(in), asText, via(networks["reading"].To(s.Addr)))
			Write(texts, to(out), func(text string) ([]byte, error) { return []byte(text), nil }, via(networks["publishing"].To(s.Addr)))
		})
		must(t, err)
		t.Cleanup(j.crash)
		in.PublishText(t, "first")
		out.Receive(t, 1)
		since := time.Now()
		networks[frozen].Freeze()
		in.PublishText(t, "second")
		j.until("a retry of "+frozen, func() bool {
			return slices.ContainsFunc(j.Status().Retries, func(r direct.Retry) bool { return r.At.After(since) })
		})
		j.Stop()
		_, _ = j.Wait() // It may have been in a call.
		must(t, j.ctx.Err())
	}
}

func TestWithoutCheckpointsOnlyARelayIsAcknowledged(t *testing.T) {
	t.Parallel()
	s := pubsubtest.Fake(t)
	q := s.Queue(t, false)
	_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) {
		sdk.WriteOrdered(Read(p, from(q), asText, via(s.Addr)), sdk.OrderedSink[string]{Commit: func(context.Context, sdk.Turn, []string) error { return nil }})
	})
	wantError(t, err, "--checkpoint_dir", "sdk.AcknowledgeEarly")
	// Reading pauses until the first message is acknowledged.
	j := start(t, readText(q, via(s.Addr), MaxUnacknowledged(1)))
	for i, text := range []string{"a", "b", "c"} {
		q.PublishText(t, text)
		j.results(i + 1)
	}
}
