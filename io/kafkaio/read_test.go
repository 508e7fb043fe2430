package kafkaio

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

func TestBoundedReadEndsOverMarkersAndAbortedRecords(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 2)
		begin(t, c, q, q.Name, "kept")(true)
		begin(t, c, q, q.Name, "aborted")(false)
		wantSame(t, "committed", start(t, readText(at(c, q), Until(Latest()))).all(), "kept")
		wantSame(t, "replayed", start(t, readText(at(c, q), Until(Latest()), Replay())).all(), "kept")
		wantSame(t, "all", start(t, readText(at(c, q), Until(Latest()), ReadUncommitted())).all(), "kept", "aborted")
	})
}

func TestRangesMatchAModel(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		// Partition p has the seconds 100p+1 to 100p+size, in batches of seven.
		const partitions, size = 3, 40
		q := c.Topic(t, partitions)
		var records []*kgo.Record
		for n := range int64(partitions * size) {
			records = append(records, dated(int32(n/size), n/size*100+n%size+1))
		}
		for batch := range slices.Chunk(records, 7) {
			q.Produce(t, batch...)
		}
		type bound struct {
			Offset
			of [partitions]int64
		}
		bounds := rapid.Custom(func(r *rapid.T) (b bound) {
			second, numbers := rapid.Int64Range(0, 260).Draw(r, "second"), rapid.MapOf(rapid.Int32Range(0, partitions-1), rapid.Int64Range(0, size)).Draw(r, "offsets")
			kind := rapid.SampledFrom([]int{0, 1, 2, 2, 3, 3}).Draw(r, "kind")
			b.Offset = []Offset{Earliest(), Latest(), AtTime(time.Unix(second, 0)), AtOffsets(numbers)}[kind]
			for p := range int64(partitions) {
				b.of[p] = []int64{0, size, min(max(second-100*p-1, 0), size), numbers[int32(p)]}[kind]
			}
			return b
		})
		for seed := range 24 {
			from, until := bounds.Example(2*seed), bounds.Example(2*seed+1)
			var want []string
			for _, record := range records {
				if from.of[record.Partition] <= record.Offset && record.Offset < until.of[record.Partition] {
					want = append(want, string(record.Value))
				}
			}
			opts := []sdk.Option{From(from.Offset), Until(until.Offset), Replay()}[:2+seed%2]
			wantSame(t, fmt.Sprint(from, until), start(t, readText(at(c, q), opts...), direct.BatchSize(1+seed)).all(), want...)
		}
	})
}

func TestLargeRecordsAndEveryCompression(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q, limit := c.Topic(t, 5), "5000000"
		_, err := q.Admin().AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &limit}}, q.Name)
		must(t, err)
		var large strings.Builder
		for large.Len() < 2*partitionFetchBytes {
			large.WriteString(rand.Text())
		}
		var want []string
		for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
			client := c.Client(t, kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(4<<20), kgo.DisableIdempotentWrite())
			for _, text := range []string{"before", large.String(), "after"} {
				kafkatest.Eventually(t, "the new limit", func() bool {
					return client.ProduceSync(t.Context(), &kgo.Record{Topic: q.Name, Partition: int32(i), Value: []byte(text)}).FirstErr() == nil
				})
				want = append(want, text)
			}
		}
		wantSame(t, "records", start(t, readText(at(c, q))).results(len(want)), want...)
	})
}

func TestDeadLetters(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 1)
		q.Produce(t, kgo.StringRecord("1"), kgo.StringRecord("x"), tombstone("k"), kgo.StringRecord("2"))
		parse := func(data []byte) (int, error) { return strconv.Atoi(string(data)) }
		sdktest.Run(t, func(p *sdk.Pipeline) {
			dead := sdk.NewDeadLetters(p)
			sdktest.Equal(Read(p, at(c, q), parse, Until(Latest()), dead), 1, 2)
			sdktest.Equal(transforms.Map(dead.Collection(), func(l sdk.DeadLetter) string { return l.Place + " " + l.Record }), q.Name+"/0@1 x", q.Name+"/0@2 k")
		})
		err := sdktest.RunError(t, func(p *sdk.Pipeline) { Read(p, at(c, q), parse) })
		if wantError(t, err, q.Name+"/0@1"); !errors.Is(err, strconv.ErrSyntax) {
			t.Errorf("%v does not wrap the decoder's error", err)
		}
	})
}

func TestLatestLosesNothingAcrossARestart(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q, state := c.Topic(t, 2), onDemand(t.TempDir())
		q.ProduceText(t, 0, "old")
		read := readText(at(c, q), From(Latest()), Group(q.Name))
		first := start(t, read, state)
		first.awaitGroup(q, q.Name, 1, 0)
		first.crash()
		q.ProduceText(t, 0, "a")
		q.ProduceText(t, 1, "b")
		q.Grow(t, 3)
		q.ProduceText(t, 2, "c")
		second := start(t, read, state)
		second.awaitGroup(q, q.Name, 2, 1, 1)
		wantSame(t, "records", append(first.out.Values(), second.stop()...), "a", "b", "c")
	})
}

func TestNewPartitionsAndTopicsAreReadFromTheirStart(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 1)
		q.ProduceText(t, 0, "old")
		j := start(t, readText(Topic{Brokers: c.Brokers, Pattern: q.Name + "(-more)?"}, From(Latest()), Group(q.Name), Discover(300*time.Millisecond)), onDemand(t.TempDir()))
		j.awaitGroup(q, q.Name, 1)
		c.NamedTopic(t, q.Name+"-other", 1).ProduceText(t, 0, "other")
		q.Grow(t, 2)
		q.ProduceText(t, 1, "partition")
		c.NamedTopic(t, q.Name+"-more", 1).ProduceText(t, 0, "topic")
		wantSame(t, "records", j.results(2), "partition", "topic")
	})
}

func TestTheFirstTopicOfAPatternComesWhileTheJobIsDown(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		name, state := c.Topic(t, 1).Name+"-later", onDemand(t.TempDir())
		read := readText(Topic{Brokers: c.Brokers, Pattern: name}, From(Latest()), RecordTime(0), sdk.IdleToClock())
		first := start(t, read, state)
		first.until("idleness", func() bool { return first.Watermark() > sdk.MinTime })
		first.stop()
		c.NamedTopic(t, name, 1).ProduceText(t, 0, "a")
		wantSame(t, "records", start(t, read, state).results(1), "a")
	})
}

func TestGroupOffsets(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 2)
		q.ProduceText(t, 0, "a", "b")
		first := start(t, readText(at(c, q), Group(q.Name)), onDemand(t.TempDir()))
		first.awaitGroup(q, q.Name, 2, 0)
		q.ProduceText(t, 1, "c")
		first.results(3)
		first.crash()
		wantSame(t, "up to the group", start(t, readText(at(c, q), Group(q.Name), From(Earliest()), Until(Committed()))).all(), "a", "b")
		wantSame(t, "from the group", start(t, readText(at(c, q), Group(q.Name), Until(Latest()))).all(), "c")
	})
}

func TestAGroupThatRefusesCommitsStopsNothing(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 1)
		q.ProduceText(t, 0, "a")
		// A group with a member takes no commits from outside.
		c.Client(t, kgo.ConsumerGroup(q.Name), kgo.ConsumeTopics(q.Name), kgo.DisableAutoCommit()).PollFetches(t.Context())
		j := start(t, readText(at(c, q), Group(q.Name)), onDemand(t.TempDir()))
		j.results(1)
		must(t, j.Checkpoint(t.Context()))
		q.ProduceText(t, 0, "b")
		j.results(2)
		wantSame(t, "records", j.stop(), "a", "b")
	})
}

func TestOffsetsOutOfRangeAreNeverSkippedSilently(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q, state := c.Topic(t, 1), onDemand(t.TempDir())
		q.ProduceText(t, 0, "a")
		first := start(t, readText(at(c, q)), state)
		first.results(1)
		first.stop()
		q.ProduceText(t, 0, "lost", "b")
		deleteBefore(t, q, 2)
		start(t, readText(at(c, q)), state).fails(q.Name+"/0", "offset 1", "before 2 have been deleted", "SkipLost")
		wantSame(t, "what is left", start(t, readText(at(c, q), SkipLost()), state).results(1), "b")
		start(t, readText(at(c, q), From(AtOffsets(map[int32]int64{0: 9})))).fails("offset 9", "has not got that far")
		wantSame(t, "from the earliest", start(t, readText(at(c, q), Until(Latest()))).all(), "b")
	})
}

func TestATopicThatIsMadeAnew(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q, state := c.Topic(t, 1), onDemand(t.TempDir())
		remove := func() {
			_, err := q.Admin().DeleteTopic(t.Context(), q.Name)
			must(t, err)
		}
		q.ProduceText(t, 0, "a")
		first := start(t, readText(at(c, q)), state)
		first.results(1)
		first.stop()
		remove()
		c.NamedTopic(t, q.Name, 1).ProduceText(t, 0, "b", "c")
		start(t, readText(at(c, q)), state).fails("made anew")

		j := start(t, readText(Topic{Brokers: c.Brokers, Pattern: q.Name}, SkipLost(), Discover(100*time.Millisecond)), state)
		wantSame(t, "the second topic", j.results(2), "b", "c")
		remove()
		gone := j.Watermark()
		j.until("the read has given up", func() bool { return j.Watermark() > gone.Add(2*topicGrace) })
		c.NamedTopic(t, q.Name, 1).ProduceText(t, 0, "d")
		wantSame(t, "the third topic", j.results(3), "b", "c", "d")
	})
}

func TestATopicThatIsTakenAwayAndPutBack(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		stays, goes, state := c.Topic(t, 1), c.Topic(t, 1), onDemand(t.TempDir())
		both := Topic{Brokers: c.Brokers, Name: stays.Name + ", " + goes.Name}
		for i, run := range []struct {
			Topic
			want []string
		}{{both, []string{"stays0", "goes0"}}, {at(c, stays), []string{"stays1"}}, {both, []string{"stays2", "goes1", "goes2"}}, {both, []string{"stays3", "goes3"}}} {
			stays.ProduceText(t, 0, fmt.Sprint("stays", i))
			goes.ProduceText(t, 0, fmt.Sprint("goes", i))
			j := start(t, readText(run.Topic), state)
			j.results(len(run.want))
			wantSame(t, fmt.Sprint("run ", i), j.stop(), run.want...)
		}
	})
}

func TestLeadersMove(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	q := c.Topic(t, 6)
	j := start(t, readText(at(c, q)))
	for i, text := range numbered(0, 12) {
		if q.ProduceText(t, i%6, text); i%4 == 0 {
			j.results(i + 1)
			c.Fake.ShufflePartitionLeaders()
		}
	}
	wantSame(t, "records", j.results(12), numbered(0, 12)...)
}

func TestWhatIsNotThere(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		absent := Topic{Brokers: c.Brokers, Name: "absent"}
		reading, writing := start(t, readText(absent)), start(t, writeText(absent, []string{"a"}))
		reading.fails(`"absent"`, "no such topic")
		writing.fails(`"absent"`, "no such topic")
		start(t, readText(Topic{Brokers: c.Brokers, Pattern: "absent.*"}, Until(Latest()))).fails("no Kafka topic matches")
		start(t, readText(at(c, c.Topic(t, 1)), From(AtOffsets(map[int32]int64{1: 0})))).fails("partition 1", "does not have")
	})
}

func TestMistakesInTheGraph(t *testing.T) {
	const nowhere = "127.0.0.1:1"
	topic := Topic{Brokers: nowhere, Name: "t"}
	for want, build := range map[string]texts{
		"no Kafka brokers":           readText(Topic{Name: "t"}),
		"either a name or a pattern": readText(Topic{Brokers: nowhere, Name: "t", Pattern: "t"}),
		"cannot name a Kafka topic":  readText(Topic{Brokers: nowhere, Name: "a b"}),
		"pattern of topics":          readText(Topic{Brokers: nowhere, Pattern: "a)(b"}),
		"a user and a password":      readText(Topic{Brokers: nowhere, Name: "t", SASL: SASL{User: "u"}}),
		"needs a kafkaio.Group":      readText(topic, From(Committed())),
		"needs kafkaio.Until":        readText(topic, Replay()),
		"must not be negative":       readText(topic, From(AtOffsets(map[int32]int64{0: -2}))),
		"kafkaio.ExactlyOnce":        readText(topic, ExactlyOnce("id")),
		"needs an id":                writeText(topic, nil, ExactlyOnce("")),
		"must be from 1024":          writeText(topic, nil, MaxMessageBytes(1)),
		"one Kafka topic":            writeText(Topic{Brokers: nowhere, Name: "a,b"}, nil),
	} {
		wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) { build(p) }), want)
	}
}
