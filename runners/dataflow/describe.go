package dataflow

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	df "google.golang.org/api/dataflow/v1b3"
	"google.golang.org/api/googleapi"
)

const defaultImage = "gcr.io/cloud-dataflow/v1beta3/beam_go_sdk:" + core.SdkVersion

var autoscaling = map[string]string{"NONE": "AUTOSCALING_ALGORITHM_NONE", "THROUGHPUT_BASED": "AUTOSCALING_ALGORITHM_BASIC"}

// The experiments that Beam's SDKs turn on for every portable job, and for every streaming one.
var (
	portableExperiments  = []string{"beam_fn_api", "use_runner_v2", "use_unified_worker", "use_portable_job_submission"}
	streamingExperiments = []string{"enable_streaming_engine", "enable_windmill_service"}
)

// staged is a file in Cloud Storage.
type staged struct{ url, sha256 string }

// description is all that the service is told about a job.
type description struct {
	*Options
	streaming     bool
	groups        keyGroups
	notes         string
	pipeline      *pipepb.Pipeline
	binary, model staged
}

// job gives what Beam's dataflowlib.Translate gives, and a test holds it to that. Importing that package would
// define flags such as --id and --endpoint in every program that can run on Dataflow.
func (d *description) job() *df.Job {
	jobType, apiType := "JOB_TYPE_BATCH", "FNAPI_BATCH"
	if d.streaming {
		jobType, apiType = "JOB_TYPE_STREAMING", "FNAPI_STREAMING"
	}
	return &df.Job{
		ProjectId:            d.Project,
		Name:                 d.JobName,
		Type:                 jobType,
		Labels:               d.Labels,
		TransformNameMapping: d.TransformNameMapping,
		Environment: &df.Environment{
			UserAgent:                  rawJSON(object{"name": core.SdkName, "version": core.SdkVersion}),
			Version:                    rawJSON(object{"job_type": apiType, "major": "6"}),
			SdkPipelineOptions:         d.pipelineOptions(),
			Experiments:                d.experiments(),
			ServiceOptions:             d.ServiceOptions,
			ServiceKmsKeyName:          d.KMSKey,
			ServiceAccountEmail:        d.Workers.ServiceAccount,
			FlexResourceSchedulingGoal: d.FlexRSGoal,
			TempStoragePrefix:          d.TempLocation,
			WorkerRegion:               d.Workers.Region,
			WorkerZone:                 d.Workers.Zone,
			WorkerPools:                []*df.WorkerPool{d.workerPool()},
			DebugOptions:               new(df.DebugOptions),
		},
	}
}

func (d *description) experiments() []string {
	needed := portableExperiments
	if d.streaming {
		needed = slices.Concat(needed, streamingExperiments)
	}
	all := slices.Clone(d.Experiments)
	for _, experiment := range needed {
		if !slices.Contains(all, experiment) {
			all = append(all, experiment)
		}
	}
	if platform := d.Workers.MinCPUPlatform; platform != "" {
		all = append(all, "min_cpu_platform="+platform)
	}
	return all
}

func (d *description) workerPool() *df.WorkerPool {
	w := &d.Workers
	pool := &df.WorkerPool{
		Kind:                           "harness",
		Packages:                       []*df.Package{{Name: "worker", Location: d.binary.url, Sha256: d.binary.sha256}},
		WorkerHarnessContainerImage:    w.Image,
		NumWorkers:                     cmp.Or(w.Count, 1),
		NumThreadsPerWorker:            w.Threads,
		AutoscalingSettings:            &df.AutoscalingSettings{Algorithm: autoscaling[w.Autoscaling], MaxNumWorkers: w.Max},
		MachineType:                    w.MachineType,
		DiskType:                       w.DiskType,
		DiskSizeGb:                     w.DiskSizeGB,
		DiskProvisionedIops:            w.DiskIOPS,
		DiskProvisionedThroughputMibps: w.DiskMiBPerSecond,
		Network:                        w.Network,
		Subnetwork:                     w.Subnetwork,
		IpConfiguration:                "WORKER_IP_UNSPECIFIED",
	}
	if w.NoPublicIPs {
		pool.IpConfiguration = "WORKER_IP_PRIVATE"
	}
	for id, env := range d.pipeline.GetComponents().GetEnvironments() {
		pool.SdkHarnessContainerImages = append(pool.SdkHarnessContainerImages, &df.SdkHarnessContainerImage{
			EnvironmentId:             id,
			ContainerImage:            w.Image,
			Capabilities:              env.GetCapabilities(),
			UseSingleCorePerContainer: !slices.Contains(env.GetCapabilities(), graphx.URNMultiCore),
		})
	}
	return pool
}

// pipelineOptions is a part of the job that the API leaves untyped.
func (d *description) pipelineOptions() googleapi.RawMessage {
	experiments := d.experiments()
	options := object{
		"pipelineUrl":       d.model.url,
		"pipelineProtoHash": d.model.sha256,
		"region":            d.Region,
		"tempLocation":      d.TempLocation,
		"experiments":       experiments,
	}
	if d.streaming {
		options["streaming"] = true
	}
	if d.Workers.Threads > 0 {
		options["numberOfWorkerHarnessThreads"] = d.Workers.Threads
	}
	// Beam's boot program reads its settings from the Go options.
	boot := object{"experiments": strings.Join(experiments, ",")}
	if len(d.ServiceOptions) > 0 {
		boot["dataflow_service_options"] = strings.Join(d.ServiceOptions, ",")
	}
	return rawJSON(object{"options": options, "beam:option:go_options:v1": object{"options": boot}, "display_data": d.displayData()})
}

// displayData is what Dataflow's console lists as the job's options. An update reads the key groups and the notes from it.
func (d *description) displayData() []object {
	options := [][2]string{
		{"name", d.JobName}, {"project", d.Project}, {"region", d.Region}, {"temp_location", d.TempLocation},
		{"container_images", d.Workers.Image}, {"machine_type", d.Workers.MachineType}, {"args", strings.Join(d.Args, " ")},
	}
	if d.streaming {
		options = append(options, d.groups.record(), [2]string{notesKey, d.notes})
	}
	var shown []object
	for _, option := range options {
		if option[1] != "" {
			shown = append(shown, object{"namespace": "options", "key": option[0], "type": "STRING", "value": option[1]})
		}
	}
	return shown
}

// object is a JSON object of strings, numbers and booleans, and of lists and objects of those.
type object map[string]any

func rawJSON(o object) googleapi.RawMessage {
	data, _ := json.Marshal(o) // No object can fail to marshal.
	return data
}
