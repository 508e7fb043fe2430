package cmdline

import (
	"fmt"
	"time"

	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/internal/cli/setaside"
	"github.com/penstock-go/penstock/sdk"
)

// printMetrics always shows the counters of rows that were set aside, so that none go unseen.
func (c *command) printMetrics(result *sdk.Result, all bool) {
	for _, m := range result.Metrics {
		if setAside := setaside.Meaning(m); all {
			_, _ = fmt.Fprintln(c.stderr, plaintext.Lines(formatMetric(m)))
		} else if setAside != "" {
			_, _ = fmt.Fprintf(c.stderr, "%s: step %s: %s: %d\n", c.name, plaintext.Lines(m.Step), setAside, m.Value)
		}
	}
}

// warnEvery is how often those counters are looked at while a job runs.
const warnEvery = 10 * time.Second
