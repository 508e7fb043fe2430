package kafkaio

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/io/internal/lasting"
	"github.com/penstock-go/penstock/io/internal/untyped"
	"github.com/penstock-go/penstock/sdk"
)

// split is a partition. That of a bounded read has its bounds, since another process may open it. That of a
// stream has none, since it must be the same each time that it is listed.
type split struct {
	Partition partition
	Bounds    position
	// Round counts the reads of the partition that have been retired. The runner never opens an ended split again,
	// so a topic that comes back needs new ones.
	Round int
}

// source lists and opens the partitions of one read.
type source struct {
	topic    Topic
	settings readSettings
	fetchers *lasting.Value[*fetcher]
	reporter reporter
	// lingers keeps the read of a partition that is gone open and idle, where it would otherwise be retired.
	// Processes that share the splits must all list the same ones, and only one of them would know of a new Round.
	lingers bool

	mu sync.Mutex
	// starts has the bounds of each partition of a stream that has been listed or restored.
	starts map[partition]position
	rounds map[partition]int
	// late says that the job has listed its partitions before, in this process or an earlier one.
	late bool
}

func newSource(p *sdk.Pipeline, topic Topic, opts []sdk.Option) (_ *source, rest []sdk.Option) {
	s := &source{topic: topic, starts: map[partition]position{}, rounds: map[partition]int{}}
	s.settings, opts = takeReadSettings(opts)
	if err := topic.check(); err != nil {
		p.Errorf("%w", err)
	} else if err := s.settings.check(topic); err != nil {
		p.Errorf("%w", err)
	}
	s.reporter.group, s.lingers = s.settings.group, p.Settings().Distributed && !s.settings.ends()
	s.fetchers = lasting.New(func(ctx context.Context) (*fetcher, error) { return newFetcher(ctx, topic, &s.settings) }, (*fetcher).close)
	return s, opts
}

func read(p *sdk.Pipeline, elem reflect.Type, topic Topic, opts []sdk.Option, newDecoder func() decoder) graph.Collection {
	s, opts := newSource(p, topic, opts)
	return readFrom(p, elem, s, opts, newDecoder)
}

func readFrom(p *sdk.Pipeline, elem reflect.Type, s *source, opts []sdk.Option, newDecoder func() decoder) graph.Collection {
	spec := sdk.Source[split, position, untyped.Record]{
		Splits: s.splits, Unbounded: s.settings.isStream(), Timed: s.settings.recordTime, Finite: s.settings.replay,
		Open: func(ctx context.Context, of split, from position) (sdk.Reader[position, untyped.Record], error) {
			c, err := s.open(ctx, of, from)
			if err != nil {
				return nil, err
			}
			return &reader{cursor: c, decode: newDecoder(), out: output{timed: s.settings.recordTime}, fresh: !from.Known}, nil
		},
	}
	if spec.Unbounded {
		spec.Resume, spec.Resumed = s.resume, s.resumed
		// Only the task that has restored one round of a partition knows which is the next.
		spec.ShareBy = func(of split) split { return split{Partition: of.Partition} }
		if s.settings.group != "" {
			spec.Commit, spec.Advisory = s.commit, true
		}
	}
	if !s.settings.ends() {
		spec.Rediscover = s.settings.discover
	}
	return untyped.Read(p, elem, spec, append(opts, sdk.Kind("ReadKafka"), sdk.Note(s.topic.label()), sdk.StateMeaning(s.meaning())))
}

// meaning keeps saved positions from a read that they do not fit. Topics are left out, so that one can be added.
func (s *source) meaning() string {
	if s.settings.ends() {
		return "Kafka offsets with a stop"
	}
	return "Kafka offsets"
}

// matches reports whether a topic is one of those to read.
func (s *source) matches() func(name string) bool {
	pattern, _ := s.topic.pattern() // It has been checked.
	named := map[string]bool{}
	for _, name := range s.topic.names() {
		named[name] = true
	}
	return func(name string) bool { return named[name] || pattern.MatchString(name) }
}

func (s *source) resume(of split, at position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isRetired(at) {
		of.Round, at.Stop = of.Round+1, endless
	}
	s.late = true
	if of.Round >= s.rounds[of.Partition] {
		s.starts[of.Partition], s.rounds[of.Partition] = at, of.Round
	}
}

func (s *source) resumed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.late = true
}

// isRetired reports whether an endless read has ended, because its topic was deleted or is no longer asked for.
func (s *source) isRetired(at position) bool { return !s.settings.ends() && at.Stop != endless }

func (s *source) listTopics(ctx context.Context, f *fetcher, late bool) (topics kadm.TopicDetails, err error) {
	if s.topic.Pattern == "" {
		return describe(ctx, f.client, s.topic.names()...)
	}
	if topics, err = kadm.NewClient(f.client).ListTopics(ctx); err != nil {
		return nil, failure(err, "listing the Kafka topics")
	}
	matches := s.matches()
	maps.DeleteFunc(topics, func(name string, _ kadm.TopicDetail) bool { return !matches(name) })
	switch {
	case len(topics) > 0 || late:
	case s.settings.ends() || s.settings.discover == 0:
		return nil, fmt.Errorf("no Kafka topic matches the pattern %q", s.topic.Pattern)
	default:
		slog.Warn("no Kafka topic matches the pattern yet", "pattern", s.topic.Pattern)
	}
	return topics, failure(topics.Error(), "listing the Kafka topics")
}

func (s *source) splits(ctx context.Context) (_ []split, err error) {
	f, giveBack, err := s.fetchers.Borrow(ctx)
	if err != nil {
		return nil, err
	}
	// A listing seldom fails, so any failure may cost new clients. Some brokers answer an old password by hanging up.
	defer func() { giveBack(err != nil) }()
	s.reporter.settle(ctx, f.client)
	s.mu.Lock()
	starts, rounds, late := maps.Clone(s.starts), maps.Clone(s.rounds), s.late
	s.mu.Unlock()
	topics, err := s.listTopics(ctx, f, late)
	if err != nil {
		return nil, err
	}
	survey := surveyor{admin: kadm.NewClient(f.client), settings: &s.settings, topics: topics, late: late, listed: map[listing]kadm.ListedOffsets{}}
	var splits []split
	for _, topic := range topics.Sorted() {
		for _, detail := range topic.Partitions.Sorted() {
			found := split{Partition: partition{topic.Topic, detail.Partition}}
			found.Round = rounds[found.Partition]
			if !starts[found.Partition].Known {
				if starts[found.Partition], err = survey.bounds(ctx, found.Partition); err != nil {
					return nil, err
				}
			}
			if !s.settings.isStream() {
				found.Bounds = starts[found.Partition]
			}
			splits = append(splits, found)
		}
	}
	if s.settings.isStream() {
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.Copy(starts, s.starts)
		s.starts, s.late = starts, true
		if len(splits) == 0 {
			// This one ends at once. It tells a restart that the job has run, so that any topic is new to it.
			splits = []split{{}}
		}
	}
	return splits, nil
}

func (s *source) open(ctx context.Context, of split, from position) (*cursor, error) {
	f, giveBack, err := s.fetchers.Borrow(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	start, round := s.starts[of.Partition], s.rounds[of.Partition]
	s.mu.Unlock()
	from = cmp.Or(from, of.Bounds, start)
	unwanted := !s.matches()(of.Partition.Topic)
	if of.Round < round || of.Partition.Topic == "" || unwanted && !s.lingers {
		from.Stop = from.Next
	}
	return &cursor{
		partition: of.Partition, position: from, settings: &s.settings, fetcher: f, giveBack: giveBack, retire: func(at position) { s.resume(of, at) },
		lingers: s.lingers, unwanted: unwanted, fetched: from.Next, end: -1, decompressor: kgo.DefaultDecompressor(),
	}, nil
}

func (s *source) commit(ctx context.Context, of split, at position) error {
	if s.isRetired(at) || !at.Known || s.lingers && !s.matches()(of.Partition.Topic) {
		return nil
	}
	return s.fetchers.Use(ctx, func(f *fetcher) error {
		s.reporter.owe(of.Partition, at.Next)
		s.reporter.settle(ctx, f.client)
		return nil
	})
}
