// Package flink runs pipelines on Apache Flink, through Beam's job server.
//
// With no options it fetches the job server once, starts it with its embedded Flink for the job, and stops
// it. That needs Java. What package portable says about workers holds here too.
package flink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/penstock-go/penstock/runners/flink/internal/jobserver"
	"github.com/penstock-go/penstock/runners/flink/internal/jobserver/jvm"
	"github.com/penstock-go/penstock/runners/internal/jobapi"
	"github.com/penstock-go/penstock/runners/internal/lower"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Options are the choices of a job on Flink. The zero value runs it on an embedded Flink.
type Options struct {
	portable.Options

	// Master is the host and port, or the URL, of the REST API of the cluster to run on. It may have https and a path.
	Master string
	// Endpoint is the host and port of a running job server, to use in place of starting one. Without
	// Master the job cannot be stopped from here, except by the end of Loopback workers.
	Endpoint string

	// Version is the Flink release line of the job server to start, such as "1.20". The default is
	// that of the Master, or else "2.0".
	Version string
	// JobServerJar is a jar, or a folder of jars, to start in place of fetching the job server.
	JobServerJar string
	// ConfDir is a folder with Flink's config.yaml, for the job server to start.
	ConfDir string
	// LogFile, if set, keeps the log of the job server to start.
	LogFile string

	// CheckpointInterval, if positive, turns checkpoints on for a stream.
	CheckpointInterval time.Duration
	// CheckpointDir is a path or URI at which checkpoints are stored, and kept when the job is cancelled or fails.
	CheckpointDir string
	// StateBackend is "hashmap" or "rocksdb". The default is the cluster's, or "hashmap" with a CheckpointDir.
	StateBackend string
	// Retries is how often the job is restarted after failures, in all. The default is 3 with checkpoints and
	// otherwise 0. With -1 the cluster's restart strategy decides.
	Retries *int
	// Savepoint is the path or URI of a savepoint or a kept checkpoint to start from.
	Savepoint string
	// SavepointMetadata is a local copy of the Savepoint's file _metadata, for a launcher that cannot read that itself.
	SavepointMetadata string
	// AllowNonRestoredState lets a job start from a Savepoint that has state which no step takes. The launcher
	// must be able to read the savepoint's metadata, to see that the sources keep theirs.
	AllowNonRestoredState bool
}

// New returns a runner on Flink. It can run several jobs at once.
func New(opts Options) sdk.Runner { return &runner{opts} }

type runner struct{ options Options }

// Page is what --http points to. An embedded Flink has none.
func (r *runner) Page() string {
	master, err := parseMaster(r.options.Master)
	if err != nil {
		return ""
	}
	return master.String() + "/#/job/running"
}

// launch is one call of Run.
type launch struct {
	Options
	// master is nil without a Master.
	master *url.URL
	// maxParallelism is 0 to leave it to Flink.
	maxParallelism int
	unchained      bool
}

func (o *Options) embedded() bool { return o.Master == "" && o.Endpoint == "" }

// maxStateReply is a little under the 2 GiB of a gRPC message, in which Beam's Flink runner returns a whole bag.
const maxStateReply = 1900 << 20

func (o *Options) engine() lower.Engine {
	return lower.Engine{
		Name: "Flink", ClockTimers: true, Refuse: o.refuse, CheckpointFlags: "--checkpointing_interval and --state_backend_storage_path",
		// On a cluster anybody can take a savepoint, but not once the sources of a finite job are running.
		NeverRestores: func(graph *driver.Graph) bool {
			return o.CheckpointInterval == 0 && o.Savepoint == "" && o.retries() == 0 && (o.embedded() || !lower.Endless(graph))
		},
		Habits: lower.Habits{
			// Without a storage path, the checkpoints are deleted when the job fails or is cancelled.
			KeepsState: o.CheckpointDir != "", Resumes: o.Savepoint != "",
			StableInput: o.CheckpointInterval > 0, TimersFireAfter: true, QueuesOutput: true, NeedsRests: true, SharesStreams: true,
			MaxLogBytes: maxStateReply, DropState: "pass --allow_non_restored_state",
		},
	}
}

func (r *runner) Run(ctx context.Context, build func(*sdk.Pipeline)) (*sdk.Result, error) {
	o := &launch{Options: r.options}
	err := o.check()
	if err == nil && o.Master != "" {
		o.master, err = parseMaster(o.Master)
	}
	if err != nil {
		return nil, err
	}
	job, err := o.newJob(build)
	if err != nil {
		return nil, err
	}
	if o.Savepoint != "" && !job.Streaming() {
		return nil, errors.New("--savepoint_path is for a stream, and all of this pipeline's input is bounded")
	}
	if err := o.makeAbsolute(); err != nil {
		return nil, err
	}
	if job.Streaming() {
		if err := o.sizeStream(job); err != nil {
			return nil, err
		}
	}
	service := jobapi.Service{Endpoint: o.Endpoint, Restorable: job.Streaming() && (o.CheckpointDir != "" || o.Master != "")}
	if o.Master != "" {
		c := newCluster(o.master, job.Name())
		if o.Version, err = c.releaseLine(ctx, o.Version); err != nil {
			return nil, err
		}
		service.Cancel, service.Started = c.cancel, c.awaitJob
	}
	if o.Endpoint == "" {
		return o.runOnOwnServer(ctx, job, service)
	}
	if o.Master == "" && job.Options.EnvironmentType != portable.Loopback {
		service.Cancel = func(context.Context) error {
			return errors.New("Beam's job server cannot stop a job; cancel it in Flink, or pass --flink_master next time") //nolint:staticcheck // a name
		}
	}
	service.Options = o.pipelineOptions(job)
	return job.Run(ctx, service)
}

func (o *launch) runOnOwnServer(ctx context.Context, job *jobapi.Job, service jobapi.Service) (*sdk.Result, error) {
	fetch := jobserver.FetchOptions{Path: o.JobServerJar, FlinkVersion: o.Version, Progress: o.Log}
	if err := fetch.Check(); err != nil {
		return nil, err
	}
	java, err := jvm.Find(ctx, "") // before a fetch that would be in vain
	if err != nil {
		return nil, err
	}
	classpath, err := jobserver.Fetch(ctx, fetch)
	if err != nil {
		return nil, err
	}
	start := jobserver.StartOptions{Classpath: classpath, Java: string(java), ConfDir: o.ConfDir, LogFile: o.LogFile}
	if o.master != nil {
		start.FlinkMaster, start.Defaults = o.master.Host, clientConfig(o.master)
	}
	if o.Master == "" && o.CheckpointInterval > 0 && o.CheckpointDir == "" {
		// Without a folder Flink keeps checkpoints in memory, up to 5 MB.
		if o.CheckpointDir, err = os.MkdirTemp("", "penstock-checkpoints-"); err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(o.CheckpointDir) }()
	}
	start.Config = o.flinkConfig()
	server, err := jobserver.Start(ctx, start)
	if err != nil {
		return nil, err
	}
	defer func() { _ = server.Close() }() // all that can fail is the removal of temporary files
	service.Endpoint, service.Options = server.Endpoint(), o.pipelineOptions(job)
	if o.Master == "" {
		service.Cancel = func(context.Context) error { return server.Close() }
	} else {
		service.Cancel = func(ctx context.Context) error {
			_ = server.Close() // so that a job that it is still uploading never starts
			return newCluster(o.master, job.Name()).cancelIfThere(ctx)
		}
	}
	result, err := job.Run(ctx, service)
	if died := server.Err(); err != nil && died != nil {
		err = died
	}
	return result, err
}

// check refuses options that Beam or Flink would ignore.
func (o *Options) check() error {
	switch {
	case o.CheckpointInterval < 0 || o.CheckpointInterval > 0 && o.CheckpointInterval < minCheckpointInterval:
		return fmt.Errorf("--checkpointing_interval is %v, and must be at least %v", o.CheckpointInterval, minCheckpointInterval)
	case o.CheckpointDir != "" && o.CheckpointInterval == 0:
		return errors.New("--state_backend_storage_path needs --checkpointing_interval")
	case o.StateBackend != "" && o.StateBackend != "hashmap" && o.StateBackend != "rocksdb":
		return fmt.Errorf("--state_backend is %q, and must be hashmap or rocksdb", o.StateBackend)
	case o.StateBackend != "" && o.Endpoint != "" && o.CheckpointDir == "":
		return errors.New("--state_backend with --endpoint needs --state_backend_storage_path; or set state.backend.type in that job server's Flink configuration")
	case o.StateBackend == "rocksdb" && o.embedded() && o.JobServerJar == "":
		return errors.New("--state_backend=rocksdb needs --flink_master, or a --flink_job_server_jar that has RocksDB, which the fetched job server does not")
	case o.Retries != nil && *o.Retries < -1:
		return fmt.Errorf("--number_of_execution_retries is %d, and must be at least -1", *o.Retries)
	case o.Endpoint != "" && cmp.Or(o.JobServerJar, o.ConfDir, o.LogFile) != "":
		return errors.New("--flink_job_server_jar, --flink_conf_dir and --flink_log are for a job server to start, and --endpoint names one that runs")
	case o.Endpoint != "" && o.Master == "" && o.Savepoint != "":
		return errors.New("--savepoint_path with --endpoint needs --flink_master, because a job server's embedded Flink ignores it")
	case o.SavepointMetadata != "" && o.Savepoint == "":
		return errors.New("--savepoint_metadata needs --savepoint_path")
	case o.Endpoint == "" && o.Master == "" && o.Async:
		return errors.New("--async needs --flink_master or --endpoint, because the embedded Flink ends with this process")
	}
	return nil
}

// refuse names what Beam's Flink runner cannot checkpoint.
func (o *Options) refuse(graph *driver.Graph, step *driver.Step) string {
	switch {
	case o.CheckpointInterval == 0 || graph.Bounded():
	case len(step.Views) > 0:
		return "it reads a side input, which fails every checkpoint; join with the data as a collection, or leave out --checkpointing_interval"
	case step.Needs.Finite && !lower.Endless(graph):
		return "its stream ends, and a job that takes checkpoints cannot; leave out --checkpointing_interval"
	}
	return ""
}
