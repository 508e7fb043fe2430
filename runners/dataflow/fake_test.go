package dataflow

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	df "google.golang.org/api/dataflow/v1b3"
	"google.golang.org/protobuf/proto"
)

const (
	jobsPath = "/v1b3/projects/shop/locations/europe-west1/jobs"
	bucket   = "staging"
	jobID    = "2026-01-01_00_00_00-1"

	stateRunning = "JOB_STATE_RUNNING"
)

// fakeGoogle serves the parts of the Dataflow and Cloud Storage APIs that the runner uses, for one new job, and
// checks what it is given. Its hooks run with its lock held.
type fakeGoogle struct {
	t   *testing.T
	url string

	mu sync.Mutex
	// states are what the job is in at each request for it. It stays in the last.
	states   []string
	messages []*df.JobMessage
	metrics  []*df.MetricUpdate
	active   []*df.Job
	// before and after are called around a request, such as "GET /jobs/ID". A status other than 0 is its answer.
	before, after func(request string) int

	requests []string
	// texts are the requests to Dataflow, headers and all.
	texts   []string
	objects map[string][]byte
	job     *df.Job
	model   *pipepb.Pipeline
}

func newFakeGoogle(t *testing.T, states ...string) *fakeGoogle {
	f := &fakeGoogle{t: t, states: states, objects: map[string][]byte{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /upload/storage/v1/b/"+bucket+"/o", f.startUpload)
	mux.HandleFunc("/resume/{name...}", f.resumeUpload)
	mux.HandleFunc("POST "+jobsPath, f.create)
	mux.HandleFunc("GET "+jobsPath, f.list)
	mux.HandleFunc("GET "+jobsPath+"/{id}", f.get)
	mux.HandleFunc("PUT "+jobsPath+"/"+jobID, f.update)
	mux.HandleFunc("GET "+jobsPath+"/"+jobID+"/messages", f.listMessages)
	mux.HandleFunc("GET "+jobsPath+"/"+jobID+"/metrics", func(w http.ResponseWriter, _ *http.Request) { reply(w, df.JobMetrics{Metrics: f.metrics}) })
	server := httptest.NewServer(f.wrap(mux))
	t.Cleanup(server.Close)
	f.url = server.URL
	t.Setenv("STORAGE_EMULATOR_HOST", f.url)
	// A search for credentials fails at this file, and so never goes on to a metadata server.
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "no-credentials.json"))
	return f
}

// options are those of a job whose worker is only the header of a program for linux/amd64.
func (f *fakeGoogle) options() Options {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT)}
	copy(header.Ident[:], append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)))
	path := filepath.Join(f.t.TempDir(), "program")
	program, err := binary.Append(nil, binary.LittleEndian, header)
	if err := errors.Join(err, os.WriteFile(path, program, 0o600)); err != nil {
		f.t.Fatal(err)
	}
	return Options{Project: "shop", Region: "europe-west1", StagingLocation: "gs://" + bucket + "/jobs/", Endpoint: f.url, Workers: Workers{Binary: path}}
}

func (f *fakeGoogle) wrap(mux http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		f.mu.Lock()
		defer f.mu.Unlock()
		request := r.Method + " " + strings.NewReplacer(jobsPath, "/jobs", jobID, "ID").Replace(r.URL.Path)
		f.requests = append(f.requests, request)
		if strings.HasPrefix(r.URL.Path, jobsPath) {
			f.texts = append(f.texts, fmt.Sprint(r.URL, r.Header, string(body)))
		}
		if r.Header.Get("Authorization") != "" {
			f.t.Errorf("%s carries credentials over plain HTTP", request)
		}
		if refuses(w, f.before, request) {
			return
		}
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, r)
		if refuses(w, f.after, request) {
			return
		}
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
}

func refuses(w http.ResponseWriter, hook func(string) int, request string) bool {
	if hook == nil {
		return false
	}
	status := hook(request)
	if status != 0 {
		refuse(w, status, http.StatusText(status))
	}
	return status != 0
}

func refuse(w http.ResponseWriter, status int, why string) {
	w.WriteHeader(status)
	reply(w, object{"error": object{"code": status, "message": why}})
}

func reply(w http.ResponseWriter, answer any) { _ = json.NewEncoder(w).Encode(answer) }

// count returns how often a request has come. The caller holds the lock, or the run is over.
func (f *fakeGoogle) count(request string) int {
	return len(slices.DeleteFunc(slices.Clone(f.requests), func(r string) bool { return r != request }))
}

func (f *fakeGoogle) startUpload(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Query().Get("name")
	if r.URL.Query().Get("uploadType") == "resumable" {
		w.Header().Set("Location", f.url+"/resume/"+name)
		return
	}
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	parts := multipart.NewReader(r.Body, params["boundary"])
	for range 2 { // The contents follow the metadata.
		part, err := parts.NextPart()
		if err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		f.objects["gs://"+bucket+"/"+name], _ = io.ReadAll(part)
	}
	reply(w, object{"bucket": bucket, "name": name})
}

func (f *fakeGoogle) resumeUpload(w http.ResponseWriter, r *http.Request) {
	url := "gs://" + bucket + "/" + r.PathValue("name")
	chunk, _ := io.ReadAll(r.Body)
	f.objects[url] = append(f.objects[url], chunk...)
	if strings.HasSuffix(r.Header.Get("Content-Range"), "/*") {
		w.Header().Set("X-Http-Status-Code-Override", "308")
		return
	}
	reply(w, object{"bucket": bucket, "name": r.PathValue("name")})
}

func (f *fakeGoogle) create(w http.ResponseWriter, r *http.Request) {
	job := new(df.Job)
	if err := json.NewDecoder(r.Body).Decode(job); err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	if slices.ContainsFunc(f.active, func(other *df.Job) bool { return other.Name == job.Name && other.Id != job.ReplaceJobId }) {
		refuse(w, http.StatusConflict, "there is already an active job of this name")
		return
	}
	if err := f.accept(job); err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	job.Id = jobID
	f.active = append(f.active, job)
	reply(w, job)
}

// accept checks that a job, its pipeline and its binary are staged and refer to each other.
func (f *fakeGoogle) accept(job *df.Job) error {
	var settings struct {
		Options struct{ PipelineURL, PipelineProtoHash string }
	}
	if err := json.Unmarshal(job.Environment.SdkPipelineOptions, &settings); err != nil {
		return err
	}
	pool, model := job.Environment.WorkerPools[0], new(pipepb.Pipeline)
	program, container := pool.Packages[0], pool.SdkHarnessContainerImages[0]
	for url, hash := range map[string]string{settings.Options.PipelineURL: settings.Options.PipelineProtoHash, program.Location: program.Sha256} {
		if sum := sha256.Sum256(f.objects[url]); f.objects[url] == nil || hex.EncodeToString(sum[:]) != hash {
			return fmt.Errorf("%s is not staged with the hash %q", url, hash)
		}
	}
	if err := proto.Unmarshal(f.objects[settings.Options.PipelineURL], model); err != nil {
		return err
	}
	env := model.GetComponents().GetEnvironments()[container.EnvironmentId]
	var docker pipepb.DockerPayload
	var artifact pipepb.ArtifactUrlPayload
	switch {
	case !jobNameForm.MatchString(job.Name):
		return fmt.Errorf("the name %q is invalid", job.Name)
	case len(model.GetRootTransformIds()) == 0:
		return fmt.Errorf("the pipeline of %s is empty", job.Name)
	case env.GetUrn() != "beam:env:docker:v1" || proto.Unmarshal(env.GetPayload(), &docker) != nil || docker.GetContainerImage() != container.ContainerImage:
		return fmt.Errorf("the environment %v does not run %s", env, container.ContainerImage)
	case len(env.GetDependencies()) != 1 || proto.Unmarshal(env.GetDependencies()[0].GetTypePayload(), &artifact) != nil ||
		artifact.GetUrl() != program.Location || artifact.GetSha256() != program.Sha256 || !strings.HasSuffix(program.Location, "/worker"):
		return fmt.Errorf("the environment %v does not fetch %s", env, program.Location)
	}
	f.job, f.model = job, model
	return nil
}

// page returns one item a page, so that a client that reads only the first is found out.
func page[T any](r *http.Request, all []T) (items []T, next string) {
	at, _ := strconv.Atoi(r.URL.Query().Get("pageToken"))
	if at+1 < len(all) {
		next = strconv.Itoa(at + 1)
	}
	return all[at:min(at+1, len(all))], next
}

func (f *fakeGoogle) list(w http.ResponseWriter, r *http.Request) {
	jobs, next := page(r, f.active)
	reply(w, df.ListJobsResponse{Jobs: jobs, NextPageToken: next})
}

func (f *fakeGoogle) get(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(f.active, func(job *df.Job) bool { return job.Id == r.PathValue("id") })
	if i < 0 {
		refuse(w, http.StatusNotFound, "no such job")
		return
	}
	job := df.Job{Id: f.active[i].Id, ClientRequestId: f.active[i].ClientRequestId, CurrentState: f.states[0]}
	if r.URL.Query().Get("view") == "JOB_VIEW_ALL" {
		job.Environment = f.active[i].Environment
	}
	reply(w, job)
	if len(f.states) > 1 {
		f.states = f.states[1:]
	}
}

func (f *fakeGoogle) update(w http.ResponseWriter, r *http.Request) {
	var change df.Job
	if json.NewDecoder(r.Body).Decode(&change) != nil || change.RequestedState != stateCancelled || f.states[0] != stateRunning {
		refuse(w, http.StatusBadRequest, "the job cannot be changed so")
		return
	}
	f.states = []string{"JOB_STATE_CANCELLING", stateCancelled}
	reply(w, df.Job{})
}

func (f *fakeGoogle) listMessages(w http.ResponseWriter, r *http.Request) {
	since := slices.DeleteFunc(slices.Clone(f.messages), func(m *df.JobMessage) bool { return m.Time < r.URL.Query().Get("startTime") })
	messages, next := page(r, since)
	reply(w, df.ListJobMessagesResponse{JobMessages: messages, NextPageToken: next})
}

func message(second int, importance, text string) *df.JobMessage {
	return &df.JobMessage{Time: fmt.Sprintf("2026-01-01T00:00:%02d.000Z", second), MessageImportance: "JOB_MESSAGE_" + importance, MessageText: text}
}
