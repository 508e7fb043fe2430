package streamlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/sdk"
)

// Cursor reads a stream's frames in order, and waits for the stream if there is none. After an error it must be closed.
type Cursor struct {
	At Position
	// Log is nil until the stream exists. Its schema is that of the last frame, or a later one.
	Log *Log
	// CaughtUp says that no frame came after the last one when that was sent.
	CaughtUp bool

	conn      *Conn
	name      string
	arrivals  chan arrival
	delivered uint64
	stop      func()
}

type arrival struct {
	message jetstream.Msg
	err     error
}

// Cursor starts to read at a position.
func (c *Conn) Cursor(name string, at Position) *Cursor {
	return &Cursor{At: at, conn: c, name: name, stop: func() {}}
}

// Close takes the cursor off the list of subscribers.
func (c *Cursor) Close() { c.stop() }

const (
	// framesAhead is how many a cursor holds unread.
	framesAhead = 32
	lookEvery   = 100 * time.Millisecond
)

// Next returns the next frame, with only the records that the position asks for. It returns nil if there is none
// within wait, and may sooner.
func (c *Cursor) Next(ctx context.Context, wait time.Duration) (*Frame, error) {
	if c.Log == nil {
		if err := c.open(ctx); err != nil {
			return nil, err
		}
		if c.Log == nil {
			c.CaughtUp = true
			return nil, backoff.Sleep(ctx, min(wait, lookEvery))
		}
	}
	var next arrival
	select {
	case next = <-c.arrivals:
	case <-time.After(wait):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var about *jetstream.MsgMetadata
	if next.err == nil {
		about, next.err = next.message.Metadata()
	}
	c.delivered++
	if next.err == nil && about.Sequence.Consumer != c.delivered {
		next.err = errors.New("a message was lost on the way")
	}
	if next.err != nil {
		return nil, c.conn.Failure(next.err, "reading the stream %q", c.name)
	}
	frame, err := c.Log.parse(about.Sequence.Stream, next.message.Data())
	if err == nil && frame.SchemaRevision > c.Log.SchemaRevision && frame.life == c.At.Life {
		err = c.lookUp(ctx)
	}
	if err != nil {
		return nil, err
	}
	c.CaughtUp = about.NumPending == 0
	return c.take(frame)
}

func (c *Cursor) lookUp(ctx context.Context) error {
	log, err := c.conn.Lookup(ctx, c.name)
	if err == nil && c.At.Life != "" && (log == nil || log.Life != c.At.Life) {
		return c.replaced()
	}
	c.Log = log
	return err
}

// ErrReplaced says that a position is in a log that is gone.
var ErrReplaced = errors.New("has been deleted, or published again from its start, since this subscription began")

func (c *Cursor) replaced() error {
	return fmt.Errorf("the stream %q %w; start the subscriber without its checkpoint", c.name, ErrReplaced)
}

func (c *Cursor) open(ctx context.Context) error {
	if err := c.lookUp(ctx); err != nil || c.Log == nil {
		return err
	}
	if c.At.Life == "" && c.Log.Table {
		c.At = c.Log.AsOf(c.At.Floor)
	} else if c.At.Life == "" {
		c.At.Life, c.At.Next = c.Log.Life, 1
	}
	state := c.Log.State()
	if state.Msgs == 0 && c.At.Next != 0 && c.At.Next <= state.LastSeq && c.Log.Records > c.At.Offset {
		return c.behind(c.Log.Records)
	}
	if c.At.Next > state.LastSeq+1 {
		return fmt.Errorf("the stream %q ends before the place that this subscription has reached, so the broker has lost records", c.name)
	}
	config := jetstream.ConsumerConfig{Description: Self(), AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 30 * time.Second}
	if c.At.Next != 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, c.At.Next
	}
	consumer, err := c.Log.stream.CreateConsumer(ctx, config)
	if err != nil {
		return c.conn.Failure(err, "subscribing to the stream %q", c.name)
	}
	c.CaughtUp = consumer.CachedInfo().NumPending == 0
	return c.conn.Failure(c.pull(consumer), "subscribing to the stream %q", c.name)
}

// pull waits for messages on a goroutine of its own, since only a long wait notices missing heartbeats.
func (c *Cursor) pull(consumer jetstream.Consumer) error {
	messages, err := consumer.Messages(jetstream.PullMaxMessages(framesAhead), jetstream.PullExpiry(20*time.Second), jetstream.PullHeartbeat(5*time.Second))
	if err != nil {
		return err
	}
	closed, stream := make(chan struct{}), c.Log.stream
	c.arrivals = make(chan arrival, 1)
	c.stop = func() {
		close(closed)
		messages.Stop()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) // The broker does it in time.
	}
	go func() {
		for next := (arrival{}); next.err == nil; {
			next.message, next.err = nextMessage(messages)
			select {
			case c.arrivals <- next:
			case <-closed:
				return
			}
		}
	}()
	return nil
}

// nextMessage waits in several calls. The client does not ask for a further batch if the whole of one comes before it
// has finished asking for that, and only another call makes up for it.
func nextMessage(messages jetstream.MessagesContext) (jetstream.Msg, error) {
	for _, wait := range [...]time.Duration{50 * time.Millisecond, time.Second} {
		if message, err := messages.Next(jetstream.NextMaxWait(wait)); !errors.Is(err, nats.ErrTimeout) {
			return message, err
		}
	}
	return messages.Next()
}

func (c *Cursor) behind(kept int64) error {
	lost := "part of the snapshot that it was reading has"
	if kept > c.At.Offset {
		lost = fmt.Sprintf("%d records that it had yet to read have", kept-c.At.Offset)
	}
	return fmt.Errorf("the subscription to %q has fallen behind the stream's retention: %s been removed; start the subscriber without its checkpoint", c.name, lost)
}

// take moves the position past a frame.
func (c *Cursor) take(f *Frame) (*Frame, error) {
	at := &c.At
	if f.life != at.Life {
		return nil, c.replaced()
	}
	// Frames without records may go unread.
	if at.Next != 0 && f.number != at.Next && (f.Offset > at.Offset || at.Next < at.SnapshotEnd) {
		return nil, c.behind(f.Offset)
	}
	at.Next, at.Offset, at.Finished, at.ByArrival = f.number+1, f.end(), f.Finished(), f.ByArrival()
	switch {
	case !c.Log.Table:
		f.Records = slices.DeleteFunc(f.Records, func(r Record) bool { return r.Due < at.Floor })
	case f.isSnapshot() && f.number >= at.SnapshotEnd:
		f.Records = nil
	case at.Next < at.SnapshotEnd:
		f.Watermark, f.flags = sdk.MinTime, f.flags|flagMore
	case f.Watermark < at.Floor:
		f.flags |= flagMore
	}
	for i := range f.Records {
		r := &f.Records[i]
		if r.Due >= endOfTime {
			r.Due = f.Watermark
		}
		if c.Log.Table {
			r.Due = max(r.Due, at.Floor-1)
		}
		if r.Time >= endOfTime || c.Log.Table {
			r.Time = r.Due
		}
	}
	return f, nil
}
