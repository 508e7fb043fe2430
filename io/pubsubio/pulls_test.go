package pubsubio

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

func serve(t testing.TB, subscriber pb.SubscriberServer) string {
	return pubsubtest.Serve(t, func(s *grpc.Server) { pb.RegisterSubscriberServer(s, subscriber) })
}

// restless sends one message on each stream, and ends the stream at its second ping, as the service does now and then.
type restless struct {
	firehose
	streams      atomic.Int64
	acknowledged sync.Map
}

func (r *restless) StreamingPull(stream pb.Subscriber_StreamingPullServer) error {
	id := fmt.Sprint(r.streams.Add(1))
	m := &pb.ReceivedMessage{AckId: id, Message: &pb.PubsubMessage{MessageId: id, Data: []byte(id), PublishTime: timestamppb.Now()}}
	for _, answer := range [][]*pb.ReceivedMessage{{m}, nil} {
		if _, err := stream.Recv(); err != nil {
			return err
		}
		if err := stream.Send(&pb.StreamingPullResponse{ReceivedMessages: answer}); err != nil {
			return err
		}
	}
	_, _ = stream.Recv()
	return status.Error(codes.Unavailable, "please connect again")
}

// Acknowledge answers as a subscription with exactly-once delivery does if one of the ids is out of date.
func (r *restless) Acknowledge(_ context.Context, request *pb.AcknowledgeRequest) (*emptypb.Empty, error) {
	for _, id := range request.GetAckIds() {
		r.acknowledged.Store(id, true)
	}
	return nil, status.Error(codes.InvalidArgument, "some acknowledgement ids were invalid")
}

func TestMessagesOutliveTheirStreamAndRefusedIDsDoNotEndTheJob(t *testing.T) {
	t.Parallel()
	s := new(restless)
	addr := serve(t, s)
	j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
		return Read(p, Subscription{"p", "s"}, asText, via(addr))
	}, onDemand(t.TempDir()))
	j.results(2)
	j.stop()
	for _, id := range j.out.Values() {
		if _, ok := s.acknowledged.Load(id); !ok {
			t.Errorf("the message of stream %s was not acknowledged", id)
		}
	}
}

// overloaded accepts each stream, and ends it after the time that a distant server takes.
type overloaded struct {
	pb.UnimplementedSubscriberServer
}

func (overloaded) StreamingPull(pb.Subscriber_StreamingPullServer) error {
	time.Sleep(2 * tick)
	return status.Error(codes.ResourceExhausted, "over the quota")
}

func TestRetriesOfARefusedStreamEnd(t *testing.T) {
	t.Parallel()
	addr := serve(t, overloaded{})
	ctx, cancel := context.WithTimeout(t.Context(), pubsubtest.Patience)
	defer cancel()
	_, err := direct.Run(ctx, func(p *sdk.Pipeline) { Read(p, Subscription{"p", "s"}, asText, via(addr)) }, direct.RetryFor(time.Second))
	wantError(t, err, "subscriptions/s", "over the quota")
}

// lopsided refuses its second stream, and keeps the others busy.
type lopsided struct {
	firehose
	streams, sent atomic.Int64
}

func (l *lopsided) StreamingPull(stream pb.Subscriber_StreamingPullServer) error {
	if l.streams.Add(1) == 2 {
		return status.Error(codes.ResourceExhausted, "over the quota")
	}
	for {
		id := fmt.Sprint(l.sent.Add(1))
		m := &pb.ReceivedMessage{AckId: id, Message: &pb.PubsubMessage{MessageId: id, Data: []byte(id), PublishTime: timestamppb.Now()}}
		if err := stream.Send(&pb.StreamingPullResponse{ReceivedMessages: []*pb.ReceivedMessage{m}}); err != nil {
			return err
		}
		time.Sleep(tick / 50) // This is the rate of publishing.
	}
}

func TestAFailedStreamIsReplacedWhileOthersAreBusy(t *testing.T) {
	t.Parallel()
	addr := serve(t, new(lopsided))
	j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
		return Read(p, Subscription{"p", "s"}, func([]byte) (string, error) { return "", nil }, via(addr), Streams(2), Settle(100*time.Millisecond))
	})
	j.until("a watermark", func() bool { return j.Watermark() > 0 })
}

func TestSilenceHoldsTheWatermarkAndThenEndsTheReader(t *testing.T) {
	p, now := &pulls{settings: new(settings), limit: stall.Limit(t.Context())}, time.Now()
	p.heard.Store(new(now.Add(-p.limit)))
	wantError(t, p.err(), "has not answered")
	p.heard.Store(&now)
	if !p.healthy(now.Add(p.limit/pingsPerLimit)) || p.healthy(now.Add(defaultSettle)) {
		t.Error("the watermark must move between pings, and stop before it passes the start of a silence")
	}
}
