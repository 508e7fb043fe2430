package sql_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

// clockChanges has a date that is shortly before a change of each zone's clocks.
var clockChanges = []string{
	"America/New_York 2024-03-01", "America/New_York 2024-11-01", "Europe/Berlin 2024-03-01", "Europe/Berlin 2041-10-01",
	"America/Mexico_City 2022-04-01", "America/Mexico_City 2022-10-01", "Australia/Lord_Howe 2024-04-01", "Australia/Lord_Howe 2024-10-01",
	"Pacific/Apia 2011-12-01", "Asia/Almaty 2024-02-01", "America/Caracas 2007-12-01", "America/Sao_Paulo 2018-02-01",
	"Europe/Lisbon 1993-09-01", "Asia/Kathmandu 1985-12-01", "America/Nuuk 2023-03-01",
}

// wallClock is a zone around one change of its clocks. All its times are whole minutes since 1970.
type wallClock struct {
	zone   *time.Location
	change int64
}

func (c wallClock) reading(at int64) int64 {
	_, offset := time.Unix(at*60, 0).In(c.zone).Zone()
	return at + int64(offset)/60
}

// passed returns the instant from which the clocks never show less than a reading.
func (c wallClock) passed(reading int64) int64 {
	at := reading + 15*60
	for c.reading(at-1) >= reading {
		at--
	}
	return at
}

type minuteWindows struct {
	kind               string
	step, size, offset int64
}

func (w minuteWindows) over(input, column string) string {
	lengths := map[string][]int64{"TUMBLE": {w.size, w.offset}, "SESSION": {w.size}}[w.kind]
	if lengths == nil {
		lengths = []int64{w.step, w.size, w.offset}
	}
	text := fmt.Sprintf("%s(TABLE %s, DESCRIPTOR(%s)", w.kind, input, column)
	for _, n := range lengths {
		text += fmt.Sprintf(", INTERVAL '%d' MINUTE(4)", n)
	}
	return text + ")"
}

// minuteSpan is a window: its bounds are readings, and over is the instant at which no more rows can join it.
type minuteSpan struct{ start, end, over int64 }

// count returns the number of rows in each window.
func (w minuteWindows) count(c wallClock, instants []int64) map[minuteSpan]int64 {
	counts := map[minuteSpan]int64{}
	if w.kind == "SESSION" {
		return w.sessions(c, instants)
	}
	for _, at := range instants {
		now := c.reading(at)
		for end := now - (now-w.offset)%w.step + w.step; end <= now+w.size; end += w.step {
			start := end - w.size
			if w.kind == "CUMULATE" {
				start = now - (now-w.offset)%w.size
			}
			if end <= start+w.size {
				counts[minuteSpan{start, end, c.passed(end)}]++
			}
		}
	}
	return counts
}

// sessions takes a row in the hour that repeats as being in the second of the two.
func (w minuteWindows) sessions(c wallClock, instants []int64) map[minuteSpan]int64 {
	var later []int64
	for _, at := range instants {
		later = append(later, c.passed(c.reading(at)+1)-1)
	}
	slices.Sort(later)
	counts := map[minuteSpan]int64{}
	var open minuteSpan
	for _, at := range later {
		n := counts[open]
		if at <= open.over {
			delete(counts, open)
		} else {
			n, open.start = 0, c.reading(at)
		}
		open.over = max(at+w.size, c.passed(c.reading(at)+w.size+1)-1)
		open.end = c.reading(open.over)
		counts[open] = n + 1
	}
	return counts
}

// countsByWindow are ways to count the rows of the view w, which has windows. The view counts is the first of them.
var countsByWindow = []string{
	"SELECT * FROM counts",
	"SELECT * FROM counts QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY n) = 1",
	"SELECT a.* FROM counts a JOIN counts b ON a.window_start = b.window_start AND a.window_end = b.window_end",
	"SELECT window_start, window_end, window_time, COUNT(*) AS n FROM (SELECT * FROM w " +
		"QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY units) <= 99) GROUP BY window_start, window_end, window_time",
	"SELECT a.window_start, a.window_end, a.window_time, COUNT(b.units) AS n FROM w a LEFT JOIN w b ON a.window_start = b.window_start " +
		"AND a.window_end = b.window_end AND a.units = b.units GROUP BY a.window_start, a.window_end, a.window_time",
}

func TestWindowsFollowTheClocksOfTheirZone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, date, _ := strings.Cut(rapid.SampledFrom(clockChanges).Draw(t, "change"), " ")
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		before, _ := time.ParseInLocation(time.DateOnly, date, zone)
		_, change := before.ZoneBounds()
		c := wallClock{zone, change.Unix() / 60}
		w := minuteWindows{kind: rapid.SampledFrom([]string{"TUMBLE", "HOP", "CUMULATE", "SESSION"}).Draw(t, "kind")}
		w.step, w.offset = rapid.SampledFrom([]int64{10, 30, 45, 60, 1440}).Draw(t, "step"), rapid.SampledFrom([]int64{0, 20}).Draw(t, "offset")
		if w.size = w.step; w.kind == "HOP" || w.kind == "CUMULATE" {
			w.size *= rapid.Int64Range(1, 3).Draw(t, "steps")
		}
		var instants []int64
		for _, tens := range rapid.SliceOfN(rapid.OneOf(rapid.Int64Range(-9, 9), rapid.Int64Range(-300, 300)), 1, 12).Draw(t, "times") {
			instants = append(instants, c.change+10*tens)
		}
		slices.Sort(instants)
		counts, form := w.count(c, instants), rapid.IntRange(0, len(countsByWindow)-1).Draw(t, "form")
		script := fmt.Sprintf("SET 'table.local-time-zone' = '%s'; CREATE VIEW w AS SELECT * FROM %s; CREATE VIEW counts AS SELECT window_start, window_end, "+
			"window_time, COUNT(*) AS n FROM w GROUP BY window_start, window_end, window_time; CREATE VIEW v AS %s;", name, w.over("sales", "sold"), countsByWindow[form])
		from := "v"
		// Where summer time moves no bound, an aggregate and what follows it wait for nothing.
		wait := time.Hour
		if form < 3 && (w.kind == "SESSION" || 30%w.size == 0 || w.kind == "HOP" && 30%w.step == 0) {
			wait = 0
		}
		if size := rapid.SampledFrom([]int64{0, 30, 1440}).Draw(t, "cascade"); size > 0 {
			outer, lasts := minuteWindows{"TUMBLE", size, size, 0}, []int64(nil)
			for span, n := range counts {
				lasts = append(lasts, slices.Repeat([]int64{span.over - 1}, int(n))...)
			}
			counts, wait = outer.count(c, lasts), wait+time.Duration(size/1440)*time.Hour
			if strings.Contains(countsByWindow[form], "JOIN") {
				wait += 6 * time.Hour // The window_time of a join is delayed by the zone's distance west of UTC.
			}
			script += "CREATE VIEW timed AS SELECT window_time AS ts, n FROM v;"
			from = "(SELECT window_start, window_end, SUM(n) AS n FROM " + outer.over("timed", "ts") + " GROUP BY window_start, window_end)"
		}
		script += "SELECT CONCAT_WS(' ', DATE_FORMAT(window_start, 'yyyy-MM-dd HH:mm'), DATE_FORMAT(window_end, 'yyyy-MM-dd HH:mm'), CAST(n AS STRING)) FROM " + from
		checkWindows(t, script, instants, counts, wait)
	})
}

func checkWindows(t *rapid.T, script string, instants []int64, counts map[minuteSpan]int64, most time.Duration) {
	var sales []sale
	for i, at := range instants {
		sales = append(sales, saleAt(at*60, "", int64(i)))
	}
	text := func(reading int64) string { return time.Unix(reading*60, 0).UTC().Format("2006-01-02 15:04") }
	want := map[string]sdk.Time{}
	for span, n := range counts {
		want[fmt.Sprint(text(span.start), " ", text(span.end), " ", n)] = sdk.Time(span.over * 60_000)
	}
	var streamed sdktest.Collector[sdktest.Stamped[string]]
	proptest.Run(t, func(p *sdk.Pipeline) {
		results := table.ToAppend(sql.Query[string](p, withSales(p, sales...), script))
		sdktest.Equal(results, slices.Collect(maps.Keys(want))...)
		streamed.Collect(sdktest.WithStamps(results))
		batch := sql.NewSession()
		sql.RegisterStream(batch, "sales", sdk.Create(p, sales), sql.TimeColumn("sold"))
		sdktest.Equal(table.ToAppend(sql.Query[string](p, batch, "SET 'execution.runtime-mode' = 'batch';"+script)), slices.Collect(maps.Keys(want))...)
	})
	for _, result := range streamed.Values() {
		if wait := result.Stamp.Due.Sub(want[result.Value]); wait < -time.Second || wait > most+time.Second {
			t.Fatalf("%s comes %v after its window is over", result.Value, wait)
		}
	}
}
