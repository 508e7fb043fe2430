package pubsubio

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/io/internal/untyped"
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
	one := func(values *mem.Slice, m Message) error {
		v, err := decode(m)
		if err == nil {
			dst := (*[]T)(mem.Pointer(values))
			*dst = append(*dst, v)
		}
		return err
	}
	return sdk.PCollection[T](read(p, reflect.TypeFor[record[T]](), from, func() decoder { return one }, opts))
}

// decoder appends the values of a message to a slice, on one goroutine. It may give both values and an error.
type decoder func(values *mem.Slice, m Message) error

// read takes the type of a [record], and returns the stream of its values.
func read(p *sdk.Pipeline, recordType reflect.Type, from Subscription, newDecoder func() decoder, opts []sdk.Option) graph.Collection {
	opts, leave := p.Composite("ReadPubSub", opts)
	defer leave()
	layout := layoutOf(recordType)
	eventTime, opts := source.TakeEventTime((*graph.Pipeline)(p), layout.value.Type(), opts)
	s, opts := takeSettings(p, from, eventTime != nil, opts)
	if s.byField {
		s.disorder = eventTime.Disorder
	}
	newUnpacker := func() *unpacker {
		return &unpacker{settings: s, decode: newDecoder(), recordLayout: layout, eventTime: eventTime}
	}
	open := new(subscribers)
	records := untyped.Read(p, recordType, sdk.Source[string, position, untyped.Record]{
		Unbounded: true, Timed: !s.byArrival,
		// A message may come again on any stream, so one reader must see them all to make the watermark.
		Splits: func(context.Context) ([]string, error) { return []string{"subscription"}, nil },
		Open: func(ctx context.Context, _ string, at position) (sdk.Reader[position, untyped.Record], error) {
			sub, err := open.subscribe(ctx, s, at)
			if err != nil {
				return nil, err
			}
			return &reader{sub, newUnpacker()}, nil
		},
		Commit: func(ctx context.Context, _ string, at position) error { return open.commit(ctx, at) },
	}, append(opts, native(s, newUnpacker), sdk.Named("Pull"), sdk.Note(from.String())))
	return deduplicate(records, s, opts)
}

type reader struct {
	*subscriber
	unpacker *unpacker
}

func (r *reader) Read(ctx context.Context, fetch *untyped.Fetch) error {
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
	fetch.Advance(watermark)
	if caughtUp {
		fetch.CaughtUp()
	}
	return nil
}

func messageOf(m *pb.PubsubMessage) Message {
	return Message{Data: m.GetData(), Attributes: m.GetAttributes(), OrderingKey: m.GetOrderingKey(), ID: m.GetMessageId(), Published: m.GetPublishTime().AsTime()}
}

// unpacker turns messages into records with event times.
type unpacker struct {
	*settings
	decode decoder
	recordLayout
	// eventTime may be nil. times has what it finds for the values of the current message.
	eventTime *source.EventTime
	values    mem.Slice
	times     []driver.Times
}

// unpack adds the records of a message, and returns the latest of their times that may move the watermark.
// A dead letter gets the time fallback.
func (u *unpacker) unpack(fetch *untyped.Fetch, m Message, id mark, fallback sdk.Time) (latest sdk.Time, err error) {
	at, latest := sdk.TimeOf(m.Published), sdk.MinTime
	future := at.Add(sdk.MaxFuture)
	if u.timeAttribute != "" {
		at, err = attributeTime(m, u.timeAttribute)
	}
	if err == nil {
		err = u.decode(&u.values, m)
	}
	values, records := u.value.View(&u.values), untyped.Rows(fetch)
	if u.eventTime != nil {
		u.times = slices.Grow(u.times[:0], values.Len())[:values.Len()]
		u.eventTime.Each(u.times, values)
	}
	for i := range values.Len() {
		if u.eventTime != nil {
			at = u.times[i].Event
		}
		record := records.Push()
		u.value.Copy(record, values.At(i))
		u.envelopeOf(record).Mark = id.part(i)
		untyped.StampLast(fetch, at)
		if at <= future {
			latest = max(latest, at)
		}
	}
	u.value.Truncate(&u.values, 0)
	if err == nil {
		return latest, nil
	}
	place := fmt.Sprintf("%v, message %s", u.subscription, m.ID)
	if id.ID == "" || driver.IsTransient(err) {
		return latest, fetch.Reject(string(m.Data), place, err)
	}
	*u.envelopeOf(records.Push()) = envelope{Mark: id.part(-1), Letter: &sdk.DeadLetter{Record: string(m.Data), Place: place, Cause: err.Error()}}
	untyped.StampLast(fetch, fallback)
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
