package flink

import (
	"errors"
	"flag"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/runners/internal/jobapi"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
)

// Runner is --runner=flink.
var Runner = runners.Choice{Name: "flink", Serve: portable.Serve, Flags: defineFlags}

func defineFlags(flags *flag.FlagSet) func(runners.Launch) (sdk.Runner, error) {
	var o Options
	flags.StringVar(&o.Master, "flink_master", "", "`host:port` of a Flink cluster's REST API (default: an embedded Flink)")
	flags.StringVar(&o.Endpoint, "endpoint", "", "`host:port` of a running job server (default: start one)")
	flags.StringVar(&o.Version, "flink_version", "", "Flink release line of the job server, such as 1.20 (default: the cluster's, or 2.0)")
	flags.StringVar(&o.JobServerJar, "flink_job_server_jar", "", "job server jar, or folder of jars (default: fetch it once)")
	flags.StringVar(&o.ConfDir, "flink_conf_dir", "", "folder with Flink's config.yaml")
	flags.StringVar(&o.LogFile, "flink_log", "", "file to keep the job server's log in")
	flags.Func("checkpointing_interval", "`time` between a stream's checkpoints, such as 30s, or in milliseconds (default: none)", func(text string) (err error) {
		if _, err := strconv.Atoi(text); err == nil {
			text += "ms"
		}
		o.CheckpointInterval, err = time.ParseDuration(text)
		return err
	})
	flags.StringVar(&o.CheckpointDir, "state_backend_storage_path", "", "folder or URI to keep checkpoints at")
	flags.StringVar(&o.StateBackend, "state_backend", "", "hashmap or rocksdb")
	flags.Func("number_of_execution_retries", "`number` of restarts after failures, or -1 for the cluster's strategy (default 3 with checkpoints, else 0)", func(text string) error {
		n, err := strconv.Atoi(text)
		o.Retries = &n
		return errors.Unwrap(err)
	})
	flags.StringVar(&o.Savepoint, "savepoint_path", "", "savepoint or kept checkpoint to start from")
	flags.StringVar(&o.SavepointMetadata, "savepoint_metadata", "", "local copy of the savepoint's `file` _metadata, if the launcher cannot read the savepoint")
	flags.BoolVar(&o.AllowNonRestoredState, "allow_non_restored_state", false, "start from a savepoint even if it has state that no step takes")
	common := jobapi.Flags(flags)
	return func(launch runners.Launch) (sdk.Runner, error) {
		o.Options = portable.Options(common(launch))
		return New(o), nil
	}
}
