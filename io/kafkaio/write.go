package kafkaio

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/table"
)

// outgoing is a record on its way to a topic.
type outgoing struct {
	Key, Value []byte
	// Keyed tells an empty key from none, and Tombstone an empty value.
	Keyed, Tombstone bool
	Headers          []Header
	// Millis is the timestamp, if Dated.
	Millis int64
	Dated  bool
	// Version and Sequence restore the order of a key's records after a shuffle.
	Version, Sequence int64
}

// Write sends each value to a topic, as a record without a key. Delivery is at least once, or [ExactlyOnce].
// An element that cannot be encoded, or is above [MaxMessageBytes], fails the job or goes to the sdk.DeadLetters among the options.
func Write[T any](in sdk.PCollection[T], topic Topic, encode func(T) ([]byte, error), opts ...sdk.Option) {
	write(in, topic, opts, func(v T) (record outgoing, err error) {
		record.Value, err = encode(v)
		return record, err
	})
}

// WriteMessages is [Write] for records with keys, headers or timestamps.
func WriteMessages(in sdk.PCollection[Message], topic Topic, opts ...sdk.Option) {
	write(in, topic, opts, func(m Message) (outgoing, error) {
		return outgoing{
			Key: m.Key, Keyed: len(m.Key) > 0, Value: m.Value, Tombstone: m.Tombstone, Headers: m.Headers,
			Millis: m.Time.UnixMilli(), Dated: !m.Time.IsZero(),
		}, nil
	})
}

// WriteUpserts is [Write] for what table.ToUpserts returns: a record for each new row, and a tombstone for each delete.
// A key's records go to one partition, in order, so encodeKey must give equal keys the same bytes.
// A stream's records are written after a checkpoint holds them, so that the topic ends equal to the table whatever fails.
func WriteUpserts[K, T any](in sdk.PCollection[table.Upsert[K, T]], topic Topic, encodeKey func(K) ([]byte, error), encode func(T) ([]byte, error), opts ...sdk.Option) {
	changes := writeOption{"WriteUpserts", func(s *writeSettings) { s.changes = true }}
	write(in, topic, append(slices.Clip(opts), changes), func(u table.Upsert[K, T]) (record outgoing, err error) {
		record = outgoing{Keyed: true, Tombstone: u.Op == table.Delete, Version: u.Version, Sequence: u.Sequence}
		if record.Key, err = encodeKey(u.Key); err == nil && !record.Tombstone {
			record.Value, err = encode(u.Row)
		}
		return record, err
	})
}

func write[T any](in sdk.PCollection[T], topic Topic, opts []sdk.Option, encode func(T) (outgoing, error)) {
	writeEncoded(graph.Input[T](in), topic, opts, func(v mem.Pointer) (outgoing, error) { return encode(*(*T)(v)) })
}

func writeEncoded(in graph.Collection, topic Topic, opts []sdk.Option, encode func(mem.Pointer) (outgoing, error)) {
	p := (*sdk.Pipeline)(in.Pipeline())
	opts, leave := p.Composite("WriteKafka", opts)
	defer leave()
	settings, opts := takeWriteSettings(p, topic, opts)
	topic.Name = topic.label()
	records := sdk.PCollection[outgoing](op.EachBatch(in, reflect.TypeFor[outgoing](), append(opts, sdk.Named("Encode")), op.EachElement(func(_ *op.Context, v mem.Pointer, out *op.Outlet) error {
		record, err := encode(v)
		if err == nil {
			err = record.check(settings.maxBytes)
		}
		if err != nil {
			return fmt.Errorf("a record for the Kafka topic %q: %w", topic.Name, err)
		}
		(*sdk.Emitter[outgoing])(out).Emit(record)
		return nil
	})))
	note, meaning := sdk.Note(topic.Name), sdk.StateMeaning("records for the Kafka topic "+topic.Name)
	switch {
	case settings.transactional:
		sdk.WriteOrdered(records, transactionalSink(topic, settings), sdk.Named("Transactions"), note, meaning)
	case settings.changes && !records.Bounded():
		sdk.WriteOrdered(records, changeSink(topic, settings), sdk.Named("Changes"), note, meaning)
	default:
		sdk.Write(records, producingSink(topic, settings), sdk.Named("Produce"), note)
	}
}

func takeWriteSettings(p *sdk.Pipeline, topic Topic, opts []sdk.Option) (*writeSettings, []sdk.Option) {
	settings := &writeSettings{maxBytes: defaultMessageBytes, transactionTimeout: defaultTransactionTimeout}
	own, opts := sdk.TakeOptions[writeOption](opts)
	for _, option := range own {
		option.apply(settings)
	}
	switch err := topic.check(); {
	case err != nil:
		p.Errorf("%w", err)
	case len(topic.names()) != 1:
		p.Errorf("a write takes the name of one Kafka topic")
	case settings.transactional && settings.id == "":
		p.Errorf("kafkaio.ExactlyOnce needs an id")
	case settings.maxBytes < minMessageBytes || settings.maxBytes > maxMessageBytes:
		p.Errorf("kafkaio.MaxMessageBytes is %d, and must be from %d to %d", settings.maxBytes, minMessageBytes, maxMessageBytes)
	}
	return settings, opts
}

// The most that the wire adds to a record that is alone in its batch, and to each of its headers.
const recordOverhead, headerOverhead = 100, 8

// check finds what Kafka would refuse. Once a checkpoint held such a record, every restart would fail on it.
func (o *outgoing) check(maxBytes int) error {
	size := len(o.Key) + len(o.Value)
	for _, header := range o.Headers {
		size += len(header.Key) + len(header.Value) + headerOverhead
	}
	switch {
	case o.Dated && o.Millis < 0:
		return errors.New("it is dated before 1970, which Kafka cannot store")
	case size > maxBytes-recordOverhead:
		return fmt.Errorf("it has %d bytes, and kafkaio.MaxMessageBytes ('properties.max.request.size' in SQL) leaves room for %d", size, maxBytes-recordOverhead)
	}
	return nil
}

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

func (o *outgoing) fill(record *kgo.Record) {
	if o.Keyed {
		record.Key = notNull(o.Key)
	}
	if !o.Tombstone {
		record.Value = notNull(o.Value)
	}
	if o.Dated {
		record.Timestamp = sdk.Time(o.Millis).UTC()
	}
	for _, header := range o.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(header))
	}
}
