package streams

import (
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/sdk"
)

// Start is where a subscription begins. It counts only the first time: after a restart the checkpoint says where.
type Start struct {
	kind startKind
	at   sdk.Time
}

type startKind int

const (
	// startUsual is the beginning of a stream, or a table as it is now.
	startUsual startKind = iota
	startBeginning
	startNow
	startAtTime
)

// Beginning is the oldest record that is kept, or the oldest state of a table. It is the default for a stream.
func Beginning() Start { return Start{kind: startBeginning} }

// Now is what is published from here on. A table, for which it is the default, first gives all the rows that it has.
func Now() Start { return Start{kind: startNow} }

// AtTime is the records that are due at t or later. A table first gives the rows that it had at t.
func AtTime(t time.Time) Start { return Start{startAtTime, sdk.TimeOf(t)} }

// subscription is the options of one.
type subscription struct {
	broker, name string
	start        Start
	where        []string
	keys         []string
	group        grouping
	// asTable says that deletes are understood.
	asTable bool
	// mayIdle says that the watermark need not wait for a publisher that has fallen silent.
	mayIdle bool
	// clocked is the latest position.Clocked of any stream, which one that a pattern finds later starts from.
	clocked atomic.Int64
}

type subscribeOption struct {
	name  string
	apply func(*subscription)
}

func (o subscribeOption) OptionName() string { return o.name }

// From sets where a subscription starts. A stream that appears after the subscription is read from its first record.
func From(start Start) sdk.Option {
	return subscribeOption{"From", func(s *subscription) { s.start = start }}
}

// Where keeps the records for which a SQL condition holds. It may name any column of the stream, asked for or not.
func Where(condition string) sdk.Option {
	return subscribeOption{"Where", func(s *subscription) { s.where = append(s.where, condition) }}
}

// OnlyKeys keeps the records that have one of these routing keys. The others are not decoded.
func OnlyKeys(keys ...string) sdk.Option {
	return subscribeOption{"OnlyKeys", func(s *subscription) { s.keys = append(append([]string{}, s.keys...), keys...) }}
}

// OutputEvery forces output after so many records of a stream, or so long after the first of them. Either may be 0.
// Each such group is a tick of its own, which closes at once, so tables give a result for it whatever the
// publisher's watermark. A tick of a published table is never cut, so its groups may be larger.
//
// The records keep their event time, and are due by the clock, so to a window they may be late.
func OutputEvery(records int, d time.Duration) sdk.Option {
	return subscribeOption{"OutputEvery", func(s *subscription) { s.group.records, s.group.longest = records, d }}
}

type filter[T any] func(T) bool

func (filter[T]) OptionName() string { return "Filter, with this type," }

// Filter keeps the records that keep accepts. It is called from many goroutines, and for a table it must be pure.
func Filter[T any](keep func(T) bool) sdk.Option { return filter[T](keep) }

type routingKeys[T any] func(T) []string

func (routingKeys[T]) OptionName() string { return "RoutingKeys, with this type," }

// RoutingKeys gives each published record keys, by which subscribers can choose: see [OnlyKeys].
func RoutingKeys[T any](of func(T) []string) sdk.Option { return routingKeys[T](of) }

type retention streamlog.Retention

func (retention) OptionName() string { return "Retention" }

const (
	minAge   = time.Second
	minBytes = 4 << 20
)

// Retention sets how long the broker keeps a stream's records, and how many bytes of them at most. Zero leaves either
// as it is, which for a new stream is 7 days and no limit. Of a table the current rows are always kept.
func Retention(age time.Duration, bytes int64) sdk.Option { return retention{age, bytes} }
