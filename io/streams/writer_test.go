package streams

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// stage is a stream with the turns of one job, which a test hands to workers as a runner would.
type stage struct {
	t      *testing.T
	broker string
	schema streamlog.Schema
	turns  []streamlog.Turn
	want   []string
}

const stagedName = "rows"

// onStreamAndTable stages turns with these numbers of records, each large enough for a frame of its own.
func onStreamAndTable(t *testing.T, sizes []int, test func(*stage)) {
	t.Parallel()
	for name, isTable := range map[string]bool{"stream": false, "table": true} {
		t.Run(name, func(t *testing.T) {
			s := &stage{t: t, broker: natstest.Start(t).URL, schema: streamlog.Schema{Table: isTable, Columns: []row.Column{{Name: "value", Type: row.Of(row.VarChar)}}}}
			for n, size := range sizes {
				turn := streamlog.Turn{Job: "job", First: n == 0, Until: sdk.Time(n + 1), Mark: markFor(n)}
				for i := range size {
					s.want = append(s.want, fmt.Sprintf(`{"value":"%d.%d"}`, n, i))
					turn.Records = append(turn.Records, streamlog.Record{Due: sdk.Time(n), Value: []byte(s.want[len(s.want)-1] + strings.Repeat(" ", 150<<10))})
				}
				s.turns = append(s.turns, turn)
			}
			s.turns[len(sizes)-1].Until = sdk.MaxTime
			test(s)
		})
	}
}

// markFor knows only the turns that it has been called for, as sdk.Turn.Mark does.
func markFor(n int) func(string) (string, bool) {
	own := fmt.Sprintf("<%d>", n)
	return func(stored string) (string, bool) {
		if strings.Contains(stored, own) {
			return stored, true
		}
		return stored + own, false
	}
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) worker() *writer { return newWriter(s.broker, stagedName, s.schema, retention{}) }

func (s *stage) commit(w *writer, turns ...int) {
	s.t.Helper()
	for _, n := range turns {
		s.must(w.write(s.t.Context(), s.turns[n]))
	}
}

func (s *stage) dial() *streamlog.Conn {
	conn, err := streamlog.Dial(s.t.Context(), s.broker)
	s.must(err)
	s.t.Cleanup(conn.Close)
	return conn
}

// refuseAfter makes the log refuse all but that many more frames, until the returned function is called.
func (s *stage) refuseAfter(frames uint64) (mend func()) {
	js, err := jetstream.New(s.dial().NATS)
	s.must(err)
	log, err := js.Stream(s.t.Context(), "penstock~"+stagedName)
	s.must(err)
	limited := log.CachedInfo().Config
	limited.MaxMsgs, limited.Discard = int64(log.CachedInfo().State.Msgs+frames), jetstream.DiscardNew
	_, err = js.UpdateStream(s.t.Context(), limited)
	s.must(err)
	return func() {
		_, err := js.UpdateStream(s.t.Context(), log.CachedInfo().Config)
		s.must(err)
	}
}

// check wants every record once and in order, and the stream finished.
func (s *stage) check() {
	s.t.Helper()
	cursor := s.dial().Cursor(stagedName, streamlog.Unborn(sdk.MinTime))
	defer cursor.Close()
	var got []string
	for !cursor.CaughtUp {
		frame, err := cursor.Next(s.t.Context(), time.Second)
		s.must(err)
		for i := 0; frame != nil && i < len(frame.Records); i++ {
			got = append(got, strings.TrimSpace(string(frame.Records[i].Value)))
		}
	}
	if !slices.Equal(got, s.want) || !cursor.At.Finished {
		s.t.Errorf("got %v, finished: %t; want %v", got, cursor.At.Finished, s.want)
	}
}

func TestTheTaskMovesBetweenLivingWorkers(t *testing.T) {
	random, sizes := rand.New(rand.NewPCG(1, 2)), make([]int, 40)
	for n := range sizes {
		sizes[n] = random.IntN(3)
	}
	onStreamAndTable(t, sizes, func(s *stage) {
		workers := []*writer{s.worker(), s.worker(), s.worker()}
		for last := range s.turns {
			w := workers[random.IntN(len(workers))]
			for n := max(last-random.IntN(4), 0); n <= last; n++ {
				s.commit(w, n)
			}
		}
		s.check()
	})
}

func TestWorkersThatBothThinkTheyHaveTheTaskDoubleNothing(t *testing.T) {
	onStreamAndTable(t, slices.Repeat([]int{2, 0, 1}, 6), func(s *stage) {
		retry := driver.RetryPolicy{For: time.Minute, FirstPause: 5 * time.Millisecond, MaxPause: 200 * time.Millisecond}
		var workers sync.WaitGroup
		for _, w := range []*writer{s.worker(), s.worker()} {
			workers.Go(func() {
				for _, turn := range s.turns {
					if err := retry.Do(s.t.Context(), "commit", func() error { return w.write(s.t.Context(), turn) }); err != nil {
						s.t.Error(err)
						return
					}
				}
			})
		}
		workers.Wait()
		s.check()
	})
}

func TestTurnsAreRepeatedAfterOneWasCutShort(t *testing.T) {
	onStreamAndTable(t, []int{1, 0, 3}, func(s *stage) {
		first, second := s.worker(), s.worker()
		s.commit(first, 0, 1)
		mend := s.refuseAfter(2)
		if err := second.write(s.t.Context(), s.turns[2]); err == nil {
			s.t.Fatal("the turn has not been cut short")
		}
		mend()
		s.commit(first, 0, 1, 2)
		s.commit(second, 0, 1, 2)
		s.check()
	})
}

func TestAFormerOwnerCannotAppend(t *testing.T) {
	onStreamAndTable(t, []int{1, 1, 0, 1}, func(s *stage) {
		old, successor := s.worker(), s.worker()
		s.commit(old, 0)
		s.commit(successor, 1)
		// These calls stand for a commit that was past its check at the takeover.
		for _, turn := range s.turns[1:3] {
			if err := old.publisher.Write(s.t.Context(), turn); !streamlog.IsConflict(err) {
				s.t.Errorf("the former owner gets %v", err)
			}
		}
		s.commit(old, 1, 2, 3)
		s.check()
	})
}

func TestAnotherJobIsRefusedAfterATakeover(t *testing.T) {
	onStreamAndTable(t, []int{1, 1, 1}, func(s *stage) {
		s.commit(s.worker(), 0)
		owner := s.worker()
		s.commit(owner, 1)
		err := s.worker().write(s.t.Context(), streamlog.Turn{Job: "jo", First: true, Mark: markFor(-1)})
		if err == nil || !strings.Contains(err.Error(), "one publisher at a time") || driver.IsTransient(err) {
			s.t.Errorf("another job gets %v", err)
		}
		s.commit(owner, 2)
		s.check()
	})
}

func TestAJobGoesOnFromAClaimWhoseTokenNamesNoJob(t *testing.T) {
	onStreamAndTable(t, []int{2, 1}, func(s *stage) {
		conn, turn := s.dial(), s.turns[0]
		earlier, err := conn.Claim(s.t.Context(), stagedName, driver.NewRunID(), s.schema.Table, streamlog.Retention{})
		s.must(err)
		turn.Schema = &s.schema
		s.must(earlier.Write(s.t.Context(), turn))
		conn.Close()
		s.commit(s.worker(), 0, 1)
		s.check()
	})
}
