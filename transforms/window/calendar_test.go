package window_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

func loadZone(t rapid.TB, name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestCalendarWindowsFollowTheClocks(t *testing.T) {
	for _, c := range []struct {
		name, zone, at, start string
		windows               func(*time.Location) window.Windows
		hours                 float64
	}{
		{"spring", "America/New_York", "2024-03-10T12:00:00-04:00", "2024-03-10T00:00:00-05:00", window.Days, 23},
		{"autumn", "America/New_York", "2024-11-03T23:59:59-05:00", "2024-11-03T00:00:00-04:00", window.Days, 25},
		{"half an hour", "Australia/Lord_Howe", "2024-10-06T12:00:00+11:00", "2024-10-06T00:00:00+10:30", window.Days, 23.5},
		{"no midnight", "America/Sao_Paulo", "2018-11-04T01:00:00-02:00", "2018-11-04T01:00:00-02:00", window.Days, 23},
		{"two midnights", "America/Havana", "2024-11-03T00:30:00-05:00", "2024-11-03T00:00:00-04:00", window.Days, 25},
		{"back across midnight", "America/St_Johns", "2006-10-28T23:30:00-03:30", "2006-10-29T00:00:00-02:30", window.Days, 25},
		{"before a skipped day", "Pacific/Apia", "2011-12-29T23:59:59-10:00", "2011-12-29T00:00:00-10:00", window.Days, 24},
		{"before 1970", "Asia/Tokyo", "1969-12-31T23:59:59+09:00", "1969-12-31T00:00:00+09:00", window.Days, 24},
		{"end of a far leap year", "Europe/Berlin", "2040-12-31T12:00:00+01:00", "2040-12-31T00:00:00+01:00", window.Days, 24},
		{"leap month", "UTC", "2024-02-29T23:59:59Z", "2024-02-01T00:00:00Z", window.Months, 29 * 24},
		{"month of spring", "Europe/Berlin", "2024-03-31T23:00:00+02:00", "2024-03-01T00:00:00+01:00", window.Months, 31*24 - 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			parse := func(text string) sdk.Time {
				at, err := time.Parse(time.RFC3339, text)
				if err != nil {
					t.Fatal(err)
				}
				return sdk.TimeOf(at)
			}
			want := sdk.Window{Start: parse(c.start), End: parse(c.start).Add(time.Duration(c.hours * float64(time.Hour)))}
			sdktest.Run(t, func(p *sdk.Pipeline) {
				in := window.Into(stamped(p, []row{{Time: parse(c.at)}}), c.windows(loadZone(t, c.zone)))
				sdktest.Equal(transforms.Map(sdktest.WithStamps(in), func(e sdktest.Stamped[row]) sdk.Window { return e.Stamp.Window }), want)
			})
		})
	}
}

// The model walks across a change of the clocks by quarter hours, and starts a window at each new date.
func TestCalendarWindowsAgreeWithModel(t *testing.T) {
	const step = 15 * time.Minute
	zones := []string{"America/Sao_Paulo", "America/Havana", "Pacific/Apia", "Australia/Lord_Howe", "Europe/Berlin", "Asia/Beirut"}
	rapid.Check(t, func(t *rapid.T) {
		zone := loadZone(t, rapid.SampledFrom(zones).Draw(t, "zone"))
		around := time.Date(rapid.IntRange(2005, 2018).Draw(t, "year"), time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 1, 0, 0, 0, 0, zone)
		_, change := around.ZoneBounds()
		windows, layout, reach := window.Days(zone), time.DateOnly, 3*24*time.Hour
		if rapid.Bool().Draw(t, "months") {
			windows, layout, reach = window.Months(zone), "2006-01", 40*24*time.Hour
		}
		var starts []sdk.Time
		latest := change.Add(-reach).Format(layout)
		for at := change.Add(-reach); at.Before(change.Add(reach)); at = at.Add(step) {
			if date := at.Format(layout); date > latest {
				starts, latest = append(starts, sdk.TimeOf(at)), date
			}
		}
		var script sdktest.Script[sdk.KV[string, uint64]]
		var want []pane
		for i := 1; i < len(starts); i++ {
			w := sdk.Window{Start: starts[i-1], End: starts[i]}
			one := sdk.KV[string, uint64]{Value: 1}
			script.Add(w.End-1, one).Add(w.Start, one).Watermark(w.End-1).Add(drawTime(t, "time", w.Start, w.End-1), one).Watermark(w.End).Add(w.End-1, one)
			want = append(want, pane{Window: w, Pane: sdk.Pane{Last: true}, Rows: 3})
		}
		var sums sdktest.Collector[sdk.KV[string, uint64]]
		result := proptest.Run(t, func(p *sdk.Pipeline) { sums.Collect(transforms.SumPerKey(window.Into(script.Stream(p), windows))) })
		expect(t, panesOf(sums.Stamped()), want)
		if late := result.Counter(sdk.MetricLateRows); late != int64(len(want)) {
			t.Fatalf("%d rows are too late, want one for each of %d windows", late, len(want))
		}
	})
}
