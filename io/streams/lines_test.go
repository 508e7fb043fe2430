package streams_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

func TestLinesKeepTheirTextAndWidenTheSchema(t *testing.T) {
	broker := newBroker(t)
	publishLines(t, broker, "s", "\ufeff"+`{"n": 1}`+"\r", "", `{"n":12345678901234567,"tag":"é"}`)
	publishLines(t, broker, "s", `{"n":6.5,"deep":{"list":[1,2]}}`)
	same(t, tail(t, broker, "s", 3), []string{`{"n":1}`, `{"n":12345678901234567,"tag":"é"}`, `{"n":6.5,"deep":{"list":[1,2]}}`})
	same(t, tail(t, broker, "s", 1, streams.Where("n > 5 AND tag IS NULL AND deep.list[2] = 2")), []string{`{"n":6.5,"deep":{"list":[1,2]}}`})
	type value struct {
		N   float64
		Tag *string
	}
	var got sdktest.Collector[value]
	start(t, func(p *sdk.Pipeline) { got.Collect(streams.Subscribe[value](p, broker, "s")) }).await(t, "three values", func() bool { return len(got.Values()) == 3 })
	same(t, got.Values(), []value{{1, nil}, {12345678901234567, new("é")}, {6.5, nil}})
}

func TestABadLineIsNamedAndThoseBeforeItArePublished(t *testing.T) {
	broker := newBroker(t)
	publishClicks(t, broker, "typed", 1)
	for _, c := range []struct{ stream, line, want string }{
		{"a", `{"n":`, "line 2"},
		{"b", `{"n":"x"}`, `line 2: "n" is a STRING, and has been a BIGINT`},
		{"c", `{"n":1} {"n":2}`, "line 2"},
		{"d", `"` + strings.Repeat("x", 1_000_000) + `"`, "line 2: it is longer than 1000000 bytes"},
		{"e", strings.Repeat("[", 100_000), "line 2"},
		{"typed", `{"user":"a","m":1}`, `line 2: the stream has no column "m"`},
		{"typed", `{"user":"a","n":1.5}`, "line 2"},
	} {
		published, err := streams.PublishLines(t.Context(), broker, c.stream, strings.NewReader(`{"user":"a","n":1}`+"\n"+c.line+"\n"+`{"user":"a","n":1}`))
		wantError(t, err, c.want)
		same(t, published, 1)
	}
}

func TestLinesThatAnOutageHoldsUpStillFindAWindow(t *testing.T) {
	t.Parallel()
	broker := natstest.Start(t)
	url := broker.URL
	var counts sdktest.Collector[sdk.KV[int, int64]]
	var late sdktest.Collector[int]
	// The subscriber's clock is as far ahead as after a long outage.
	job := start(t, func(p *sdk.Pipeline) {
		lateRows := sdk.NewOutput[int]()
		counts.Collect(transforms.CountPerElement(window.Into(streams.Subscribe[int](p, url, "s"), window.Fixed(50*time.Millisecond), window.LateRows(lateRows))))
		late.Collect(lateRows.Collection())
	}, direct.WithClock(ahead{}))
	for n := range 4 {
		publishLines(t, url, "s", strconv.Itoa(n))
		job.await(t, "a window", func() bool { return len(counts.Values())+len(late.Values()) > n })
		broker.Restart(t)
	}
	same(t, len(late.Values()), 0)
}

type ahead struct{}

func (ahead) Now() time.Time { return time.Now().Add(time.Hour) }

func TestLinesLeaveThePublishersWatermarkAlone(t *testing.T) {
	broker := newBroker(t)
	publishClicks(t, broker, "clicks", 1)
	publishLines(t, broker, "clicks", `{"user":"c","n":0}`)
	info, err := streams.Describe(t.Context(), broker, "clicks")
	if must(t, err); info.Watermark > 2000 || !info.Finished || info.Records != 3 {
		t.Errorf("got %+v", info)
	}
}
