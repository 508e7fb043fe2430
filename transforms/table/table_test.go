package table_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

type pair = sdk.KV[int, int]

func insert[T any](row T) table.Change[T] { return table.Change[T]{Op: table.Insert, Row: row} }
func remove[T any](row T) table.Change[T] { return table.Change[T]{Op: table.Delete, Row: row} }
func itself[T any](v T) T                 { return v }
func at(millis int) time.Time             { return time.UnixMilli(int64(millis)) }
func key(row pair) int                    { return row.Key }
func value(row pair) int                  { return row.Value }

// changing returns the table that makes each of the changes in a tick of its own.
func changing[T any](p *sdk.Pipeline, changes ...table.Change[T]) table.Table[T] {
	var script sdktest.Script[table.Change[T]]
	for i, c := range changes {
		script.Add(sdk.Time(1000*i), c)
	}
	return table.FromRetractions(script.Stream(p))
}

func wantCounter(t *testing.T, result *sdk.Result, name string, want int64) {
	t.Helper()
	if got := result.Counter(name); got != want {
		t.Errorf("%s is %d, want %d", name, got, want)
	}
}

// The join is shuffled by customer and the sink is keyed by order, so the two halves of a move take different ways.
func TestMoveBetweenJoinKeysIsOneUpdate(t *testing.T) {
	type order struct{ ID, Customer int }
	for workers := 1; workers <= 4; workers++ {
		var got sdktest.Collector[table.Upsert[int, string]]
		sdktest.Run(t, func(p *sdk.Pipeline) {
			var script sdktest.Script[table.Change[order]]
			script.Add(0, insert(order{1, 10})).Watermark(1000).Add(1000, insert(order{1, 20}), remove(order{1, 10}))
			orders := table.KeyBy(table.FromRetractions(script.Stream(p)), func(o order) int { return o.Customer })
			customers := table.FromStream(transforms.Create(p, sdk.KV[int, string]{Key: 10, Value: "A"}, sdk.KV[int, string]{Key: 20, Value: "B"}))
			byOrder := table.WithKey(table.Values(table.Join(orders, customers)), func(j transforms.Joined[order, string]) int { return j.Left.ID })
			got.Collect(table.ToUpserts(table.MapValues(byOrder, func(j transforms.Joined[order, string]) string { return j.Right })))
		}, direct.Parallelism(workers))
		want := []table.Upsert[int, string]{{Op: table.Insert, Key: 1, Row: "A", Version: 999}, {Op: table.Update, Key: 1, Row: "B", Version: 1999}}
		if diff := cmp.Diff(want, got.Values()); diff != "" {
			t.Errorf("with %d workers (-want +got):\n%s", workers, diff)
		}
	}
}

func TestImpureColumn(t *testing.T) {
	users := func(p *sdk.Pipeline) table.Table[pair] {
		return table.Map(changing(p, insert(7), remove(7)), func(user int) pair { return pair{Key: user, Value: rand.Int()} })
	}
	t.Run("leaves an upsert sink empty", func(t *testing.T) {
		sdktest.Run(t, func(p *sdk.Pipeline) {
			ops := transforms.Map(table.ToUpserts(table.WithKey(users(p), key)), func(u table.Upsert[int, pair]) table.Op { return u.Op })
			sdktest.Equal(ops, table.Insert, table.Delete)
		})
	})
	for name, query := range map[string]func(table.Table[pair]){
		"Distinct":    func(t table.Table[pair]) { table.Distinct(t) },
		"Join":        func(t table.Table[pair]) { table.Join(t, t) },
		"Top":         func(t table.Table[pair]) { table.Last(t, func(a, b int) int { return a - b }) },
		"Aggregate":   func(t table.Table[pair]) { table.Aggregate(t, value, table.Count[pair]()) },
		"ToFinal":     func(t table.Table[pair]) { table.ToFinal(t) },
		"ToSnapshots": func(t table.Table[pair]) { table.ToSnapshots(t) },
	} {
		t.Run("fails "+name, func(t *testing.T) {
			if err := sdktest.RunError(t, func(p *sdk.Pipeline) { query(users(p)) }); !strings.Contains(err.Error(), "must be pure") {
				t.Error(err)
			}
		})
	}
}

func TestDeleteOfAbsentRowIsReported(t *testing.T) {
	result := sdktest.Run(t, func(p *sdk.Pipeline) {
		dead := sdk.NewDeadLetters(p)
		changes := new(sdktest.Script[table.Change[int]]).Add(0, insert(1), remove(2)).Add(1000, insert(2), remove(1), remove(1))
		sdktest.Equal(table.ToFinal(table.Total(table.FromRetractions(changes.Stream(p), dead), table.Sum(itself[int]))), 2)
		upserts := new(sdktest.Script[table.Upsert[int, int]]).
			Add(0, table.Upsert[int, int]{Op: table.Delete, Key: 3, Version: 5}).
			Add(1000, table.Upsert[int, int]{Key: 3, Version: 4})
		sdktest.Equal(table.ToRetractions(table.FromUpserts(upserts.Stream(p), dead)))
		sdktest.Equal(transforms.Map(dead.Collection(), func(d sdk.DeadLetter) string { return d.Record }), "1", "2", "3")
		table.FromRetractions(transforms.Create(p, remove(9)))
	})
	wantCounter(t, result, sdk.MetricUnmatchedDeletes, 4)
}

func TestEqualRowsInOtherFormsCancel(t *testing.T) {
	type odd struct {
		Weight float64
		At     time.Time
	}
	noon := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	sdktest.Run(t, func(p *sdk.Pipeline) {
		rows := changing(p,
			insert(odd{math.Copysign(0, -1), noon.In(time.FixedZone("", 7200))}), insert(odd{math.NaN(), noon}), insert(odd{1e100, noon}), insert(odd{0.5, noon}),
			remove(odd{0, noon}), remove(odd{math.Float64frombits(0x7ff8000000000abc), noon}), remove(odd{1e100, noon}))
		weight := func(o odd) float64 { return o.Weight }
		sdktest.Equal(table.ToFinal(table.Total(rows, table.Sum(weight))), 0.5)
		sdktest.Equal(table.ToFinal(table.Aggregate(rows, weight, table.Count[odd]())), sdk.KV[float64, int64]{Key: 0.5, Value: 1})
		sdktest.Equal(table.ToFinal(table.Map(rows, func(o odd) string { return fmt.Sprint(o) })), fmt.Sprint(odd{0.5, noon}))
	})
}

// A join of a million copies with a million is one change.
func TestHugeWeights(t *testing.T) {
	sdktest.Run(t, func(p *sdk.Pipeline) {
		rows := table.FromStream(sdk.Create(p, make([]pair, 1000)))
		for range 2 {
			rows = table.MapValues(table.Join(rows, rows), func(transforms.Joined[int, int]) int { return 1 })
		}
		sdktest.Equal(table.ToFinal(table.Total(rows, table.Sum(func(row pair) float64 { return float64(row.Value) / 4 }))), 1e12/4)
	}, direct.BatchSize(100))
}

func TestNoFunctionSeesRowsThatNeverMet(t *testing.T) {
	var mu sync.Mutex
	met := map[[2]int]bool{}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		var script sdktest.Script[table.Upsert[int, int]]
		for version := range 5 {
			script.Add(sdk.Time(1000*version), table.Upsert[int, int]{Row: version})
		}
		rows := table.FromUpserts(script.Stream(p))
		table.Join(rows, rows, table.On(func(l, r int) bool {
			mu.Lock()
			defer mu.Unlock()
			met[[2]int{l, r}] = true
			return true
		}))
	})
	if diff := cmp.Diff(map[[2]int]bool{{0, 0}: true, {1, 1}: true, {2, 2}: true, {3, 3}: true, {4, 4}: true}, met); diff != "" {
		t.Errorf("the pairs that met differ (-want +got):\n%s", diff)
	}
}

func TestChangesComeInOrder(t *testing.T) {
	var keyed, keyless, ordered sdktest.Collector[table.Change[sdk.KV[int, int64]]]
	sdktest.Run(t, func(p *sdk.Pipeline) {
		var script sdktest.Script[int]
		for i := range 300 {
			script.Add(sdk.Time(100*i), i%7).Watermark(sdk.Time(100 * i))
		}
		// The results fall, so the order of rows is not the order of changes.
		falling := table.Aggregate(table.FromStream(script.Stream(p)), itself[int], table.Finish(table.Count[int](), func(n int64) int64 { return -n }))
		keyed.Collect(table.ToRetractions(falling))
		keyless.Collect(table.ToRetractions(table.Map(falling, itself)))
		ordered.Collect(table.ToRetractions(falling, table.InOrder()))
	}, direct.Parallelism(3))
	for name, got := range map[string]*sdktest.Collector[table.Change[sdk.KV[int, int64]]]{"keyed": &keyed, "keyless": &keyless, "ordered": &ordered} {
		rows, tick := map[int]int64{}, sdk.MinTime
		for _, c := range got.Stamped() {
			row := c.Value.Row
			if old, ok := rows[row.Key]; c.Value.Op == table.Delete && old != row.Value || c.Value.Op == table.Insert && ok {
				t.Fatalf("%s: %v comes when the sink has %v", name, c.Value, rows)
			}
			if rows[row.Key] = row.Value; c.Value.Op == table.Delete {
				delete(rows, row.Key)
			}
			if name != "keyed" && c.Stamp.Due < tick {
				t.Fatalf("%s: the tick %d comes after %d", name, c.Stamp.Due, tick)
			}
			tick = c.Stamp.Due
		}
		if len(rows) != 7 || rows[0] != -43 {
			t.Errorf("%s: the sink ends with %v", name, rows)
		}
	}
}

func TestLateRowsAreOffered(t *testing.T) {
	late := insert(pair{Key: 1, Value: 3000})
	result := sdktest.Run(t, func(p *sdk.Pipeline) {
		script := new(sdktest.Script[pair]).Add(5000, pair{Key: 1, Value: 5000}).Watermark(20_000).Add(3000, late.Row).Add(21_000, pair{Key: 1, Value: 21_000})
		rows := table.FromStream(script.Stream(p))
		versions := table.VersionsOf(table.Filter(rows, func(row pair) bool { return row != late.Row }), at)
		var outputs []*sdk.Output[table.Change[pair]]
		output := func() *sdk.Output[table.Change[pair]] {
			outputs = append(outputs, sdk.NewOutput[table.Change[pair]]())
			return outputs[len(outputs)-1]
		}
		rowTime := func(row pair) time.Time { return at(row.Value) }
		table.AggregateWindows(rows, key, rowTime, window.Fixed(10*time.Second), table.Count[pair](), table.LateRows(output()))
		table.AggregateWindows(rows, key, rowTime, window.Sessions(time.Second), table.Count[pair](), table.LateRows(output()))
		table.AggregateWindows(rows, key, rowTime, window.Sliding(30*time.Second, 10*time.Second), table.Count[pair]())
		table.Over(rows, at, table.Running(), table.Count[int](), table.LateRows(output()))
		table.IntervalJoin(rows, rows, table.Between(at, at, -2*time.Second, -time.Second), table.LateRows(output()), table.LateRightRows(output()))
		table.Earliest(rows, at, table.LateRows(output()))
		// These two use the row, which may have missed something.
		table.LeftTemporalJoin(rows, at, versions)
		table.Over(rows, at, table.Preceding(time.Second), table.Count[int]())
		table.TemporalJoin(rows, at, versions, table.LateRows(output()))
		table.Retain(rows, rowTime, time.Second, table.LateRows(output()))
		table.AggregateWindows(rows, key, rowTime, window.Sliding(time.Second, 7*time.Second), table.Count[pair]())
		for _, output := range outputs {
			sdktest.Equal(output.Collection(), late)
		}
	})
	wantCounter(t, result, sdk.MetricLateRows, 8)
	wantCounter(t, result, sdk.MetricExpiredWindows, 4)
	wantCounter(t, result, sdk.MetricWindowlessRows, 2)
}

func TestTryMap(t *testing.T) {
	sdktest.Run(t, func(p *sdk.Pipeline) {
		dead := sdk.NewDeadLetters(p)
		sdktest.Equal(table.ToFinal(table.TryMap(changing(p, insert("x"), insert("4"), remove("x")), strconv.Atoi, dead)), 4)
		sdktest.Equal(transforms.Map(dead.Collection(), func(d sdk.DeadLetter) string { return d.Record }), "x")
	})
	if err := sdktest.RunError(t, func(p *sdk.Pipeline) { table.TryMap(changing(p, insert("x")), strconv.Atoi) }); !errors.Is(err, strconv.ErrSyntax) {
		t.Error(err)
	}
}

func TestDebezium(t *testing.T) {
	type user struct {
		ID   int    `json:"id"`
		Name string `json:"name"`
	}
	events := []string{
		`{"op":"r","before":null,"after":{"id":1,"name":"a"},"ts_ms":10,"source":{"lsn":900}}`,
		`{"schema":{},"payload":{"op":"u","before":null,"after":{"id":1,"name":"b"},"ts_ms":11,"source":{"lsn":100}}}`,
		`{"op":"u","before":{"id":1,"name":"b"},"after":{"id":2,"name":"b"},"ts_ms":11,"source":{"lsn":101}}`,
		`{"op":"c","after":{"id":3,"name":"c"},"source":{"file":"bin.000001","pos":4000000000,"row":1}}`,
		`{"op":"u","before":{"id":3},"after":{"id":3,"name":"d"},"source":{"file":"bin.000002","pos":4}}`,
		`{"op":"c","after":{"id":4,"name":"e"},"ts_ms":12}`,
		`{"op":"d","before":{"id":4},"ts_ms":12}`,
		`{"op":"c","after":{"id":6,"name":"f"},"ts_ms":99,"source":{"lsn":1}}`,
		`{"op":"d","before":{"id":6},"ts_ms":14,"source":{"lsn":2}}`,
		`{"op":"d","before":{"id":7},"ts_ms":15,"ts_ns":15000001}`,
		`{"op":"c","after":{"id":7,"name":"g"},"ts_ms":15,"ts_ns":15000002}`,
		`null`, `{"schema":null,"payload":null}`,
		`{"op":"x","ts_ms":13}`, `{"op":"d","ts_ms":13}`, `{"op":"c","after":{"id":5}}`, `{"id":5}`,
	}
	for seed := range uint64(10) {
		var script sdktest.Script[table.Debezium[user]]
		// Each event comes twice, in any order.
		for tick, i := range rand.New(rand.NewPCG(seed, 0)).Perm(2 * len(events)) {
			var event table.Debezium[user]
			if err := json.Unmarshal([]byte(events[i/2]), &event); err != nil {
				t.Fatal(err)
			}
			script.Add(sdk.Time(300*tick), event)
		}
		sdktest.Run(t, func(p *sdk.Pipeline) {
			dead := sdk.NewDeadLetters(p)
			users := table.FromDebezium(script.Stream(p), func(u user) int { return u.ID }, dead)
			sdktest.Equal(table.ToFinal(table.Values(users)), user{2, "b"}, user{3, "d"}, user{5, ""}, user{7, "g"})
			sdktest.Satisfies(transforms.Map(dead.Collection(), func(d sdk.DeadLetter) string { return d.Cause }), func(causes []string) error {
				for _, want := range []string{`"op" is "x"`, `has no "before"`, `"op" is ""`} {
					if strings.Count(strings.Join(causes, "\n"), want) != 2 {
						return fmt.Errorf("%q is not twice among %q", want, causes)
					}
				}
				return nil
			})
		})
	}
}

func TestMistakes(t *testing.T) {
	type rows = table.Table[pair]
	rowTime, second := func(row pair) time.Time { return at(row.Value) }, window.Fixed(time.Second)
	for want, build := range map[string]func(appends, updates rows){
		"ToAppend needs an append-only table":     func(_, u rows) { table.ToAppend(u) },
		"keys are known to be unique":             func(a, _ rows) { table.ToUpserts(a) },
		"the key 0 is not unique: it has 2 rows":  func(a, _ rows) { table.WithKey(a, key) },
		"the input of Over must be append-only":   func(_, u rows) { table.Over(u, at, table.Running(), table.Count[int]()) },
		"right table of an interval join must be": func(a, u rows) { table.IntervalJoin(a, u, table.Between(at, at, 0, 0)) },
		"left table of a temporal join must be":   func(a, u rows) { table.TemporalJoin(u, at, table.VersionsOf(a, at)) },
		"On, with these types, does not apply":    func(a, _ rows) { table.Join(a, a, table.On(func(string, int) bool { return true })) },
		"at least one place":                      func(a, _ rows) { table.Top(a, 0, func(int, int) int { return 0 }) },
		"the retention is 0s":                     func(a, _ rows) { table.Retain(a, rowTime, 0) },
		"the aggregator is the zero value":        func(a, _ rows) { table.Total(a, table.Aggregator[pair, int64, int64]{}) },
		"negative amount":                         func(a, _ rows) { table.Over(a, at, table.PrecedingRows(-1), table.Count[int]()) },
		"must follow from a row's time alone":     func(a, _ rows) { table.AggregateWindows(a, key, rowTime, window.Count(2), table.Count[pair]()) },
		"AllowedLateness needs Updating": func(a, _ rows) {
			table.AggregateWindows(a, key, rowTime, second, table.Count[pair](), table.AllowedLateness(0))
		},
		"has been converted to a table of string; use table.Map": func(a, _ rows) { table.Map(table.Table[string](a), strings.ToUpper) },
		"takes only Insert and Delete":                           func(a, _ rows) { changing(a.Pipeline(), table.Change[int]{Op: table.Update}) },
		"an upsert has the unknown operation Op(7)":              func(a, _ rows) { table.FromUpserts(transforms.Create(a.Pipeline(), table.Upsert[int, int]{Op: 7})) },
		"an upsert has no event time to hold from":               func(a, _ rows) { table.VersionsFromUpserts(transforms.Create(a.Pipeline(), table.Upsert[int, int]{})) },
	} {
		err := sdktest.RunError(t, func(p *sdk.Pipeline) {
			build(table.FromStream(transforms.Create(p, pair{Value: 1}, pair{Value: 2})), changing(p, insert(pair{})))
		})
		if !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "table_test.go:") {
			t.Errorf("got %v, want this file and %q", err, want)
		}
	}
}

func TestPlanTellsOfUnboundedState(t *testing.T) {
	type rows = table.Table[pair]
	rowTime, second := func(row pair) time.Time { return at(row.Value) }, window.Fixed(time.Second)
	for name, c := range map[string]struct {
		grows bool
		build func(rows)
	}{
		"a join":          {true, func(t rows) { table.Join(t, t) }},
		"a retained join": {false, func(t rows) { t = table.Retain(t, rowTime, time.Hour); table.Join(t, t) }},
		"an enrichment": {false, func(t rows) {
			table.ToAppend(table.LeftJoin(t, table.FromStream(transforms.Create(t.Pipeline(), pair{}))))
		}},
		"a count by key":    {true, func(t rows) { table.Aggregate(t, key, table.Count[pair]()) }},
		"a maximum":         {false, func(t rows) { table.Total(t, table.Max(value)) }},
		"a distinct count":  {true, func(t rows) { table.Total(t, table.CountDistinct(value)) }},
		"closing windows":   {false, func(t rows) { table.AggregateWindows(t, key, rowTime, second, table.Count[pair]()) }},
		"updating windows":  {true, func(t rows) { table.AggregateWindows(t, key, rowTime, second, table.Count[pair](), table.Updating()) }},
		"an interval join":  {false, func(t rows) { table.IntervalJoin(t, t, table.Between(at, at, 0, time.Hour)) }},
		"a join of bounded": {false, func(t rows) { t = table.FromStream(transforms.Create(t.Pipeline(), pair{})); table.Join(t, t) }},
	} {
		graph, err := sdk.Build(func(p *sdk.Pipeline) { c.build(table.FromStream(new(sdktest.Script[pair]).Stream(p))) }, sdk.Settings{})
		if err != nil {
			t.Fatal(err)
		}
		if plan := cmdline.PlanText(graph); strings.Contains(plan, "state grows without bound") != c.grows {
			t.Errorf("the plan of %s should tell of growth: %t\n%s", name, c.grows, plan)
		}
	}
}
