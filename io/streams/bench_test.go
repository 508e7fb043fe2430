package streams_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// relay sends records through a stream. The broker is in this process too.
func relay(b *testing.B, broker, name string, records int, checkpoints bool) time.Duration {
	options := func(opts ...direct.Option) []direct.Option {
		if checkpoints {
			return append(opts, direct.Checkpoints(b.TempDir(), time.Second))
		}
		return opts
	}
	began, feed := time.Now(), newFeed()
	feed.allow(records)
	feed.ended.Store(true)
	subscriber := start(b, func(p *sdk.Pipeline) {
		count := sdk.NewCounter(p, "records")
		sdk.ParDo(streams.Subscribe[click](p, broker, name), func(ctx *sdk.Context, _ click, _ *sdk.Emitter[int]) error {
			count.Add(ctx, 1)
			return nil
		})
	}, options()...)
	must(b, run(b, func(p *sdk.Pipeline) {
		streams.Publish(transforms.Map(feed.read(p), func(n int) click { return click{"someone", n} }), broker, name)
	}, options(direct.BatchInterval(10*time.Second))...))
	result, err := subscriber.Wait()
	if must(b, err); result.Counter("records") != int64(records) {
		b.Fatalf("%d records of %d have come", result.Counter("records"), records)
	}
	return time.Since(began)
}

// bare sends a message for each record through the same server, and stores none.
func bare(b *testing.B, broker string, records int) time.Duration {
	began := time.Now()
	conn, err := nats.Connect(broker)
	must(b, err)
	defer conn.Close()
	subscription, err := conn.SubscribeSync("bare")
	must(b, err)
	const window = 10_000
	for sent := 0; sent < records; sent += window {
		for n := range window {
			if err := conn.Publish("bare", append(strconv.AppendInt([]byte(`{"user":"someone","n":`), int64(sent+n), 10), '}')); err != nil {
				b.Fatal(err)
			}
		}
		for range window {
			if _, err := subscription.NextMsg(time.Minute); err != nil {
				b.Fatal(err)
			}
		}
	}
	return time.Since(began)
}

func BenchmarkPublisherToSubscriber(b *testing.B) {
	const records = 3_000_000
	broker, runs := natstest.Start(b).URL, 0
	var ours, unsaved, theirs, first time.Duration
	for ; b.Loop(); runs++ {
		name := fmt.Sprint("clicks", runs)
		ours, theirs = ours+relay(b, broker, name, records, true), theirs+bare(b, broker, records)
		unsaved += relay(b, broker, name+"_unsaved", records, false)

		ctx, arrived := context.WithCancel(b.Context())
		began := time.Now()
		go func() {
			_, _ = direct.Run(ctx, func(p *sdk.Pipeline) {
				transforms.Map(streams.Subscribe[click](p, broker, name), func(click) int { arrived(); return 0 })
			})
		}()
		<-ctx.Done()
		first += time.Since(began)
	}
	b.ReportMetric(float64(runs*records)/ours.Seconds(), "records/s")
	b.ReportMetric(float64(runs*records)/unsaved.Seconds(), "records/s-without-checkpoints")
	b.ReportMetric(theirs.Seconds()/ours.Seconds(), "x-bare-NATS")
	b.ReportMetric(first.Seconds()*1000/float64(runs), "first-ms")
}
