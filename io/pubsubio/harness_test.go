package pubsubio

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"go.uber.org/goleak"
	"google.golang.org/api/option"
	"google.golang.org/grpc"

	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

func TestMain(m *testing.M) {
	// The benchmark's bare client leaves a goroutine behind.
	before, bare := goleak.IgnoreCurrent(), goleak.IgnoreTopFunction("cloud.google.com/go/pubsub/v2.(*messageIterator).streamKeepAliveHandler")
	status := pubsubtest.Main(m, copyToFiles)
	if err := goleak.Find(before, bare); err != nil && status == 0 {
		fmt.Println(err)
		status = 1
	}
	os.Exit(status)
}

type server = pubsubtest.Server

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

// via sends a step's calls to an address.
func via(addr string, interceptors ...grpc.UnaryClientInterceptor) sdk.Option {
	return ClientOptions(option.WithEndpoint(addr), option.WithGRPCDialOption(grpc.WithChainUnaryInterceptor(interceptors...)))
}

func from(q pubsubtest.Queue) Subscription { return Subscription{pubsubtest.Project, q.Name} }
func to(q pubsubtest.Queue) Topic          { return Topic{pubsubtest.Project, q.Name} }

func asText(data []byte) (string, error) { return string(data), nil }

func numbered(first, end int) (texts []string) {
	for i := first; i < end; i++ {
		texts = append(texts, fmt.Sprintf("%06d", i))
	}
	return texts
}

func textsOf(messages []*pb.PubsubMessage) (texts []string) {
	for _, m := range messages {
		texts = append(texts, string(m.GetData()))
	}
	return texts
}

func wantSame(t *testing.T, what string, got, want []string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %d, of which %d distinct, want %d\ngot  %.200s\nwant %.200s",
			what, len(got), len(slices.Compact(slices.Clone(got))), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

// job is a running pipeline whose output is text.
type job struct {
	*direct.Job
	t      *testing.T
	ctx    context.Context
	cancel context.CancelFunc
	out    sdktest.Collector[string]
}

// onDemand takes checkpoints only when a test asks for one.
func onDemand(dir string) direct.Option { return direct.Checkpoints(dir, time.Hour) }

func start(t *testing.T, build func(*sdk.Pipeline) sdk.PCollection[string], opts ...direct.Option) *job {
	t.Helper()
	j := &job{t: t}
	j.ctx, j.cancel = context.WithTimeout(t.Context(), pubsubtest.Patience)
	var err error
	j.Job, err = direct.New(append(opts, direct.Parallelism(3))...).Start(j.ctx, func(p *sdk.Pipeline) { j.out.Collect(build(p)) })
	must(t, err)
	t.Cleanup(j.crash)
	return j
}

// crash ends the job without a last checkpoint.
func (j *job) crash() {
	j.cancel()
	<-j.Done()
}

func (j *job) stop() {
	j.t.Helper()
	j.Stop()
	_, err := j.Wait()
	must(j.t, err)
}

func (j *job) until(what string, holds func() bool) {
	j.t.Helper()
	pubsubtest.Eventually(j.t, what, func() bool {
		select {
		case <-j.Done():
			_, err := j.Wait()
			j.t.Fatalf("the job has ended before %s, with %d results: %v", what, len(j.out.Values()), err)
		default:
		}
		return holds()
	})
}

func (j *job) results(n int) []string {
	j.t.Helper()
	j.until(fmt.Sprint(n, " results"), func() bool { return len(j.out.Values()) >= n })
	return j.out.Values()
}

func (j *job) duplicates() int {
	return int((&sdk.Result{Metrics: j.Metrics()}).Counter(metricDuplicates))
}

func readText(q pubsubtest.Queue, opts ...sdk.Option) func(*sdk.Pipeline) sdk.PCollection[string] {
	return func(p *sdk.Pipeline) sdk.PCollection[string] { return Read(p, from(q), asText, opts...) }
}
