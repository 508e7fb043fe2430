package pubsubio

import (
	"time"

	"github.com/penstock-go/penstock/sdk"
)

// settings are the options of a read.
type settings struct {
	subscription  Subscription
	client        clientOptions
	idAttribute   string
	timeAttribute string
	// disorder is that of the time attribute, or of sdk.EventTime if byField.
	disorder            time.Duration
	byField, byArrival  bool
	remember, settle    time.Duration
	streams, maxUnacked int
}

type setting struct {
	name  string
	apply func(*settings)
}

func (s setting) OptionName() string { return s.name }

const (
	defaultRemember   = 10 * time.Minute
	defaultSettle     = 10 * time.Second
	defaultMaxUnacked = 1_000_000
	maxStreams        = 64
	// minLease and maxLease are the service's limits.
	minLease, maxLease = 10 * time.Second, 10 * time.Minute
	maxSettle          = maxLease / 2
)

// IDAttribute tells duplicates by an attribute in place of the message id, which also catches a message that
// was published twice. A message without the attribute goes by its id. Duplicates must have the same ordering key.
func IDAttribute(name string) sdk.Option {
	return setting{"IDAttribute", func(s *settings) { s.idAttribute = name }}
}

// DeduplicateFor sets how long an id is remembered at least; the default is 10 minutes, and 0 lets duplicates through.
// Only time in which the job reads and acknowledges counts, so neither an outage nor event time shortens it.
func DeduplicateFor(d time.Duration) sdk.Option {
	return setting{"DeduplicateFor", func(s *settings) { s.remember = d }}
}

// TimeAttribute takes event time from an attribute, in milliseconds since the epoch or in RFC 3339. A message
// without one is a dead letter. disorder is how far times may be out of order as they are published.
func TimeAttribute(name string, disorder time.Duration) sdk.Option {
	return setting{"TimeAttribute", func(s *settings) { s.timeAttribute, s.disorder = name, disorder }}
}

// ArrivalTime takes the time at which a message is read as its event time. No message is then late, and the watermark does not lag.
func ArrivalTime() sdk.Option {
	return setting{"ArrivalTime", func(s *settings) { s.byArrival = true }}
}

// Settle sets how long the watermark waits for messages that Pub/Sub delivers out of order: d behind a live
// stream, up to 6d in a backlog, and 3d after a start. The default is 10 seconds, and the most is 5 minutes.
// Below 5 seconds, what is delivered again after a crash may be late.
func Settle(d time.Duration) sdk.Option {
	return setting{"Settle", func(s *settings) { s.settle = d }}
}

// Streams sets the number of streams to pull with, from the default of 1 to 64. Pub/Sub sends up to 10 MB/s on each.
func Streams(n int) sdk.Option {
	return setting{"Streams", func(s *settings) { s.streams = n }}
}

// MaxUnacknowledged sets how many messages may wait for a checkpoint before reading pauses. Each takes about
// 200 bytes, whatever its size. The default is a million.
func MaxUnacknowledged(n int) sdk.Option {
	return setting{"MaxUnacknowledged", func(s *settings) { s.maxUnacked = n }}
}

func takeSettings(p *sdk.Pipeline, from Subscription, byField bool, opts []sdk.Option) (*settings, []sdk.Option) {
	checkNames(p, "subscription", from.Project, from.Name)
	s := &settings{subscription: from, byField: byField, remember: defaultRemember, settle: defaultSettle, streams: 1, maxUnacked: defaultMaxUnacked}
	s.client, opts = takeClientOptions(opts)
	given, opts := sdk.TakeOptions[setting](opts)
	for _, option := range given {
		option.apply(s)
		if option.name == "IDAttribute" && s.idAttribute == "" || option.name == "TimeAttribute" && s.timeAttribute == "" {
			p.Errorf("%s needs the name of an attribute", option.name)
		}
	}
	switch {
	case s.byField && s.byArrival, s.timeAttribute != "" && (s.byField || s.byArrival):
		p.Errorf("give only one of EventTime, TimeAttribute and ArrivalTime")
	case s.disorder < 0:
		p.Errorf("the disorder of TimeAttribute is %v, and must not be negative", s.disorder)
	case s.remember < 0:
		p.Errorf("DeduplicateFor is %v, and must not be negative", s.remember)
	case s.remember == 0 && s.idAttribute != "":
		p.Errorf("IDAttribute has no use with DeduplicateFor(0)")
	case s.settle < time.Millisecond || s.settle > maxSettle:
		p.Errorf("Settle is %v, and must be from 1ms to %v", s.settle, maxSettle)
	case s.streams < 1 || s.streams > maxStreams:
		p.Errorf("Streams is %d, and must be from 1 to %d", s.streams, maxStreams)
	case s.maxUnacked < 1:
		p.Errorf("MaxUnacknowledged is %d, and must be at least 1", s.maxUnacked)
	}
	return s, opts
}

// lease is how long Pub/Sub waits for word of a message. It ends well within the watermark's wait after a start.
func (s *settings) lease() time.Duration { return max(2*s.settle, minLease).Truncate(time.Second) }

func (s *settings) byPublishTime() bool { return !s.byField && s.timeAttribute == "" }
