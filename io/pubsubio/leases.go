package pubsubio

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	vkit "cloud.google.com/go/pubsub/v2/apiv1"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/sdk"
)

const (
	// maxUnreadBytes bounds the messages that have been received and not yet decoded, but for one response a stream.
	maxUnreadBytes = 4 << 20
	// idsPerCall keeps a request below the service's 512 KiB.
	idsPerCall  = 1000
	callsAtOnce = 16
)

// batch is one response of the server.
type batch struct {
	// received, of that many bytes, is dropped when the batch is read.
	received []*pb.ReceivedMessage
	bytes    int
	ackIDs   []string
	renewed  time.Time
	// blocking is the earliest message that its ordering key's next ones wait behind, or sdk.MaxTime.
	blocking sdk.Time
}

// leases holds messages from their arrival until they are acknowledged or handed back.
type leases struct {
	*settings
	client  *vkit.SubscriptionAdminClient
	arrived chan struct{}
	// ctx has the run's values and never ends.
	ctx          context.Context
	stopRenewing context.CancelFunc
	renewing     sync.WaitGroup

	mu   sync.Mutex
	room sync.Cond
	// batches are in order of arrival, from the number first on. Those before the number read have been read.
	batches              []batch
	first, read          int64
	unacked, unreadBytes int
	stopped              bool
}

func newLeases(ctx context.Context, s *settings, client *vkit.SubscriptionAdminClient) *leases {
	l := &leases{settings: s, client: client, arrived: make(chan struct{}, 1), ctx: context.WithoutCancel(ctx)}
	l.room.L = &l.mu
	ctx, l.stopRenewing = context.WithCancel(l.ctx)
	l.renewing.Go(func() { l.keepRenewing(ctx) })
	return l
}

// hasRoom needs mu.
func (l *leases) hasRoom() bool { return l.unacked < l.maxUnacked && l.unreadBytes < maxUnreadBytes }

func (l *leases) crowded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.hasRoom()
}

func (l *leases) waitForRoom() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.hasRoom() && !l.stopped {
		l.room.Wait()
	}
}

func (l *leases) add(received []*pb.ReceivedMessage, ordered bool) {
	b := batch{ackIDs: make([]string, len(received)), renewed: time.Now(), blocking: sdk.MaxTime}
	for i, m := range received {
		b.ackIDs[i], b.bytes = m.GetAckId(), b.bytes+proto.Size(m)
		if ordered && m.GetMessage().GetOrderingKey() != "" {
			b.blocking = min(b.blocking, sdk.TimeOf(m.GetMessage().GetPublishTime().AsTime()))
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.stopped {
		b.received = received
	}
	l.batches, l.unacked, l.unreadBytes = append(l.batches, b), l.unacked+len(received), l.unreadBytes+b.bytes
	select {
	case l.arrived <- struct{}{}:
	default:
	}
}

// load tells whether there are messages to read, and whether more cannot come before an acknowledgement.
func (l *leases) load() (unread, full bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unreadBytes > 0, l.unacked >= l.maxUnacked
}

// waitForUnread reports whether there are messages to read, within a tick.
func (l *leases) waitForUnread(ctx context.Context) bool {
	for timeout := time.After(tick); ; {
		if unread, _ := l.load(); unread {
			return true
		}
		select {
		case <-l.arrived:
		case <-timeout:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// take returns the messages of the next batch, or nil.
func (l *leases) take() (received []*pb.ReceivedMessage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.read-l.first == int64(len(l.batches)) {
		return nil
	}
	b := &l.batches[l.read-l.first]
	received, b.received = b.received, nil
	l.read, l.unreadBytes = l.read+1, l.unreadBytes-b.bytes
	l.room.Broadcast()
	return received
}

// blocked returns the earliest time of publishing that other messages wait behind, or sdk.MaxTime.
func (l *leases) blocked() sdk.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	earliest := sdk.MaxTime
	for i := range l.batches {
		earliest = min(earliest, l.batches[i].blocking)
	}
	return earliest
}

// ackIDs returns the ids of the batches that pick accepts. It may change them.
func (l *leases) ackIDs(pick func(number int64, b *batch) bool) (ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.batches {
		if b := &l.batches[i]; pick(l.first+int64(i), b) {
			ids = append(ids, b.ackIDs...)
		}
	}
	return ids
}

// acknowledge ends the leases of the batches before a number.
func (l *leases) acknowledge(ctx context.Context, before int64) error {
	err := l.inCalls(ctx, l.ackIDs(func(number int64, _ *batch) bool { return number < before }), func(ctx context.Context, ids []string) error {
		return l.client.Acknowledge(ctx, &pb.AcknowledgeRequest{Subscription: l.subscription.String(), AckIds: ids}, once)
	})
	if err != nil {
		return failure("acknowledging on", l.subscription, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; l.first < before; l.first++ {
		l.unacked -= len(l.batches[0].ackIDs)
		l.batches[0], l.batches = batch{}, l.batches[1:]
	}
	l.room.Broadcast()
	return nil
}

func (l *leases) keepRenewing(ctx context.Context) {
	lease := l.lease()
	for backoff.Sleep(ctx, lease/10) == nil {
		now := time.Now()
		// A renewal that fails leaves time for one more.
		ids := l.ackIDs(func(_ int64, b *batch) bool {
			due := now.Sub(b.renewed) >= lease/3
			if due {
				b.renewed = now
			}
			return due
		})
		if err := l.setDeadline(ctx, ids, lease); err != nil && ctx.Err() == nil {
			slog.Warn("leases were not renewed, so messages may come again", "subscription", l.subscription.String(), "error", err)
		}
	}
}

func (l *leases) setDeadline(ctx context.Context, ids []string, d time.Duration) error {
	return l.inCalls(ctx, ids, func(ctx context.Context, ids []string) error {
		request := &pb.ModifyAckDeadlineRequest{Subscription: l.subscription.String(), AckIds: ids, AckDeadlineSeconds: int32(d.Seconds())}
		return l.client.ModifyAckDeadline(ctx, request, once)
	})
}

// stop ends the renewals. Of what arrives later only the ids are kept.
func (l *leases) stop() {
	l.mu.Lock()
	l.stopped = true
	l.room.Broadcast()
	l.mu.Unlock()
	l.stopRenewing()
	l.renewing.Wait()
}

func (l *leases) handBack() {
	ctx, cancel := context.WithTimeout(l.ctx, farewell)
	defer cancel()
	if err := l.setDeadline(ctx, l.ackIDs(func(int64, *batch) bool { return true }), 0); err != nil {
		slog.Warn("messages were not handed back, and come again when their leases end", "subscription", l.subscription.String(), "error", err)
	}
}

func (l *leases) inCalls(ctx context.Context, ids []string, call func(context.Context, []string) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	for some := range slices.Chunk(ids, idsPerCall) {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, stall.Limit(ctx))
			defer cancel()
			err := call(ctx, some)
			if status.Code(err) != codes.InvalidArgument {
				return err
			}
			// A subscription with exactly-once delivery refuses the ids whose leases have ended.
			slog.Warn("acknowledgement ids were refused, so their messages come again", "subscription", l.subscription.String(), "error", err)
			return nil
		})
	}
	return group.Wait()
}
