package kafkaio

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/sdk"
)

// Offset is a place in each partition, for [From] and [Until].
type Offset struct {
	kind    offsetKind
	millis  int64
	offsets map[int32]int64
}

type offsetKind int8

const (
	nowhere offsetKind = iota
	earliest
	latest
	committed
	byTime
	byNumber
)

// Earliest is the oldest record that a partition still has.
func Earliest() Offset { return Offset{kind: earliest} }

// Latest is the end of a partition when the job first starts.
func Latest() Offset { return Offset{kind: latest} }

// Committed is the offset of the [Group]. A partition that has none starts at its earliest record, or stops at its latest.
func Committed() Offset { return Offset{kind: committed} }

// AtTime is the first record whose timestamp is t or later, or else the end of the partition.
func AtTime(t time.Time) Offset { return Offset{kind: byTime, millis: max(t.UnixMilli(), 0)} }

// AtOffsets has an offset for each partition of one topic. A partition that is left out starts
// at its earliest record, and with [Until] is not read.
func AtOffsets(offsets map[int32]int64) Offset {
	return Offset{kind: byNumber, offsets: maps.Clone(offsets)}
}

type readSettings struct {
	from, until Offset
	// uncommittedStart is where a partition starts if the group has no offset for it; nowhere is an error.
	uncommittedStart offsetKind
	group            string
	discover         time.Duration
	replay           bool
	dirty, skipLost  bool
	// autoCommit is SQL's way to ask for sdk.AcknowledgeEarly.
	autoCommit bool
	recordTime bool
	disorder   time.Duration
	client     []kgo.Opt
}

type readOption struct {
	name  string
	apply func(*readSettings)
}

func (o readOption) OptionName() string { return "kafkaio." + o.name }

const defaultDiscovery = time.Second

// From sets where a read starts if the job has no checkpoint. The default is [Committed] with a [Group], and otherwise [Earliest].
// A partition that is found later is read from its beginning.
func From(start Offset) sdk.Option {
	return readOption{"From", func(s *readSettings) { s.from = start }}
}

// Until makes a read stop before an offset. The collection is then bounded, unless [Replay] is given.
func Until(end Offset) sdk.Option {
	return readOption{"Until", func(s *readSettings) { s.until = end }}
}

// Replay makes a read with [Until] a stream that ends.
func Replay() sdk.Option { return readOption{"Replay", func(s *readSettings) { s.replay = true }} }

// Group names a consumer group, to which a stream commits its offsets so that its lag can be watched.
// The job does not join the group, and reads every partition. An offset is committed once a checkpoint holds its records
// or the sinks have them. So a job that keeps state and has no checkpoints commits only at its end, or with sdk.AcknowledgeEarly.
func Group(id string) sdk.Option { return readOption{"Group", func(s *readSettings) { s.group = id }} }

// Discover sets how often an endless read looks for new partitions and topics. The default is a second, and 0 is never.
// Up to 5 s the watermark waits for each look; with more, the first records of a new partition can be late.
func Discover(every time.Duration) sdk.Option {
	return readOption{"Discover", func(s *readSettings) { s.discover = every }}
}

// RecordTime takes each record's Kafka timestamp for its event time. A partition's watermark follows the
// greatest, less disorder. For a time inside the value use sdk.EventTime.
func RecordTime(disorder time.Duration) sdk.Option {
	return readOption{"RecordTime", func(s *readSettings) { s.recordTime, s.disorder = true, disorder }}
}

// ReadUncommitted also reads the records of transactions that are open or aborted.
func ReadUncommitted() sdk.Option {
	return readOption{"ReadUncommitted", func(s *readSettings) { s.dirty = true }}
}

// SkipLost makes a read log a warning and go on from a partition's earliest record when its offset is gone,
// as after retention has passed it or the topic has been made anew. Without it the job fails.
func SkipLost() sdk.Option {
	return readOption{"SkipLost", func(s *readSettings) { s.skipLost = true }}
}

func takeReadSettings(opts []sdk.Option) (readSettings, []sdk.Option) {
	settings := readSettings{uncommittedStart: earliest, discover: defaultDiscovery}
	own, rest := sdk.TakeOptions[readOption](opts)
	for _, option := range own {
		option.apply(&settings)
	}
	switch {
	case settings.from.kind != nowhere:
	case settings.group != "":
		settings.from = Committed()
	default:
		settings.from = Earliest()
	}
	return settings, rest
}

func (s *readSettings) ends() bool     { return s.until.kind != nowhere }
func (s *readSettings) isStream() bool { return !s.ends() || s.replay }

func (s *readSettings) check(topic Topic) error {
	for _, offset := range []Offset{s.from, s.until} {
		switch {
		case offset.kind == committed && s.group == "":
			return errors.New("kafkaio.Committed needs a kafkaio.Group")
		case offset.kind == byNumber && len(topic.names()) != 1:
			return errors.New("offsets by number are for a read of one topic")
		}
		for partition, number := range offset.offsets {
			if number < 0 {
				return fmt.Errorf("the offset of partition %d is %d, and must not be negative", partition, number)
			}
		}
	}
	switch {
	case s.discover < 0 || s.disorder < 0:
		return errors.New("the durations of kafkaio.Discover and kafkaio.RecordTime must not be negative")
	case s.replay && !s.ends():
		return errors.New("kafkaio.Replay needs kafkaio.Until")
	}
	return nil
}

type writeSettings struct {
	transactional bool
	id            string
	// changes says that the records change a table, and so must wait for a checkpoint.
	changes bool
	// onePartition keeps the order of all the records.
	onePartition bool
	maxBytes     int
	// transactionTimeout is how long a turn may take, and how long one that a crash left open can hold consumers back.
	transactionTimeout time.Duration
	client             []kgo.Opt
}

const (
	minMessageBytes, defaultMessageBytes, maxMessageBytes = 1 << 10, 1_000_000, 64 << 20
	defaultTransactionTimeout                             = 5 * time.Minute
)

type writeOption struct {
	name  string
	apply func(*writeSettings)
}

func (o writeOption) OptionName() string { return "kafkaio." + o.name }

// ExactlyOnce writes in transactions, each with whole ticks, so that a consumer that reads committed records sees
// each once. It needs checkpoints. id is the transactional id, and also names a consumer group that holds how far the
// output has got. It must stay the same across restarts, and no other write or consumer may use it.
func ExactlyOnce(id string) sdk.Option {
	return writeOption{"ExactlyOnce", func(s *writeSettings) { s.transactional, s.id = true, id }}
}

// MaxMessageBytes sets the size of the largest record, and of a batch of records. The default is 1 MB, which brokers take by default.
func MaxMessageBytes(n int) sdk.Option {
	return writeOption{"MaxMessageBytes", func(s *writeSettings) { s.maxBytes = n }}
}
