package portable_test

import (
	"net"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/runners/internal/beamtest"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
)

func buildNumbers(p *sdk.Pipeline) { sdk.Create(p, []int{1}) }

func TestBadOptionsGetOneLine(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for want, opts := range map[string]portable.Options{
		"must be LOOPBACK, PROCESS, EXTERNAL or DOCKER": {EnvironmentType: "thread"},
		"--environment_config needs":                    {EnvironmentConfig: "x"},
		"--worker_binary is for":                        {WorkerBinary: "x"},
		"--async cannot":                                {Async: true},
		"number of key groups":                          {KeyGroups: -1},
		"no worker pool answers":                        {EnvironmentType: portable.External, EnvironmentConfig: beamtest.ClosedPort(t)},
		"no program for linux/amd64":                    {EnvironmentType: portable.Docker, WorkerBinary: missing},
		"the command of the PROCESS environment":        {EnvironmentType: portable.Process, EnvironmentConfig: "{"},
		"a worker has ended before its job":             {EnvironmentType: portable.Process, EnvironmentConfig: missing},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := portable.NewPrism(opts).Run(t.Context(), buildNumbers)
			beamtest.WantLine(t, err, want)
		})
	}
}

func TestBadEndpointsGetOneLine(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	stranger := grpc.NewServer()
	go func() { _ = stranger.Serve(listener) }()
	defer stranger.Stop()
	for endpoint, want := range map[string]string{
		"":                       "needs --endpoint",
		beamtest.ClosedPort(t):   "no Beam job service answers at 127.0.0.1:",
		listener.Addr().String(): "is no Beam job service",
	} {
		_, err := portable.New(endpoint, portable.Options{}).Run(t.Context(), buildNumbers)
		beamtest.WantLine(t, err, want)
	}
}

func TestSecretsStayOutOfTheJob(t *testing.T) {
	for want, opts := range map[string]portable.Options{
		"--db_password":     {Args: []string{"--db_password=hunter2"}},
		"--dsn":             {Args: []string{"--dsn=postgres://app:hunter2@db/shop"}},
		"variable DB_TOKEN": {EnvironmentConfig: `{"command": "worker", "env": {"DB_TOKEN": "hunter2"}}`},
	} {
		opts.EnvironmentType = portable.Process
		_, err := portable.New(portable.PrismEndpoint(t), opts).Run(t.Context(), buildNumbers)
		beamtest.WantLine(t, err, want, "the job's description")
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows the secret: %v", err)
		}
	}
	// Workers in this process need no arguments, so the job has none.
	inLauncher := portable.Options{Args: []string{"--db_password=hunter2"}}
	if _, err := portable.NewPrism(inLauncher).Run(t.Context(), buildNumbers); err != nil {
		t.Error(err)
	}
}

func TestDockerWithoutAnEngineGetsOneLine(t *testing.T) {
	self, err := os.Executable()
	if err != nil || runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("needs a test binary for linux/amd64")
	}
	t.Setenv("DOCKER_HOST", "tcp://"+beamtest.ClosedPort(t))
	_, err = portable.NewPrism(portable.Options{EnvironmentType: portable.Docker, WorkerBinary: self}).Run(t.Context(), buildNumbers)
	beamtest.WantLine(t, err, "Docker daemon")
}

func TestAServiceThatFallsSilentIsGivenUp(t *testing.T) {
	const want = "has not answered"
	for _, silentAt := range []string{"Prepare", "ReverseArtifactRetrievalService", "GetMessageStream"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		service := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			method, _ := grpc.MethodFromServerStream(stream)
			switch path.Base(method) {
			case silentAt, "GetState":
				<-stream.Context().Done()
				return stream.Context().Err()
			case "ReverseArtifactRetrievalService":
				return nil
			}
			return stream.SendMsg(new(emptypb.Empty))
		}))
		go func() { _ = service.Serve(listener) }()
		defer service.Stop()
		_, err = portable.New(listener.Addr().String(), portable.Options{}).Run(stall.WithLimit(t.Context(), 100*time.Millisecond), buildNumbers)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("silent at %s: got %v, want an error with %q", silentAt, err, want)
		}
	}
}
