// Kafka counts the views of each page in fixed windows, from one Kafka topic to another, exactly once.
//
//	kafka --brokers localhost:9092 --input views --output view-counts --checkpoint_dir state [--window 1m] [--idle_after 1m]
//
// It reads records such as {"page":"/home"}, and windows them by their timestamps. For each page and window it
// writes {"page":"/home","start":"…","end":"…","views":3}, with the page for a key. Records that are no view
// are printed on standard output. A window is written once a later view has come or, with --idle_after, once the clock has passed it.
package main

import (
	"errors"
	"flag"
	"time"

	"github.com/penstock-go/penstock/io/jsonio"
	"github.com/penstock-go/penstock/io/kafkaio"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

type view struct {
	Page string `json:"page"`
}

type pageCount struct {
	Page  string    `json:"page"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Views int64     `json:"views"`
}

func main() {
	brokers := flag.String("brokers", "", "host:port of one or more brokers, with commas between them")
	input := flag.String("input", "", "the topic of views")
	output := flag.String("output", "", "the topic for the counts")
	length := flag.Duration("window", time.Minute, "length of a window")
	disorder := flag.Duration("disorder", 5*time.Second, "how far a partition's views may be out of order")
	idleAfter := flag.Duration("idle_after", 0, "let the clock close windows after this long without a view, though later views may then be late (default: wait)")
	runners.Main(func(p *sdk.Pipeline) {
		if *brokers == "" || *input == "" || *output == "" {
			p.Errorf("--brokers, --input and --output are needed")
			return
		}
		from, to := kafkaio.Topic{Brokers: *brokers, Name: *input}, kafkaio.Topic{Brokers: *brokers, Name: *output}
		dead := sdk.NewDeadLetters(p)
		opts := []sdk.Option{kafkaio.RecordTime(*disorder), dead, sdk.Named("Views")}
		if *idleAfter > 0 {
			opts = append(opts, sdk.IdleAfter(*idleAfter))
		}
		pages := kafkaio.Read(p, from, decodePage, opts...)
		counts := transforms.CountPerElement(window.Into(pages, window.Fixed(*length)), sdk.Named("Count"))
		kafkaio.WriteMessages(sdk.ParDo(counts, toMessage), to, kafkaio.ExactlyOnce(*output+"-writer"), sdk.Named("Counts"))
		jsonio.Write(dead.Collection(), "-")
	})
}

func decodePage(data []byte) (string, error) {
	v, err := jsonio.Decode[view](data)
	if err == nil && v.Page == "" {
		err = errors.New(`the record has no "page"`)
	}
	return v.Page, err
}

func toMessage(ctx *sdk.Context, count sdk.KV[string, int64], out *sdk.Emitter[kafkaio.Message]) error {
	value, err := jsonio.Encode(pageCount{count.Key, ctx.Window().Start.UTC(), ctx.Window().End.UTC(), count.Value})
	if err == nil {
		out.Emit(kafkaio.Message{Key: []byte(count.Key), Value: value})
	}
	return err
}
