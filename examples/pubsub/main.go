// Pubsub counts the views of each page in fixed windows, from one Pub/Sub topic to another.
//
//	pubsub --project shop --subscription views --topic view-counts --checkpoint_dir state [--window 1m]
//
// It reads messages such as {"page":"/home"}, and windows them by the time at which they were published. For each page
// and window it publishes {"page":"/home","start":"…","end":"…","views":3}. A count may be published again after a crash,
// with the same attribute "id", so a reader with pubsubio.IDAttribute("id") sees it once.
// Messages that are no view are printed on standard output. With PUBSUB_EMULATOR_HOST set it uses the emulator there.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/io/jsonio"
	"github.com/penstock-go/penstock/io/pubsubio"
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
	project := flag.String("project", "", "the Google Cloud project")
	subscription := flag.String("subscription", "", "a subscription to the topic of views")
	topic := flag.String("topic", "", "the topic for the counts")
	length := flag.Duration("window", time.Minute, "length of a window")
	settle := flag.Duration("settle", 10*time.Second, "how long to wait for views that come out of order")
	runners.Main(func(p *sdk.Pipeline) {
		if *project == "" || *subscription == "" || *topic == "" {
			p.Errorf("--project, --subscription and --topic are needed")
			return
		}
		dead := sdk.NewDeadLetters(p)
		from := pubsubio.Subscription{Project: *project, Name: *subscription}
		pages := pubsubio.Read(p, from, decodePage, pubsubio.Settle(*settle), dead, sdk.Named("Views"))
		counts := transforms.CountPerElement(window.Into(pages, window.Fixed(*length)), sdk.Named("Count"))
		pubsubio.WriteFunc(sdk.ParDo(counts, withWindow), pubsubio.Topic{Project: *project, Name: *topic}, encodeCount)
		jsonio.Write(dead.Collection(), "-")
	})
}

func decodePage(data []byte) (string, error) {
	v, err := jsonio.Decode[view](data)
	if err == nil && v.Page == "" {
		err = errors.New(`the message has no "page"`)
	}
	return v.Page, err
}

func withWindow(ctx *sdk.Context, count sdk.KV[string, int64], out *sdk.Emitter[pageCount]) error {
	out.Emit(pageCount{count.Key, ctx.Window().Start.UTC(), ctx.Window().End.UTC(), count.Value})
	return nil
}

func encodeCount(c pageCount) (pubsubio.Message, error) {
	data, err := jsonio.Encode(c)
	// A page may be longer than an attribute can be.
	id := fmt.Sprintf("%d-%x", c.Start.UnixMilli(), sha256.Sum256([]byte(c.Page)))
	return pubsubio.Message{Data: data, Attributes: map[string]string{"id": id}}, err
}
