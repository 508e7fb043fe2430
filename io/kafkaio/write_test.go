package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

func writeText(topic Topic, values []string, opts ...sdk.Option) texts {
	return func(p *sdk.Pipeline) sdk.PCollection[string] {
		Write(sdk.Create(p, values), topic, asData, opts...)
		return sdk.Empty[string](p)
	}
}

// eachGuarantee calls test with a new topic, and the options of a write to it.
func eachGuarantee(t *testing.T, c *cluster, partitions int, test func(kafkatest.Topic, ...sdk.Option)) {
	test(c.Topic(t, partitions))
	q := c.Topic(t, partitions)
	test(q, ExactlyOnce(q.Name))
}

func TestMessagesComeBackWhole(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		eachGuarantee(t, c, 1, func(q kafkatest.Topic, opts ...sdk.Option) {
			old := time.UnixMilli(1234).UTC()
			sent := []Message{
				{Key: []byte("k"), Value: []byte("v"), Time: old, Headers: []Header{{"h", []byte("1")}, {"h", []byte("2")}}},
				{Key: []byte("gone"), Tombstone: true, Time: old},
				{Time: old},
			}
			sdktest.Run(t, func(p *sdk.Pipeline) { WriteMessages(sdk.Create(p, sent), at(c, q), opts...) })
			q.Await(t, len(sent))
			sdktest.Run(t, func(p *sdk.Pipeline) {
				sdktest.Equal(transforms.Map(ReadMessages(p, at(c, q), Until(Latest())), func(m Message) string {
					return fmt.Sprintf("%s %s=%s %v %s %d", m.Topic, m.Key, m.Value, m.Tombstone, m.Headers, m.Time.UnixMilli())
				}), q.Name+" k=v false [{h 1} {h 2}] 1234", q.Name+" gone= true [] 1234", q.Name+" = false [] 1234")
			})
		})
	})
}

func TestKeysGoWhereJavaPutsThem(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		// The hashes are those in the tests of Kafka's own murmur2.
		hashes, q := map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107}, c.Topic(t, 7)
		sdktest.Run(t, func(p *sdk.Pipeline) {
			WriteMessages(transforms.Map(sdk.Create(p, slices.Sorted(maps.Keys(hashes))), func(key string) Message { return Message{Key: []byte(key)} }), at(c, q))
		})
		q.Await(t, len(hashes))
		for _, record := range q.Committed(t) {
			if want := hashes[string(record.Key)] & 0x7fffffff % 7; record.Partition != want {
				t.Errorf("%s is in partition %d, want %d", record.Key, record.Partition, want)
			}
		}
	})
}

func TestRecordsThatCannotBeWritten(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		eachGuarantee(t, c, 1, func(q kafkatest.Topic, opts ...sdk.Option) {
			start(t, writeText(at(c, q), []string{strings.Repeat("x", 3000)}, append(opts, MaxMessageBytes(2000))...)).fails("3000 bytes", "MaxMessageBytes")
			wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) {
				WriteMessages(sdk.Create(p, []Message{{Time: time.Unix(-1, 0)}}), at(c, q), opts...)
			}), "before 1970")
		})
	})
}

func TestRecordsAtTheSizeLimit(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		eachGuarantee(t, c, 1, func(q kafkatest.Topic, opts ...sdk.Option) {
			headers := slices.Repeat([]Header{{strings.Repeat("h", 100), make([]byte, 9000)}}, 20)
			room := defaultMessageBytes - recordOverhead - 20*(9100+headerOverhead)
			sized := func(key string, n int) Message {
				return Message{Key: []byte(key), Value: make([]byte, n-len(key)), Headers: headers}
			}
			sdktest.Run(t, func(p *sdk.Pipeline) {
				dead := sdk.NewDeadLetters(p)
				WriteMessages(sdk.Create(p, []Message{sized("over", room+1), sized("fits", room)}), at(c, q), append(opts, dead)...)
				sdktest.Equal(transforms.Map(dead.Collection(), func(l sdk.DeadLetter) bool { return strings.Contains(l.Cause, "MaxMessageBytes") }), true)
			})
			q.Await(t, 1)
			if got := q.Committed(t); len(got) != 1 || string(got[0].Key) != "fits" {
				t.Errorf("got %d records, the first with the key %q", len(got), got[0].Key)
			}
		})
	})
}

func TestARecordThatIsTooLargeDoesNotSpoilTheCheckpoint(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	in, out, state := c.Topic(t, 1), c.Topic(t, 1), direct.Checkpoints(t.TempDir(), 20*time.Millisecond)
	in.ProduceText(t, 0, strings.Repeat("x", 3000), "small")
	copyUpTo := func(size int) texts {
		return func(p *sdk.Pipeline) sdk.PCollection[string] {
			kept := transforms.Filter(readText(at(c, in))(p), func(text string) bool { return len(text) <= size })
			Write(kept, at(c, out), asData, ExactlyOnce("id"), MaxMessageBytes(2000))
			return kept
		}
	}
	start(t, copyUpTo(5000), state).fails("3000 bytes")
	start(t, copyUpTo(1000), state).until("output", func() bool { return slices.Equal(out.Texts(t), []string{"small"}) })
}

func lastValues(records []*kgo.Record) map[string]string {
	rows := map[string]string{}
	for _, record := range records {
		if rows[string(record.Key)] = string(record.Value); record.Value == nil {
			delete(rows, string(record.Key))
		}
	}
	return rows
}

func TestUpsertsFromTopicToTopicMatchAModel(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		in, random := c.Topic(t, 3), rand.New(rand.NewPCG(1, 2))
		var records []*kgo.Record
		for i := range 600 {
			key := random.IntN(30)
			record := &kgo.Record{Key: append([]byte{}, strings.Repeat("k", key)...), Partition: int32(key % 3), Timestamp: time.Unix(int64(10+i/10-random.IntN(5)), 0)}
			if random.IntN(3) > 0 {
				record.Value = fmt.Append(nil, i)
			}
			records = append(records, record)
		}
		in.Produce(t, records...)
		eachGuarantee(t, c, 2, func(out kafkatest.Topic, opts ...sdk.Option) {
			sdktest.Run(t, func(p *sdk.Pipeline) {
				rows := table.FromUpserts(ReadUpserts(p, at(c, in), asText, asText, RecordTime(2*time.Second), Until(Latest()), Replay()))
				WriteUpserts(table.ToUpserts(rows), at(c, out), asData, asData, opts...)
			})
			kafkatest.Eventually(t, "the same rows", func() bool { return maps.Equal(lastValues(out.Committed(t)), lastValues(records)) })
			if written := out.Committed(t); !slices.ContainsFunc(written, func(r *kgo.Record) bool { return r.Value == nil }) ||
				slices.ContainsFunc(written, func(r *kgo.Record) bool { return r.Key == nil }) {
				t.Error("want some tombstones, and a key on every record")
			}
		})
	})
}

func TestUpsertsThatAReplayNetsOutAreNotLeftInTheTopic(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		in, typed, bySQL, state := c.Topic(t, 1), c.Topic(t, 1), c.Topic(t, 1), onDemand(t.TempDir())
		const columns, options = "k STRING, v STRING, PRIMARY KEY (k) NOT ENFORCED",
			"'connector' = 'upsert-kafka', 'key.format' = 'raw', 'value.format' = 'raw', 'value.fields-include' = 'EXCEPT_KEY'"
		mirror := func(p *sdk.Pipeline) sdk.PCollection[string] {
			script(declare(c, "i", columns, in, options)+declare(c, "o", columns, bySQL, options)+"INSERT INTO o SELECT * FROM i", "")(p)
			upserts := table.ToUpserts(table.FromUpserts(ReadUpserts(p, at(c, in), asText, asText)))
			WriteUpserts(upserts, at(c, typed), asData, asData)
			return transforms.Map(upserts, func(u table.Upsert[string, string]) string { return u.Key })
		}
		await := func(j *job, last *kgo.Record) {
			in.Produce(t, last)
			for _, out := range []kafkatest.Topic{typed, bySQL} {
				j.until("the last record", func() bool {
					must(t, j.Checkpoint(t.Context()))
					return lastValues(out.Committed(t))[string(last.Key)] == string(last.Value)
				})
			}
		}
		first := start(t, mirror, state)
		await(first, keyed("changed", "old"))
		in.Produce(t, keyed("changed", "new"), keyed("passing", "x"))
		first.results(3)
		in.Produce(t, keyed("later", "x"))
		first.results(4)
		first.crash()
		in.Produce(t, keyed("changed", "old"), tombstone("passing"))
		await(start(t, mirror, state), keyed("end", "x"))
		for _, out := range []kafkatest.Topic{typed, bySQL} {
			if got, want := lastValues(out.Committed(t)), lastValues(in.Committed(t)); !maps.Equal(got, want) {
				t.Errorf("%s has %v, want %v", out.Name, got, want)
			}
		}
	})
}

func TestTwoWritesWithOneIDLoseNothingAndDoubleNothing(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		in, out := c.Topic(t, 1), c.Topic(t, 2)
		j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
			values := readText(at(c, in))(p)
			Write(values, at(c, out), asData, ExactlyOnce(out.Name))
			Write(values, at(c, out), asData, ExactlyOnce(out.Name))
			return values
		}, direct.Checkpoints(t.TempDir(), 50*time.Millisecond))
		for i, text := range numbered(0, 3) {
			in.ProduceText(t, 0, text)
			j.until("both copies", func() bool { return len(out.Texts(t)) >= 2*(i+1) })
		}
		j.stop()
		wantSame(t, "records", out.Texts(t), slices.Repeat(numbered(0, 3), 2)...)
	})
}

// turnsOf returns n turns of one run.
func turnsOf(t *testing.T, n int) (turns []sdk.Turn) {
	clock := sdktest.Epoch()
	script := new(sdktest.Script[int])
	for i := range n {
		script.Add(sdk.TimeOf(clock.Add(time.Duration(i)*time.Second)), make([]int, 1<<16)...)
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdk.WriteOrdered(script.Stream(p), sdk.OrderedSink[int]{Commit: func(_ context.Context, turn sdk.Turn, rows []int) error {
			if len(rows) > 0 {
				turns = append(turns, turn)
			}
			return nil
		}})
	})
	return turns
}

// newProcess returns the commit of an exactly-once write that starts afresh, with the runner's retries.
func newProcess(t *testing.T, c *cluster, q kafkatest.Topic) func(sdk.Turn, string) {
	sink := transactionalSink(at(c, q), &writeSettings{id: q.Name, maxBytes: defaultMessageBytes, transactionTimeout: time.Minute})
	retry := driver.RetryPolicy{For: kafkatest.Patience, FirstPause: 50 * time.Millisecond, MaxPause: time.Second}
	return func(turn sdk.Turn, value string) {
		must(t, retry.Do(t.Context(), "commit", func() error { return sink.Commit(t.Context(), turn, []outgoing{{Value: []byte(value)}}) }))
	}
}

func TestRecoveryNeverCommitsAnotherTransaction(t *testing.T) {
	turns := turnsOf(t, 2)
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 1)
		newProcess(t, c, q)(turns[0], "first")
		begin(t, c, q, q.Name, "left open by a crash")
		for range 2 {
			commit := newProcess(t, c, q)
			commit(turns[0], "first")
			commit(turns[1], "second")
		}
		q.ProduceText(t, 0, "end")
		wantSame(t, "records", q.Await(t, 3), "first", "second", "end")
	})
}

func TestAProcessThatHasBeenReplacedDoublesNothing(t *testing.T) {
	turns := turnsOf(t, 3)
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 1)
		old, successor := newProcess(t, c, q), newProcess(t, c, q)
		old(turns[0], "first")
		successor(turns[1], "second")
		old(turns[1], "second")
		old(turns[2], "third")
		successor(turns[2], "third")
		q.ProduceText(t, 0, "end")
		wantSame(t, "records", q.Await(t, 4), "first", "second", "third", "end")
	})
}

func TestExactlyOnceWhenAnyRequestIsCutOff(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.InitProducerID, kmsg.OffsetFetch, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		t.Run(key.Name(), func(t *testing.T) {
			t.Parallel()
			c := kafkatest.Fake(t)
			q := c.Topic(t, 1)
			// The outage is longer than the client's own retries.
			var since atomic.Pointer[time.Time]
			c.Fake.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				c.Fake.KeepControl()
				if since.CompareAndSwap(nil, new(time.Now())); time.Since(*since.Load()) > requestRetryFor+time.Second {
					return nil, nil, false
				}
				return nil, errors.New("the connection is cut"), true
			})
			start(t, writeText(at(c, q), numbered(0, 100), ExactlyOnce("id")), direct.Checkpoints(t.TempDir(), time.Second)).all()
			if wantSame(t, "records", q.Texts(t), numbered(0, 100)...); since.Load() == nil {
				t.Error("no such request has been made")
			}
		})
	}
}
