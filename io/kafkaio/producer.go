package kafkaio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/io/internal/lasting"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// patience is how many times stall.Limit a writer waits for brokers that take no record, before the runner hears
	// of it. The client's own timeout runs from a record's timestamp, and so would refuse records with old ones.
	patience      = 6
	bufferedBytes = 128 << 20
)

// newProducer returns an idempotent client for a topic that exists.
func newProducer(ctx context.Context, topic Topic, settings *writeSettings, extra ...kgo.Opt) (*kgo.Client, error) {
	opts := []kgo.Opt{
		kgo.DefaultProduceTopic(topic.Name),
		kgo.MaxBufferedBytes(bufferedBytes), kgo.StopProducerOnDataLossDetected(),
		kgo.ProducerBatchMaxBytes(int32(settings.maxBytes)), //nolint:gosec // It has been checked.
	}
	if settings.onePartition {
		opts = append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	client, err := topic.connect(slices.Concat(opts, extra, settings.client)...)
	if err != nil {
		return nil, err
	}
	// The client would retry a wrong name or password without end.
	if _, err := describe(ctx, client, topic.Name); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

// producingSink writes at least once. Its writers share a client, which keeps each partition's records in order.
// A client that has lost track of a partition's sequence numbers refuses every later record, so a failure replaces it.
func producingSink(topic Topic, settings *writeSettings) sdk.Sink[outgoing, struct{}] {
	clients := lasting.New(func(ctx context.Context) (*kgo.Client, error) {
		// A writer's error restarts the job, so brokers that are away get as long here as they do for a record.
		for start := time.Now(); ; {
			client, err := newProducer(ctx, topic, settings, kgo.AllowIdempotentProduceCancellation())
			if !driver.IsTransient(err) || time.Since(start) > patience*stall.Limit(ctx) || stall.Stopping(ctx) {
				return client, err
			}
			slog.Warn("Kafka cannot be reached, and is tried again", "cause", err)
			if err := backoff.Sleep(ctx, time.Second); err != nil {
				return nil, err
			}
		}
	}, (*kgo.Client).Close)
	return sdk.Sink[outgoing, struct{}]{Open: func(ctx context.Context, _ string, _ sdk.Part) (sdk.Writer[outgoing, struct{}], error) {
		client, giveBack, err := clients.Borrow(ctx)
		if err != nil {
			return nil, err
		}
		return borrowingWriter{newWriter(ctx, client, topic.Name), giveBack}, nil
	}}
}

// borrowingWriter gives its shared client back when it ends.
type borrowingWriter struct {
	*writer
	giveBack func(failed bool)
}

func (w borrowingWriter) Prepare(ctx context.Context) (struct{}, error) {
	receipt, err := w.writer.Prepare(ctx)
	w.giveBack(err != nil)
	return receipt, err
}

// Abort counts records on their way as a failure, since cancelling them may leave a gap in the sequence numbers.
func (w borrowingWriter) Abort() {
	w.mu.Lock()
	failed := w.err != nil || w.pending > 0
	w.mu.Unlock()
	w.giveBack(failed)
	w.writer.Abort()
}

// writer follows the records that it has given to a client.
type writer struct {
	client *kgo.Client
	topic  string
	// life ends when the writer does, or gives up.
	life  context.Context
	watch *stall.Watch

	mu      sync.Mutex
	pending int
	err     error
	// settled, if set, is closed when nothing is pending.
	settled chan struct{}
}

func newWriter(ctx context.Context, client *kgo.Client, topic string) *writer {
	w := &writer{client: client, topic: topic}
	w.life, w.watch = stall.Guard(ctx, "Kafka", patience)
	return w
}

func (w *writer) Write(_ context.Context, rows []outgoing) error {
	w.mu.Lock()
	err := w.err
	w.pending += len(rows)
	w.mu.Unlock()
	if err != nil {
		return err
	}
	w.watch.Enter()
	defer w.watch.Leave()
	records, delivered := make([]kgo.Record, len(rows)), w.delivered
	for i := range rows {
		rows[i].fill(&records[i])
		w.client.Produce(w.life, &records[i], delivered)
	}
	return nil
}

func (w *writer) delivered(record *kgo.Record, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watch.Progress()
	if err != nil && w.err == nil {
		if errors.Is(err, kerr.MessageTooLarge) {
			err = fmt.Errorf("the batch of a record of %d bytes is more than the topic's max.message.bytes allows; raise that, or lower "+
				"kafkaio.MaxMessageBytes ('properties.max.request.size' in SQL): %w", len(record.Key)+len(record.Value), err)
		}
		w.err = w.failure(err)
	}
	w.pending--
	if w.pending == 0 && w.settled != nil {
		close(w.settled)
	}
}

func (w *writer) failure(err error) error {
	return failure(cmp.Or(context.Cause(w.life), err), "writing to the Kafka topic %q", w.topic)
}

// Prepare waits until the brokers have every record.
func (w *writer) Prepare(context.Context) (receipt struct{}, _ error) {
	defer w.watch.Stop()
	w.watch.Enter()
	w.mu.Lock()
	if w.pending == 0 || w.err != nil {
		defer w.mu.Unlock()
		return receipt, w.err
	}
	w.settled = make(chan struct{})
	w.mu.Unlock()
	select {
	case <-w.settled:
		return receipt, w.err
	case <-w.life.Done():
		return receipt, w.failure(nil)
	}
}

func (w *writer) Abort() { w.watch.Stop() }
