package oracle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

const (
	ticks = 6
	tick  = time.Second
)

// triple is a row of every input and result.
type triple struct{ X, Y, Z *int64 }

func (r triple) String() string {
	text, _ := json.Marshal([]*int64{r.X, r.Y, r.Z})
	return string(text)
}

// history is what the input tables hold after each tick, and the changes that lead there.
type history struct {
	states [ticks]map[string][]triple
	// appends only grows, churn loses rows too, keyed has the key x, and fixed is bounded.
	appends sdktest.Script[triple]
	churn   sdktest.Script[table.Change[triple]]
	keyed   sdktest.Script[table.Upsert[int64, triple]]
}

var inputs = []string{"appends", "churn", "keyed", "fixed"}

func (g *generator) triple() triple {
	value := func() *int64 {
		if n := int64(g.intn(5)); n < 4 {
			return &n
		}
		return nil
	}
	return triple{value(), value(), value()}
}

func (g *generator) history() *history {
	h := new(history)
	var appends, churn, fixed []triple
	keyed, version := map[int64]triple{}, int64(0)
	for range g.intn(5) {
		fixed = append(fixed, g.triple())
	}
	for i := range ticks {
		start := sdk.Time(int64(i) * tick.Milliseconds())
		h.appends.Watermark(start)
		h.churn.Watermark(start)
		h.keyed.Watermark(start)
		for range g.intn(9) {
			r, at := g.triple(), start+sdk.Time(g.intn(200))
			key := int64(g.intn(4))
			switch version++; g.intn(9) {
			case 0, 1:
				appends = append(appends, r)
				h.appends.Add(at, r)
			case 2, 3, 4:
				churn = append(churn, r)
				h.churn.Add(at, table.Change[triple]{Op: table.Insert, Row: r})
			case 5:
				if len(churn) > 0 {
					gone := g.intn(len(churn))
					h.churn.Add(at, table.Change[triple]{Op: table.Delete, Row: churn[gone]})
					churn = slices.Delete(slices.Clone(churn), gone, gone+1)
				}
			case 6, 7:
				r.X = &key
				keyed[key] = r
				h.keyed.Add(at, table.Upsert[int64, triple]{Op: table.Update, Key: key, Row: r, Version: version})
			default:
				if _, has := keyed[key]; has {
					delete(keyed, key)
					h.keyed.Add(at, table.Upsert[int64, triple]{Op: table.Delete, Key: key, Version: version})
				}
			}
		}
		h.states[i] = map[string][]triple{"appends": appends, "churn": churn, "keyed": slices.Collect(maps.Values(keyed)), "fixed": fixed}
	}
	return h
}

func (h *history) tables(p *sdk.Pipeline) map[string]table.Table[triple] {
	return map[string]table.Table[triple]{
		"appends": table.FromStream(h.appends.Stream(p)),
		"churn":   table.FromRetractions(h.churn.Stream(p)),
		"keyed":   table.Values(table.FromUpserts(h.keyed.Stream(p))),
		"fixed":   table.FromStream(transforms.Create(p, h.states[0]["fixed"]...)),
	}
}

// A changelog has a line for each change, in the order of ticks. Tick -1 is that of bounded input.
type changelog []line

type line struct {
	Tick   int
	Row    string
	Weight int
}

// changelogs runs a pipeline, and returns the changes of the tables that build returns.
func changelogs(t *rapid.T, build func(*sdk.Pipeline) []table.Table[triple]) ([]changelog, error) {
	var collectors []*sdktest.Collector[table.Change[triple]]
	_, err := sdktest.Check(proptest.Context(t), proptest.Runner(t, direct.BatchInterval(tick)), func(p *sdk.Pipeline) {
		for _, result := range build(p) {
			collectors = append(collectors, new(sdktest.Collector[table.Change[triple]]))
			collectors[len(collectors)-1].Collect(table.ToRetractions(result))
		}
	})
	logs := make([]changelog, len(collectors))
	for i, c := range collectors {
		for _, change := range c.Stamped() {
			l := line{Tick: -1, Row: change.Value.Row.String(), Weight: 1}
			if due := int64(change.Stamp.Due); due >= 0 {
				l.Tick = int(min(due/tick.Milliseconds(), 1<<30))
			}
			if change.Value.Op == table.Delete {
				l.Weight = -1
			}
			logs[i] = append(logs[i], l)
		}
		slices.SortFunc(logs[i], func(a, b line) int { return cmp.Or(a.Tick-b.Tick, a.Weight-b.Weight, cmp.Compare(a.Row, b.Row)) })
	}
	return logs, err
}

// at returns how often the table has each row after a tick.
func (log changelog) at(tick int) map[string]int {
	counts := map[string]int{}
	for _, l := range log {
		if l.Tick <= tick {
			counts[l.Row] += l.Weight
		}
	}
	maps.DeleteFunc(counts, func(_ string, n int) bool { return n == 0 })
	return counts
}

func (h *history) describe(tick int) string { return fmt.Sprint(h.states[tick]) }
