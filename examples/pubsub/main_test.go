package main

import (
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/io/jsonio"
)

func TestMain(m *testing.M) { os.Exit(pubsubtest.Main(m, main)) }

func TestCountsFromTopicToTopic(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, server *pubsubtest.Server) {
		views, counts := server.Queue(t, false), server.Queue(t, false)
		views.PublishText(t, `{"page":"/a"}`, `{"page":"/b"}`, `{"path":"/c"}`, `{"page":"/a"}`, `{"page":"/a"}`)
		cmd := programtest.Command(t, "--project", pubsubtest.Project, "--subscription", views.Name, "--topic", counts.Name,
			"--window=1s", "--settle=1s", "--checkpoint_dir", t.TempDir())
		var stdout strings.Builder
		cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, pubsubtest.HostVariable+"="+server.Addr), &stdout, t.Output()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		got, total, ids := map[string]int64{}, int64(0), map[string]bool{}
		for total < 4 {
			for _, m := range counts.Receive(t, 1) {
				c, err := jsonio.Decode[pageCount](m.GetData())
				id := m.GetAttributes()["id"]
				if err != nil || c.End.Sub(c.Start) != time.Second || id == "" || ids[id] {
					t.Fatalf("got %v: %v", m, err)
				}
				got[c.Page], total, ids[id] = got[c.Page]+c.Views, total+c.Views, true
			}
		}
		if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); err != nil {
			t.Fatal(err)
		}
		if want := map[string]int64{"/a": 3, "/b": 1}; !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if !strings.Contains(stdout.String(), "/c") || strings.Count(stdout.String(), "\n") != 1 {
			t.Errorf("printed %q, want the one message that is no view", stdout.String())
		}
		if left := views.Available(t); len(left) > 0 {
			t.Errorf("%v were not acknowledged", left)
		}
	})
}

func TestNeedsItsFlags(t *testing.T) {
	programtest.Fails(t, "--project, --subscription and --topic are needed", "")
}
