package monitor_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"

	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/runners/monitor"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

func serveCounts(t testing.TB, options monitor.Options) (job served, words *feed, counts *sdk.Exposed[string, int64]) {
	words = new(feed)
	job = serve(t, options, func(p *sdk.Pipeline) { counts = table.Expose(countWords(words.read(p, "Words"), "Count"), "counts") })
	return job, words, counts
}

func numbered(from, to int) (words []string) {
	for n := from; n < to; n++ {
		words = append(words, fmt.Sprintf("%06d", n))
	}
	return words
}

type page struct {
	At, Next string
	Rows     []sdk.KV[string, int64]
}

func TestTablesAndKeys(t *testing.T) {
	job, words, counts := serveCounts(t, monitor.Options{})
	job.want("tables/counts", 200, `{"at":null,"rows":[]}`)
	reach(t, counts, words.add("b", "a/b \u009b", "b", ""))
	const at = `{"at":"1970-01-01T00:00:00.999Z",`
	job.want("tables", 200, `{"tables":[{"name":"counts","columns":["key","value"],`+at[1:]+`"count":3}]}`)
	job.want("tables/counts", 200, at+`"rows":[{"key":"","value":1},{"key":"a/b \u009b","value":1},{"key":"b","value":2}]}`)
	job.want("tables/counts?key=b", 200, at+`"rows":[{"key":"b","value":2}]}`)
	job.want("tables/counts?key=", 200, at+`"rows":[{"key":"","value":1}]}`)
	job.want("tables/counts?key=c", 200, at+`"rows":[]}`)
	for path, want := range map[string]int{
		"tables/other": 404, "tables/other/events": 404, "tables/counts?limit=0": 400, "tables/counts?limit=1000000": 400, "tables/counts?keys=b": 400,
		"tables/counts?key=%zz": 400, "tables/counts?page=old-1": 410, "snapshot": 400, "snapshot?table=counts&table=other": 404,
		"sample?step=other": 404, "status?charts=0-99": 400,
	} {
		if status, body := job.get(path); status != want || !strings.HasPrefix(body, `{"error":`) {
			t.Errorf("%s gives %d %s, want %d", path, status, body, want)
		}
	}
}

func TestOtherKeysAndRowsThatAreNoJSON(t *testing.T) {
	type place struct{ X, Y int }
	job := serve(t, monitor.Options{}, func(p *sdk.Pipeline) {
		table.Expose(table.FromStream(sdk.Create(p, []sdk.KV[place, float64]{{Key: place{1, 2}, Value: 0.5}, {Key: place{3, 4}, Value: math.NaN()}})), "t")
	})
	<-job.Done()
	job.want(`tables/t?key={"X":1,"Y":2}`, 200, `{"at":"9999-12-31T23:59:59.999Z","rows":[{"key":{"X":1,"Y":2},"value":0.5}]}`)
	job.want("tables/t", 500, `{"error":"the table \"t\": the row of the key {X:3 Y:4}: json: unsupported value: NaN"}`)
	if status, _ := job.get("tables/t?key=1"); status != 400 {
		t.Errorf("a key of another type gives %d", status)
	}
}

func TestAllPagesAreOfOneTick(t *testing.T) {
	job, words, counts := serveCounts(t, monitor.Options{})
	reach(t, counts, words.add(numbered(0, 2500)...))
	var keys []string
	for next := getJSON[page](job, "tables/counts"); ; next = getJSON[page](job, "tables/counts?limit=700&page="+next.Next) {
		for _, row := range next.Rows {
			if keys = append(keys, row.Key); row.Value != 1 || next.At != "1970-01-01T00:00:00.999Z" {
				t.Fatalf("a page has %v at %s", row, next.At)
			}
		}
		if reach(t, counts, words.add(numbered(0, 3000)...)); next.Next == "" {
			break
		}
	}
	if !slices.Equal(keys, numbered(0, 2500)) {
		t.Errorf("the pages have %d rows", len(keys))
	}
}

func (s served) watch(name string) *bufio.Reader {
	response, err := http.Get(s.url + "tables/" + name + "/events")
	must(s, err)
	s.Cleanup(func() { _ = response.Body.Close() })
	return bufio.NewReader(response.Body)
}

func TestEvents(t *testing.T) {
	job, words, counts := serveCounts(t, monitor.Options{})
	reach(t, counts, words.add("a"))
	events := job.watch("counts")
	words.add()
	words.add("a", "b\n\nevent: end")
	words.end()
	text, err := io.ReadAll(events)
	if want := `event: snapshot
data: {"at":"1970-01-01T00:00:00.999Z","rows":[{"key":"a","value":1}]}

event: changes
data: {"at":"1970-01-01T00:00:02.999Z","deleted":[{"key":"a","value":1}],"inserted":[{"key":"a","value":2},{"key":"b\n\nevent: end","value":1}]}

event: end
data: {}

`; string(text) != want || err != nil {
		t.Errorf("got %v and:\n%s", err, text)
	}

	job, _, _ = serveCounts(t, monitor.Options{})
	events = job.watch("counts")
	job.cancel()
	if text, _ := io.ReadAll(events); !strings.HasSuffix(string(text), "the job has ended before the table was final\"}\n\n") {
		t.Errorf("got:\n%s", text)
	}
}

func TestAClientThatDoesNotReadIsCutOffAndHoldsNothingUp(t *testing.T) {
	job, words, counts := serveCounts(t, monitor.Options{})
	events := job.watch("counts")
	const ticks = 60
	for range ticks {
		reach(t, counts, words.add(numbered(0, 10_000)...))
	}
	// On a slow machine the deadline of a write comes first, and breaks the connection.
	text, err := io.ReadAll(events)
	if got := strings.Count(string(text), "event: changes"); got >= ticks || err == nil && !strings.Contains(string(text), "is cut off") {
		t.Errorf("the client has got %d ticks, ending in %q: %v", got, text[max(len(text)-200, 0):], err)
	}
}

func TestWhoIsAnswered(t *testing.T) {
	job, _, _ := serveCounts(t, monitor.Options{Token: secret.Literal("sesame"), Hosts: []string{"Jobs.example:443"}})
	const auth, right = "Authorization", "Bearer sesame"
	for _, c := range []struct {
		want    int
		path    string
		headers []string
	}{
		{401, "", nil}, {401, "metrics", nil}, {401, "tables", []string{auth, "Bearer sesam"}}, {401, "tables?token=sesame", nil}, {401, "healthz/../tables", nil},
		{200, "healthz", nil}, {200, "", []string{auth, right}}, {200, "tables", []string{auth, "Basic OnNlc2FtZQ=="}},
		{200, "tables", []string{auth, right, "Host", "localhost:1"}}, {200, "tables", []string{auth, right, "Host", "jobs.example"}},
		{403, "tables", []string{auth, right, "Host", "other.example"}}, {403, "healthz", []string{"Host", "localhost.example"}},
		{403, "tables", []string{auth, right, "Host", "192.0.2.1"}}, {404, "debug/pprof/heap", []string{auth, right}},
	} {
		if status, body := job.get(c.path, c.headers...); status != c.want {
			t.Errorf("%q with %q gives %d %.100s, want %d", c.path, c.headers, status, body, c.want)
		}
	}
	job, _, _ = serveCounts(t, monitor.Options{Profiles: true})
	if _, body := job.get("debug/pprof/goroutine?debug=1"); !strings.Contains(body, "direct.(*worker)") {
		t.Errorf("the profile is %.200s", body)
	}
	response, err := http.Post(job.url+"tables/counts", "", nil)
	if must(t, errors.Join(err, response.Body.Close())); response.StatusCode != http.StatusMethodNotAllowed {
		t.Errorf("a POST gives %s", response.Status)
	}
}

func TestHealthAndReadiness(t *testing.T) {
	m, err := monitor.New(monitor.Options{})
	must(t, err)
	server := httptest.NewServer(m)
	defer server.Close()
	before := served{TB: t, url: server.URL + "/"}
	before.want("healthz", 200, `{"state":"starting"}`)
	before.want("readyz", 503, `{"state":"starting"}`)
	before.want("tables", 503, `{"error":"the job is starting"}`)

	words := new(feed)
	job := serve(t, monitor.Options{}, func(p *sdk.Pipeline) {
		transforms.TryMap(words.read(p, "Words"), func(string) (int, error) { return 0, errors.New("postgres://app:hunter2@db is gone") })
	})
	eventually(t, "readiness", func() bool { status, _ := job.get("readyz"); return status == 200 })
	words.add("a")
	<-job.Done()
	job.want("healthz", 503, `{"state":"failed"}`)
	job.find("postgres://app:xxxxx@db is gone")
}

func TestPrometheusTakesTheMetrics(t *testing.T) {
	words := new(feed)
	var counts *sdk.Exposed[string, int64]
	job := serve(t, monitor.Options{}, func(p *sdk.Pipeline) {
		counters := []sdk.Counter{sdk.NewCounter(p, "9 words/s"), sdk.NewCounter(p, "9.words.s"), sdk.NewCounter(p, "penstock_busy_seconds")}
		lengths, last := sdk.NewDistribution(p, "length"), sdk.NewGauge(p, "length_max")
		counts = table.Expose(countWords(sdk.ParDo(words.read(p, "Words"), func(ctx *sdk.Context, word string, out *sdk.Emitter[string]) error {
			for i, counter := range counters {
				counter.Add(ctx, int64(i+1))
			}
			lengths.Observe(ctx, int64(len(word)))
			last.Set(ctx, 7)
			out.Emit(word)
			return nil
		}, sdk.Named("A \"step\"\n")), "Count"), "counts")
	}, direct.Checkpoints(t.TempDir(), time.Hour))
	reach(t, counts, words.add("a", "bcd", "a"))
	must(t, job.Checkpoint(t.Context()))
	var body string
	eventually(t, "the size of the state", func() bool {
		_, body = job.get("metrics")
		return strings.Contains(body, `penstock_state_keys{step="Count/Apply"} 2`)
	})
	_, err := new(expfmt.TextParser).TextToMetricFamilies(strings.NewReader(body))
	must(t, err)
	const step = `{step="A \"step\"\n"} `
	for _, line := range []string{
		`penstock_emitted_total{step="Words"} 3`, `penstock_watermark_seconds{step="Words"} 1`, `penstock_table_rows{table="counts"} 2`,
		`penstock_checkpoint_time_us_count{step="checkpoints"} 1`, "_9_words_s_total" + step + "3", "_9_words_s__total" + step + "6",
		"penstock_busy_seconds__total" + step + "9", "length_sum" + step + "5", "length_max" + step + "3", "length_max_" + step + "7",
	} {
		if !strings.Contains(body, "\n"+line+"\n") {
			t.Errorf("want %s in:\n%s", line, body)
		}
	}
}

// find waits for a finding.
func (s served) find(text string) {
	s.Helper()
	type findings struct{ Findings []struct{ Text string } }
	last := ""
	eventually(s, "the finding "+text, func() bool {
		if now := fmt.Sprint(getJSON[findings](s, "status")); now != last {
			last = now
			s.Log(now)
		}
		return strings.Contains(last, text)
	})
}

func TestWhyNothingComesOut(t *testing.T) {
	watched := t.TempDir()
	if err := os.WriteFile(filepath.Join(watched, "a"), []byte("a\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, build := range map[string]func(*sdk.Pipeline, *feed){
		"its split silent has given no event time":                   func(p *sdk.Pipeline, words *feed) { countWords(words.read(p, "Words", "silent"), "Count") },
		"its split main holds the watermark at 1970-01-01T00:00:01Z": func(p *sdk.Pipeline, words *feed) { words.read(p, "Words") },
		"Nothing has passed on none of the 2 rows": func(p *sdk.Pipeline, words *feed) {
			countWords(transforms.Filter(words.read(p, "Words"), func(string) bool { return false }, sdk.Named("Nothing")), "Count")
		},
		"Hourly/Local waits for its watermark to pass 1970-01-01T00:59:59.999Z": func(p *sdk.Pipeline, words *feed) {
			table.ToRetractions(table.AggregateWindows(table.FromStream(words.read(p, "Words")), strings.ToUpper, func(string) time.Time { return time.Unix(0, 0) },
				window.Fixed(time.Hour), table.Count[string](), sdk.Named("Hourly")))
		},
		"waits for a new split, such as a file, so that no row is late; to let the clock": func(p *sdk.Pipeline, _ *feed) {
			window.Into(textio.Read(p, watched, fileio.Watch(time.Millisecond), sdk.EventTime(func(string) time.Time { return time.Unix(0, 0) }, 0)), window.Fixed(time.Hour))
		},
		"Hang has been in one call for": func(p *sdk.Pipeline, words *feed) {
			sdk.ParDo(words.read(p, "Words"), func(ctx *sdk.Context, _ string, _ *sdk.Emitter[int]) error { <-ctx.Done(); return nil }, sdk.Named("Hang"))
		},
		"ago: step Sink/Commit": func(p *sdk.Pipeline, words *feed) {
			sdk.WriteOrdered(words.read(p, "Words"), sdk.OrderedSink[string]{Commit: func(context.Context, sdk.Turn, []string) error {
				return sdk.Transient(errors.New("refused"))
			}}, sdk.Named("Sink"))
		},
		"Parse has sent 2 records to dead letters": func(p *sdk.Pipeline, words *feed) {
			dead := sdk.NewDeadLetters(p)
			transforms.TryMap(words.read(p, "Words"), func(string) (int, error) { return 0, errors.New("bad") }, dead, sdk.Named("Parse"))
			transforms.Map(dead.Collection(), func(sdk.DeadLetter) int { return 0 })
		},
	} {
		// All the jobs run at once, and are looked at in turn.
		words := new(feed)
		words.add("a", "b")
		defer serve(t, monitor.Options{}, func(p *sdk.Pipeline) { build(p, words) }).find(want)
	}
}

func TestTheSlowStepIsNamedAndSampled(t *testing.T) {
	words := new(feed)
	for range 100_000 {
		words.add("a")
	}
	job := serve(t, monitor.Options{}, func(p *sdk.Pipeline) {
		quick := transforms.Map(words.read(p, "Words"), strings.ToUpper, sdk.Named("Quick"))
		transforms.Map(quick, func(word string) string { time.Sleep(5 * time.Millisecond); return word }, sdk.Named("Slow"))
	})
	job.find("Slow is the slowest step")
	if samples := getJSON[[]struct{ Text, Time string }](job, "sample?step=Quick"); len(samples) == 0 || samples[0].Text != "A" || !strings.HasPrefix(samples[0].Time, "1970") {
		t.Errorf("the samples are %v", samples)
	}
}
