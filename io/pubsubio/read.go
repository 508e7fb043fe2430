package pubsubio

import (
	"context"
	"fmt"
	"strconv"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Read returns the stream of a subscription's messages, each decoded from its data, without duplicates.
// A message is acknowledged once a checkpoint holds it, or without checkpoints once the sinks have it; a job in which
// it could wait for longer, as in a window, needs checkpoints or [sdk.AcknowledgeEarly]. One that does not decode fails
// the run, or goes to the [sdk.DeadLetters] among the options.
//
// Event time is the time of publishing, unless [sdk.EventTime], [TimeAttribute] or [ArrivalTime] is given.
// Read also takes [IDAttribute], [DeduplicateFor], [Settle], [Streams], [MaxUnacknowledged], [ClientOptions]
// and the options of [sdk.Read].
func Read[T any](p *sdk.Pipeline, from Subscription, decode func([]byte) (T, error), opts ...sdk.Option) sdk.PCollection[T] {
	return ReadFunc(p, from, func(m Message) (T, error) { return decode(m.Data) }, opts...)
}

// ReadMessages is [Read] for whole messages.
func ReadMessages(p *sdk.Pipeline, from Subscription, opts ...sdk.Option) sdk.PCollection[Message] {
	return ReadFunc(p, from, func(m Message) (Message, error) { return m, nil }, opts...)
}

// ReadFunc is [Read] with a function that sees the whole message, and may keep it.
func ReadFunc[T any](p *sdk.Pipeline, from Subscription, decode func(Message) (T, error), opts ...sdk.Option) sdk.PCollection[T] {
	one := func(dst []T, m Message) ([]T, error) {
		v, err := decode(m)
		if err != nil {
			return dst, err
		}
		return append(dst, v), nil
	}
	return read(p, from, func() decoder[T] { return one }, opts)
}

// decoder appends the records of a message, on one goroutine. It may give both records and an error.
type decoder[T any] func(dst []T, m Message) ([]T, error)

func read[T any](p *sdk.Pipeline, from Subscription, newDecoder func() decoder[T], opts []sdk.Option) sdk.PCollection[T] {
	opts, leave := p.Composite("ReadPubSub", opts)
	defer leave()
	timeOf, disorder, opts := sdk.TakeEventTime[T](p, opts)
	s, opts := takeSettings(p, from, timeOf != nil, opts)
	if s.byField {
		s.disorder = disorder
	}
	newUnpacker := func() *unpacker[T] { return &unpacker[T]{settings: s, decode: newDecoder(), timeOf: timeOf} }
	open := new(subscribers)
	records := sdk.Read(p, sdk.Source[string, position, record[T]]{
		Unbounded: true, Timed: !s.byArrival,
		// A message may come again on any stream, so one reader must see them all to make the watermark.
		Splits: func(context.Context) ([]string, error) { return []string{"subscription"}, nil },
		Open: func(ctx context.Context, _ string, at position) (sdk.Reader[position, record[T]], error) {
			sub, err := open.subscribe(ctx, s, at)
			if err != nil {
				return nil, err
			}
			return &reader[T]{sub, newUnpacker()}, nil
		},
		Commit: func(ctx context.Context, _ string, at position) error { return open.commit(ctx, at) },
	}, append(opts, native(s, newUnpacker), sdk.Named("Pull"), sdk.Note(from.String()))...)
	return deduplicate(records, s, opts)
}

type reader[T any] struct {
	*subscriber
	unpacker *unpacker[T]
}

func (r *reader[T]) Read(ctx context.Context, fetch *sdk.Fetch[record[T]]) error {
	if err := r.wait(ctx); err != nil {
		return err
	}
	for !fetch.Full() {
		received := r.next()
		if received == nil {
			break
		}
		for _, each := range received {
			m := messageOf(each.GetMessage())
			latest, err := r.unpacker.unpack(fetch, m, r.mark(m), r.progress.watermark)
			if err != nil {
				return err
			}
			r.progress.observe(sdk.TimeOf(m.Published), latest)
		}
	}
	watermark, caughtUp := r.conclude()
	if fetch.Advance(watermark); caughtUp {
		fetch.CaughtUp()
	}
	return nil
}

func messageOf(m *pb.PubsubMessage) Message {
	return Message{Data: m.GetData(), Attributes: m.GetAttributes(), OrderingKey: m.GetOrderingKey(), ID: m.GetMessageId(), Published: m.GetPublishTime().AsTime()}
}

// unpacker turns messages into records with event times.
type unpacker[T any] struct {
	*settings
	decode decoder[T]
	timeOf func(T) time.Time
	values []T
}

// unpack adds the records of a message, and returns the latest of their times that may move the watermark.
// A dead letter gets the time fallback.
func (u *unpacker[T]) unpack(fetch *sdk.Fetch[record[T]], m Message, id mark, fallback sdk.Time) (latest sdk.Time, err error) {
	at, latest, values := sdk.TimeOf(m.Published), sdk.MinTime, u.values[:0]
	future := at.Add(sdk.MaxFuture)
	if u.timeAttribute != "" {
		at, err = attributeTime(m, u.timeAttribute)
	}
	if err == nil {
		values, err = u.decode(values, m)
	}
	for i, v := range values {
		if u.timeOf != nil {
			at = sdk.TimeOf(u.timeOf(v))
		}
		if fetch.AddAt(record[T]{Value: v, Mark: id.part(i)}, at); at <= future {
			latest = max(latest, at)
		}
	}
	clear(values)
	if u.values = values; err == nil {
		return latest, nil
	}
	place := fmt.Sprintf("%v, message %s", u.subscription, m.ID)
	if id.ID == "" || driver.IsTransient(err) {
		return latest, fetch.Reject(string(m.Data), place, err)
	}
	fetch.AddAt(record[T]{Mark: id.part(-1), Letter: &sdk.DeadLetter{Record: string(m.Data), Place: place, Cause: err.Error()}}, fallback)
	return latest, nil
}

// attributeTime reads the two forms that Dataflow does.
func attributeTime(m Message, name string) (sdk.Time, error) {
	text, ok := m.Attributes[name]
	if !ok {
		return 0, fmt.Errorf("the attribute %q, which holds the event time, is missing", name)
	}
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil && sdk.MinTime < sdk.Time(millis) && sdk.Time(millis) < sdk.MaxTime {
		return sdk.Time(millis), nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, fmt.Errorf("the attribute %q is %.60q, and must be milliseconds since the epoch or a time such as 2030-01-02T15:04:05Z", name, text)
	}
	return sdk.TimeOf(t), nil
}
