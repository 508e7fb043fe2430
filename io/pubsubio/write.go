package pubsubio

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode/utf8"

	vkit "cloud.google.com/go/pubsub/v2/apiv1"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/io/internal/lasting"
	"github.com/penstock-go/penstock/sdk"
)

// The service's limits.
const (
	maxRequestMessages = 1000
	maxRequestBytes    = 10_000_000
	maxAttributes      = 100
	maxKeyBytes        = 256
	maxValueBytes      = 1024
)

// publishesAtOnce bounds the requests of one task.
const publishesAtOnce = 128

// publishPatience is how many times stall.Limit may pass without an answer, which is as long as the client retries.
const publishPatience = 3

// Write publishes each element as the data of a message, at least once. An element that cannot be encoded, or
// is beyond Pub/Sub's limits, fails the run or goes to the [sdk.DeadLetters] among the options.
// Write also takes [ClientOptions].
func Write[T any](in sdk.PCollection[T], to Topic, encode func(T) ([]byte, error), opts ...sdk.Option) {
	WriteFunc(in, to, func(v T) (Message, error) {
		data, err := encode(v)
		return Message{Data: data}, err
	}, opts...)
}

// WriteMessages is [Write] for whole messages. Those of one ordering key that come from one task are published in order.
// Attributes that start with googclient_ tell of an earlier delivery and are left out, except for the trace context.
func WriteMessages(in sdk.PCollection[Message], to Topic, opts ...sdk.Option) {
	WriteFunc(in, to, func(m Message) (Message, error) { return m, nil }, opts...)
}

// WriteFunc is [WriteMessages] with a function that makes each message, which must not be changed afterwards.
func WriteFunc[T any](in sdk.PCollection[T], to Topic, encode func(T) (Message, error), opts ...sdk.Option) {
	p := in.Pipeline()
	opts, leave := p.Composite("WritePubSub", opts)
	defer leave()
	checkNames(p, "topic", to.Project, to.Name)
	client, opts := takeClientOptions(opts)
	messages := sdk.ParDo(in, func(ctx *sdk.Context, v T, out *sdk.Emitter[Message]) error {
		m, err := encode(v)
		if err == nil {
			m.Attributes = withoutDeliveryNotes(m.Attributes)
			err = to.check(m)
		}
		if err == nil {
			// A sink has a writer for each window, which would break up the requests and the order.
			out.EmitStamped(m, sdk.Stamp{Time: ctx.Time(), Due: ctx.Due(), Window: sdk.GlobalWindow()})
		}
		return err
	}, append(opts, sdk.Named("Encode"))...)
	sdk.Write(graph.Unwindowed(messages), publishingSink(to, client), sdk.Named("Publish"), sdk.Note(to.String()))
}

// isTraceContext reports whether an attribute is one that Google's clients publish, although its name is reserved.
func isTraceContext(key string) bool {
	return key == "googclient_traceparent" || key == "googclient_tracestate"
}

// isDeliveryNote reports whether an attribute is one that a message gains on its way to a subscriber, such as its
// topic's schema or the count of attempts. Those would be untrue of a new message, and Pub/Sub refuses the count.
func isDeliveryNote(key string) bool {
	return strings.HasPrefix(key, "googclient_") && !isTraceContext(key)
}

// withoutDeliveryNotes does not change attributes, which other steps may see too.
func withoutDeliveryNotes(attributes map[string]string) map[string]string {
	for key := range attributes {
		if isDeliveryNote(key) {
			kept := maps.Clone(attributes)
			maps.DeleteFunc(kept, func(key, _ string) bool { return isDeliveryNote(key) })
			return kept
		}
	}
	return attributes
}

func isReserved(key string) bool {
	const prefix = "goog"
	return len(key) >= len(prefix) && strings.EqualFold(key[:len(prefix)], prefix) && !isTraceContext(key)
}

// check finds what Pub/Sub would refuse, along with the rest of the request.
func (t Topic) check(m Message) error {
	switch {
	case len(m.Data) == 0 && len(m.Attributes) == 0:
		return errors.New("the message has neither data nor attributes, and Pub/Sub needs one of them")
	case len(m.Attributes) > maxAttributes:
		return fmt.Errorf("the message has %d attributes, and Pub/Sub takes %d", len(m.Attributes), maxAttributes)
	case len(m.OrderingKey) > maxValueBytes:
		return fmt.Errorf("the ordering key has %d bytes, and Pub/Sub takes %d", len(m.OrderingKey), maxValueBytes)
	case !utf8.ValidString(m.OrderingKey):
		return fmt.Errorf("the ordering key %.40q is not UTF-8", m.OrderingKey)
	}
	for key, value := range m.Attributes {
		switch {
		case key == "" || isReserved(key):
			return fmt.Errorf("the name of the attribute %.40q must not be empty or start with goog, in any case", key)
		case len(key) > maxKeyBytes:
			return fmt.Errorf("the name of the attribute %.40q has %d bytes, and Pub/Sub takes %d", key, len(key), maxKeyBytes)
		case len(value) > maxValueBytes:
			return fmt.Errorf("the attribute %.40q has %d bytes, and Pub/Sub takes %d", key, len(value), maxValueBytes)
		case !utf8.ValidString(key) || !utf8.ValidString(value):
			return fmt.Errorf("the attribute %.40q is not UTF-8", key)
		}
	}
	// Attributes take less than a fiftieth of a request.
	if len(m.Data) > maxRequestBytes/2 {
		if size := sizeInRequest(m.proto()); size > t.room() {
			return fmt.Errorf("the message has %d bytes with its attributes, and Pub/Sub takes %d", size, t.room())
		}
	}
	return nil
}

func (m Message) proto() *pb.PubsubMessage {
	return &pb.PubsubMessage{Data: m.Data, Attributes: m.Attributes, OrderingKey: m.OrderingKey}
}

func sizeInRequest(m *pb.PubsubMessage) int { return 1 + protowire.SizeBytes(proto.Size(m)) }

// room returns the bytes that a request has for messages.
func (t Topic) room() int { return maxRequestBytes - proto.Size(&pb.PublishRequest{Topic: t.String()}) }

func publishingSink(to Topic, given clientOptions) sdk.Sink[Message, struct{}] {
	shared := lasting.New(func(ctx context.Context) (*vkit.TopicAdminClient, error) {
		return vkit.NewTopicAdminClient(ctx, given.withDefaults()...)
	}, func(client *vkit.TopicAdminClient) { _ = client.Close() })
	const century = 100 * 365 * 24 * time.Hour
	return sdk.Sink[Message, struct{}]{
		Interval: century,
		Open: func(ctx context.Context, _ string, _ sdk.Part) (sdk.Writer[Message, struct{}], error) {
			client, giveBack, err := shared.Borrow(ctx)
			if err != nil {
				return nil, fmt.Errorf("connecting to %v: %w", to, err)
			}
			return &publisher{client: client, topic: to, giveBack: giveBack}, nil
		},
	}
}

// publisher holds nothing back, so no key can be left paused behind a failed request, and no message can overtake one.
type publisher struct {
	client *vkit.TopicAdminClient
	topic  Topic
	// giveBack ends the loan of the client. One that has failed is replaced, which looks up the credentials again.
	giveBack func(failed bool)
	failed   bool
}

func (w *publisher) Write(ctx context.Context, messages []Message) error {
	// All the messages of a request must have one ordering key.
	byKey := map[string][]*pb.PubsubMessage{}
	for _, m := range messages {
		byKey[m.OrderingKey] = append(byKey[m.OrderingKey], m.proto())
	}
	guarded, watch := stall.Guard(ctx, "Pub/Sub", publishPatience)
	defer watch.Stop()
	watch.Enter()
	group, ctx := errgroup.WithContext(guarded)
	group.SetLimit(publishesAtOnce)
	inTurn := func(requests ...[]*pb.PubsubMessage) {
		group.Go(func() error {
			for _, some := range requests {
				// The client retries for a minute.
				if _, err := w.client.Publish(ctx, &pb.PublishRequest{Topic: w.topic.String(), Messages: some}); err != nil {
					return err
				}
				watch.Progress()
			}
			return nil
		})
	}
	for key, same := range byKey {
		requests := split(same, w.topic.room())
		if key != "" {
			inTurn(requests...)
			continue
		}
		for _, some := range requests {
			inTurn(some)
		}
	}
	err := group.Wait()
	w.failed = w.failed || err != nil
	if err != nil && guarded.Err() != nil {
		err = context.Cause(guarded)
	}
	return failure("publishing to", w.topic, err)
}

func split(messages []*pb.PubsubMessage, room int) (requests [][]*pb.PubsubMessage) {
	start, used := 0, 0
	for i, m := range messages {
		size := sizeInRequest(m)
		if i-start == maxRequestMessages || used+size > room {
			requests, start, used = append(requests, messages[start:i]), i, 0
		}
		used += size
	}
	return append(requests, messages[start:])
}

func (w *publisher) Prepare(context.Context) (struct{}, error) {
	w.giveBack(w.failed)
	return struct{}{}, nil
}

func (w *publisher) Abort() { w.giveBack(w.failed) }
