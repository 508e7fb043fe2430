package kafkaio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/remote/backoff"
)

type partition struct {
	Topic  string
	Number int32
}

func (p partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Number) }

// endless is the Stop of a partition that is read for ever.
const endless = math.MaxInt64

// position is where a partition goes on. The zero value has not been looked up.
type position struct {
	Known bool
	// Next is the offset to read, and Stop the first that is not read.
	Next, Stop int64
	// Oldest says that Next stands for the earliest record, whichever that is by the time of the first fetch.
	Oldest bool
	// TopicID tells a topic from a later one of the same name.
	TopicID [16]byte
	// Newest is the greatest timestamp so far.
	Newest int64
}

// cursor yields the records of one partition.
type cursor struct {
	partition
	position
	settings *readSettings
	fetcher  *fetcher
	// giveBack ends the loan of the fetcher.
	giveBack func(failed bool)
	leader   kadm.PartitionDetail
	// retire is told when the read of a partition that is gone has been ended.
	retire func(position)
	// lingers is that of the source. With it a partition is idle while it is gone, or unwanted by this version of the job.
	lingers, gone, unwanted bool

	// records are fetched and not yet read. fetched is the offset after them, and end the partition's high watermark.
	records      []*kgo.Record
	fetched, end int64
	asked        *want
	decompressor kgo.Decompressor
}

// locate finds the partition's leader and asks it for records, or ends the read of a partition that is gone.
func (c *cursor) locate(ctx context.Context) error {
	topics, err := describe(ctx, c.fetcher.client, c.Topic)
	if errors.Is(err, errNoTopic) {
		return c.abandon("the topic has been deleted")
	} else if err != nil {
		return err
	}
	topic := topics[c.Topic]
	leader, exists := topic.Partitions[c.Number]
	if none := [16]byte{}; c.TopicID != topic.ID && c.TopicID != none && topic.ID != none {
		const why = "the topic has been deleted and made anew"
		if !exists || c.settings.ends() {
			return c.abandon(why)
		}
		if err := c.lose(why); err != nil {
			return err
		}
		c.Next, c.Oldest = 0, true
	}
	if !exists || leader.Leader < 0 {
		return failure(kerr.LeaderNotAvailable, "opening the Kafka partition %v", c.partition)
	}
	c.TopicID, c.leader, c.fetched, c.gone = topic.ID, leader, c.Next, false
	c.ask(false)
	return nil
}

func (c *cursor) abandon(why string) error {
	if c.gone {
		return nil
	}
	if err := c.lose(why); err != nil {
		return err
	}
	if c.lingers {
		c.gone = true
		return nil
	}
	c.Stop = c.Next
	c.retire(c.position)
	return nil
}

// lose fails, or warns if the user has allowed it, because the record at Next is gone.
func (c *cursor) lose(why string) error {
	if !c.settings.skipLost {
		return fmt.Errorf("the Kafka partition %v cannot be read from offset %d: %s; to go on with what is left, "+
			"give kafkaio.SkipLost or, in SQL, '%s' = 'true'", c.partition, c.Next, why, skipLostKey)
	}
	slog.Warn("Kafka records are lost, and the read goes on with what is left", "partition", c.String(), "offset", c.Next, "cause", why)
	return nil
}

func (c *cursor) ask(tail bool) {
	c.asked = &want{partition: c.partition, topicID: c.TopicID, leaderEpoch: c.leader.LeaderEpoch, offset: c.fetched, end: c.end, answer: make(chan answer, 1)}
	c.fetcher.post(lane{c.leader.Leader, tail}, c.asked)
}

// refill waits for the next fetch, which may have no records, and asks for the one after it.
func (c *cursor) refill(ctx context.Context) error {
	if c.gone {
		if err := backoff.Sleep(ctx, cmp.Or(c.settings.discover, defaultDiscovery)); err != nil {
			return err
		}
	}
	if c.asked == nil {
		if err := c.locate(ctx); err != nil || c.asked == nil {
			return err
		}
	}
	var got answer
	select {
	case got = <-c.asked.answer:
	case <-ctx.Done():
		return ctx.Err()
	}
	if got.err != nil {
		return failure(got.err, "reading the Kafka partition %v", c.partition)
	}
	how, readable := kgo.ProcessFetchPartitionOpts{Offset: c.fetched, Topic: c.Topic, Partition: c.Number}, got.data.HighWatermark
	if !c.settings.dirty {
		how.IsolationLevel, readable = kgo.ReadCommitted(), got.data.LastStableOffset
	}
	parsed, next := kgo.ProcessFetchPartition(how, got.data, c.decompressor, nil)
	switch {
	case errors.Is(parsed.Err, kerr.OffsetOutOfRange):
		return c.rewind(ctx)
	case parsed.Err != nil && got.data.ErrorCode == 0:
		return fmt.Errorf("the Kafka partition %v is damaged after offset %d: %w", c.partition, c.fetched, parsed.Err)
	case parsed.Err != nil:
		return failure(parsed.Err, "reading the Kafka partition %v", c.partition)
	}
	stuck := next == c.fetched && len(got.data.RecordBatches) == 0
	c.records, c.fetched, c.end, c.Oldest = parsed.Records, next, parsed.HighWatermark, false
	if next < c.Stop {
		c.ask(stuck || next >= readable)
	}
	return nil
}

// rewind deals with an offset that the partition does not have.
func (c *cursor) rewind(ctx context.Context) error {
	listed, err := kadm.NewClient(c.fetcher.client).ListStartOffsets(ctx, c.Topic)
	first, err := offsetOf(listed, err, c.partition)
	if err != nil {
		return err
	}
	why := "it has not got that far"
	if first > c.Next {
		why = fmt.Sprintf("its records before %d have been deleted", first)
	}
	if !c.Oldest {
		if err := c.lose(why); err != nil {
			return err
		}
	}
	c.Next, c.fetched, c.end, c.Oldest = first, first, -1, true
	c.ask(false)
	return nil
}
