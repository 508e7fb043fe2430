package dataflow

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/runners/internal/lower"
	"github.com/penstock-go/penstock/sdk"
)

// Runner adds --runner=dataflow to [runners.Main]. Its flags have the names that they have in Beam.
var Runner = runners.Choice{Name: "dataflow", Flags: defineFlags, Serve: Serve}

func defineFlags(flags *flag.FlagSet) func(runners.Launch) (sdk.Runner, error) {
	var o Options
	flags.StringVar(&o.Project, "project", "", "Google Cloud project (required)")
	flags.StringVar(&o.Region, "region", "", "Dataflow region, such as europe-west1 (required)")
	flags.StringVar(&o.StagingLocation, "staging_location", "", "gs:// folder for the worker binary and the pipeline (required)")
	flags.StringVar(&o.TempLocation, "temp_location", "", "gs:// folder for Dataflow's own files (default: tmp under --staging_location)")
	flags.StringVar(&o.JobName, "job_name", "", "name of the job, of a-z, 0-9 and -")
	flags.Func("labels", "labels of the job, as a `JSON` object", jsonObject(&o.Labels))
	flags.StringVar(&o.KMSKey, "dataflow_kms_key", "", "Cloud KMS key that encrypts data at rest")
	flags.StringVar(&o.FlexRSGoal, "flexrs_goal", "", "FLEXRS_SPEED_OPTIMIZED or FLEXRS_COST_OPTIMIZED")
	flags.Func("experiments", "comma-separated `list` of experiments", commaList(&o.Experiments))
	flags.Func("dataflow_service_options", "comma-separated `list` of service options", commaList(&o.ServiceOptions))
	flags.IntVar(&o.KeyGroups, "key_groups", 0, lower.KeyGroupsUsage)
	flags.BoolVar(&o.Async, "async", false, "submit the job and leave it running")
	flags.BoolVar(&o.Async, "execute_async", false, "the same as --async")
	flags.BoolVar(&o.Update, "update", false, "replace the running streaming job called --job_name")
	flags.Func("transform_name_mapping", "with --update, a `JSON` object from old names of transforms to new ones", jsonObject(&o.TransformNameMapping))
	flags.StringVar(&o.TemplateLocation, "template_location", "", "write the job to this gs:// file, and do not submit it")
	flags.StringVar(&o.Endpoint, "dataflow_endpoint", "", "URL of the Dataflow API")
	flags.BoolVar(&o.SharedFiles, "shared_files", false, "the workers mount the pipeline's local paths from one file system")
	dryRun := flags.Bool("dry_run", false, "print the job, without network or credentials")
	defineWorkerFlags(flags, &o.Workers)

	return func(launch runners.Launch) (sdk.Runner, error) {
		o.Settings, o.Args, o.Log = launch.Settings, launch.Args, launch.Log
		if *dryRun {
			// A job that is only printed loses no files.
			o.DryRun, o.SharedFiles = os.Stdout, true
		}
		return New(o), nil
	}
}

func defineWorkerFlags(flags *flag.FlagSet, w *Workers) {
	flags.StringVar(&w.Binary, "worker_binary", "", "this program, built for linux/amd64 (default: the running binary, or a new build)")
	flags.StringVar(&w.Image, "sdk_container_image", "", "container image of the workers (default: "+defaultImage+")")
	flags.StringVar(&w.Image, "environment_config", "", "the same as --sdk_container_image")
	flags.Int64Var(&w.Count, "num_workers", 0, "number of machines at the start (default 1)")
	flags.Int64Var(&w.Max, "max_num_workers", 0, "most machines that autoscaling may use")
	flags.StringVar(&w.Autoscaling, "autoscaling_algorithm", "", "NONE or THROUGHPUT_BASED")
	flags.Int64Var(&w.Threads, "number_of_worker_harness_threads", 0, "bundles that one machine works on at once")
	flags.StringVar(&w.MachineType, "worker_machine_type", "", "Compute Engine machine type")
	flags.StringVar(&w.MachineType, "machine_type", "", "the same as --worker_machine_type")
	flags.StringVar(&w.MinCPUPlatform, "min_cpu_platform", "", "oldest processor that the machines may have")
	flags.StringVar(&w.DiskType, "disk_type", "", "type of each machine's disk")
	flags.Int64Var(&w.DiskSizeGB, "disk_size_gb", 0, "size of each machine's disk")
	flags.Int64Var(&w.DiskIOPS, "disk_provisioned_iops", 0, "operations a second of each machine's disk")
	flags.Int64Var(&w.DiskMiBPerSecond, "disk_provisioned_throughput_mibps", 0, "MiB a second of each machine's disk")
	flags.StringVar(&w.Region, "worker_region", "", "region of the machines (default: --region)")
	flags.StringVar(&w.Zone, "worker_zone", "", "zone of the machines")
	flags.StringVar(&w.Network, "network", "", "network of the machines")
	flags.StringVar(&w.Subnetwork, "subnetwork", "", "subnetwork of the machines")
	flags.BoolVar(&w.NoPublicIPs, "no_use_public_ips", false, "give the machines private addresses only")
	flags.BoolFunc("use_public_ips", "the opposite of --no_use_public_ips", func(text string) error {
		public, err := strconv.ParseBool(text)
		w.NoPublicIPs = !public
		return err
	})
	flags.StringVar(&w.ServiceAccount, "service_account_email", "", "service account that the machines run as")
}

func commaList(list *[]string) func(string) error {
	return func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			item = strings.TrimSpace(item)
			if item != "" {
				*list = append(*list, item)
			}
		}
		return nil
	}
}

func jsonObject(object *map[string]string) func(string) error {
	return func(text string) error {
		if json.Unmarshal([]byte(text), object) != nil {
			return errors.New(`it must be a JSON object of strings, such as {"a": "b"}`)
		}
		return nil
	}
}
