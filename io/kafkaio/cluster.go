package kafkaio

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/sdk"
)

const (
	// metadataAge is how long one answer about a topic serves all its partitions.
	metadataAge = 100 * time.Millisecond
	// requestRetryFor is short, since the runner retries too, and logs it.
	requestRetryFor = 2 * time.Second
	// topicGrace is how long the news of a new topic may take to reach a broker.
	topicGrace = 2 * time.Second
)

// failure says what failed, and marks the error as transient unless another try would end the same.
func failure(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	if err = fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err); isFinal(err) {
		return err
	}
	return sdk.Transient(err)
}

var errNoTopic = errors.New("there is no such topic")

// isFenced reports whether the brokers have given up on a producer or its transaction, which a new producer gets past.
func isFenced(err error) bool {
	refusal, _ := errors.AsType[*kerr.Error](err)
	switch refusal {
	case kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.InvalidProducerIDMapping, kerr.TransactionAbortable:
		return true
	}
	return false
}

// spoilsFetcher reports whether a read's clients are to be replaced, which resolves their secrets again.
// They get over an outage by themselves, and replacing them then would scatter the partitions over many clients.
func spoilsFetcher(err error) bool { return err != nil && isFinal(err) }

func isFinal(err error) bool {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return !refusal.Retriable && !isFenced(err) && !errors.Is(err, kerr.UnknownServerError)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" { // a TLS alert
		return true
	}
	return errors.Is(err, errNoTopic) || errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError))
}

// describe returns the topics that are named, each of which must exist.
func describe(ctx context.Context, client *kgo.Client, names ...string) (kadm.TopicDetails, error) {
	for start := time.Now(); ; {
		metadata, err := kadm.NewClient(client).Metadata(ctx, names...)
		if err != nil {
			return nil, failure(err, "looking up the Kafka topics %q", names)
		}
		var faulty kadm.TopicDetail
		for _, topic := range metadata.Topics {
			if topic.Err != nil {
				faulty = topic
			}
		}
		switch {
		case !errors.Is(faulty.Err, kerr.UnknownTopicOrPartition):
			return metadata.Topics, failure(faulty.Err, "looking up the Kafka topic %q", faulty.Topic)
		case time.Since(start) > topicGrace:
			return nil, failure(errNoTopic, "looking up the Kafka topic %q", faulty.Topic)
		}
		if err := backoff.Sleep(ctx, metadataAge); err != nil {
			return nil, err
		}
	}
}
