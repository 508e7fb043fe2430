package debezium_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

// history is a table of Postgres, and the events of its changes with the key of each.
type history struct {
	rows   map[int64]everything
	events []string
	keys   []int64
}

// drawHistory makes random changes. With full, events have whole rows, as under REPLICA IDENTITY FULL.
func drawHistory(random *rand.Rand, full, moves bool) *history {
	h := &history{rows: map[int64]everything{}}
	for lsn := 1; lsn <= 60; lsn++ {
		add := func(op string, key int64, before, after string) {
			h.events = append(h.events, fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"lsn":%d,"ts_ms":%d}}`, op, before, after, lsn, 300*lsn))
			h.keys = append(h.keys, key)
		}
		key, other := random.Int64N(5), random.Int64N(5)
		old, exists := h.rows[key]
		text := func(r everything, kept everything) string {
			large := func(now, was string) string {
				if now == was && !full {
					return "__debezium_unavailable_value"
				}
				return now
			}
			return fmt.Sprintf(`{"id":%d,"body":%q,"doc":%q}`, r.ID, large(r.Body, kept.Body), large(r.Doc, kept.Doc))
		}
		next, before := old, text(old, everything{})
		if next.ID = key; !exists || random.IntN(3) == 0 {
			next.Body = fmt.Sprint("b", lsn)
		}
		if !exists || random.IntN(3) == 0 {
			next.Doc = fmt.Sprint("d", lsn)
		}
		_, taken := h.rows[other]
		switch n := random.IntN(20); {
		case n == 0:
			clear(h.rows)
			add("t", -1, "null", "null")
		case !exists:
			h.rows[key] = next
			add("c", key, "null", text(next, old))
		case n < 4:
			delete(h.rows, key)
			add("d", key, before, "null")
		case n < 10 && !taken && moves:
			delete(h.rows, key)
			next.ID = other
			h.rows[other] = next
			add("d", key, before, "null")
			add("c", other, "null", text(next, old))
		default:
			if h.rows[key] = next; !full {
				before = "null"
			}
			add("u", key, before, text(next, old))
		}
	}
	return h
}

// restarted returns the events with some stretches repeated, and the key of each.
func (h *history) restarted(random *rand.Rand) (events []string, keys []int64) {
	for i := 0; i < len(h.events); i++ {
		if events, keys = append(events, h.events[i]), append(keys, h.keys[i]); random.IntN(25) == 0 {
			i -= random.IntN(min(i, 15) + 1)
		}
	}
	// A repeat need not go on to the end.
	n := random.IntN(len(h.events))
	return append(events, h.events[:n]...), append(keys, h.keys[:n]...)
}

// partitioned keeps the order of each key's events, and no other.
func partitioned(random *rand.Rand, events []string, keys []int64) (merged []string) {
	queues := make([][]string, 6)
	for i, event := range events {
		queues[keys[i]+1] = append(queues[keys[i]+1], event)
	}
	for len(merged) < len(events) {
		q := &queues[random.IntN(len(queues))]
		n := min(random.IntN(8), len(*q))
		merged, *q = append(merged, (*q)[:n]...), (*q)[n:]
	}
	return merged
}

func (h *history) want() (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(h.rows)) {
		lines = append(lines, lineOf(h.rows[key]))
	}
	return lines
}

func lineOf(r everything) string { return fmt.Sprint(r.ID, "|", r.Body, "|", r.Doc) }

func TestHistories(t *testing.T) {
	for seed := range uint64(140) {
		random := rand.New(rand.NewPCG(seed, 0))
		shuffled := seed%3 == 0
		h := drawHistory(random, false, !shuffled)
		events, keys := h.restarted(random)
		if shuffled {
			random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		} else if seed%3 == 1 {
			events = partitioned(random, events, keys)
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			got, err := query(t, declare("t", keyed+"body STRING, doc STRING", "debezium-json", write(t, events...))+"SELECT * FROM t")
			if want := strings.Join(h.want(), "\n"); got != want || err != nil {
				t.Errorf("SQL gives %q and %v, want %q", got, err, want)
			}
			var script sdktest.Script[table.Debezium[everything]]
			for i, text := range events {
				var event table.Debezium[everything]
				if err := json.Unmarshal([]byte(text), &event); err != nil {
					t.Fatal(err)
				}
				script.Watermark(sdk.Time(200*i)).Add(sdk.Time(200*i), event)
			}
			sdktest.Run(t, func(p *sdk.Pipeline) {
				rows := table.FromDebezium(script.Stream(p), func(r everything) int { return int(r.ID) })
				sdktest.Equal(transforms.Map(table.ToFinal(table.Values(rows)), lineOf), h.want()...)
			})
		})
	}
}

func TestChangesOfKeyInAnyOrderWithinATick(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		h := drawHistory(random, false, true)
		events, _ := h.restarted(random)
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		got, err := query(t, declare("t", keyed+"body STRING, doc STRING", "debezium-json", write(t, events...))+"SELECT * FROM t")
		if want := strings.Join(h.want(), "\n"); got != want || err != nil {
			t.Errorf("seed %d: got %q and %v, want %q", seed, got, err, want)
		}
	}
}

func TestALateValueFollowsItsRowThoughTheKeyIsInUseAgain(t *testing.T) {
	var script sdktest.Script[table.Debezium[everything]]
	for i, event := range []table.Debezium[everything]{
		{Op: "c", After: &everything{ID: 1, Body: "old"}, Source: table.DebeziumSource{LSN: 1}},
		{Op: "d", Before: &everything{ID: 1}, Source: table.DebeziumSource{LSN: 3}},
		{Op: "c", After: &everything{ID: 2}, Unchanged: []string{"body"}, Source: table.DebeziumSource{LSN: 3}},
		{Op: "c", After: &everything{ID: 1, Body: "again"}, Source: table.DebeziumSource{LSN: 4}},
		{Op: "u", After: &everything{ID: 1, Body: "new"}, Source: table.DebeziumSource{LSN: 2}},
	} {
		script.Watermark(sdk.Time(5000*i)).Add(sdk.Time(5000*i), event)
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		rows := table.FromDebezium(script.Stream(p), func(r everything) int { return int(r.ID) })
		sdktest.Equal(transforms.Map(table.ToFinal(table.Values(rows)), lineOf), "1|again|", "2|new|")
	})
}

func TestHistoriesWithoutAKey(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		h := drawHistory(random, true, true)
		events, keys := h.restarted(random)
		if seed%2 == 0 {
			random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		} else {
			events = partitioned(random, events, keys)
		}
		got, err := query(t, declare("t", "id INT, body STRING, doc STRING", "debezium-json", write(t, events...))+"SELECT * FROM t")
		if want := strings.Join(h.want(), "\n"); got != want || err != nil {
			t.Errorf("seed %d: got %q and %v, want %q", seed, got, err, want)
		}
	}
}

func TestOrderBeyondTheLog(t *testing.T) {
	change := func(op string, id, n, read int, source string) string {
		return fmt.Sprintf(`{"op":%q,"after":{"id":%d,"n":%d},"ts_ns":%d,"source":{%s}}`, op, id, n, read, source)
	}
	for name, c := range map[string]struct {
		events []string
		want   string
	}{
		"a later snapshot wins":               {[]string{change("u", 1, 1, 1, `"lsn":5`), change("r", 1, 2, 2, `"lsn":9`)}, "1|2"},
		"so does a change that was in flight": {[]string{change("r", 1, 1, 1, `"lsn":9`), change("u", 1, 2, 2, `"lsn":5`)}, "1|2"},
		"a snapshot after a truncation":       {[]string{change("c", 1, 1, 1, `"lsn":1`), change("t", 0, 0, 2, `"lsn":2`), change("r", 1, 2, 3, "")}, "1|2"},
		"a restored database":                 {[]string{change("u", 1, 1, 1, `"lsn":9,"ts_ms":1`), change("u", 1, 2, 2, `"lsn":5,"ts_ms":9000000`)}, "1|2"},
		"one shard is truncated":              {[]string{change("c", 1, 1, 1, `"lsn":1,"table":"a"`), change("c", 2, 2, 2, `"lsn":2,"table":"b"`), change("t", 0, 0, 3, `"lsn":3,"table":"a"`)}, "2|2"},
		"no position and no time":             {[]string{change("u", 1, 1, 0, ""), change("t", 0, 0, 0, ""), change("c", 2, 2, 0, "")}, "2|2"},
	} {
		path := write(t, c.events...)
		if got, err := query(t, declare("t", keyed+"n INT", "debezium-json", path)+"SELECT * FROM t"); got != c.want || err != nil {
			t.Errorf("%s: SQL gives %q and %v", name, got, err)
		}
		if got, err := readTable(t, path, func(r everything) int { return int(r.ID) }); len(got) != 1 || fmt.Sprint(got[0].ID, "|", got[0].N) != c.want {
			t.Errorf("%s: Go gives %v and %v", name, got, err)
		}
	}
}

func TestASnapshotStartsAgainWithoutAKey(t *testing.T) {
	read := func(snapshot string, at int) string {
		return fmt.Sprintf(`{"op":"r","after":{"n":1},"ts_ns":%d,"source":{"lsn":%d,"snapshot":%q}}`, at, at/10, snapshot)
	}
	path := write(t, read("first", 11), read("true", 12), read("first", 21), read("true", 22), read("true", 22), read("last", 23))
	if got, err := query(t, declare("t", "n INT", "debezium-json", path)+"SELECT COUNT(*) FROM t"); got != "3" || err != nil {
		t.Error(got, err)
	}
}

func TestRetentionForgetsLargeValues(t *testing.T) {
	var script sdktest.Script[table.Debezium[everything]]
	for second, key := range map[sdk.Time]int64{1: 1, 8: 2} {
		script.Add(1000*second, table.Debezium[everything]{Op: "c", After: &everything{ID: key, Body: "x"}})
	}
	for key := range int64(2) {
		script.Add(15000, table.Debezium[everything]{Op: "u", After: &everything{ID: key + 1}, Unchanged: []string{"body"}})
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		dead := sdk.NewDeadLetters(p)
		upserts := table.DebeziumUpserts(script.Stream(p), func(r everything) int { return int(r.ID) }, table.Retention(10*time.Second), dead)
		sdktest.Equal(transforms.Map(upserts, func(u table.Upsert[int, everything]) string { return lineOf(u.Row) }), "1|x|", "2|x|", "2|x|")
		sdktest.Equal(transforms.Map(dead.Collection(), func(d sdk.DeadLetter) string { return d.Cause[:21] }), "a change of the key 1")
		events := transforms.TryMap(dead.Collection(), sdk.LetterDecoder[table.Debezium[everything]](p))
		sdktest.Equal(transforms.Map(events, func(e table.Debezium[everything]) string { return fmt.Sprint(e.Op, e.After.ID, e.Unchanged) }), "u1 [body]")
	})
}
