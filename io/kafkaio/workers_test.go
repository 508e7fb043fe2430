package kafkaio

import (
	"context"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
)

func TestAProducerThatHasFailedIsReplaced(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	q := c.Topic(t, 1)
	sink := producingSink(at(c, q), &writeSettings{maxBytes: defaultMessageBytes})
	bundle := func(value string) error {
		w, err := sink.Open(t.Context(), "run", sdk.Part{})
		must(t, err)
		must(t, w.Write(t.Context(), []outgoing{{Value: []byte(value)}}))
		_, err = w.Prepare(t.Context())
		return err
	}
	must(t, bundle("a"))
	c.Fake.ControlKey(kmsg.Produce.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		asked, refused := r.(*kmsg.ProduceRequest).Topics[0], kmsg.NewProduceResponseTopicPartition()
		refused.ErrorCode = kerr.OutOfOrderSequenceNumber.Code
		response := r.ResponseKind().(*kmsg.ProduceResponse)
		response.Topics = []kmsg.ProduceResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{refused}}}
		return response, nil, true
	})
	wantError(t, bundle("b"), "OUT_OF_ORDER_SEQUENCE_NUMBER")
	must(t, bundle("b"))
	wantSame(t, "records", q.Await(t, 2), "a", "b")
}

func TestAFencedProducerIsReplacedWhenItsTaskComesBack(t *testing.T) {
	turns := turnsOf(t, 4)
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q, values := c.Topic(t, 1), numbered(0, len(turns))
		settings := &writeSettings{id: q.Name, maxBytes: defaultMessageBytes, transactionTimeout: time.Minute}
		workers := []sdk.OrderedSink[outgoing]{transactionalSink(at(c, q), settings), transactionalSink(at(c, q), settings)}
		// A new broker may need time for its coordinators, which this first write waits for.
		newProcess(t, c, q)(turns[0], values[0])
		for last := 1; last < len(turns); last++ {
			for i := last - 1; i <= last; i++ {
				must(t, workers[last%2].Commit(t.Context(), turns[i], []outgoing{{Value: []byte(values[i])}}))
			}
		}
		q.ProduceText(t, 0, "end")
		wantSame(t, "records", q.Await(t, len(values)+1), append(values, "end")...)
	})
}

// sharedSource returns the source that one worker process of a distributed job has.
func sharedSource(t *testing.T, topic Topic, opts ...sdk.Option) (s *source) {
	t.Helper()
	_, err := sdk.Build(func(p *sdk.Pipeline) {
		s, _ = newSource(p, topic, opts)
		textFrom(s)(p)
	}, sdk.Settings{Distributed: true})
	must(t, err)
	return s
}

func textFrom(s *source) texts {
	return func(p *sdk.Pipeline) sdk.PCollection[string] {
		return sdk.PCollection[string](readFrom(p, reflect.TypeFor[string](), s, nil, func() decoder {
			return func(record *kgo.Record, _ int64, out *output) error {
				add(out, string(record.Value))
				return nil
			}
		}))
	}
}

// wantOneListing checks that a process that has read lists what one that has not does, since either may own a split.
func wantOneListing(t *testing.T, reading, other *source) {
	t.Helper()
	got, err := reading.splits(t.Context())
	must(t, err)
	want, err := other.splits(t.Context())
	must(t, err)
	if !slices.Equal(got, want) {
		t.Errorf("one process lists %v, and another %v", got, want)
	}
}

func TestProcessesAgreeOnATopicThatIsMadeAnew(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	q := c.Topic(t, 1)
	process := func() *source {
		return sharedSource(t, Topic{Brokers: c.Brokers, Pattern: q.Name}, SkipLost(), Discover(100*time.Millisecond))
	}
	q.ProduceText(t, 0, "a", "b")
	reading := process()
	j := start(t, textFrom(reading))
	j.results(2)
	_, err := q.Admin().DeleteTopic(t.Context(), q.Name)
	must(t, err)
	gone := j.Watermark()
	j.until("the read has given up", func() bool { return j.Watermark() > gone.Add(2*topicGrace) })
	c.NamedTopic(t, q.Name, 1).ProduceText(t, 0, "c")
	wantSame(t, "records", j.results(3), "a", "b", "c")
	wantOneListing(t, reading, process())
}

func TestProcessesAgreeOnATopicThatIsPutBack(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	stays, goes, state := c.Topic(t, 1), c.Topic(t, 1), onDemand(t.TempDir())
	both := Topic{Brokers: c.Brokers, Name: stays.Name + "," + goes.Name}
	run := func(topic Topic, want ...string) {
		reading := sharedSource(t, topic, RecordTime(0))
		j := start(t, textFrom(reading), state)
		j.results(len(want))
		// The clock moves the watermark only once every partition is idle.
		now := sdk.TimeOf(time.Now())
		j.until("the watermark runs on", func() bool { return j.Watermark() > now })
		wantSame(t, "records", j.stop(), want...)
		wantOneListing(t, reading, sharedSource(t, topic))
	}
	goes.ProduceText(t, 0, "a")
	run(both, "a")
	goes.ProduceText(t, 0, "b")
	stays.ProduceText(t, 0, "c")
	run(at(c, stays), "c")
	run(both, "b")
}

func TestAReadOutlivesTheTaskThatListedFirst(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	q := c.Topic(t, 1)
	q.ProduceText(t, 0, "a")
	s := sharedSource(t, at(c, q))
	neighbour, move := context.WithCancel(t.Context())
	defer move()
	splits, err := s.splits(neighbour)
	must(t, err)
	cursor, err := s.open(t.Context(), splits[0], position{})
	must(t, err)
	move()
	for len(cursor.records) == 0 {
		must(t, cursor.refill(t.Context()))
	}
}

func TestAReadTakesANewPasswordAfterAFailure(t *testing.T) {
	kafkatest.EachSecured(t, func(t *testing.T, c *cluster) {
		q, identity, file := c.Topic(t, 1), kafkatest.Identity(), fileOf(t, "expired")
		certificate, topic := secret.Literal(identity.Certificate), at(c, q)
		topic.TLS = &TLS{CA: certificate, Certificate: certificate, Key: secret.Literal(identity.Key)}
		topic.SASL = SASL{User: kafkatest.User, Password: secret.File(file)}
		s := sharedSource(t, topic)
		_, err := s.splits(t.Context())
		wantError(t, err, "looking up the Kafka topic")
		must(t, os.WriteFile(file, []byte(kafkatest.Password), 0o600))
		_, err = s.splits(t.Context())
		must(t, err)
	})
}
