package dataflow

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	df "google.golang.org/api/dataflow/v1b3"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// pipeline is for jobs that the fake only pretends to run. It counts the clean-ups of its sink.
type pipeline struct {
	streaming bool
	cleanups  int
}

func (b *pipeline) build(p *sdk.Pipeline) {
	errUnused := errors.New("the launcher runs no step")
	rows := sdk.Read(p, sdk.Source[int, int, string]{
		Unbounded: b.streaming,
		Splits:    func(context.Context) ([]int, error) { return nil, errUnused },
		Open:      func(context.Context, int, int) (sdk.Reader[int, string], error) { return nil, errUnused },
	})
	sdk.Write(rows, sdk.Sink[string, string]{
		Open:    func(context.Context, string, sdk.Part) (sdk.Writer[string, string], error) { return nil, errUnused },
		Commit:  func(context.Context, sdk.Part, []string) error { return errUnused },
		Discard: func(context.Context, string) error { b.cleanups++; return nil },
	})
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func TestFollowsAJobThroughPassingFaults(t *testing.T) {
	fake := newFakeGoogle(t, "JOB_STATE_PENDING", stateRunning, stateRunning, stateDone)
	fake.messages = []*df.JobMessage{message(1, "WARNING", "low quota"), message(2, "WARNING", "slow \x1b[2J postgres://a:hunter2@db\n\tat Frame.java")}
	fake.metrics = []*df.MetricUpdate{metricUpdate("s1", "penstock:Read", "rows", false, 7)}
	fake.before = func(request string) int {
		if request == "GET /jobs/ID/messages" && fake.count(request) == 5 {
			fake.messages = append(fake.messages, message(2, "ERROR", "a worker was lost"))
		}
		if fake.count(request) == 1 && !strings.Contains(request, "/resume/") {
			return http.StatusServiceUnavailable
		}
		return 0
	}
	var log strings.Builder
	var batch pipeline
	o := fake.options()
	o.Log = &log
	result, err := New(o).Run(t.Context(), batch.build)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(&sdk.Result{JobID: jobID, Metrics: []sdk.Metric{{Step: "Read", Name: "rows", Value: 7}}}, result); diff != "" {
		t.Error(diff)
	}
	if fake.job.Type != "JOB_TYPE_BATCH" || batch.cleanups != 1 {
		t.Errorf("the job is of %s, and was cleaned up %d times", fake.job.Type, batch.cleanups)
	}
	for _, line := range []string{": pending\n", ": running\n", ": done\n", "warning: low quota\n", "slow  [2J postgres://a:xxxxx@db\n", "error: a worker was lost\n"} {
		if strings.Count(log.String(), line) != 1 {
			t.Errorf("want %q once in:\n%s", line, &log)
		}
	}
}

func TestEndsOfAStreamingJob(t *testing.T) {
	for _, test := range []struct {
		state, err string
		cleanups   int
	}{{stateDrained, "", 1}, {stateUpdated, "", 0}, {stateCancelled, "cancelled from elsewhere", 0}, {stateFailed, "failed: out of quota", 0}} {
		t.Run(test.state, func(t *testing.T) {
			fake := newFakeGoogle(t, test.state)
			fake.after = func(request string) int {
				// The reason comes later than the state.
				if request == "GET /jobs/ID/messages" {
					fake.messages = []*df.JobMessage{message(1, "WARNING", "slow"), message(2, "ERROR", "out of quota"), message(3, "ERROR", "Workflow failed.")}
				}
				return 0
			}
			stream := pipeline{streaming: true}
			result, err := New(fake.options()).Run(t.Context(), stream.build)
			if (err == nil) != (test.err == "") || !strings.Contains(fmt.Sprint(err), test.err) {
				t.Fatalf("got %v, want %q", err, test.err)
			}
			if result.JobID != jobID || result.Detached || fake.job.Type != "JOB_TYPE_STREAMING" || stream.cleanups != test.cleanups {
				t.Errorf("got %+v of %s, with %d clean-ups", result, fake.job.Type, stream.cleanups)
			}
		})
	}
}

func TestCancelsWhenTheContextEnds(t *testing.T) {
	for _, test := range []struct {
		name, during, state string
		async               bool
	}{
		{"running", "GET /jobs/ID/messages", stateRunning, false},
		{"submitting", "POST /jobs", stateRunning, true},
		{"just ended", "POST /jobs", stateDone, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			fake := newFakeGoogle(t, test.state)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			fake.before = func(request string) int {
				if request == test.during {
					cancel()
				}
				return 0
			}
			var batch pipeline
			o := fake.options()
			o.Async = test.async
			result, err := New(o).Run(ctx, batch.build)
			if !errors.Is(err, context.Canceled) || result == nil || result.Detached {
				t.Fatalf("got %+v, %v", result, err)
			}
			if fake.count("PUT /jobs/ID") != 1 || len(fake.states) != 1 || fake.states[0] == stateRunning || batch.cleanups != 1 {
				t.Errorf("the job is left in %v with %d clean-ups, after %v", fake.states, batch.cleanups, fake.requests)
			}
		})
	}
}

func TestSaysWhenAJobMayStillBeRunning(t *testing.T) {
	for _, forbidden := range []string{"GET /jobs/ID", "PUT /jobs/ID"} {
		t.Run(forbidden, func(t *testing.T) {
			fake := newFakeGoogle(t, stateRunning)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			fake.before = func(request string) int {
				switch request {
				case forbidden:
					return http.StatusForbidden
				case "GET /jobs/ID/messages":
					cancel()
				}
				return 0
			}
			var batch pipeline
			result, err := New(fake.options()).Run(ctx, batch.build)
			wantError(t, err, jobID+" may still be running", "Forbidden")
			if errors.Is(err, context.Canceled) || result == nil || !result.Detached || batch.cleanups != 0 {
				t.Errorf("got %+v, %v, with %d clean-ups", result, err, batch.cleanups)
			}
		})
	}
}

func TestSubmitsOnceWhenTheAnswerIsLost(t *testing.T) {
	fake := newFakeGoogle(t, stateRunning)
	fake.after = func(request string) int {
		if request == "POST /jobs" && fake.count(request) == 1 {
			return http.StatusBadGateway
		}
		return 0
	}
	var batch pipeline
	o := fake.options()
	o.Async = true
	result, err := New(o).Run(t.Context(), batch.build)
	if err != nil || result.JobID != jobID || !result.Detached || len(fake.active) != 1 || batch.cleanups != 0 {
		t.Errorf("got %+v, %v, with %d jobs and %d clean-ups", result, err, len(fake.active), batch.cleanups)
	}
}

func TestLeavesAloneAnotherJobOfTheName(t *testing.T) {
	for _, test := range []struct {
		appearsAt, requestID string
		staged               int
	}{{"GET /jobs", "", 0}, {"POST /jobs", "a rival's", 2}} {
		t.Run(test.appearsAt, func(t *testing.T) {
			fake := newFakeGoogle(t, stateRunning)
			fake.before = func(request string) int {
				if request == test.appearsAt {
					fake.active = []*df.Job{{Id: "rival", Name: "clicks", ClientRequestId: test.requestID}}
				}
				return 0
			}
			o := fake.options()
			o.JobName = "clicks"
			result, err := New(o).Run(t.Context(), new(pipeline).build)
			wantError(t, err, "another job called clicks", "rival", "--update")
			if result != nil || len(fake.objects) != test.staged {
				t.Errorf("got %+v, with %d files staged", result, len(fake.objects))
			}
		})
	}
}

func TestDryRunNeedsNoNetworkOrCredentials(t *testing.T) {
	fake := newFakeGoogle(t)
	var out bytes.Buffer
	o := fake.options()
	// With this endpoint a client would look for credentials, and find none.
	o.Endpoint, o.DryRun = strings.Replace(o.Endpoint, "http:", "https:", 1), &out
	o.JobName, o.Update, o.Args = "clicks", true, []string{"--db=postgres://app:{env:DB_PASSWORD}@db"}
	t.Setenv("DB_PASSWORD", "hunter2")
	if _, err := New(o).Run(t.Context(), (&pipeline{streaming: true}).build); err != nil {
		t.Fatal(err)
	}
	var job df.Job
	if err := json.Unmarshal(out.Bytes(), &job); err != nil || job.Name != "clicks" || job.Type != "JOB_TYPE_STREAMING" || len(fake.requests) > 0 {
		t.Errorf("got %v after the requests %v, from:\n%s", err, fake.requests, &out)
	}
	if !strings.Contains(out.String(), o.Args[0]) || strings.Contains(out.String(), "hunter2") {
		t.Errorf("want the reference and not the secret in:\n%s", &out)
	}
}

func TestRefusesASecretInAStepsName(t *testing.T) {
	fake := newFakeGoogle(t)
	_, err := New(fake.options()).Run(t.Context(), func(p *sdk.Pipeline) {
		sdk.Create(p, []int{1}, sdk.Named("Load password=hunter2"))
	})
	wantError(t, err, "its name holds a password")
	if len(fake.requests) > 0 {
		t.Errorf("it made the requests %v", fake.requests)
	}
}

func TestUpdate(t *testing.T) {
	fake := newFakeGoogle(t, stateRunning)
	fake.active = []*df.Job{{Id: "other", Name: "orders"}, unrecordedJob()}
	stream := pipeline{streaming: true}
	o := fake.options()
	o.JobName, o.Update, o.Async = "absent", true, true
	_, err := New(o).Run(t.Context(), stream.build)
	wantError(t, err, "no active job called absent")
	if len(fake.objects) > 0 {
		t.Error("files were staged with no job to update")
	}

	o.JobName, o.TransformNameMapping = "clicks", map[string]string{"Load": "Read"}
	if _, err := New(o).Run(t.Context(), stream.build); err != nil {
		t.Fatal(err)
	}
	if fake.job.ReplaceJobId != "old" || fake.job.TransformNameMapping["Load"] != "Read" {
		t.Errorf("the job replaces %q with %v", fake.job.ReplaceJobId, fake.job.TransformNameMapping)
	}
}

func TestTemplateIsStagedAndNotSubmitted(t *testing.T) {
	fake := newFakeGoogle(t)
	o := fake.options()
	o.TemplateLocation = "gs://" + bucket + "/templates/count"
	if _, err := New(o).Run(t.Context(), new(pipeline).build); err != nil {
		t.Fatal(err)
	}
	var job df.Job
	if err := json.Unmarshal(fake.objects[o.TemplateLocation], &job); err != nil {
		t.Fatal(err)
	}
	if err := fake.accept(&job); err != nil || len(fake.texts) > 0 || job.ClientRequestId != "" {
		t.Errorf("the template gives %v, has the request id %q, and Dataflow got %v", err, job.ClientRequestId, fake.texts)
	}
}

func TestRefusesBeforeStaging(t *testing.T) {
	script := filepath.Join(t.TempDir(), "worker.sh")
	if err := os.WriteFile(script, []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*Options){
		"--project is required\n--region is": func(o *Options) { o.Project, o.Region = "", "" },
		"--staging_location is \"/tmp\"":     func(o *Options) { o.StagingLocation = "/tmp" },
		"--temp_location is":                 func(o *Options) { o.TempLocation = "gs://" },
		"must name a file":                   func(o *Options) { o.TemplateLocation = "gs://bucket" },
		"--job_name is":                      func(o *Options) { o.JobName = "Word_Count" },
		"--update needs":                     func(o *Options) { o.Update = true },
		"--update is for streaming":          func(o *Options) { o.Update, o.JobName = true, "a" },
		"needs --update":                     func(o *Options) { o.TransformNameMapping = map[string]string{"a": "b"} },
		"more than --max_num_workers":        func(o *Options) { o.Workers.Count, o.Workers.Max = 3, 2 },
		"must not be negative":               func(o *Options) { o.Workers.DiskSizeGB = -1 },
		"--autoscaling_algorithm is":         func(o *Options) { o.Workers.Autoscaling = "FAST" },
		"Arm processor":                      func(o *Options) { o.Workers.MachineType = "t2a-standard-1" },
		"portable runner":                    func(o *Options) { o.Experiments = []string{"disable_runner_v2"} },
		"--db holds a password":              func(o *Options) { o.Args = []string{"--db=postgres://app:hunter2@db"} },
		"the label db_password holds":        func(o *Options) { o.Labels = map[string]string{"db_password": "hunter2"} },
		"--experiments holds":                func(o *Options) { o.Experiments = []string{"api_key=hunter2"} },
		"--dataflow_service_options holds":   func(o *Options) { o.ServiceOptions = []string{"proxy=http://me:hunter2@proxy"} },
		"worker.sh":                          func(o *Options) { o.Workers.Binary = script },
		// An endpoint with TLS needs credentials, and there are none.
		"no-credentials.json": func(o *Options) { o.Endpoint = strings.Replace(o.Endpoint, "http:", "https:", 1) },
	} {
		t.Run(want, func(t *testing.T) {
			fake := newFakeGoogle(t)
			o := fake.options()
			change(&o)
			_, err := New(o).Run(t.Context(), new(pipeline).build)
			wantError(t, err, want)
			if len(fake.requests) > 0 || strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Errorf("got %v, after the requests %v", err, fake.requests)
			}
		})
	}
}

func TestSubmitsNothingWithoutItsBucket(t *testing.T) {
	fake := newFakeGoogle(t)
	o := fake.options()
	o.StagingLocation = "gs://absent"
	_, err := New(o).Run(t.Context(), new(pipeline).build)
	wantError(t, err, "staging gs://absent/", "404")
	if slices.Contains(fake.requests, "POST /jobs") {
		t.Error("a job was submitted")
	}
}

func metricUpdate(engineStep, namespace, name string, tentative bool, value any) *df.MetricUpdate {
	update := &df.MetricUpdate{Name: &df.MetricStructuredName{Origin: "user", Name: name, Context: map[string]string{"step": engineStep, "namespace": namespace}}}
	if tentative {
		update.Name.Context["tentative"] = "true"
	}
	if parts, ok := value.(object); ok {
		update.Distribution = parts
	} else {
		update.Scalar = value
	}
	return update
}

func TestMetrics(t *testing.T) {
	updates := []*df.MetricUpdate{
		{},
		metricUpdate("s1", "", "ElementCount", false, 100),
		metricUpdate("s1", "penstock:Parse", "rows", true, 9),
		metricUpdate("s1", "penstock:Parse", "rows", false, 5),
		metricUpdate("s2", "penstock:Parse", "rows", false, 2),
		metricUpdate("s1", "penstock:Parse", "unread", false, "many"),
		metricUpdate("s1", "penstock:Parse", "size", false, object{"count": 2, "sum": 7, "min": 3, "max": 4, "mean": 3.5}),
		metricUpdate("s1", "penstock:Parse", "size_MAX", false, 4),
		metricUpdate("s1", "penstock:Parse", "word_COUNT", true, 1),
		{Name: metricUpdate("s1", "penstock:Parse", "lag", false, nil).Name, Gauge: &df.DataflowGaugeValue{Value: 1<<60 + 1}},
	}
	want := []sdk.Metric{
		{Step: "Parse", Name: "lag", Kind: driver.Gauge, Value: 1<<60 + 1},
		{Step: "Parse", Name: "rows", Value: 7},
		{Step: "Parse", Name: "size", Kind: driver.Distribution, Count: 2, Value: 7, Min: 3, Max: 4},
		{Step: "Parse", Name: "word_COUNT", Value: 1},
	}
	for range 2 {
		got, err := convertMetrics(updates)
		wantError(t, err, "metric unread of step Parse")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		slices.Reverse(updates)
	}
}
