package kafkaio

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/sdk"
)

// turnProducer is the client of an ordered sink. A failure leaves unknown what it has written, so it is then replaced.
type turnProducer struct {
	topic    Topic
	settings *writeSettings
	opts     []kgo.Opt

	mu     sync.Mutex
	client *kgo.Client
	// disown keeps the end of life from closing the client. It reports false if that is too late.
	disown func() bool
	life   context.Context
}

// use calls work with the client, and tells it whether that is a new one.
// It calls work again with a new client if the old one has been fenced, as when the task was on another worker for a while.
func (p *turnProducer) use(ctx context.Context, work func(client *kgo.Client, fresh bool) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	fresh := p.client == nil || p.life.Err() != nil
	err := p.try(ctx, work, fresh)
	if !fresh && isFenced(err) {
		return p.try(ctx, work, true)
	}
	return err
}

func (p *turnProducer) try(ctx context.Context, work func(client *kgo.Client, fresh bool) error, fresh bool) (err error) {
	if fresh {
		if p.client, err = newProducer(ctx, p.topic, p.settings, p.opts...); err != nil {
			return err
		}
		p.life, p.disown = ctx, context.AfterFunc(ctx, p.client.Close)
	}
	if err = work(p.client, fresh); err != nil {
		if p.disown() {
			p.client.Close()
		}
		p.client = nil
	}
	return err
}

// changeSink writes a table's changes at least once, after a checkpoint holds them. Were they written sooner, a replay
// with other ticks could net out a change that the topic already has, which would then never be undone.
func changeSink(topic Topic, settings *writeSettings) sdk.OrderedSink[outgoing] {
	producer := &turnProducer{topic: topic, settings: settings}
	return sdk.OrderedSink[outgoing]{Commit: func(ctx context.Context, _ sdk.Turn, rows []outgoing) error {
		return producer.use(ctx, func(client *kgo.Client, _ bool) error { return produceTurn(ctx, client, topic.Name, rows) })
	}}
}

// produceTurn returns once the brokers have every record.
func produceTurn(ctx context.Context, client *kgo.Client, topic string, rows []outgoing) error {
	w := newWriter(ctx, client, topic)
	defer w.Abort()
	for chunk := range slices.Chunk(inOrder(rows), 1024) {
		if err := w.Write(ctx, chunk); err != nil {
			return err
		}
	}
	_, err := w.Prepare(ctx)
	return err
}

func inOrder(rows []outgoing) []outgoing {
	byVersion := func(a, b outgoing) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Sequence, b.Sequence))
	}
	if !slices.IsSortedFunc(rows, byVersion) {
		rows = slices.Clone(rows)
		slices.SortStableFunc(rows, byVersion)
	}
	return rows
}
