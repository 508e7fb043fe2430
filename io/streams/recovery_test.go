package streams_test

import (
	"context"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/table"
)

// feed gives the numbers below the one that it is allowed, each in its own millisecond.
type feed struct {
	allowed *atomic.Int64
	ended   *atomic.Bool
	next    int
}

func newFeed() feed { return feed{allowed: new(atomic.Int64), ended: new(atomic.Bool)} }

func (f feed) allow(n int) { f.allowed.Store(int64(n)) }

func (f feed) read(p *sdk.Pipeline) sdk.PCollection[int] {
	return sdk.Read(p, sdk.Source[int, int, int]{
		Unbounded: true, Timed: true,
		Splits: func(context.Context) ([]int, error) { return []int{0}, nil },
		Open: func(_ context.Context, _, from int) (sdk.Reader[int, int], error) {
			return &feed{f.allowed, f.ended, from}, nil
		},
	})
}

func (f *feed) Read(ctx context.Context, fetch *sdk.Fetch[int]) error {
	for ended := f.ended.Load(); f.next == int(f.allowed.Load()); ended = f.ended.Load() {
		if ended {
			return io.EOF
		}
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for ; f.next < int(f.allowed.Load()) && !fetch.Full(); f.next++ {
		fetch.AddAt(f.next, sdk.Time(f.next))
		fetch.Advance(sdk.Time(f.next + 1))
	}
	return nil
}

func (f *feed) Position() int { return f.next }
func (f *feed) Close() error  { return nil }

func TestExactlyOnceWhileBothSidesAndTheBrokerComeAndGo(t *testing.T) {
	t.Parallel()
	broker, feed, random := natstest.Start(t), newFeed(), rand.New(rand.NewPCG(1, 1))
	url := broker.URL
	builds := []func(*sdk.Pipeline){
		func(p *sdk.Pipeline) { streams.Publish(feed.read(p), url, "first") },
		func(p *sdk.Pipeline) { streams.Publish(streams.Subscribe[int](p, url, "first"), url, "second") },
	}
	dirs, jobs := []string{t.TempDir(), t.TempDir()}, make([]background, 2)
	begin := func(i int) {
		jobs[i] = start(t, builds[i], direct.Checkpoints(dirs[i], 20*time.Millisecond), direct.BatchInterval(10*time.Millisecond), direct.Parallelism(1+random.IntN(3)))
	}
	begin(0)
	begin(1)
	const rounds, each = 15, 5000
	for round := range rounds {
		feed.allow((round + 1) * each)
		victim := round % 3
		jobs[victim%2].await(t, "records of this round", func() bool {
			info, _ := streams.Describe(t.Context(), url, []string{"first", "second", "first"}[victim])
			return info.Records > int64(round*each-each*random.IntN(2))
		})
		if victim == 2 {
			broker.Restart(t)
		} else {
			jobs[victim].kill(t)
			begin(victim)
		}
	}
	feed.ended.Store(true)
	for _, job := range jobs {
		_, err := job.Wait()
		must(t, err)
	}
	got := tail(t, url, "second", rounds*each+1)
	for i, value := range got {
		if value != `{"value":`+strconv.Itoa(i)+"}" {
			t.Fatalf("record %d is %s", i, value)
		}
	}
	same(t, len(got), rounds*each)
}

func TestAStuckSubscriberDoesNotHoldThePublisher(t *testing.T) {
	broker, feed, stuck := newBroker(t), newFeed(), make(chan struct{})
	defer close(stuck)
	subscriber := start(t, func(p *sdk.Pipeline) {
		sdk.ParDo(streams.Subscribe[int](p, broker, "numbers"), func(*sdk.Context, int, *sdk.Emitter[int]) error {
			<-stuck
			return nil
		})
	})
	publisher := start(t, func(p *sdk.Pipeline) { streams.Publish(feed.read(p), broker, "numbers") })
	feed.allow(1000)
	subscriber.awaitSubscription(t, broker, "numbers")
	const total = 2_000_000
	feed.allow(total)
	// The broker forgets a subscriber that asks for nothing for half a minute, which may be before all is published.
	publisher.await(t, "the subscriber is behind", func() bool {
		info, _ := streams.Describe(t.Context(), broker, "numbers")
		return len(info.Subscribers) == 1 && info.Subscribers[0].Unread > 0
	})
	publisher.await(t, "all is published, and the subscriber has not caught up", func() bool {
		info, _ := streams.Describe(t.Context(), broker, "numbers")
		return info.Records == total && (len(info.Subscribers) == 0 || info.Subscribers[0].Unread > 0)
	})
}

type balance = sdk.KV[int, int64]

// The number n moves n from one of ten accounts to another.
func booked(numbers sdk.PCollection[int], account func(int) int) table.Table[balance] {
	return table.Aggregate(table.FromStream(numbers), account, table.Sum(func(n int) int64 { return int64(n) }))
}

func TestTheBankTotalStaysZeroOverTwoPipelines(t *testing.T) {
	broker, feed := newBroker(t), newFeed()
	tick := direct.BatchInterval(50 * time.Millisecond)
	publisher := start(t, func(p *sdk.Pipeline) {
		transfers := feed.read(p)
		streams.PublishTable(booked(transfers, func(n int) int { return n % 10 }), broker, "credits")
		streams.PublishTable(booked(transfers, func(n int) int { return n * n % 7 }), broker, "debits")
	}, tick)
	type books = table.Pair[int64, int64]
	audit := func(seen *sdktest.Collector[table.Change[books]], from streams.Start) background {
		return start(t, func(p *sdk.Pipeline) {
			side := func(name string, sign int64) table.Table[int64] {
				return table.Map(streams.SubscribeTable[balance](p, broker, name, streams.From(from)), func(b balance) int64 { return sign * b.Value })
			}
			sums := table.And(table.Sum(func(n int64) int64 { return n }), table.Sum(func(n int64) int64 { return max(n, 0) }))
			seen.Collect(table.ToRetractions(table.Total(table.UnionAll(side("credits", 1), side("debits", -1)), sums)))
		}, tick)
	}
	const rounds, each = 8, 1000
	seen, audits := make([]sdktest.Collector[table.Change[books]], rounds), []background(nil)
	for round := range rounds {
		feed.allow((round + 1) * each)
		audits = append(audits, audit(&seen[round], []streams.Start{streams.Now(), streams.Beginning()}[round%2]))
		publisher.await(t, "credits of this round", func() bool {
			info, _ := streams.Describe(t.Context(), broker, "credits")
			return info.Watermark > sdk.Time(round*each)
		})
	}
	feed.ended.Store(true)
	for round, job := range audits {
		_, err := job.Wait()
		must(t, err)
		changes := seen[round].Values()
		if at := slices.IndexFunc(changes, func(c table.Change[books]) bool { return c.Row.First != 0 }); at >= 0 {
			t.Errorf("audit %d has seen %+v", round, changes[at])
		}
		same(t, changes[len(changes)-1].Row.Second, rounds*each*(rounds*each-1)/2)
	}
	if early, late := len(seen[1].Values()), len(seen[rounds-2].Values()); early < rounds*each/50 || late > early/2 {
		t.Errorf("an audit from the beginning has seen %d changes, and a late one %d", early, late)
	}
	_, err := read[balance](t, broker, "credits")
	wantError(t, err, "read it with SubscribeTable")
}
