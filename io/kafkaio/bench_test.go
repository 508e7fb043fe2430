package kafkaio

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
)

const benchRecords, benchBytes, benchPartitions = 2_000_000, 100, 8

// BenchmarkRead times a backlog of committed records: by franz-go's consumer, and by Read with checkpoints and watermarks.
// Both only add up the sizes of the values.
func BenchmarkRead(b *testing.B) {
	b.Run("fake", func(b *testing.B) { benchmarkRead(b, kafkatest.Fake(b)) })
	b.Run("real", func(b *testing.B) { benchmarkRead(b, kafkatest.Shared(b)) })
}

func benchmarkRead(b *testing.B, c *cluster) {
	q, random := c.Topic(b, benchPartitions), rand.New(rand.NewPCG(1, 2))
	for range benchRecords / 8000 {
		records := make([]*kgo.Record, 8000)
		for i := range records {
			records[i] = &kgo.Record{Partition: int32(i * benchPartitions / len(records)), Value: fmt.Appendf(nil, "%*d", benchBytes, random.Uint64())}
		}
		q.Produce(b, records...)
	}
	timed := func(read func(*testing.B, *cluster, kafkatest.Topic)) time.Duration {
		start := time.Now()
		read(b, c, q)
		return time.Since(start)
	}
	timed(readBare) // The broker warms up.
	var bare, ours time.Duration
	for b.Loop() {
		bare += timed(readBare)
		ours += timed(readOurs)
	}
	records := float64(b.N * benchRecords)
	b.ReportMetric(records/bare.Seconds(), "bare-records/s")
	b.ReportMetric(records/ours.Seconds(), "records/s")
	b.ReportMetric(100*bare.Seconds()/ours.Seconds(), "%-of-bare")
}

func readBare(b *testing.B, c *cluster, q kafkatest.Topic) {
	// With the default wait of five seconds, a partition that has ended would hold up the others of its broker.
	client := c.Client(b, kgo.ConsumeTopics(q.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(tailWait))
	defer client.Close()
	for size := 0; size < benchRecords*benchBytes; {
		fetches := client.PollFetches(b.Context())
		must(b, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { size += len(record.Value) })
	}
}

func readOurs(b *testing.B, c *cluster, q kafkatest.Topic) {
	var size atomic.Int64
	all := make(chan struct{})
	add := func(_ *sdk.Context, sizes []int, _ *sdk.Emitter[struct{}]) error {
		sum := 0
		for _, n := range sizes {
			sum += n
		}
		if size.Add(int64(sum)) == benchRecords*benchBytes && sum > 0 {
			close(all)
		}
		return nil
	}
	job, err := direct.New(direct.Checkpoints(b.TempDir(), time.Second)).Start(b.Context(), func(p *sdk.Pipeline) {
		sizes := Read(p, at(c, q), func(value []byte) (int, error) { return len(value), nil }, RecordTime(time.Second))
		sdk.ParDoWith(sizes, func(*sdk.Context) (sdk.DoFn[int, struct{}], error) {
			return sdk.DoFn[int, struct{}]{ProcessBatch: add}, nil
		})
	})
	must(b, err)
	select {
	case <-all:
	case <-job.Done():
	}
	job.Stop()
	_, err = job.Wait()
	must(b, err)
}

// BenchmarkSQL times a script that reads a backlog of JSON from the fake broker, whose work counts too.
func BenchmarkSQL(b *testing.B) {
	const count = 400_000
	c, random := kafkatest.Fake(b), rand.New(rand.NewPCG(1, 2))
	q := c.Topic(b, 2)
	for n := 0; n < count; {
		records := make([]*kgo.Record, 2000)
		for i := range records {
			at := time.UnixMilli(int64(n)).UTC().Format("2006-01-02 15:04:05.000")
			const layout = `{"id":%d,"price":%d,"channel":"channel-%d","ts":"%s","extra":"%070x"}`
			records[i] = &kgo.Record{Partition: int32(2 * i / len(records)), Value: fmt.Appendf(nil, layout, n, random.IntN(1e6), n%100, at, random.Uint64())}
			n++
		}
		q.Produce(b, records...)
	}
	statements := declare(c, "bid", "id BIGINT, price BIGINT, channel STRING, ts TIMESTAMP(3), extra STRING, WATERMARK FOR ts AS ts", q,
		"'format' = 'json', 'scan.startup.mode' = 'earliest-offset'"+bounded) +
		"CREATE TABLE sink (id BIGINT, euros DECIMAL(23, 3), ts TIMESTAMP(3), extra STRING) WITH ('connector' = 'blackhole');" +
		"INSERT INTO sink SELECT id, price * 0.908, ts, extra FROM bid;"
	for b.Loop() {
		_, err := direct.Run(b.Context(), func(p *sdk.Pipeline) {
			sql.NewSession(append(Connectors(), sqlio.Connectors()...)...).Exec(p, statements)
		})
		must(b, err)
	}
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "records/s")
}
