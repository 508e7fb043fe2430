package runnertest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/internal/testing/tabletest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

func init() {
	ticked := sdk.Settings{BatchInterval: tabletest.Tick}
	cases = append(cases,
		testCase{name: "tables keep the bank in balance", build: buildBank},
		testCase{name: "tables put out changes in order", build: buildChangeOrder, check: checkChangeOrder},
		testCase{name: "tables follow Debezium through a truncation", build: buildDebezium},
		testCase{name: "tables with each family of operators", settings: ticked, build: func(p *sdk.Pipeline, _ string) {
			tabletest.DrawEach(rand.New(rand.NewPCG(1, 0)).IntN).Build(p, false)
		}},
		testCase{name: "tables in random queries", settings: ticked, build: func(p *sdk.Pipeline, _ string) {
			random := rand.New(rand.NewPCG(2, 0))
			for range 2 {
				tabletest.Draw(random.IntN, 4).Build(p, true)
			}
		}})
}

// These cases keep to rows of one type, the property test's, because each further one is slow to compile.
type intPair = sdk.KV[int, int]

func pairKey(row intPair) int   { return row.Key }
func pairValue(row intPair) int { return row.Value }

const bankAccounts, bankSeconds, transfersPerSecond = 5, 12, 40

// transfers returns two splits with disorder and late rows, and the money that has moved by the end of each
// second. Every account sends and receives in the first. A transfer is from*bankAccounts+to and an amount.
func transfers() (splits []*sdktest.Script[intPair], moved [bankSeconds]int) {
	splits = []*sdktest.Script[intPair]{{}, {}}
	random := rand.New(rand.NewPCG(3, 0))
	for i := range bankSeconds * transfersPerSecond {
		from, to, amount := random.IntN(bankAccounts), random.IntN(bankAccounts), 1+random.IntN(100)
		if i < bankAccounts {
			from, to = i, (i+1)%bankAccounts
		}
		watermark := sdk.Time(i * 1000 / transfersPerSecond)
		at := min(watermark+sdk.Time(random.IntN(2000))-1500, bankSeconds*1000-1)
		splits[i%2].Watermark(watermark).Add(at, kv(from*bankAccounts+to, amount))
		for second := max(at, watermark) / 1000; second < bankSeconds; second++ {
			moved[second] += amount
		}
	}
	return splits, moved
}

func buildBank(p *sdk.Pipeline, _ string) {
	splits, moved := transfers()
	ledger, amounts := table.FromStream(sdktest.Streams(p, splits)), table.Sum(pairValue)
	credits := table.Aggregate(ledger, func(t intPair) int { return t.Key % bankAccounts }, amounts)
	debits := table.Aggregate(ledger, func(t intPair) int { return t.Key / bankAccounts }, amounts)
	// A total that stays 0 would be published once, so it goes with the sum of the credits.
	const creditSum, balanceSum = 0, 1
	terms := table.FlatMap(table.Join(credits, debits), func(account sdk.KV[int, transforms.Joined[int, int]]) []intPair {
		return []intPair{kv(creditSum, account.Value.Left), kv(balanceSum, account.Value.Left-account.Value.Right)}
	})
	var want []string
	for second, sum := range moved {
		want = append(want, fmt.Sprint(second*1000+999, []intPair{kv(creditSum, sum), kv(balanceSum, 0)}))
	}
	sdktest.Equal(sdk.ParDo(table.ToSnapshots(table.Aggregate(terms, pairKey, amounts)), func(ctx *sdk.Context, sums []intPair, out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprint(int64(ctx.Due()), sums))
		return nil
	}), want...)
}

// buildDebezium has a truncation that comes after later changes, and a row that keeps a value as it changes its key.
func buildDebezium(p *sdk.Pipeline, _ string) {
	splits := []*sdktest.Script[table.Debezium[intPair]]{{}, {}}
	add := func(split int, second sdk.Time, lsn int64, op string, row intPair, unchanged ...string) {
		event := table.Debezium[intPair]{Op: op, Before: &row, After: &row, Source: table.DebeziumSource{LSN: lsn}, Unchanged: unchanged}
		splits[split].Watermark(1000*second).Add(1000*second, event)
	}
	for key := range 20 {
		add(key%2, 0, int64(1+key), "c", kv(key, 1))
	}
	add(0, 1, 31, "c", kv(2, 7))
	add(0, 2, 32, "u", kv(2, 0), "Value")
	add(1, 3, 30, "t", intPair{})
	add(1, 4, 33, "c", kv(3, 0), "Value")
	add(0, 5, 33, "d", kv(2, 0))
	add(0, 6, 1, "c", kv(0, 1))
	sdktest.Equal(table.ToFinal(table.Values(table.FromDebezium(sdktest.Streams(p, splits), pairKey))), kv(3, 7))
}

const orderKeys, orderTicks = 4, 30

// buildChangeOrder has sums that fall, so that the order of rows is not the order of changes.
func buildChangeOrder(p *sdk.Pipeline, dir string) {
	splits := []*sdktest.Script[intPair]{{}, {}}
	for tick := range orderTicks {
		for key := range orderKeys {
			splits[(tick+key)%2].Watermark(sdk.Time(1000*tick)).Add(sdk.Time(1000*tick), kv(key, -1))
		}
	}
	sums := table.Aggregate(table.FromStream(sdktest.Streams(p, splits)), pairKey, table.Sum(pairValue))
	logged := sdk.NewCounter(p, "logged")
	sdk.ParDo(table.ToRetractions(sums), func(ctx *sdk.Context, c table.Change[intPair], _ *sdk.Emitter[string]) error {
		logged.Add(ctx, 1)
		return logChange(dir, "retract", c.Op, c.Row)
	})
	sdk.ParDo(table.ToUpserts(sums), func(ctx *sdk.Context, u table.Upsert[int, int], _ *sdk.Emitter[string]) error {
		logged.Add(ctx, 1)
		return logChange(dir, "upsert", u.Op, kv(u.Key, u.Row))
	})
}

// logChange appends to a file for each key, which so shows the order that a sink would see.
func logChange(dir, mode string, op table.Op, row intPair) error {
	file, err := os.OpenFile(filepath.Join(dir, fmt.Sprint(mode, row.Key)), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%v(%d)\n", op, row.Value)
	return errors.Join(err, file.Close())
}

// withoutRepeats drops the lines that a runner has written again when it retried a step.
func withoutRepeats(log string) (kept string) {
	for line := range strings.Lines(log) {
		if !strings.Contains(kept, line) {
			kept += line
		}
	}
	return kept
}

func checkChangeOrder(t *testing.T, dir string, result *sdk.Result) {
	wantCounter(t, result, "logged", orderKeys*(3*orderTicks-1))
	logs := map[string]string{"retract": "+(-1)\n", "upsert": "+(-1)\n"}
	for sum := -2; sum >= -orderTicks; sum-- {
		logs["retract"] += fmt.Sprintf("-(%d)\n+(%d)\n", sum+1, sum)
		logs["upsert"] += fmt.Sprintf("*(%d)\n", sum)
	}
	for mode, want := range logs {
		for key := range orderKeys {
			got, err := os.ReadFile(filepath.Join(dir, fmt.Sprint(mode, key)))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, withoutRepeats(string(got))); diff != "" {
				t.Errorf("the %s stream of key %d differs (-want +got):\n%s", mode, key, diff)
			}
		}
	}
}
