// Package worker makes a pipeline's binary its own Beam worker, boot program and worker pool.
package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/harness"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/hooks"
	beamlog "github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	fnpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/fnexecution_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/util/grpcx"

	"github.com/penstock-go/penstock/internal/cli/heapfloor"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/runners/internal/lower"
)

const (
	// dirVariable names the launcher's working directory to a worker that runs on the same machine.
	dirVariable = "PENSTOCK_WORKER_DIR"
	dialTimeout = time.Minute
)

// Serve is the Serve of a [runners.Choice]. It knows the arguments that Beam's container gives a worker,
// those that an engine gives a boot program, and --worker_pool.
func Serve(ctx context.Context, args []string, rebuild runners.Rebuild) (served bool, err error) {
	given := map[string]string{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		given[name] = value
	}
	address, pool := given["--worker_pool"]
	switch id := strings.Trim(given["--id"], "'"); { // Prism quotes it
	case pool && len(args) == 1:
		return true, serveProcessPool(ctx, address, os.Stderr)
	case pool:
		return true, errors.New("--worker_pool or --worker_pool=HOST:PORT must be the only argument; the rest come with each job")
	case id != "" && given["--provision_endpoint"] != "":
		err = boot(ctx, lower.NewHost(rebuild), id, given["--provision_endpoint"])
	case id != "" && given["--worker"] == "true" && given["--control_endpoint"] != "":
		err = serveInContainer(ctx, lower.NewHost(rebuild), id, given["--logging_endpoint"], given["--control_endpoint"])
	default:
		return false, nil
	}
	if ctx.Err() != nil {
		return true, nil
	}
	return true, err
}

// assignment is what a harness needs to serve an engine.
type assignment struct {
	id, logging, control string
	options              harness.Options
}

// serve returns when the engine has hung up or ctx has ended.
func (a assignment) serve(ctx context.Context, host *lower.Host) (runErr, closeErr error) {
	silenceBeam()
	defer heapfloor.Raise(debug.SetMemoryLimit(-1))()
	return host.Serve(ctx, func(ctx context.Context) error {
		ctx = joinOutput(grpcx.WriteWorkerID(ctx, a.id), host.QueuesOutput)
		return harness.MainWithOptions(ctx, a.logging, a.control, a.options)
	})
}

// silenceBeam drops the log of Beam's harness, whose errors also reach the engine and so the launcher.
var silenceBeam = sync.OnceFunc(func() { beamlog.SetLogger(silence{}) })

type silence struct{}

func (silence) Log(context.Context, beamlog.Severity, int, string) {}

// boot asks the engine where to connect to, as the boot program of Beam's container does.
func boot(ctx context.Context, host *lower.Host, id, provision string) error {
	if dir := os.Getenv(dirVariable); dir != "" {
		if err := os.Chdir(dir); err != nil {
			return fmt.Errorf("entering the launcher's working directory: %w", err)
		}
	}
	conn, err := grpcx.Dial(ctx, provision, dialTimeout)
	if err != nil {
		return fmt.Errorf("the engine at %s is unreachable: %w", provision, err)
	}
	defer func() { _ = conn.Close() }()
	response, err := fnpb.NewProvisionServiceClient(conn).GetProvisionInfo(grpcx.WriteWorkerID(ctx, id), &fnpb.GetProvisionInfoRequest{})
	if err != nil {
		return fmt.Errorf("the engine at %s has no work for worker %s: %w", provision, id, err)
	}
	info := response.GetInfo()
	return errors.Join(assignment{
		id: id, logging: info.GetLoggingEndpoint().GetUrl(), control: info.GetControlEndpoint().GetUrl(),
		options: harness.Options{RunnerCapabilities: info.GetRunnerCapabilities(), StatusEndpoint: info.GetStatusEndpoint().GetUrl()},
	}.serve(ctx, host))
}

func serveInContainer(ctx context.Context, host *lower.Host, id, logging, control string) error {
	hooks.SerializeHooksToOptions() // sends Beam's log to the engine
	options := harness.Options{RunnerCapabilities: strings.Fields(os.Getenv("RUNNER_CAPABILITIES")), StatusEndpoint: os.Getenv("STATUS_ENDPOINT")}
	if err := errors.Join(assignment{id, logging, control, options}.serve(ctx, host)); err != nil {
		return err
	}
	<-ctx.Done() // the container takes any exit for a crash
	return nil
}
