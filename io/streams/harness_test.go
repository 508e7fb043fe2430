package streams_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

type click struct {
	User string
	N    int
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func newBroker(t *testing.T) string {
	t.Parallel()
	return natstest.Start(t).URL
}

func run(t testing.TB, build func(*sdk.Pipeline), opts ...direct.Option) error {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	_, err := direct.Run(ctx, build, opts...)
	return err
}

// background is a job that ends with the test at the latest.
type background struct {
	*direct.Job
	cancel context.CancelFunc
}

func start(t testing.TB, build func(*sdk.Pipeline), opts ...direct.Option) background {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	job, err := direct.New(opts...).Start(ctx, build)
	must(t, err)
	b := background{job, cancel}
	t.Cleanup(func() { b.kill(t) })
	return b
}

// kill takes no last checkpoint.
func (b background) kill(t testing.TB) {
	b.cancel()
	if _, err := b.Wait(); err != nil && !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func (b background) await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	natstest.Eventually(t, what, func() bool {
		select {
		case <-b.Done():
			if _, err := b.Wait(); !holds() {
				t.Fatalf("the job has ended before %s: %v", what, err)
			}
		default:
		}
		return holds()
	})
}

func (b background) awaitSubscription(t testing.TB, broker, name string) {
	t.Helper()
	b.await(t, "a subscriber", func() bool {
		info, _ := streams.Describe(t.Context(), broker, name)
		return len(info.Subscribers) > 0
	})
}

// clicksAt has a click of a and then of b for each of some seconds, with the second for N.
func clicksAt(seconds ...int) *sdktest.Script[click] {
	var script sdktest.Script[click]
	for _, n := range seconds {
		script.Watermark(sdk.Time(1000*n)).Add(sdk.Time(1000*n), click{"a", n}).Add(sdk.Time(1000*n+1), click{"b", n})
	}
	return &script
}

func publishClicks(t *testing.T, broker, name string, seconds ...int) {
	t.Helper()
	must(t, run(t, func(p *sdk.Pipeline) {
		streams.Publish(clicksAt(seconds...).Stream(p), broker, name, streams.RoutingKeys(func(c click) []string { return []string{c.User} }))
	}))
}

func publishLines(t *testing.T, broker, name string, lines ...string) {
	t.Helper()
	_, err := streams.PublishLines(t.Context(), broker, name, strings.NewReader(strings.Join(lines, "\n")))
	must(t, err)
}

// read returns the values of a stream whose publisher has finished.
func read[T any](t *testing.T, broker, name string, opts ...sdk.Option) ([]T, error) {
	var got sdktest.Collector[T]
	err := run(t, func(p *sdk.Pipeline) { got.Collect(streams.Subscribe[T](p, broker, name, opts...)) }, direct.Parallelism(1))
	return got.Values(), err
}

var errEnough = errors.New("enough")

// tail returns the first n values of a stream, or all of one that is finished.
func tail(t *testing.T, broker, name string, n int, opts ...sdk.Option) (values []string) {
	t.Helper()
	err := streams.Tail(t.Context(), broker, name, func(records []streams.Raw) error {
		for _, r := range records {
			if r.OfTable {
				r.Value = slices.Concat([]byte(r.Op.String()), r.Value)
			}
			values = append(values, string(r.Value))
		}
		if len(values) >= n {
			return errEnough
		}
		return nil
	}, opts...)
	if !errors.Is(err, errEnough) {
		must(t, err)
	}
	return values
}
