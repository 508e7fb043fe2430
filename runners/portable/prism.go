package portable

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	jobpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/jobmanagement_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/runners/internal/beamflags"
	"github.com/penstock-go/penstock/runners/internal/jobapi"
	"github.com/penstock-go/penstock/runners/internal/lower"
	"github.com/penstock-go/penstock/sdk"
)

// Beam's package prism brings these in.
func init() { beamflags.Hide(slices.Concat(beamflags.Harness, beamflags.JobOptions)...) }

// Prism is --runner=prism, which runs Beam's local engine in this process. It shows how a pipeline
// behaves on Beam; the direct runner is the one for real work on one machine.
var Prism = runners.Choice{Name: "prism", Serve: Serve, Flags: prismFlags}

func prismFlags(flags *flag.FlagSet) func(runners.Launch) (sdk.Runner, error) {
	options := jobapi.Flags(flags)
	return func(launch runners.Launch) (sdk.Runner, error) { return NewPrism(Options(options(launch))), nil }
}

// NewPrism returns a runner on Prism. It can run several jobs at once. It needs Linux, where Prism can be kept to loopback.
//
// Beam has no way to stop Prism or to give it a logger. So all jobs of a process share one, which starts with
// the first and stays, and the default [log/slog] logger is wrapped to leave out its records.
func NewPrism(opts Options) sdk.Runner { return &local{opts} }

type local struct{ options Options }

func (r *local) Run(ctx context.Context, build func(*sdk.Pipeline)) (*sdk.Result, error) {
	if errUnconfined != nil {
		return nil, errUnconfined
	}
	if r.options.Async {
		return nil, errors.New("--async cannot leave a job on Prism, which ends with this process")
	}
	// Prism keeps nothing to go back to, so it may acknowledge the rows that no step holds.
	engine := lower.Engine{Name: "Prism", ClockTimers: true, Acknowledges: true}
	job, err := jobapi.NewJob(build, engine, jobapi.Options(r.options))
	if err != nil {
		return nil, err
	}
	if err := checkPool(ctx, job.Options); err != nil {
		return nil, err
	}
	endpoint, err := startPrism()
	if err != nil {
		return nil, fmt.Errorf("starting Prism: %w", err)
	}
	return job.Run(ctx, jobapi.Service{Endpoint: endpoint, AlwaysAsks: true, MissesExits: true})
}

// checkPool finds what Prism would answer with a panic.
func checkPool(ctx context.Context, opts jobapi.Options) error {
	const dialTimeout = 20 * time.Second
	if opts.EnvironmentType != External {
		return nil
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", opts.EnvironmentConfig)
	if err != nil {
		return fmt.Errorf("no worker pool answers at %s; run this program with --worker_pool there: %w", opts.EnvironmentConfig, err)
	}
	return conn.Close()
}

var startPrism = sync.OnceValues(func() (endpoint string, err error) {
	silencePrism()
	ctx := context.Background()
	client, err := prism.CreateJobServer(ctx, prism.Options{})
	if err != nil {
		return "", err
	}
	// The port that it has picked shows only as the peer of a call.
	var server peer.Peer
	if _, err := client.GetJobs(ctx, &jobpb.GetJobsRequest{}, grpc.Peer(&server)); err != nil {
		return "", err
	}
	address, ok := server.Addr.(*net.TCPAddr)
	if !ok {
		return "", fmt.Errorf("it listens at %v, which is no TCP address", server.Addr)
	}
	return address.String(), confineToLoopback(address.Port)
})
