// Package dataflow runs pipelines on Google Cloud Dataflow. It is tested against fakes of the Dataflow and
// Cloud Storage APIs, and has not run on Google's service.
//
// A command passes [Runner] to [runners.Main]. A program with a command line of its own calls [Serve]
// and then [New].
package dataflow

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	df "google.golang.org/api/dataflow/v1b3"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/runners/internal/lower"
	"github.com/penstock-go/penstock/runners/internal/worker"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

func (o *Options) engine() lower.Engine {
	engine := lower.Dataflow()
	engine.Resumes = o.Update
	engine.Refuse = func(_ *driver.Graph, step *driver.Step) string {
		switch {
		case showsSecret(step.Name):
			return "its name holds a password or key that would be in the job's description"
		case step.Needs.LocalFiles && !o.SharedFiles:
			return "it uses local paths, and each worker has its own disk, which is deleted with the job; " +
				"pass --shared_files if your container mounts them from a shared file system"
		}
		return ""
	}
	return engine
}

// New returns a runner whose Run stages the program, submits a job and follows it to its end. When Run's context
// ends, the job is cancelled. Once a job exists Run returns a Result with its id, also beside an error.
func New(opts Options) sdk.Runner { return runner{opts} }

// Serve is for a program that uses [New] and not [runners.Main]. It calls Serve first, with os.Args[1:]. If these
// say that Dataflow has started the process as a worker, Serve serves until that is over and reports true, and
// the program should exit. rebuild gets [Options.Args].
func Serve(ctx context.Context, args []string, rebuild runners.Rebuild) (served bool, err error) {
	return worker.Serve(ctx, args, rebuild)
}

type runner struct{ options Options }

// Page is what --http points to. The job's own is logged once it has one.
func (r runner) Page() string {
	return "https://console.cloud.google.com/dataflow/jobs?project=" + r.options.Project
}

func (r runner) Run(ctx context.Context, build func(*sdk.Pipeline)) (*sdk.Result, error) {
	l, err := newLaunch(r.options, build)
	if err != nil {
		return nil, err
	}
	if l.DryRun != nil {
		return new(sdk.Result), l.print()
	}
	if l.TemplateLocation != "" {
		return new(sdk.Result), l.stage(ctx)
	}
	api, err := newService(ctx, l.Options)
	if err != nil {
		return nil, err
	}
	var replaced string
	if r.options.JobName != "" {
		if replaced, err = api.jobToReplace(ctx, l.JobName, l.Update); err != nil {
			return nil, err
		}
	}
	if replaced != "" {
		if l, err = r.launchAfter(ctx, api, replaced, l, build); err != nil {
			return nil, err
		}
	}
	if err := l.stage(ctx); err != nil {
		return nil, err
	}
	job := l.job()
	job.ReplaceJobId, job.ClientRequestId = replaced, l.lowered.RunID
	id, err := api.submit(ctx, job)
	if err != nil {
		return nil, err
	}
	l.logf("submitted job %s as %s", l.JobName, id)
	if l.Endpoint == "" {
		l.logf("https://console.cloud.google.com/dataflow/jobs/%s/%s?project=%s", l.Region, id, l.Project)
	}
	if l.Async && ctx.Err() == nil {
		return &sdk.Result{JobID: id, Detached: true}, nil
	}
	return (&follower{launch: l, api: api, id: id}).follow(ctx)
}

// launchAfter returns the launch that can take over the state of a running job, which may be l.
func (r runner) launchAfter(ctx context.Context, api *service, id string, l *launch, build func(*sdk.Pipeline)) (*launch, error) {
	job, err := api.getWhole(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("looking up the key groups of job %s: %w", l.JobName, err)
	}
	shown, err := shownOptions(job.Environment)
	if err != nil {
		return nil, fmt.Errorf("reading the options of job %s: %w", l.JobName, err)
	}
	groups, err := l.groupsAfter(shown)
	if err != nil || groups == l.groups && l.lowered.Notes() == nil {
		return l, err
	}
	return newLaunchWith(r.options, build, groups, pastOf(shown))
}

// launch is one call of Run.
type launch struct {
	description
	lowered *lower.Job
}

func newLaunch(o Options, build func(*sdk.Pipeline)) (*launch, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	return newLaunchWith(o, build, o.newGroups(), memo.Past{})
}

func newLaunchWith(o Options, build func(*sdk.Pipeline), groups keyGroups, past memo.Past) (*launch, error) {
	engine := o.engine()
	engine.Past = past
	lowered, err := lower.NewJob(build, engine, groups.addTo(lower.Options{Settings: o.Settings, Args: o.Args}))
	if err != nil {
		return nil, err
	}
	if err := o.validateMode(lowered.Streaming()); err != nil {
		return nil, err
	}
	staging := strings.TrimRight(o.StagingLocation, "/")
	o.JobName = cmp.Or(o.JobName, "penstock-"+lowered.RunID)
	o.TempLocation = cmp.Or(o.TempLocation, staging+"/tmp")
	o.Workers.Image = cmp.Or(o.Workers.Image, defaultImage)
	o.Log = cmp.Or(o.Log, io.Discard)
	pipeline, err := lowered.Pipeline(worker.DockerEnvironment(o.Workers.Image))
	if err != nil {
		return nil, err
	}
	// Dataflow knows the binary by the last part of its name, which must be "worker".
	folder := staging + "/" + lowered.RunID
	return &launch{lowered: lowered, description: description{
		Options: &o, streaming: lowered.Streaming(), groups: groups, notes: notesRecord(past, lowered.Notes()), pipeline: pipeline,
		binary: staged{url: folder + "/worker"}, model: staged{url: folder + "/model"},
	}}, nil
}

// encodeModel points the pipeline at the binary, encodes it, and notes its hash.
func (l *launch) encodeModel() ([]byte, error) {
	artifact, err := proto.Marshal(&pipepb.ArtifactUrlPayload{Url: l.binary.url, Sha256: l.binary.sha256})
	if err != nil {
		return nil, err
	}
	if err := graphx.UpdateDefaultEnvWorkerType(graphx.URNArtifactURLType, artifact, l.pipeline); err != nil {
		return nil, err
	}
	model, err := proto.Marshal(l.pipeline)
	if err != nil {
		return nil, fmt.Errorf("encoding the pipeline: %w", err)
	}
	sum := sha256.Sum256(model)
	l.model.sha256 = hex.EncodeToString(sum[:])
	return model, nil
}

func (l *launch) print() error {
	if _, err := l.encodeModel(); err != nil {
		return err
	}
	return writeJob(l.DryRun, l.job())
}

func writeJob(w io.Writer, job *df.Job) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(job)
}

func (l *launch) logf(format string, args ...any) {
	line := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, secret.Redact(fmt.Sprintf(format, args...)))
	_, _ = fmt.Fprintln(l.Log, "dataflow:", line)
}

// withCause adds why ctx has ended to the error of a call that it has cut short.
func withCause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil && !errors.Is(err, context.Cause(ctx)) {
		return errors.Join(context.Cause(ctx), err)
	}
	return err
}
