package main

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
)

func TestMain(m *testing.M) { programtest.Main(m, main) }

func TestCountsFromTopicToTopic(t *testing.T) {
	cluster := kafkatest.Fake(t)
	views, counts := cluster.Topic(t, 3), cluster.Topic(t, 2)
	at := func(partition int32, second int64, value string) *kgo.Record {
		return &kgo.Record{Partition: partition, Timestamp: time.Unix(second, 0), Value: []byte(value)}
	}
	views.Produce(t, at(0, 1, `{"page":"/a"}`), at(0, 2, `{"path":"/c"}`), at(0, 3600, `{"page":"/a"}`), at(1, 9, `{"page":"/a"}`), at(1, 61, `{"page":"/b"}`))
	cmd := programtest.Command(t, "--brokers", cluster.Brokers, "--input", views.Name, "--output", counts.Name,
		"--checkpoint_dir", t.TempDir(), "--checkpoint_interval=100ms", "--idle_after=1s")
	var stdout strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	counts.Await(t, 2)
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	want := []string{
		`{"page":"/a","start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:01:00Z","views":2}`,
		`{"page":"/b","start":"1970-01-01T00:01:00Z","end":"1970-01-01T00:02:00Z","views":1}`,
	}
	if got := slices.Sorted(slices.Values(counts.Texts(t))); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !strings.Contains(stdout.String(), "/c") || strings.Count(stdout.String(), "\n") != 1 {
		t.Errorf("printed %q, want the one record that is no view", stdout.String())
	}
}

func TestNeedsItsFlags(t *testing.T) {
	programtest.Fails(t, "--brokers, --input and --output are needed", "")
}
