package flink_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/flink"
	"github.com/penstock-go/penstock/runners/internal/beamtest"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
)

func clusterOfVersion(t *testing.T, version string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"flink-version": %q}`, version)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhatCannotStartGetsOneLine(t *testing.T) {
	t.Setenv("JAVA_HOME", "")
	t.Setenv("PATH", t.TempDir())
	t.Setenv("PENSTOCK_CACHE", t.TempDir())
	closed := beamtest.ClosedPort(t)
	for want, opts := range map[string]flink.Options{
		"needs Java 11 or later, and there is no java on the PATH": {},
		"no Beam job service answers at " + closed:                 {Endpoint: closed},
		"no Flink cluster answers at http://" + closed:             {Master: closed},
		"runs Flink 1.20.1, and --flink_version is 2.0":            {Master: clusterOfVersion(t, "1.20.1"), Version: "2.0"},
		`unsupported Flink version "1.17"`:                         {Master: clusterOfVersion(t, "1.17.2")},
		"is no Flink cluster":                                      {Master: clusterOfVersion(t, "")},
		"must be at least 10ms":                                    {CheckpointInterval: time.Millisecond},
		"needs --checkpointing_interval":                           {CheckpointDir: "checkpoints"},
		"must be hashmap or rocksdb":                               {StateBackend: "heap"},
		"--state_backend=rocksdb needs --flink_master":             {StateBackend: "rocksdb"},
		"needs --state_backend_storage_path":                       {Endpoint: closed, StateBackend: "hashmap"},
		"has a user or password":                                   {Master: "https://me:secret@" + closed},
		"or an http or https URL":                                  {Master: "ftp://" + closed},
		"must be at least -1":                                      {Retries: new(-2)},
		"--endpoint names one that runs":                           {Endpoint: closed, LogFile: "log"},
		"--savepoint_path with --endpoint needs --flink_master":    {Endpoint: closed, Savepoint: "savepoint"},
		"--savepoint_path is for a stream":                         {Savepoint: "savepoint"},
		"--async needs --flink_master":                             {Options: portable.Options{Async: true}},
		"--async needs workers that outlive this process":          {Endpoint: closed, Options: portable.Options{Async: true}},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := flink.New(opts).Run(t.Context(), func(p *sdk.Pipeline) { sdk.Create(p, []int{1}) })
			beamtest.WantLine(t, err, want)
		})
	}
}
