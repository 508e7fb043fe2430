package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

// These tests have partitions that are too large for one node of a tree, or for a bag within a key's state. A row's x names it,
// its y orders it, and its z is aggregated.

// aggregateModels give the result for the values of z that are not NULL, in order, of which there are some.
var aggregateModels = map[string]func(z []int64) int64{
	"COUNT(z)§":                           func(z []int64) int64 { return int64(len(z)) },
	"COUNT(DISTINCT z)§":                  func(z []int64) int64 { return int64(len(distinct(z))) },
	"SUM(z)§":                             sum,
	"SUM(DISTINCT z)§":                    func(z []int64) int64 { return sum(distinct(z)) },
	"SUM(z * 0.5)§ * 2":                   sum,
	"AVG(z)§":                             func(z []int64) int64 { return sum(z) / int64(len(z)) },
	"MIN(z)§":                             slices.Min[[]int64],
	"MAX(z)§":                             slices.Max[[]int64],
	"PERCENTILE(z, 0.25)§ * 4":            quartile,
	"PERCENTILE(DISTINCT z, 0.25)§ * 4":   func(z []int64) int64 { return quartile(distinct(z)) },
	"NULLIF(CARDINALITY(COLLECT(z)§), 0)": func(z []int64) int64 { return int64(len(distinct(z))) },
	"FIRST_VALUE(z)§":                     func(z []int64) int64 { return z[0] },
	"LAST_VALUE(z)§":                      func(z []int64) int64 { return z[len(z)-1] },
	"RIGHT(LISTAGG(CAST(z AS STRING), '')§, 9)": lastDigits,
}

func distinct(z []int64) []int64 { return slices.Compact(slices.Sorted(slices.Values(z))) }

func sum(z []int64) (total int64) {
	for _, n := range z {
		total += n
	}
	return total
}

// quartile is four times the first.
func quartile(z []int64) int64 {
	z = slices.Sorted(slices.Values(z))
	at, part := (len(z)-1)/4, int64(len(z)-1)%4
	return (4-part)*z[at] + part*z[min(at+1, len(z)-1)]
}

func lastDigits(z []int64) int64 {
	text := ""
	for _, n := range z[max(len(z)-9, 0):] {
		text += strconv.FormatInt(n, 10)
	}
	n, _ := strconv.ParseInt(text[max(len(text)-9, 0):], 10, 64) // These are digits.
	return n
}

func aggregateOf(call string, frame []triple) *int64 {
	z := make([]int64, 0, len(frame))
	for _, r := range frame {
		if r.Z != nil {
			z = append(z, *r.Z)
		}
	}
	if len(z) == 0 && !strings.HasPrefix(call, "COUNT") {
		return nil
	}
	return new(aggregateModels[call](z))
}

// window is an ORDER BY y with a frame.
type window struct {
	descending, nullsFirst, byRows bool
	// start and end are offsets, or far for no bound.
	start, end int
}

const far = 1 << 40

// position puts a row on a line, on which NULL is at no finite distance from any value.
func (w window) position(r triple) int {
	switch {
	case r.Y == nil && w.nullsFirst:
		return -far / 4
	case r.Y == nil:
		return far / 4
	case w.descending:
		return -int(*r.Y)
	}
	return int(*r.Y)
}

func (w window) order() string {
	return "ORDER BY y" + map[bool]string{true: " DESC"}[w.descending] + map[bool]string{true: " NULLS FIRST", false: " NULLS LAST"}[w.nullsFirst]
}

func (w window) frame() string {
	bound := func(offset int) string {
		distance := strings.Replace(strconv.Itoa(max(offset, -offset)), strconv.Itoa(far), "UNBOUNDED", 1)
		return []string{distance + " PRECEDING", "CURRENT ROW", distance + " FOLLOWING"}[cmp.Compare(offset, 0)+1]
	}
	return map[bool]string{true: " ROWS", false: " RANGE"}[w.byRows] + " BETWEEN " + bound(w.start) + " AND " + bound(w.end)
}

// sorted puts the rows of a table in order. Those that tie go as they came, unless they can be updated.
func (w window) sorted(kind string, all []triple) []triple {
	if kind == "updating" {
		slices.SortFunc(all, func(a, b triple) int { return cmp.Compare(*a.X, *b.X) })
	}
	slices.SortStableFunc(all, func(a, b triple) int { return cmp.Compare(w.position(a), w.position(b)) })
	return all
}

// result returns what a call gives row i of a partition that is in order.
func (w window) result(call string, sorted []triple, i int) *int64 {
	if !w.byRows && sorted[i].Y == nil {
		// Offsets from NULL are CURRENT ROW.
		w.start, w.end = w.start/far*far, w.end/far*far
	}
	start, end := 0, 0
	before, through, groups := 0, 0, 0
	for j, r := range sorted {
		distance := w.position(r) - w.position(sorted[i])
		if distance < 0 {
			before++
		}
		if distance <= 0 {
			through++
		}
		if distance <= 0 && (j == 0 || w.position(r) != w.position(sorted[j-1])) {
			groups++
		}
		if w.byRows {
			distance = j - i
		}
		if distance < w.start {
			start++
		}
		if distance <= w.end {
			end++
		}
	}
	var n int
	switch name, _, _ := strings.Cut(call, "("); name {
	case "ROW_NUMBER":
		n = i + 1
	case "RANK":
		n = before + 1
	case "DENSE_RANK":
		n = groups
	case "PERCENT_RANK":
		n = int(float64(before) / float64(max(len(sorted)-1, 1)) * 1e6)
	case "CUME_DIST":
		n = int(float64(through) / float64(len(sorted)) * 1e6)
	case "NTILE":
		const tiles = 7
		for left := i; left >= 0; n++ {
			left -= (len(sorted) + tiles - 1 - n) / tiles
		}
	case "LEAD", "LAG":
		reach, _ := strconv.Atoi(strings.Split(call, ", ")[1]) // It is a number.
		if j := i + reach*map[string]int{"LEAD": 1, "LAG": -1}[name]; 0 <= j && j < len(sorted) {
			return sorted[j].Z
		}
		return sorted[i].X
	default:
		return aggregateOf(call, sorted[start:end])
	}
	return new(int64(n))
}

var placedCalls = []string{
	"ROW_NUMBER()§", "RANK()§", "DENSE_RANK()§", "PERCENT_RANK()§ * 1e6", "CUME_DIST()§ * 1e6", "NTILE(7)§",
	"LEAD(z, 1, x)§", "LEAD(z, 25, x)§", "LAG(z, 2, x)§", "LAG(z, 25, x)§",
}

// longHistory returns what a table holds after each tick, in the order in which its rows came, and the changes that lead there.
func (g *generator) longHistory(deletes bool) (states [ticks][]triple, changes *sdktest.Script[table.Change[triple]]) {
	random, changes := rand.New(rand.NewPCG(rapid.Uint64().Draw(g.T, "seed"), 0)), new(sdktest.Script[table.Change[triple]])
	keys, values, rising := []int{3, 40, 2000}[g.intn(3)], []int{3, 500}[g.intn(2)], g.intn(3) == 0
	draw := func(n int) *int64 {
		if random.IntN(8) == 0 {
			return nil
		}
		return new(random.Int64N(int64(n)))
	}
	var all []triple
	for i := range ticks {
		at := sdk.Time(int64(i) * tick.Milliseconds())
		changes.Watermark(at)
		count, deleting := []int{1, 1, 1, 2, 2, 5, 20, 80}[g.intn(8)], g.intn(4)
		if i == 0 {
			count = []int{0, 0, 30, 30, 60, 60, 60, 100, 100, 100, 100, 100, 200, 200, 300, 1100}[g.intn(16)]
		}
		all = slices.Clone(all)
		for range count {
			r := triple{new(random.Int64N(math.MaxInt32)), draw(keys), draw(values)}
			if rising {
				r.Y = new(int64(len(all) / 2))
			}
			if old := random.IntN(len(all) + 1); old < len(all) && deletes && random.IntN(3) < deleting {
				changes.Add(at, table.Change[triple]{Op: table.Delete, Row: all[old]})
				all = slices.Delete(all, old, old+1)
				continue
			} else if old < len(all) && random.IntN(10) == 0 {
				r = all[old]
			}
			all = append(all, r)
			changes.Add(at, table.Change[triple]{Op: table.Insert, Row: r})
		}
		states[i] = all
	}
	return states, changes
}

// check runs a query over a table t of some kind, and compares it with a model at every tick.
func (g *generator) check(kind, query string, model func(all []triple) []triple) {
	states, changes := g.longHistory(kind == "updating")
	logs, err := changelogs(g.T, func(p *sdk.Pipeline) []rows {
		s := sql.NewSession()
		switch kind {
		case "updating":
			sql.RegisterTable(s, "t", table.FromRetractions(changes.Stream(p)))
		case "appending":
			sql.RegisterStream(s, "t", transforms.Map(changes.Stream(p), func(c table.Change[triple]) triple { return c.Row }))
		default:
			sql.RegisterStream(s, "t", transforms.Create(p, states[ticks-1]...))
		}
		return []rows{sql.Query[triple](p, s, query)}
	})
	if err != nil {
		g.Fatalf("%v\n%s", err, query)
	}
	for tick, all := range states {
		// The model is quadratic, so the largest tables are checked only at the end.
		if (kind == "bounded" || len(all) > 500) && tick < ticks-1 {
			continue
		}
		wrong := logs[0].at(tick)
		for _, r := range model(slices.Clone(all)) {
			wrong[r.String()]--
		}
		maps.DeleteFunc(wrong, func(_ string, n int) bool { return n == 0 })
		if len(wrong) > 0 {
			g.Fatalf("%s\nover %d %s rows after tick %d has these too often, or too seldom: %.600s", query, len(all), kind, tick, fmt.Sprint(wrong))
		}
	}
}

func TestOverAgreesWithAModelAtEveryTick(t *testing.T) {
	aggregates := slices.Sorted(maps.Keys(aggregateModels))
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t}
		kind, offsets := g.pick("updating", "updating", "appending", "bounded"), []int{-200, -9, -1, 0, 0, 0, 2, 150}
		w := window{g.intn(2) == 0, g.intn(2) == 0, g.intn(2) == 0, offsets[g.intn(8)], offsets[g.intn(8)]}
		w.start, w.end = []int{min(w.start, w.end), -far}[g.intn(2)], []int{max(w.start, w.end), max(w.start, w.end), far}[g.intn(3)]
		calls, most := [2]string{g.pick(aggregates...), g.pick(aggregates...)}, int64(far)
		switch g.intn(6) {
		case 0, 1:
			w.byRows, w.start, w.end = true, -far, 0
			calls = [2]string{g.pick(placedCalls...), g.pick(g.pick(placedCalls...), calls[0])}
		case 2:
			calls, most = [2]string{g.pick("RANK()§", "DENSE_RANK()§"), g.pick("RANK()§", "DENSE_RANK()§")}, []int64{1, 3, 70}[g.intn(3)]
		}
		if g.intn(2) == 0 || slices.Contains(calls[:], "ROW_NUMBER()§") {
			// A second call could hide that the first has not asked for a row. ROW_NUMBER has its own operator, which breaks ties for itself.
			calls[1] = calls[0]
		}
		query := "SELECT * FROM (SELECT x"
		for i, call := range calls {
			over := " OVER (" + w.order()
			if !slices.Contains(placedCalls, call) {
				over += w.frame()
			}
			text := strings.Replace(call, "§", over+")", 1)
			if !strings.HasSuffix(call, "RANK()§") {
				text = "CAST(" + text + " AS BIGINT)"
			}
			query += ", " + text + " AS " + "yz"[i:i+1]
		}
		query += " FROM t)" + map[bool]string{true: fmt.Sprint(" WHERE y <= ", most)}[most < far]
		g.check(kind, query, func(all []triple) (results []triple) {
			all = w.sorted(kind, all)
			for i, r := range all {
				if first := w.result(calls[0], all, i); orZero(first) <= most {
					results = append(results, triple{r.X, first, w.result(calls[1], all, i)})
				}
			}
			return results
		})
	})
}

func TestLargeGroupsAgreeWithAModelAtEveryTick(t *testing.T) {
	calls := slices.DeleteFunc(slices.Sorted(maps.Keys(aggregateModels)), func(call string) bool {
		return !strings.Contains(call, "DISTINCT") && !strings.Contains(call, "PERCENTILE") && !strings.Contains(call, "COLLECT")
	})
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t}
		first, second := g.pick(calls...), g.pick(calls...)
		query := strings.ReplaceAll("SELECT COUNT(*) AS x, CAST("+first+" AS BIGINT) AS y, CAST("+second+" AS BIGINT) AS z FROM t", "§", "")
		g.check(g.pick("updating", "appending"), query, func(all []triple) []triple {
			return []triple{{new(int64(len(all))), aggregateOf(first, all), aggregateOf(second, all)}}
		})
	})
}

func TestLongListsGrowAsTheirRowsCome(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t}
		list := g.pick("LISTAGG(CAST(z AS STRING), ';')", "ARRAY_JOIN(ARRAY_AGG(CAST(z AS STRING)), ';')", "REPLACE(TRIM(BOTH '[]' FROM JSON_ARRAYAGG(z)), ',', ';')")
		g.check("appending", "SELECT x % 2 AS x, COUNT(*) AS y, CAST(HASH_CODE("+list+") AS BIGINT) AS z FROM t WHERE z >= 0 GROUP BY x % 2", func(all []triple) (groups []triple) {
			for key := range int64(2) {
				var texts []string
				for _, r := range all {
					if r.Z != nil && *r.X%2 == key {
						texts = append(texts, strconv.FormatInt(*r.Z, 10))
					}
				}
				hash := int32(0)
				for _, c := range strings.Join(texts, ";") {
					hash = 31*hash + c
				}
				if len(texts) > 0 {
					groups = append(groups, triple{&key, new(int64(len(texts))), new(int64(max(hash, -hash)))})
				}
			}
			return groups
		})
	})
}
