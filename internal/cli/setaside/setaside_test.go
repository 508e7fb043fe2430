package setaside

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/sdk"
)

func TestARunningJobWarnsOfLateRowsAsTheyGrowTenfold(t *testing.T) {
	var logged, added strings.Builder
	var totals, increments Warner
	last := int64(0)
	metrics := func(late int64) []sdk.Metric {
		return []sdk.Metric{{Step: "Window", Name: sdk.MetricLateRows, Value: late}, {Step: "Window", Name: sdk.MetricEmitted, Value: 7}}
	}
	for _, n := range []int64{0, 2, 2, 19, 20, 199, 5000} {
		totals.Set(slog.New(slog.NewTextHandler(&logged, nil)), metrics(n))
		increments.Add(slog.New(slog.NewTextHandler(&added, nil)), metrics(n-last))
		last = n
	}
	for _, text := range []string{logged.String(), added.String()} {
		if got := regexp.MustCompile(`count=\d+`).FindAllString(text, -1); !slices.Equal(got, []string{"count=2", "count=20", "count=5000"}) {
			t.Errorf("it logs %s", text)
		}
	}
}
