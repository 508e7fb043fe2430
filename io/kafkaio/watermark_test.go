package kafkaio

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

func TestAnEmptyPartitionHoldsNothingBack(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		// The job has three workers.
		for _, partitions := range []int{2, 5} {
			q := c.Topic(t, partitions)
			q.Produce(t, dated(1, 1), dated(1, 5), dated(1, 25))
			j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
				records := Read(p, at(c, q), func([]byte) (string, error) { return "", nil }, RecordTime(0), sdk.IdleAfter(10*time.Millisecond))
				counts := transforms.CountPerElement(window.Into(records, window.Fixed(10*time.Second)))
				return sdk.ParDo(counts, func(ctx *sdk.Context, count sdk.KV[string, int64], out *sdk.Emitter[string]) error {
					out.Emit(fmt.Sprint(ctx.Window().End.UTC().Unix(), ":", count.Value))
					return nil
				})
			})
			wantSame(t, "the first window", j.results(1)[:1], "10:2")
		}
	})
}

// eager reads by the records' times, and takes a partition for idle as soon as it has caught up.
func eager(c *cluster, q kafkatest.Topic) texts {
	return readText(at(c, q), RecordTime(0), sdk.IdleAfter(0))
}

func (j *job) wantNoneLate() {
	j.t.Helper()
	for _, record := range j.out.Stamped() {
		if record.Stamp.Due != record.Stamp.Time {
			j.t.Fatalf("%q of %v is due at %v", record.Value, record.Stamp.Time, record.Stamp.Due)
		}
	}
}

func TestAPartitionWithABacklogIsNeverIdle(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		const backlog = 4000
		q := c.Topic(t, 2)
		records := []*kgo.Record{dated(1, 1e6)}
		for second := range int64(backlog) {
			record := dated(0, second+1)
			record.Key = make([]byte, 1000)
			records = append(records, record)
		}
		client := c.Client(t, kgo.DefaultProduceTopic(q.Name), kgo.ProducerBatchCompression(kgo.NoCompression()))
		must(t, client.ProduceSync(t.Context(), records...).FirstErr())
		j := start(t, eager(c, q), direct.BatchSize(64))
		j.results(backlog + 1)
		j.wantNoneLate()
	})
}

func TestAnOpenTransactionIsABacklog(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 2)
		end := begin(t, c, q, q.Name, "open")
		j := start(t, eager(c, q))
		for i := range 3 {
			q.Produce(t, dated(1, time.Now().Add(time.Hour).Unix()))
			j.results(i + 1)
		}
		if slices.Contains(j.out.Values(), "open") {
			t.Error("a record has been read before its commit")
		}
		end(true)
		j.results(4)
		j.wantNoneLate()
	})
}

func TestAPartitionThatCannotBeReachedIsNotIdle(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	q := c.Topic(t, 2)
	for partition := range int32(2) {
		must(t, c.Fake.MoveTopicPartition(q.Name, partition, partition))
	}
	q.Produce(t, dated(0, 1), dated(1, 1))
	j := start(t, eager(c, q))
	j.results(2)
	var refusals atomic.Int64
	var mended atomic.Bool
	c.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if c.Fake.KeepControl(); c.Fake.CurrentNode() != 0 || mended.Load() {
			return nil, nil, false
		}
		refusals.Add(1)
		return nil, fmt.Errorf("the connection is cut"), true
	})
	j.until("retries", func() bool { return refusals.Load() >= 3 })
	q.Produce(t, dated(0, 1e5), dated(1, 1e6))
	j.results(3)
	before := refusals.Load()
	j.until("another retry", func() bool { return refusals.Load() > before })
	mended.Store(true)
	j.results(4)
	j.wantNoneLate()
}

func TestAFinishedInputAndAnIdleOneLeaveTheWatermarkFinite(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		finished, idle := c.Topic(t, 1), c.Topic(t, 1)
		finished.Produce(t, dated(0, 1))
		idle.Produce(t, dated(0, 2))
		j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
			return sdk.Flatten(readText(at(c, finished), RecordTime(0), Until(Latest()), Replay())(p), eager(c, idle)(p))
		})
		j.until("idleness", func() bool { return j.Watermark() > 2100 })
		idle.ProduceText(t, 0, "now")
		j.results(3)
		j.wantNoneLate()
	})
}
