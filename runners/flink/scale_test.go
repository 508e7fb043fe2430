package flink_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/io/kafkaio"
	"github.com/penstock-go/penstock/runners/flink"
	"github.com/penstock-go/penstock/runners/flink/internal/flinktest"
	"github.com/penstock-go/penstock/runners/internal/beamtest"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

const (
	viewPartitions = 8
	viewsGroup     = "views"
)

// countViews notes which process decodes each hour of each partition.
var countViews = define("count views", func(p *sdk.Pipeline, at places) {
	var seen sync.Map
	decode := func(data []byte) (page string, err error) {
		var hour, partition int
		if _, err := fmt.Sscan(string(data), &hour, &partition, &page); err != nil {
			return "", err
		}
		if _, again := seen.LoadOrStore([2]int{hour, partition}, true); !again {
			err = notes(at.Workers).add(fmt.Sprint("hour", hour), os.Getpid(), partition)
		}
		return page, err
	}
	pages := kafkaio.Read(p, kafkaio.Topic{Brokers: at.Server, Name: at.From}, decode, kafkaio.RecordTime(0), kafkaio.Group(viewsGroup), sdk.IdleAfter(time.Second))
	counts := transforms.CountPerElement(window.Into(pages, window.Fixed(time.Hour)))
	lines := sdk.ParDo(counts, func(ctx *sdk.Context, count sdk.KV[string, int64], out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprint(ctx.Window().Start.UTC().Unix()/3600, " ", count.Key, " ", count.Value))
		return nil
	})
	kafkaio.Write(lines, kafkaio.Topic{Brokers: at.Server, Name: at.To}, func(line string) ([]byte, error) { return []byte(line), nil }, kafkaio.ExactlyOnce("counts"))
})

// traffic writes page views an hour at a time, and knows their counts.
//
// All views of an hour are at ten past, so a watermark that runs on with the clock closes no window during a test.
// A partition that has caught up may be idle, and a later hour in another would then make its views late.
// So while a job runs, several partitions get only one hour between two calls of check.
type traffic struct {
	views, counts kafkatest.Topic
	notes         notes
	// hour is the last that has views, counted from 1970. Its window is open.
	hour int
	ends [viewPartitions]int64
	// closed and open are the counts of the earlier hours and of the last.
	closed, open []string
}

// produce writes the next hour, with more views in each partition than in the one before.
func (v *traffic) produce(t *testing.T, partitions ...int) {
	t.Helper()
	v.hour++
	var records []*kgo.Record
	counts := map[string]int{}
	for _, partition := range partitions {
		for i := range 200 + 700*partition + v.hour%24 {
			page := fmt.Sprint("/", i%40)
			counts[page]++
			v.ends[partition]++
			records = append(records, &kgo.Record{
				Partition: int32(partition), Timestamp: time.Unix(int64(3600*v.hour+600), 0), Value: fmt.Append(nil, v.hour, partition, " ", page),
			})
		}
	}
	v.views.Produce(t, records...)
	v.closed, v.open = append(v.closed, v.open...), nil
	for page, count := range counts {
		v.open = append(v.open, fmt.Sprint(v.hour, " ", page, " ", count))
	}
}

// check waits until the job has taken in all views and closed all hours but the last, and compares the counts.
func (v *traffic) check(t *testing.T, job *beamtest.Job, when string) {
	t.Helper()
	began := time.Now()
	job.Await(t, "the offsets are committed "+when, func() bool {
		offsets, _ := v.views.Admin().FetchOffsets(t.Context(), viewsGroup) // The group may not be there yet.
		for partition, end := range v.ends {
			if offset, _ := offsets.Lookup(v.views.Name, int32(partition)); end > 0 && offset.At < end {
				return false
			}
		}
		return true
	})
	// A tick is written whole, so one count of an hour tells that the others are there or lost.
	last := fmt.Sprint(v.hour-1, " ")
	var got []string
	job.Await(t, "the watermark has closed the hours "+when, func() bool {
		got = slices.Sorted(slices.Values(v.counts.Texts(t)))
		return len(got) > 0 && got[len(got)-1] > last
	})
	if diff := cmp.Diff(slices.Sorted(slices.Values(v.closed)), got); diff != "" {
		t.Fatalf("the counts differ %s (-want +got):\n%s", when, diff)
	}
	t.Logf("the counts are exact %s, after %.1f s", when, time.Since(began).Seconds())
}

// readers returns the partitions of the last hour by the process that has read them.
func (v *traffic) readers() map[int][]int { return v.notes.grouped(fmt.Sprint("hour", v.hour)) }

// checkReaders wants each partition of the last hour to have been read once, and each task to have read some.
func (v *traffic) checkReaders(t *testing.T, tasks int) {
	t.Helper()
	readers := v.readers()
	t.Logf("the partitions by process are %v", readers)
	if read := slices.Concat(slices.Collect(maps.Values(readers))...); len(readers) != tasks || len(read) != viewPartitions {
		t.Errorf("the partitions by process are %v, want %d shared among %d", readers, viewPartitions, tasks)
	}
}

func TestKafkaIsReadByAllTasksThroughIdlenessAKilledTaskManagerAndARescale(t *testing.T) {
	flinktest.Require(t)
	broker, cluster := kafkatest.Real(t), flinktest.StartCluster(t)
	// The hours are in the past, and recent enough for the broker to keep.
	v := &traffic{views: broker.Topic(t, viewPartitions), counts: broker.Topic(t, 1), notes: notes(t.TempDir()), hour: int(time.Now().Unix()/3600) - 48}
	all := []int{0, 1, 2, 3, 4, 5, 6, 7}
	program := countViews(places{Workers: string(v.notes), Server: broker.Brokers, From: v.views.Name, To: v.counts.Name})
	// A restart may be tried on the dead task manager, until the job manager has given that up.
	opts := flink.Options{Master: cluster.Master, Endpoint: flinktest.JobServer(t).Endpoint(), Retries: new(20)}
	opts.CheckpointInterval, opts.CheckpointDir = time.Second, t.TempDir()
	opts.Options = portable.Options{EnvironmentType: portable.Process, Args: program.Args, Settings: sdk.Settings{Parallelism: 2}}

	for range 3 {
		v.produce(t, 3)
	}
	job := beamtest.Start(t, flink.New(opts), program.Build)
	v.check(t, job, "with all partitions but one empty")

	v.produce(t, all...)
	v.check(t, job, "with all partitions busy")
	v.checkReaders(t, 2)

	// Each task in turn has the only busy partition, so the other is idle and then has to wake.
	for _, partitions := range v.readers() {
		for range 3 {
			v.produce(t, partitions[0])
		}
		v.check(t, job, fmt.Sprint("with all partitions quiet but ", partitions[0]))
	}

	v.produce(t, all...)
	job.Await(t, "views are in flight", func() bool { return len(v.readers()) > 0 })
	cluster.KillTaskManager(0)
	cluster.AddTaskManagers(t, 1)
	v.check(t, job, "after the kill")
	v.produce(t, all...)
	v.check(t, job, "on the new task manager")
	v.checkReaders(t, 2)

	jobs := "http://" + cluster.Master + "/jobs/"
	opts.Savepoint = cancelWithSavepoint(t, jobs+rest[overview](t, jobs+"overview", "").Jobs[0].JID)
	_ = job.Wait() // It has been cancelled.

	// Each partition's backlog has to hold the watermark, whichever task starts first.
	for range 3 {
		v.produce(t, all...)
	}
	cluster.AddTaskManagers(t, 1)
	opts.Settings.Parallelism = 3
	job = beamtest.Start(t, flink.New(opts), program.Build)
	v.check(t, job, "after the restore")
	v.produce(t, all...)
	v.check(t, job, "at the new parallelism")
	v.checkReaders(t, 3)
}
