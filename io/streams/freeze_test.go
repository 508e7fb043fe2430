package streams_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/internal/testing/servers/freezetest"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

func TestAPublisherGoesOnAfterItsConnectionFreezes(t *testing.T) {
	broker, network := newBroker(t), freezetest.New(t)
	ctx, cancel := context.WithCancel(stall.WithLimit(t.Context(), time.Second))
	job, err := direct.New(direct.BatchInterval(10*time.Millisecond)).Start(ctx, func(p *sdk.Pipeline) {
		ticking := sdk.Read(p, sdk.Source[int, int, click]{
			Unbounded: true,
			Splits:    func(context.Context) ([]int, error) { return []int{0}, nil },
			Open:      func(context.Context, int, int) (sdk.Reader[int, click], error) { return clicker{}, nil },
		})
		streams.Publish(ticking, network.To(strings.TrimPrefix(broker, "nats://")), "out")
	})
	must(t, err)
	b := background{job, cancel}
	t.Cleanup(func() { b.kill(t) })
	published := func() int64 {
		info, err := streams.Describe(t.Context(), broker, "out")
		if !errors.Is(err, streams.ErrNotFound) {
			must(t, err)
		}
		return info.Records
	}
	b.await(t, "a record", func() bool { return published() > 0 })
	frozen := network.Opened()
	network.FreezeOpen()
	// The runner sees no failure if the first silent call is the check of the claim, after which the writer connects anew by itself.
	b.await(t, "a new connection", func() bool { return network.Opened() > frozen })
	before := published()
	b.await(t, "more records", func() bool { return published() > before })
}

// clicker clicks without end.
type clicker struct{}

func (clicker) Read(ctx context.Context, fetch *sdk.Fetch[click]) error {
	select {
	case <-time.After(20 * time.Millisecond):
		fetch.Add(click{"a", 1})
	case <-ctx.Done():
	}
	return nil
}

func (clicker) Position() int { return 0 }
func (clicker) Close() error  { return nil }
