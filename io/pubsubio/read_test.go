package pubsubio

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"

	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

func TestAcknowledgesOnlyWhatACheckpointHolds(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		q := s.Queue(t, false)
		// More than Google's client lets wait by default.
		q.PublishText(t, numbered(0, 1200)...)
		j := start(t, readText(q, via(s.Addr), Streams(2)), onDemand(t.TempDir()))
		wantSame(t, "read", j.results(1200), numbered(0, 1200))
		must(t, j.Checkpoint(j.ctx))
		q.PublishText(t, numbered(1200, 1300)...)
		j.results(1300)
		j.crash()
		wantSame(t, "left", textsOf(q.Receive(t, 100)), numbered(1200, 1300))
	})
}

type countingStream struct {
	grpc.ClientStream
	messages *atomic.Int64
}

func (s countingStream) RecvMsg(response any) error {
	err := s.ClientStream.RecvMsg(response)
	s.messages.Add(int64(len(response.(*pb.StreamingPullResponse).GetReceivedMessages())))
	return err
}

func countingReceived(messages *atomic.Int64) sdk.Option {
	count := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		stream, err := open(ctx, desc, conn, method, opts...)
		return countingStream{stream, messages}, err
	}
	return ClientOptions(option.WithGRPCDialOption(grpc.WithChainStreamInterceptor(count)))
}

func TestStopHandsBackWhatItHasNotProcessed(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		q, stopping := s.Queue(t, false), make(chan struct{})
		q.PublishText(t, "first")
		var received, arrived atomic.Int64
		j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
			// The leases outlast the test, so what is left has been handed back.
			return Read(p, from(q), func(data []byte) (string, error) {
				if arrived.Add(1) == 2 {
					<-stopping
				}
				return asText(data)
			}, via(s.Addr), countingReceived(&received), Settle(maxSettle))
		}, onDemand(t.TempDir()))
		j.results(1)
		q.PublishText(t, numbered(0, 300)...)
		j.until("the reader is busy", func() bool { return arrived.Load() == 2 })
		// A server may lose what it is about to send when a stream closes, and then waits for the lease to end.
		j.until("all have been received", func() bool { return received.Load() == 301 })
		must(t, j.Checkpoint(j.ctx))
		j.Stop()
		time.AfterFunc(time.Second, func() { close(stopping) })
		j.stop()
		processed := j.out.Values()
		wantSame(t, "processed or left", append(textsOf(q.Receive(t, 301-len(processed))), processed...), append(numbered(0, 300), "first"))
	})
}

func TestLeasesAreRenewedAndPayloadsDropped(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		q := s.Queue(t, false)
		q.PublishText(t, strings.Repeat("x", 100_000))
		var renewals atomic.Int64
		count := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			defer renewals.Add(1)
			return invoke(ctx, method, request, reply, conn, opts...)
		}
		var payload weak.Pointer[byte]
		j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
			return Read(p, from(q), func(data []byte) (string, error) {
				payload = weak.Make(&data[0])
				return "read", nil
			}, via(s.Addr, count), Settle(time.Second))
		}, onDemand(t.TempDir()))
		j.results(1)
		j.until("the first lease is over", func() bool { return renewals.Load() >= 3 })
		if runtime.GC(); payload.Value() != nil {
			t.Error("the data of a message is kept while it waits for a checkpoint")
		}
		if n, left := j.duplicates(), q.Available(t); n > 0 || len(left) > 0 {
			t.Errorf("the message has come again %d times, and is available %d times", n, len(left))
		}
	})
}

func TestReadingPausesAtMaxUnacknowledged(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		q := s.Queue(t, false)
		var renewed atomic.Bool
		notice := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			renewed.Store(true)
			return invoke(ctx, method, request, reply, conn, opts...)
		}
		j := start(t, readText(q, via(s.Addr, notice), MaxUnacknowledged(5), Settle(time.Second)), onDemand(t.TempDir()))
		q.PublishText(t, numbered(0, 5)...)
		j.results(5)
		q.PublishText(t, numbered(5, 8)...)
		j.until("a renewal", renewed.Load)
		wantSame(t, "before the checkpoint", j.out.Values(), numbered(0, 5))
		must(t, j.Checkpoint(j.ctx))
		wantSame(t, "after it", j.results(8), numbered(0, 8))
	})
}

func loseAcknowledgements(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if acks, ok := request.(*pb.AcknowledgeRequest); ok {
		handBack := &pb.ModifyAckDeadlineRequest{Subscription: acks.GetSubscription(), AckIds: acks.GetAckIds()}
		return invoke(ctx, pb.Subscriber_ModifyAckDeadline_FullMethodName, handBack, reply, conn, opts...)
	}
	return invoke(ctx, method, request, reply, conn, opts...)
}

func stamped(text, at string) *pb.PubsubMessage {
	return &pb.PubsubMessage{Data: []byte(text), Attributes: map[string]string{"at": at}}
}

func withLetters(q pubsubtest.Queue, decode func([]byte) (string, error), opts ...sdk.Option) func(*sdk.Pipeline) sdk.PCollection[string] {
	return func(p *sdk.Pipeline) sdk.PCollection[string] {
		dead := sdk.NewDeadLetters(p)
		texts := Read(p, from(q), decode, append(slices.Clip(opts), dead)...)
		return sdk.Flatten(texts, transforms.Map(dead.Collection(), func(letter sdk.DeadLetter) string {
			return fmt.Sprint(letter.Record, ": ", letter.Cause, " ", strings.HasPrefix(letter.Place, from(q).String()+", message "))
		}))
	}
}

func TestRedeliveriesCountOnceAfterAnOutageAndAJumpInTime(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		q, dir, at := s.Queue(t, false), t.TempDir(), TimeAttribute("at", 0)
		q.Publish(t, stamped("a", "1000"), stamped("b", "2000"), &pb.PubsubMessage{Data: []byte("untimed")})
		j := start(t, withLetters(q, asText, via(s.Addr, loseAcknowledgements), at), onDemand(dir))
		j.results(3)
		j.stop()

		q.Publish(t, stamped("c", "2020-01-01T00:00:00Z"))
		later := direct.WithClock(sdktest.NewClock(time.Now().AddDate(1, 0, 0)))
		j = start(t, withLetters(q, asText, via(s.Addr), at), onDemand(dir), later)
		j.until("three duplicates", func() bool { return j.duplicates() >= 3 })
		j.results(1)
		j.stop()
		wantSame(t, "read after the restart", j.out.Values(), []string{"c"})
		wantSame(t, "left", textsOf(q.Available(t)), nil)
	})
}

func TestIDAttributeIsRememberedUntilAcknowledgedAndATermMore(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		q := s.Queue(t, false)
		publish := func(text, id string) {
			q.Publish(t, &pb.PubsubMessage{Data: []byte(text), Attributes: map[string]string{"id": id}})
		}
		j := start(t, readText(q, via(s.Addr), IDAttribute("id"), DeduplicateFor(time.Millisecond)), onDemand(t.TempDir()))
		// Each round takes longer than the term.
		rounds := func(first, end int, between func()) {
			for n := first; n < end; n++ {
				between()
				q.PublishText(t, "no id")
				j.results(n + 1)
			}
		}
		publish("first", "x")
		rounds(1, 2*generationsKept, func() {})
		publish("again", "x")
		j.until("a duplicate", func() bool { return j.duplicates() == 1 })
		rounds(2*generationsKept, 5*generationsKept, func() { must(t, j.Checkpoint(j.ctx)) })
		publish("much later", "x")
		got := slices.DeleteFunc(j.results(5*generationsKept+1), func(text string) bool { return text == "no id" })
		wantSame(t, "read", got, []string{"first", "much later"})
	})
}

func refuseBad(data []byte) (string, error) {
	if string(data) == "bad" {
		return "", errors.New("no good")
	}
	return asText(data)
}

func TestBadMessages(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		for _, remember := range []time.Duration{0, time.Minute} {
			q := s.Queue(t, false)
			q.Publish(t, stamped("bad", "1"))
			_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) { Read(p, from(q), refuseBad, via(s.Addr), DeduplicateFor(remember)) }, onDemand(t.TempDir()))
			wantError(t, err, from(q).String()+", message ", "no good")

			q.Publish(t, stamped("good", "2020-01-01T01:00:00.5+01:00"), stamped("odd", "noon"), &pb.PubsubMessage{Data: []byte("bare")})
			j := start(t, withLetters(q, refuseBad, via(s.Addr), DeduplicateFor(remember), TimeAttribute("at", 0)))
			wantSame(t, "read", j.results(4), []string{
				"good", "bad: no good true", `bare: the attribute "at", which holds the event time, is missing true`,
				`odd: the attribute "at" is "noon", and must be milliseconds since the epoch or a time such as 2030-01-02T15:04:05Z true`,
			})
			for _, e := range j.out.Stamped() {
				if e.Value == "good" && e.Stamp.Time != 1577836800500 {
					t.Errorf("the event time is %v", e.Stamp.Time)
				}
			}
		}
	})
}

func TestMissingSubscriptionFailsAtOnce(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) { Read(p, Subscription{pubsubtest.Project, "absent"}, asText, via(s.Addr)) })
		wantError(t, err, "subscriptions/absent", "NotFound")
	})
}

func TestOptionsAreChecked(t *testing.T) {
	byField := sdk.EventTime(func(string) time.Time { return time.Time{} }, 0)
	for want, opts := range map[string][]sdk.Option{
		"only one of":                  {byField, TimeAttribute("at", 0)},
		"needs the name":               {IDAttribute("")},
		"disorder of TimeAttribute":    {TimeAttribute("at", -1)},
		"DeduplicateFor is -1s":        {DeduplicateFor(-time.Second)},
		"has no use":                   {DeduplicateFor(0), IDAttribute("id")},
		"Settle is 1h":                 {Settle(time.Hour)},
		"Streams is 0":                 {Streams(0)},
		"MaxUnacknowledged is 0":       {MaxUnacknowledged(0)},
		"EventTime takes a int":        {sdk.EventTime(func(int) time.Time { return time.Time{} }, 0)},
		"InDueOrder does not apply":    {sdk.InDueOrder()},
		`"projects/p/subscriptions/s"`: nil,
	} {
		sub := Subscription{"p", "s"}
		if opts == nil {
			sub.Name = sub.String()
		}
		wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) { Read(p, sub, asText, opts...) }), want)
	}
}
