package dataflow

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/option"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
)

// Options describe a job. Project, Region and StagingLocation are required; where another field is zero,
// Dataflow chooses. Most stand for the flag of a like name, and docs/dataflow.md lists those.
type Options struct {
	Project, Region string
	// StagingLocation is the gs:// folder for the worker binary and the pipeline.
	StagingLocation string
	// TempLocation is Dataflow's own gs:// folder. The default is tmp under StagingLocation.
	TempLocation string
	// JobName is made up if it is empty.
	JobName string
	Labels  map[string]string

	Workers Workers
	// KMSKey names the Cloud KMS key that encrypts the job's data at rest.
	KMSKey string
	// FlexRSGoal is FLEXRS_SPEED_OPTIMIZED or FLEXRS_COST_OPTIMIZED, and lets Dataflow delay a batch job.
	FlexRSGoal                  string
	Experiments, ServiceOptions []string

	Settings sdk.Settings
	// KeyGroups is the number of groups that keys are hashed into, which limits the threads of a step. By default
	// a new stream gets enough for its workers, and an update keeps the number of the job that it replaces.
	KeyGroups int
	// Args reach the workers' [runners.Rebuild]. They are in the job's description, so they must pass [secret.CheckArgs].
	Args []string

	// Async leaves the job running once it is submitted.
	Async bool
	// Update replaces the running streaming job called JobName, and takes over its state.
	Update bool
	// TransformNameMapping maps the names of transforms in the job that is replaced to their new names.
	TransformNameMapping map[string]string
	// TemplateLocation, if set, is the gs:// file that the job is written to instead of being submitted.
	TemplateLocation string
	// SharedFiles says that the workers mount the local paths of the pipeline from one file system.
	SharedFiles bool
	// DryRun, if set, takes the job as JSON. Nothing is built, staged or submitted, and no credentials are looked for.
	DryRun io.Writer

	// Endpoint replaces the URL of the Dataflow API. An http:// endpoint is sent no credentials.
	Endpoint string
	// ClientOptions go to Google's clients, which otherwise use Application Default Credentials.
	ClientOptions []option.ClientOption
	// Log, if set, takes a line for each change of state, warning and error.
	Log io.Writer
}

// Workers describes the machines that run a job.
type Workers struct {
	// Binary is the path of this program built for linux/amd64. The default is the running binary if it fits,
	// and otherwise one that the go command builds.
	Binary string
	// Image is the container that runs Binary. The default is Dataflow's copy of Beam's Go image.
	Image string

	// Count is the number of machines at the start, and Max the most that autoscaling may use.
	Count, Max int64
	// Autoscaling is NONE or THROUGHPUT_BASED.
	Autoscaling string
	// Threads is the number of bundles that one machine works on at once.
	Threads int64

	MachineType, MinCPUPlatform            string
	DiskType                               string
	DiskSizeGB, DiskIOPS, DiskMiBPerSecond int64
	// Region or Zone places the machines away from the job's region.
	Region, Zone        string
	Network, Subnetwork string
	NoPublicIPs         bool
	ServiceAccount      string
}

var (
	jobNameForm = regexp.MustCompile(`^[a-z](?:[-a-z0-9]*[a-z0-9])?$`)
	gcsForm     = regexp.MustCompile(`^gs://[a-z0-9][-\w.]*(?:/.*)?$`)
	// armMachine matches the machine series with Arm processors, such as t2a and c4a.
	armMachine = regexp.MustCompile(`^[a-z]\da-`)
	// olderRunner matches the experiments that choose a Dataflow runner with no support for Go.
	olderRunner = regexp.MustCompile(`disable_(?:prime_)?runner_v2|disable_portable_runner|enable_streaming_java_runner`)
)

const maxJobName = 1024

// problems collects what is wrong with options, so that all is reported at once.
type problems []error

func (p *problems) refuse(wrong bool, format string, args ...any) {
	if wrong {
		*p = append(*p, fmt.Errorf(format, args...))
	}
}

// validate refuses what Dataflow would refuse only after the staging, or would ignore. It speaks of flags.
func (o *Options) validate() error {
	var p problems
	p.refuse(o.Project == "", "--project is required")
	p.refuse(o.Region == "", "--region is required")
	p.refuse(o.StagingLocation == "", "--staging_location is required")
	for _, location := range [][2]string{{"staging", o.StagingLocation}, {"temp", o.TempLocation}, {"template", o.TemplateLocation}} {
		p.refuse(location[1] != "" && !gcsForm.MatchString(location[1]), "--%s_location is %q, and must be gs://BUCKET/PATH", location[0], location[1])
	}
	_, template := splitObject(o.TemplateLocation)
	p.refuse(o.TemplateLocation != "" && (template == "" || strings.HasSuffix(template, "/")), "--template_location must name a file")
	p.refuse(o.JobName != "" && (!jobNameForm.MatchString(o.JobName) || len(o.JobName) > maxJobName),
		"--job_name is %q, and must be up to %d of a-z, 0-9 and -, with a letter first and no - last", o.JobName, maxJobName)
	p.refuse(o.Endpoint != "" && !strings.HasPrefix(o.Endpoint, "https://") && !strings.HasPrefix(o.Endpoint, "http://"),
		"--dataflow_endpoint is %q, and must start with https:// or http://", o.Endpoint)
	p.refuse(!slices.Contains([]string{"", "FLEXRS_SPEED_OPTIMIZED", "FLEXRS_COST_OPTIMIZED"}, o.FlexRSGoal),
		"--flexrs_goal is %q, and must be FLEXRS_SPEED_OPTIMIZED or FLEXRS_COST_OPTIMIZED", o.FlexRSGoal)
	for _, experiment := range o.Experiments {
		p.refuse(olderRunner.MatchString(experiment), "the experiment %s turns off Dataflow's portable runner, which Go needs", experiment)
	}
	p.refuse(o.Update && o.JobName == "", "--update needs the --job_name of the job to replace")
	p.refuse(o.Update && o.TemplateLocation != "", "--update replaces a job, and --template_location submits none; give one of them")
	p.refuse(!o.Update && len(o.TransformNameMapping) > 0, "--transform_name_mapping needs --update")

	w := &o.Workers
	p.refuse(min(w.Count, w.Max, w.Threads) < 0, "--num_workers, --max_num_workers and --number_of_worker_harness_threads must not be negative")
	p.refuse(min(w.DiskSizeGB, w.DiskIOPS, w.DiskMiBPerSecond) < 0, "--disk_size_gb, --disk_provisioned_iops and --disk_provisioned_throughput_mibps must not be negative")
	p.refuse(w.Max > 0 && w.Count > w.Max, "--num_workers is %d, which is more than --max_num_workers, %d", w.Count, w.Max)
	p.refuse(w.Autoscaling != "" && autoscaling[w.Autoscaling] == "", "--autoscaling_algorithm is %q, and must be NONE or THROUGHPUT_BASED", w.Autoscaling)
	p.refuse(w.Region != "" && w.Zone != "", "give --worker_region or --worker_zone, not both")
	p.refuse(armMachine.MatchString(w.MachineType), "--worker_machine_type %s has an Arm processor, and workers are built for amd64", w.MachineType)
	o.refuseSecrets(&p)
	return errors.Join(p...)
}

// refuseSecrets looks at the free text that goes into the job's description, other than Args.
func (o *Options) refuseSecrets(p *problems) {
	const why = "holds a password or key that would be in the job's description"
	for _, name := range slices.Sorted(maps.Keys(o.Labels)) {
		p.refuse(secret.RedactFlag(name, o.Labels[name]) != o.Labels[name], "the label %s %s", name, why)
	}
	p.refuse(slices.ContainsFunc(o.Experiments, showsSecret), "--experiments %s", why)
	p.refuse(slices.ContainsFunc(o.ServiceOptions, showsSecret), "--dataflow_service_options %s", why)
}

func showsSecret(text string) bool { return secret.Redact(text) != text }

// validateMode refuses the options that are for the other kind of job.
func (o *Options) validateMode(streaming bool) error {
	var p problems
	p.refuse(o.Update && !streaming, "--update is for streaming jobs, and every input of this pipeline is bounded")
	p.refuse(o.FlexRSGoal != "" && streaming, "--flexrs_goal is for batch jobs, and this pipeline reads a stream")
	return errors.Join(p...)
}
