package kafkaio

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/table"
)

// Message is a whole Kafka record.
type Message struct {
	// Key chooses the partition, as it does in Java's client. An empty one is no key.
	Key, Value []byte
	// Tombstone says that the value is null, and not just empty.
	Tombstone bool
	Headers   []Header
	// Time is the record's timestamp. In a write, zero stands for the time of writing.
	Time time.Time

	// A write ignores the rest.
	Topic     string
	Partition int32
	Offset    int64
}

// Header is one header of a record. Keys may repeat.
type Header struct {
	Key   string
	Value []byte
}

var (
	errTombstone = errors.New("the record is a tombstone, with no value; ReadUpserts and ReadMessages take those")
	errNoKey     = errors.New("the record has no key")
)

// Read returns the decoded values of a topic's committed records, as an endless stream unless [Until] is given.
// decode is called from many goroutines. A value that it refuses, or a tombstone, goes to the sdk.DeadLetters
// if they are among the options, and otherwise fails the job.
//
// It takes [From], [Until], [Replay], [Group], [Discover], [RecordTime], [ReadUncommitted], [SkipLost] and the options of sdk.Read.
func Read[T any](p *sdk.Pipeline, topic Topic, decode func([]byte) (T, error), opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](read(p, reflect.TypeFor[T](), topic, opts, func() decoder {
		return func(record *kgo.Record, _ int64, out *output) error {
			if record.Value == nil {
				return out.reject(record.Key, errTombstone)
			}
			v, err := decode(record.Value)
			if err != nil {
				return out.reject(record.Value, err)
			}
			add(out, v)
			return nil
		}
	}))
}

// ReadMessages is [Read] for whole records.
func ReadMessages(p *sdk.Pipeline, topic Topic, opts ...sdk.Option) sdk.PCollection[Message] {
	return sdk.PCollection[Message](read(p, reflect.TypeFor[Message](), topic, opts, func() decoder { return addMessage }))
}

// addMessage copies the bytes, or one message that is kept would keep its whole fetch in memory.
func addMessage(record *kgo.Record, _ int64, out *output) error {
	m := Message{
		Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value), Tombstone: record.Value == nil, Time: record.Timestamp.UTC(),
		Topic: record.Topic, Partition: record.Partition, Offset: record.Offset,
	}
	for _, header := range record.Headers {
		m.Headers = append(m.Headers, Header{header.Key, bytes.Clone(header.Value)})
	}
	add(out, m)
	return nil
}

// ReadUpserts is [Read] for a topic in which each record replaces the row of its key, and a tombstone deletes it.
// Give the result to table.FromUpserts. Within a partition the later offset wins, and between partitions the later timestamp.
func ReadUpserts[K, T any](p *sdk.Pipeline, topic Topic, decodeKey func([]byte) (K, error), decode func([]byte) (T, error), opts ...sdk.Option) sdk.PCollection[table.Upsert[K, T]] {
	return sdk.PCollection[table.Upsert[K, T]](read(p, reflect.TypeFor[table.Upsert[K, T]](), topic, opts, func() decoder {
		return func(record *kgo.Record, version int64, out *output) (err error) {
			upsert := table.Upsert[K, T]{Op: table.Delete, Version: version, Sequence: record.Offset}
			if record.Key == nil {
				return out.reject(record.Value, errNoKey)
			}
			if upsert.Key, err = decodeKey(record.Key); err != nil {
				return out.reject(record.Key, fmt.Errorf("the key: %w", err))
			}
			if record.Value != nil {
				upsert.Op = table.Update
				if upsert.Row, err = decode(record.Value); err != nil {
					return out.reject(record.Value, err)
				}
			}
			add(out, upsert)
			return nil
		}
	}))
}
