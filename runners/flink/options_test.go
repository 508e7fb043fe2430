package flink_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/flink"
	"github.com/penstock-go/penstock/runners/flink/internal/flinktest"
	"github.com/penstock-go/penstock/runners/internal/beamtest"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
)

// behindIngress returns the URL of a proxy that has TLS and a path, and a Flink configuration that trusts it.
func behindIngress(t *testing.T, master string) (address, confDir string) {
	const path, password = "/teams/flink", "of-a-test"
	proxy := httptest.NewTLSServer(http.StripPrefix(path, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: master})))
	t.Cleanup(proxy.Close)
	usual := http.DefaultTransport
	http.DefaultTransport = proxy.Client().Transport
	t.Cleanup(func() { http.DefaultTransport = usual })

	confDir = t.TempDir()
	store := filepath.Join(confDir, "trusted")
	keytool := exec.Command("keytool", "-importcert", "-noprompt", "-keystore", store, "-storepass", password)
	keytool.Stdin = bytes.NewReader(proxy.Certificate().Raw)
	if output, err := keytool.CombinedOutput(); err != nil {
		t.Fatalf("keytool: %v: %s", err, output)
	}
	config, err := json.Marshal(map[string]string{"security.ssl.rest.truststore": store, "security.ssl.rest.truststore-password": password})
	if err == nil {
		err = os.WriteFile(filepath.Join(confDir, "config.yaml"), config, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return proxy.URL + path, confDir
}

func TestAClusterWithHTTPSAndAPathTakesAStateBackendWithoutAFolder(t *testing.T) {
	master, ledger := flinktest.Cluster(t), beamtest.NewLedger(t)
	opts := flink.Options{CheckpointInterval: 500 * time.Millisecond, StateBackend: "hashmap"}
	opts.Master, opts.ConfDir = behindIngress(t, master)
	job := beamtest.Start(t, with(opts).Runner(portable.Process, ledger.Program), ledger.Build)
	ledger.Allow(t, 25)
	job.Await(t, "the output is there", ledger.Committed(20))
	ledger.Check(t, 20)
	stop(t, job, ledger)
}

func TestALargeJobHasMoreKeyGroupsAndKeepsThemAtAnyParallelism(t *testing.T) {
	flinktest.Require(t)
	ledger := beamtest.NewLedger(t)
	var log strings.Builder
	opts := flink.Options{Version: version, CheckpointInterval: time.Second, CheckpointDir: t.TempDir()}
	opts.Options = portable.Options{Settings: sdk.Settings{Parallelism: 17}, Log: &log}
	job := beamtest.Start(t, flink.New(opts), ledger.Build)
	ledger.Allow(t, 25)
	job.Await(t, "the first output is there", ledger.Committed(20))
	awaitCheckpoint(t, job, opts.CheckpointDir)
	_ = job.Stop()
	if strings.Contains(log.String(), "key groups") {
		t.Errorf("the job says %q", &log)
	}

	opts.Savepoint, _ = lastCheckpoint(opts.CheckpointDir)
	opts.Settings.Parallelism, opts.KeyGroups, opts.Retries = 2, 1, new(0)
	_, err := flink.New(opts).Run(t.Context(), ledger.Build)
	beamtest.WantLine(t, err, "pass --key_groups=250")
	if want := "at most 1 of its 2 tasks"; !strings.Contains(log.String(), want) {
		t.Errorf("the job says %q, want %q", &log, want)
	}

	// Flink names some operators otherwise at parallelism 1.
	for parallelism := 1; parallelism <= 2; parallelism++ {
		ticks := 30 + 20*parallelism
		opts.Settings.Parallelism, opts.KeyGroups, opts.CheckpointDir = parallelism, 0, t.TempDir()
		ledger.Allow(t, ticks)
		job = beamtest.Start(t, flink.New(opts), ledger.Build)
		job.Await(t, "the output after the restore is there", ledger.Committed(ticks))
		ledger.Check(t, ticks)
		awaitCheckpoint(t, job, opts.CheckpointDir)
		_ = job.Stop()
		opts.Savepoint, _ = lastCheckpoint(opts.CheckpointDir)
	}
}

func TestASavepointThatCannotServeIsRefusedAtOnce(t *testing.T) {
	// This is Flink's ID for a first source that has no name and is chained.
	id, err := hex.DecodeString("cbc357ccb763df2852fee8c4fc7d55f2")
	chained := t.TempDir()
	if err := errors.Join(err, os.WriteFile(filepath.Join(chained, "_metadata"), append(id, make([]byte, 8)...), 0o600)); err != nil {
		t.Fatal(err)
	}
	for want, savepoint := range map[string]string{"pass --parallelism=1": chained, "JOB/chk-N": t.TempDir()} {
		opts := flink.Options{Savepoint: savepoint, Options: portable.Options{Settings: sdk.Settings{Parallelism: 2}}}
		_, err := flink.New(opts).Run(t.Context(), beamtest.NewLedger(t).Build)
		beamtest.WantLine(t, err, want)
	}
}
