package pubsubio

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	vkit "cloud.google.com/go/pubsub/v2/apiv1"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/internal/remote/stall"
)

const (
	// pingsPerLimit is how often within stall.Limit the server is asked for a sign of life, which also keeps a stream open.
	pingsPerLimit = 4
	// shortLived is the age below which a stream that ends is left to the runner's backoff.
	shortLived = time.Second
)

// once leaves retries to the runner, which logs them and knows when to give up.
var once = gax.WithRetry(func() gax.Retryer { return nil })

// pulls are the streams of one reader.
type pulls struct {
	*settings
	client *vkit.SubscriptionAdminClient
	leases *leases
	// closing asks the server to end the streams, and the end of calls cuts them off.
	closing, calls context.Context
	close, cutOff  context.CancelFunc
	group          sync.WaitGroup

	// limit is the silence that ends the reader.
	limit time.Duration
	// heard is when the server last sent something, or could not for lack of room.
	heard        atomic.Pointer[time.Time]
	answersPings atomic.Bool
	// broken says that a stream has been replaced, and reopening counts those that are yet to be.
	broken    atomic.Bool
	reopening atomic.Int32
	failed    atomic.Pointer[error]
	warn      sync.Once
}

// startPulls returns pulls that must be stopped, also with an error.
func startPulls(ctx context.Context, s *settings, client *vkit.SubscriptionAdminClient, leases *leases) (*pulls, error) {
	p := &pulls{settings: s, client: client, leases: leases, limit: stall.Limit(ctx)}
	p.closing, p.close = context.WithCancel(context.WithoutCancel(ctx))
	p.calls, p.cutOff = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, p.cutOff)()
	for range s.streams {
		stream, err := p.open()
		if err != nil {
			return p, failure("reading", s.subscription, err)
		}
		p.group.Go(func() { p.failed.Store(new(failure("reading", s.subscription, p.keepPulling(stream)))) })
	}
	return p, nil
}

func (p *pulls) open() (pb.Subscriber_StreamingPullClient, error) {
	stream, err := p.client.StreamingPull(routed(p.calls, p.subscription), once)
	if err != nil {
		return nil, err
	}
	p.heard.Store(new(time.Now()))
	// If this fails, Recv has the reason.
	_ = stream.Send(&pb.StreamingPullRequest{
		Subscription: p.subscription.String(), StreamAckDeadlineSeconds: int32(p.lease().Seconds()),
		MaxOutstandingMessages: int64(p.maxUnacked), ProtocolVersion: 1,
	})
	return stream, nil
}

// keepPulling replaces the streams that Pub/Sub ends in the ordinary way, so that the leases are kept.
func (p *pulls) keepPulling(stream pb.Subscriber_StreamingPullClient) error {
	for {
		opened := time.Now()
		err := p.pull(stream)
		if p.closing.Err() != nil || !mayPass(err) || time.Since(opened) < shortLived {
			return err
		}
		p.reopening.Add(1)
		p.broken.Store(true)
		if stream, err = p.open(); err != nil {
			return err
		}
		p.reopening.Add(-1)
	}
}

func (p *pulls) pull(stream pb.Subscriber_StreamingPullClient) error {
	p.group.Go(func() { p.ping(stream) })
	for {
		p.leases.waitForRoom()
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return status.Error(codes.Unavailable, "the server has ended the stream")
		} else if err != nil {
			return err
		}
		p.heard.Store(new(time.Now()))
		if len(response.GetReceivedMessages()) == 0 {
			p.answersPings.Store(true)
			continue
		}
		properties := response.GetSubscriptionProperties()
		if properties.GetMessageOrderingEnabled() {
			p.warn.Do(func() {
				slog.Warn("the subscription keeps order, so an ordering key gets about one batch of messages for each checkpoint", "subscription", p.subscription.String())
			})
		}
		p.leases.add(response.GetReceivedMessages(), properties == nil || properties.GetMessageOrderingEnabled())
	}
}

// ping is the only sender on an open stream.
func (p *pulls) ping(stream pb.Subscriber_StreamingPullClient) {
	for stream.Send(&pb.StreamingPullRequest{}) == nil {
		if p.leases.crowded() {
			p.heard.Store(new(time.Now()))
		}
		select {
		case <-time.After(p.limit / pingsPerLimit):
			if !p.answersPings.Load() {
				p.probe()
			}
		case <-stream.Context().Done():
			return
		case <-p.closing.Done():
			_ = stream.CloseSend() // it never fails
			return
		}
	}
}

// probe gets a sign of life from a server that answers no pings, such as the emulator. A refusal is one too.
func (p *pulls) probe() {
	ctx, cancel := context.WithTimeout(p.closing, p.limit)
	defer cancel()
	_, err := p.client.GetSubscription(ctx, &pb.GetSubscriptionRequest{Subscription: p.subscription.String()}, once)
	if ctx.Err() == nil && status.Code(err) != codes.Unavailable && status.Code(err) != codes.DeadlineExceeded {
		p.heard.Store(new(time.Now()))
	}
}

func (p *pulls) silence(now time.Time) time.Duration { return now.Sub(*p.heard.Load()) }

// healthy reports that a message would have come if there were one. A ping that is overdue casts doubt on that.
func (p *pulls) healthy(now time.Time) bool {
	return p.failed.Load() == nil && p.reopening.Load() == 0 && p.silence(now) < p.limit/pingsPerLimit*3/2
}

func (p *pulls) err() error {
	if err := p.failed.Load(); err != nil {
		return *err
	}
	if p.silence(time.Now()) >= p.limit {
		return failure("reading", p.subscription, stall.Silence("Pub/Sub", p.limit))
	}
	return nil
}

// stop takes in what the server has already sent, so that this can be handed back too.
func (p *pulls) stop() {
	p.close()
	patience := time.AfterFunc(farewell, p.cutOff)
	p.group.Wait()
	patience.Stop()
	p.cutOff()
}

// routed adds the header that the client cannot make for a stream, whose request comes later.
func routed(ctx context.Context, s Subscription) context.Context {
	return gax.InsertMetadataIntoOutgoingContext(ctx, "x-goog-request-params", "subscription="+url.QueryEscape(s.String()))
}
