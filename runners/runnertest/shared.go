package runnertest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/table"
)

func init() {
	cases = append(cases, testCase{
		name:    "streams and tables are published",
		prepare: func(t *testing.T, dir string) { saveFiles(map[string]string{"broker": natstest.Start(t).URL})(t, dir) },
		build: func(p *sdk.Pipeline, dir string) {
			var script sdktest.Script[string]
			words := script.Add(1000, "a").Watermark(2000).Add(2001, "a").Add(500, "late").Stream(p)
			streams.Publish(words, brokerOf(dir), "words")
			streams.PublishTable(table.Aggregate(table.FromStream(words), func(word string) string { return word }, table.Count[string]()), brokerOf(dir), "counts")
		},
		check: func(t *testing.T, dir string, _ *sdk.Result) {
			wantSame(t, []string{`1000 +{"value":"a"}`, `500 +{"value":"late"}`, `2001 +{"value":"a"}`}, published(t, dir, "words", streams.Beginning()))
			wantSame(t, []string{`2999 +{"key":"a","value":2}`, `2999 +{"key":"late","value":1}`}, published(t, dir, "counts", streams.Now()))
		},
	})
}

func brokerOf(dir string) string {
	url, _ := os.ReadFile(filepath.Join(dir, "broker")) // An empty URL is a mistake in the graph.
	return string(url)
}

func published(t *testing.T, dir, name string, from streams.Start) (lines []string) {
	err := streams.Tail(t.Context(), brokerOf(dir), name, func(records []streams.Raw) error {
		for _, r := range records {
			lines = append(lines, fmt.Sprintf("%d %v%s", r.Time, r.Op, r.Value))
		}
		return nil
	}, streams.From(from))
	if err != nil {
		t.Error(err)
	}
	return lines
}
