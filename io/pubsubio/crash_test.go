package pubsubio

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/sdk"
)

// copyToFiles is the program that is killed. It copies a subscription to files and to a topic.
func copyToFiles() {
	in, out, folder := flag.String("in", "", ""), flag.String("out", "", ""), flag.String("folder", "", "")
	die := flag.Bool("die_before_acknowledging", false, "")
	runners.Main(func(p *sdk.Pipeline) {
		// Standard output tells the test of each delivery.
		decode := func(data []byte) (string, error) {
			_, err := fmt.Println(string(data))
			return string(data), err
		}
		opts := []sdk.Option{Settle(time.Second), ArrivalTime()}
		if *die {
			opts = append(opts, via(os.Getenv(pubsubtest.HostVariable), dieBeforeAcknowledging))
		}
		texts := Read(p, Subscription{pubsubtest.Project, *in}, decode, opts...)
		textio.Write(texts, *folder+"/", fileio.Interval(100*time.Millisecond))
		Write(texts, Topic{pubsubtest.Project, *out}, func(text string) ([]byte, error) { return []byte(text), nil })
	})
}

func dieBeforeAcknowledging(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if method == pb.Subscriber_Acknowledge_FullMethodName {
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	return invoke(ctx, method, request, reply, conn, opts...)
}

func TestKillsAndAnOutageLoseNothingAndDoubleNothing(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		in, out, proxy, folder, state := s.Queue(t, false), s.Queue(t, false), s.Proxy(t), t.TempDir(), t.TempDir()
		var printed strings.Builder
		deliveries, err := os.Create(filepath.Join(t.TempDir(), "deliveries"))
		must(t, err)
		defer func() { must(t, deliveries.Close()) }()
		delivered := func() []string {
			text, err := os.ReadFile(deliveries.Name())
			must(t, err)
			return strings.Fields(string(text))
		}
		launch := func(args ...string) *exec.Cmd {
			cmd := programtest.Command(t, append(args, "--in", in.Name, "--out", out.Name, "--folder", folder, "--checkpoint_dir", state, "--checkpoint_interval=100ms")...)
			cmd.Env, cmd.Stderr = append(cmd.Env, pubsubtest.HostVariable+"="+proxy.Addr), &printed
			cmd.Stdout = deliveries
			must(t, cmd.Start())
			return cmd
		}
		written := func() (lines []string) {
			names, err := filepath.Glob(filepath.Join(folder, "[^._]*"))
			must(t, err)
			for _, name := range names {
				text, err := os.ReadFile(name)
				must(t, err)
				lines = append(lines, strings.Fields(string(text))...)
			}
			return lines
		}
		sent := 0
		feedUntil := func(what string, holds func() bool) {
			pubsubtest.Eventually(t, what, func() bool {
				in.PublishText(t, numbered(sent, sent+3)...)
				sent += 3
				return holds()
			})
		}
		feedUntilMoreIsWritten := func() {
			before := len(written())
			feedUntil("more output", func() bool { return len(written()) > before+60 })
		}

		feedUntil("a backlog", func() bool { return sent > 30 })
		if err := launch("--die_before_acknowledging").Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the first run has ended with %v: %s", err, &printed)
		}
		unacknowledged := delivered()
		cmd := launch()
		feedUntilMoreIsWritten()
		must(t, cmd.Process.Kill())
		wantError(t, cmd.Wait(), "killed")

		cmd = launch()
		feedUntilMoreIsWritten()
		proxy.Cut()
		feedUntil("retries", func() bool { return proxy.Refused() >= 4 })
		proxy.Restore()
		// They come when their leases end, and a checkpoint has some of them already.
		pubsubtest.Eventually(t, "the first run's messages again", func() bool {
			again := delivered()[len(unacknowledged):]
			return len(unacknowledged) > 0 && !slices.ContainsFunc(unacknowledged, func(text string) bool { return !slices.Contains(again, text) })
		})
		feedUntilMoreIsWritten()
		pubsubtest.Eventually(t, "all output", func() bool { return len(written()) >= sent })
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%v: %s", err, &printed)
		}
		wantSame(t, "in files", written(), numbered(0, sent))
		copies := textsOf(out.Available(t))
		slices.Sort(copies)
		wantSame(t, "in the topic", slices.Compact(copies), numbered(0, sent))
	})
}

func TestStopDoesNotHangInAnOutage(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		q, proxy := s.Queue(t, false), s.Proxy(t)
		q.PublishText(t, "a")
		j := start(t, readText(q, via(proxy.Addr)), onDemand(t.TempDir()))
		j.results(1)
		proxy.Cut()
		j.until("retries", func() bool { return proxy.Refused() >= 3 })
		j.stop()
	})
}
