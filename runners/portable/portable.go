// Package portable runs pipelines through Apache Beam: on Prism, Beam's local engine, or on any
// service that speaks Beam's job API. Package flink builds on it.
//
// Unless the workers run in the launching process, each is the same program started again. It calls the
// build function with the launcher's flags, so that function must give the same steps from the same flags.
package portable

import (
	"context"
	"errors"
	"flag"
	"io"

	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/runners/internal/jobapi"
	"github.com/penstock-go/penstock/runners/internal/lower"
	"github.com/penstock-go/penstock/runners/internal/worker"
	"github.com/penstock-go/penstock/sdk"
)

// The values of [Options.EnvironmentType].
const (
	// Loopback runs the workers in the launching process, which the engine must reach at 127.0.0.1.
	Loopback = jobapi.Loopback
	// Process has the engine start each worker as a command.
	Process = jobapi.Process
	// External has the engine ask a worker pool: the program, run with --worker_pool.
	External = jobapi.External
	// Docker has the engine start each worker in a container.
	Docker = jobapi.Docker
)

// Options are the choices of a job on any engine. The zero value runs the workers in this process.
type Options struct {
	Settings sdk.Settings
	// JobName defaults to the program's name. The engine sees it with the run's ID added.
	JobName string
	// KeyGroups is the number of groups that each step's keys are shared into, and so the most tasks that
	// the step can use. The default is 16 for streams and 256 for bounded input, and more for a job of many
	// tasks. A job that restores state needs the number that the state was saved with.
	KeyGroups int
	// EnvironmentType says where the workers run. The default is Loopback. With any other the program
	// must start by calling [runners.Main] or [Serve].
	EnvironmentType string
	// EnvironmentConfig is the command for Process, as a path or in Beam's JSON form (default: this
	// executable, in this working directory), the pool's address for External (default: 127.0.0.1:50000),
	// or the image for Docker (default: Beam's image for Go).
	EnvironmentConfig string
	// WorkerBinary is the program built for linux/amd64, for Docker. By default it is built.
	WorkerBinary string
	// Args are passed to the [runners.Rebuild] of a worker in another process. They are part of the job's
	// description, so those that hold a secret are refused.
	Args []string
	// Async leaves the job running once it is submitted.
	Async bool
	// Log, if set, takes a line before each slow step.
	Log io.Writer
}

// Runner is --runner=portable, which submits to the job service at --endpoint.
var Runner = runners.Choice{Name: "portable", Serve: Serve, Flags: portableFlags}

func portableFlags(flags *flag.FlagSet) func(runners.Launch) (sdk.Runner, error) {
	endpoint := flags.String("endpoint", "", "`host:port` of a running Beam job service")
	options := jobapi.Flags(flags)
	return func(launch runners.Launch) (sdk.Runner, error) { return New(*endpoint, Options(options(launch))), nil }
}

// New returns a runner that submits to the Beam job service at a host and port. It can run several jobs at once.
func New(endpoint string, opts Options) sdk.Runner { return &remote{endpoint, opts} }

type remote struct {
	endpoint string
	options  Options
}

func (r *remote) Run(ctx context.Context, build func(*sdk.Pipeline)) (*sdk.Result, error) {
	if r.endpoint == "" {
		return nil, errors.New("the portable runner needs --endpoint, the host and port of a Beam job service")
	}
	engine := lower.Engine{Name: "the portable runner", ClockTimers: true, Habits: lower.Habits{QueuesOutput: true}}
	job, err := jobapi.NewJob(build, engine, jobapi.Options(r.options))
	if err != nil {
		return nil, err
	}
	return job.Run(ctx, jobapi.Service{Endpoint: r.endpoint})
}

// Serve is for a program that does not use [runners.Main] and has its workers in other processes. It calls
// Serve first, with os.Args[1:]. If these say that the process is a worker or a worker pool, Serve serves
// until that is over and reports true, and the program should exit.
func Serve(ctx context.Context, args []string, rebuild runners.Rebuild) (served bool, err error) {
	return worker.Serve(ctx, args, rebuild)
}
