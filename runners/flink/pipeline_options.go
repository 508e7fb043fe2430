package flink

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/runners/internal/jobapi"
	"github.com/penstock-go/penstock/runners/internal/lower"
)

const (
	minCheckpointInterval = 10 * time.Millisecond
	defaultRetries        = 3
	retryDelay            = time.Second
	// bundleTime is how long a stream's rows may wait in each stage.
	bundleTime = 100 * time.Millisecond
	// commitBuffers is how many snapshots in a row may go unconfirmed, as savepoints do. Beam keeps the commits
	// that wait for each in a ring, whose size it takes from the number of concurrent checkpoints.
	commitBuffers = 32
	// forEver is as long as a JSON number can say.
	forEver = int64(1) << 52
)

// pipelineOptions returns what Beam's Flink runner needs to know about a job.
func (o *launch) pipelineOptions(job *jobapi.Job) map[string]any {
	options := map[string]any{}
	if o.master != nil {
		options["flink_master"] = o.master.Host
	}
	if o.maxParallelism > 0 {
		options["max_parallelism"] = o.maxParallelism
	}
	if o.unchained {
		options["operator_chaining"] = false
	}
	if job.Streaming() {
		options["max_bundle_time_mills"] = bundleTime.Milliseconds()
		// A savepoint then holds no rows that are on their way between steps.
		options["finish_bundle_before_checkpointing"] = true
	}
	// Once the impulses that start the sources have shut down, Flink holds the watermark and takes no
	// checkpoint until the sources end. While they live, the job cannot end.
	if lower.Endless(job.Graph) {
		options["shutdown_sources_after_idle_ms"] = forEver
	}
	if job.Streaming() && o.CheckpointInterval > 0 {
		options["checkpointing_interval"] = o.CheckpointInterval.Milliseconds()
		options["num_concurrent_checkpoints"] = commitBuffers
	}
	if o.CheckpointDir != "" && o.Endpoint != "" {
		options["state_backend"], options["state_backend_storage_path"] = o.beamStateBackend(), asURI(o.CheckpointDir)
	}
	if o.CheckpointDir != "" {
		options["externalized_checkpoints_enabled"] = true
		options["retain_externalized_checkpoints_on_cancellation"] = true
	}
	if o.Savepoint != "" {
		options["savepoint_path"], options["allow_non_restored_state"] = asURI(o.Savepoint), o.AllowNonRestoredState
	}
	if retries := o.retries(); retries >= 0 {
		if !job.Streaming() && o.Retries == nil {
			retries = 0
		}
		options["number_of_execution_retries"], options["execution_retry_delay"] = retries, retryDelay.Milliseconds()
	}
	return options
}

// retries returns those of a stream.
func (o *Options) retries() int {
	switch {
	case o.Retries != nil:
		return *o.Retries
	case o.CheckpointInterval > 0:
		return defaultRetries
	}
	return 0
}

// beamStateBackend returns Beam's name for it, which for Flink 1 is an older one.
func (o *Options) beamStateBackend() string {
	name := cmp.Or(o.StateBackend, "hashmap")
	if name == "hashmap" && strings.HasPrefix(o.Version, "1.") {
		return "filesystem"
	}
	return name
}

// flinkConfig returns the settings of a job server that is started for the job. They say what Beam's options
// cannot: those refuse a state backend without a storage path, and on Flink 1 load RocksDB into the job server.
func (o *launch) flinkConfig() map[string]string {
	config := map[string]string{}
	if o.master == nil && o.Savepoint != "" {
		// An embedded Flink takes no savepoint from the pipeline options.
		config["execution.state-recovery.path"] = asURI(o.Savepoint)
		config["execution.state-recovery.ignore-unclaimed-state"] = strconv.FormatBool(o.AllowNonRestoredState)
	}
	if o.StateBackend != "" || o.CheckpointDir != "" {
		config["state.backend.type"] = cmp.Or(o.StateBackend, "hashmap")
	}
	if o.CheckpointDir != "" {
		config["execution.checkpointing.dir"] = asURI(o.CheckpointDir)
	}
	return config
}

// makeAbsolute resolves local paths here, since the job server has another working directory.
func (o *Options) makeAbsolute() (err error) {
	for _, path := range []*string{&o.CheckpointDir, &o.Savepoint} {
		if *path != "" && !isURI(*path) && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

// isURI does not take a drive letter for a scheme.
func isURI(location string) bool { return strings.Index(location, ":/") > 1 }

// asURI takes a URI or an absolute path. Flink does its own escaping.
func asURI(location string) string {
	if isURI(location) {
		return location
	}
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(location), "/")
}
