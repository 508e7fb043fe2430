package kafkaio

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

func TestMain(m *testing.M) {
	if os.Getenv(asCopier) != "" {
		copyTopic()
		return
	}
	_ = flag.Set("test.parallel", "8") // The tests mostly wait.
	status := m.Run()
	kafkatest.StopShared()
	// A fetch that a fake holds back outlives the fake.
	if err := goleak.Find(goleak.IgnoreAnyFunction("time.Sleep")); err != nil && status == 0 {
		fmt.Println(err)
		status = 1
	}
	os.Exit(status)
}

type cluster = kafkatest.Cluster

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func wantSame(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %d, of which %d distinct, want %d\ngot  %.400s\nwant %.400s",
			what, len(got), len(slices.Compact(slices.Clone(got))), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func at(c *cluster, q kafkatest.Topic) Topic { return Topic{Brokers: c.Brokers, Name: q.Name} }

func asText(data []byte) (string, error) { return string(data), nil }
func asData(text string) ([]byte, error) { return []byte(text), nil }

func numbered(first, end int) (texts []string) {
	for i := first; i < end; i++ {
		texts = append(texts, fmt.Sprintf("%06d", i))
	}
	return texts
}

func keyed(key, value string) *kgo.Record { return kgo.KeyStringRecord(key, value) }
func tombstone(key string) *kgo.Record    { return &kgo.Record{Key: []byte(key)} }

func dated(partition int32, second int64) *kgo.Record {
	return &kgo.Record{Partition: partition, Value: fmt.Append(nil, second), Timestamp: time.Unix(second, 0)}
}

// pairs shows each record as key=value, or as the key alone if it is a tombstone.
func pairs(records []*kgo.Record) (texts []string) {
	for _, record := range records {
		if texts = append(texts, string(record.Key)); record.Value != nil {
			texts[len(texts)-1] += "=" + string(record.Value)
		}
	}
	return texts
}

// begin writes texts in a transaction, and returns the function that ends it.
func begin(t *testing.T, c *cluster, q kafkatest.Topic, id string, texts ...string) func(commit bool) {
	t.Helper()
	client := c.Client(t, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute), kgo.DefaultProduceTopic(q.Name))
	must(t, client.BeginTransaction())
	for _, text := range texts {
		must(t, client.ProduceSync(t.Context(), kgo.StringRecord(text)).FirstErr())
	}
	return func(commit bool) { must(t, client.EndTransaction(t.Context(), kgo.TransactionEndTry(commit))) }
}

func deleteBefore(t *testing.T, q kafkatest.Topic, offset int64) {
	t.Helper()
	var before kadm.Offsets
	before.AddOffset(q.Name, 0, offset, -1)
	results, err := q.Admin().DeleteRecords(t.Context(), before)
	must(t, err)
	must(t, results.Error())
}

type texts = func(*sdk.Pipeline) sdk.PCollection[string]

func readText(topic Topic, opts ...sdk.Option) texts {
	return func(p *sdk.Pipeline) sdk.PCollection[string] { return Read(p, topic, asText, opts...) }
}

// job is a running pipeline whose output is text.
type job struct {
	*direct.Job
	t      *testing.T
	cancel context.CancelFunc
	out    sdktest.Collector[string]
}

// onDemand takes checkpoints only when a test asks for one.
func onDemand(dir string) direct.Option { return direct.Checkpoints(dir, time.Hour) }

func start(t *testing.T, build texts, opts ...direct.Option) *job {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	j := &job{t: t, cancel: cancel}
	var err error
	j.Job, err = direct.New(append(opts, direct.Parallelism(3))...).Start(ctx, func(p *sdk.Pipeline) { j.out.Collect(build(p)) })
	must(t, err)
	t.Cleanup(j.crash)
	return j
}

// crash ends the job without a last checkpoint.
func (j *job) crash() {
	j.cancel()
	<-j.Done()
}

func (j *job) stop() []string {
	j.t.Helper()
	j.Stop()
	return j.all()
}

// all waits for the job to end well.
func (j *job) all() []string {
	j.t.Helper()
	_, err := j.Wait()
	must(j.t, err)
	return j.out.Values()
}

func (j *job) fails(parts ...string) {
	j.t.Helper()
	_, err := j.Wait()
	wantError(j.t, err, parts...)
}

func (j *job) until(what string, holds func() bool) {
	j.t.Helper()
	kafkatest.Eventually(j.t, what, func() bool {
		select {
		case <-j.Done():
			_, err := j.Wait()
			j.t.Fatalf("the job has ended before %s, with the results %.200s: %v", what, fmt.Sprint(j.out.Values()), err)
		default:
		}
		return holds()
	})
}

func (j *job) results(n int) []string {
	j.t.Helper()
	j.until(fmt.Sprint(n, " results"), func() bool { return len(j.out.Values()) >= n })
	return j.out.Values()
}

// awaitGroup takes checkpoints until a group has these offsets for the first partitions.
func (j *job) awaitGroup(q kafkatest.Topic, group string, want ...int64) {
	j.t.Helper()
	j.until(fmt.Sprint("the offsets ", want), func() bool {
		must(j.t, j.Checkpoint(j.t.Context()))
		offsets, _ := q.Admin().FetchOffsets(j.t.Context(), group) // The group is not there at first.
		for partition, offset := range want {
			if got, ok := offsets.Lookup(q.Name, int32(partition)); !ok || got.At != offset {
				return false
			}
		}
		return true
	})
}
