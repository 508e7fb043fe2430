package monitor_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/servers/browsertest"
	"github.com/penstock-go/penstock/runners/monitor"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/table"
)

func TestThePageInABrowser(t *testing.T) {
	const markup = `<script>document.body.remove()</script><img src="x">`
	browser, words := browsertest.Start(t), new(feed)
	job := serve(t, monitor.Options{Name: markup}, func(p *sdk.Pipeline) {
		table.Expose(countWords(words.read(p, "<i>Words"), "Count"), "counts")
	})
	see := func(selector string, want ...string) {
		t.Helper()
		var last []string
		eventually(t, strings.Join(want, ", "), func() bool {
			if now := browser.Texts(selector); !slices.Equal(now, last) {
				last = now
				t.Logf("%s: %q", selector, now)
			}
			return slices.Equal(last, want)
		})
	}
	words.add("a")
	browser.Open(job.url)
	see("#graph .step bdi", "<i>Words", "FromStream", "Count", "Expose counts")
	see("#graph .edges path", "", "", "")
	see("#splits td:first-child", "main")
	see("#rows td", "a", "1")
	words.add("a", markup)
	see("#rows td", markup, "1", "a", "2")
	see("h1", markup)

	browser.Click("#detail-actions [data-sample]")
	eventually(t, "a sample", func() bool {
		words.add(markup)
		return slices.Contains(browser.Texts("#samples td"), markup)
	})
	browser.Click(`#graph [data-step="2"]`)
	see("#detail-name", "Count")
	browser.Click("#detail-actions [data-open]")
	eventually(t, "the steps of Count", func() bool { return slices.Contains(browser.Texts("#graph .step bdi"), "Count / Apply") })
	if errors, images := browser.Errors(), browser.Texts("img"); len(errors) > 0 || len(images) != 1 {
		t.Errorf("the page has %d images, and the errors %v", len(images), errors)
	}
}
