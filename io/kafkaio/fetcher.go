package kafkaio

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	partitionFetchBytes = 1 << 20
	fetchBytes          = 32 << 20
	// tailWait is how long a broker holds a fetch of partitions that have nothing new.
	tailWait = 100 * time.Millisecond
)

// fetcher gathers the readers' wants into one request for each broker. It takes the place of the client's own
// consumer, which cannot hold back one partition without fetching it again, and hides the offsets of a fetch
// that has no records: those tell that a partition has caught up, or has reached its stop over a gap.
type fetcher struct {
	// A broker answers a connection's fetches in turn, so those that wait for news have a client of their own.
	client, tailClient *kgo.Client
	isolation          int8
	ctx                context.Context

	mu sync.Mutex
	// waiting has an entry for each lane whose goroutine runs.
	waiting map[lane][]*want
}

type lane struct {
	broker int32
	tail   bool
}

// want asks for the records of a partition from an offset.
type want struct {
	partition
	topicID     [16]byte
	leaderEpoch int32
	offset      int64
	// end is the high watermark that the reader knows. On the tail lane, the same again is no answer.
	end     int64
	answer  chan answer
	dropped atomic.Bool
}

type answer struct {
	data *kmsg.FetchResponseTopicPartition
	err  error
}

func newFetcher(ctx context.Context, topic Topic, settings *readSettings) (_ *fetcher, err error) {
	f := &fetcher{ctx: ctx, isolation: 1, waiting: map[lane][]*want{}}
	if settings.dirty {
		f.isolation = 0
	}
	if f.client, err = topic.connect(settings.client...); err != nil {
		return nil, err
	}
	if f.tailClient, err = topic.connect(settings.client...); err != nil {
		f.client.Close()
		return nil, err
	}
	return f, nil
}

func (f *fetcher) close() {
	f.client.Close()
	f.tailClient.Close()
}

func (f *fetcher) post(on lane, w *want) {
	f.mu.Lock()
	defer f.mu.Unlock()
	queue, running := f.waiting[on]
	f.waiting[on] = append(queue, w)
	if !running {
		go f.serve(on)
	}
}

func (f *fetcher) serve(on lane) {
	for wants := f.take(on, nil); len(wants) > 0; {
		wants = f.take(on, f.fetch(on, wants))
	}
}

// take returns the lane's next wants, no two of one partition. If there are none the lane has ended.
func (f *fetcher) take(on lane, unanswered []*want) (wants []*want) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var later []*want
	taken := map[partition]bool{}
	for _, w := range append(unanswered, f.waiting[on]...) {
		switch {
		case w.dropped.Load():
		case taken[w.partition]:
			later = append(later, w)
		default:
			wants, taken[w.partition] = append(wants, w), true
		}
	}
	f.waiting[on] = later
	if len(wants) == 0 {
		delete(f.waiting, on)
	}
	return wants
}

func (f *fetcher) request(on lane, wants []*want) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel = fetchBytes, f.isolation
	if on.tail {
		request.MinBytes, request.MaxWaitMillis = 1, int32(tailWait.Milliseconds())
	}
	// A broker fills its answer in the order of the request, so those that have waited longest stay first.
	for _, w := range wants {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != w.Topic || request.Topics[n-1].TopicID != w.topicID {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: w.Topic, TopicID: w.topicID})
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.CurrentLeaderEpoch, asked.FetchOffset, asked.PartitionMaxBytes = w.Number, w.leaderEpoch, w.offset, partitionFetchBytes
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, asked)
	}
	return request
}

// fetch makes one request, and returns the wants that it has not answered.
func (f *fetcher) fetch(on lane, wants []*want) (unanswered []*want) {
	client := f.client
	if on.tail {
		client = f.tailClient
	}
	response, err := f.request(on, wants).RequestWith(f.ctx, client.Broker(int(on.broker)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		client.ForceMetadataRefresh() // The broker may have moved.
		for _, w := range wants {
			w.answer <- answer{err: err}
		}
		return nil
	}
	// A response has either the ids of topics or their names, depending on its version.
	type key struct {
		partition
		topicID [16]byte
	}
	found := map[key]*kmsg.FetchResponseTopicPartition{}
	for _, topic := range response.Topics {
		for i, data := range topic.Partitions {
			found[key{partition{topic.Topic, data.Partition}, topic.TopicID}] = &topic.Partitions[i]
		}
	}
	for _, w := range wants {
		data := found[key{partition{Number: w.Number}, w.topicID}]
		if data == nil {
			data = found[key{partition: w.partition}]
		}
		if data == nil || on.tail && data.ErrorCode == 0 && len(data.RecordBatches) == 0 && data.HighWatermark == w.end {
			unanswered = append(unanswered, w)
		} else {
			w.answer <- answer{data: data}
		}
	}
	return unanswered
}
