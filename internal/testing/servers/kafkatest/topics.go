package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Client returns a client that lasts until the test ends. It sends each record to the partition that the record names.
func (c *Cluster) Client(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	all := append([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(c.Brokers, ",")...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.RetryTimeout(Patience), kgo.DisableClientMetrics(),
	}, c.login...)
	client, err := kgo.NewClient(append(all, opts...)...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// Topic is a topic of a cluster.
type Topic struct {
	Name    string
	cluster *Cluster
	client  *kgo.Client
}

var topics atomic.Int64

// Topic makes a topic with a name of its own.
func (c *Cluster) Topic(t testing.TB, partitions int) Topic {
	t.Helper()
	return c.NamedTopic(t, fmt.Sprint("topic-", topics.Add(1)), partitions)
}

// NamedTopic makes a topic, and waits until it can be read.
func (c *Cluster) NamedTopic(t testing.TB, name string, partitions int) Topic {
	t.Helper()
	topic := Topic{name, c, c.Client(t, kgo.DefaultProduceTopic(name))}
	_, err := topic.Admin().CreateTopic(t.Context(), int32(partitions), 1, nil, name)
	must(t, err)
	topic.awaitPartitions(t, partitions)
	return topic
}

// Grow gives the topic that many partitions in all.
func (q *Topic) Grow(t testing.TB, partitions int) {
	t.Helper()
	results, err := q.Admin().UpdatePartitions(t.Context(), partitions, q.Name)
	must(t, errors.Join(err, results.Error()))
	q.awaitPartitions(t, partitions)
	q.client = q.cluster.Client(t, kgo.DefaultProduceTopic(q.Name)) // The old one would refuse the new partitions.
}

func (q Topic) awaitPartitions(t testing.TB, n int) {
	t.Helper()
	Eventually(t, "the new partitions", func() bool { return len(q.offsets(t, q.Admin().ListEndOffsets)) == n })
}

// Admin returns a client of the topic's cluster.
func (q Topic) Admin() *kadm.Client { return kadm.NewClient(q.client) }

func (q Topic) offsets(t testing.TB, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (found map[int32]kadm.ListedOffset) {
	t.Helper()
	Eventually(t, "the offsets of "+q.Name, func() bool {
		listed, err := list(t.Context(), q.Name)
		found = listed[q.Name]
		return err == nil && listed.Error() == nil && len(found) > 0
	})
	return found
}

// Produce writes records, each to the partition that it names.
func (q Topic) Produce(t testing.TB, records ...*kgo.Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	must(t, q.client.ProduceSync(ctx, records...).FirstErr())
}

// ProduceText writes a record for each text.
func (q Topic) ProduceText(t testing.TB, partition int, texts ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, text := range texts {
		records = append(records, &kgo.Record{Partition: int32(partition), Value: []byte(text)})
	}
	q.Produce(t, records...)
}

// Committed returns the committed records up to the first open transaction, each partition's in order.
func (q Topic) Committed(t testing.TB) (records []*kgo.Record) {
	t.Helper()
	starts, ends := q.offsets(t, q.Admin().ListStartOffsets), q.offsets(t, q.Admin().ListCommittedOffsets)
	unread := map[int32]kgo.Offset{}
	for partition, start := range starts {
		if start.Offset < ends[partition].Offset {
			unread[partition] = kgo.NewOffset().At(start.Offset)
		}
	}
	if len(unread) == 0 {
		return nil
	}
	client := q.cluster.Client(t, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{q.Name: unread}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond))
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	for waiting := len(unread); waiting > 0; must(t, ctx.Err()) {
		for record := range client.PollFetches(ctx).RecordsAll() {
			end := ends[record.Partition].Offset
			if record.Offset < end && !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset == end-1 {
				waiting--
			}
		}
	}
	return records
}

// Texts returns the values of what is [Topic.Committed].
func (q Topic) Texts(t testing.TB) (texts []string) {
	t.Helper()
	for _, record := range q.Committed(t) {
		texts = append(texts, string(record.Value))
	}
	return texts
}

// Await returns [Topic.Texts] once there are at least n.
func (q Topic) Await(t testing.TB, n int) (texts []string) {
	t.Helper()
	Eventually(t, fmt.Sprint(n, " records in ", q.Name), func() bool {
		texts = q.Texts(t)
		return len(texts) >= n
	})
	return texts
}
