package runnertest

import (
	"fmt"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

func init() {
	cases = append(cases, testCase{name: "SQL keeps window functions over the rows above a moving average", build: buildOver})
}

// The values are those below 200, scattered over ten ticks.
func buildOver(p *sdk.Pipeline, _ string) {
	script, session := new(sdktest.Script[intPair]), sql.NewSession()
	for i := range 200 {
		script.Watermark(sdk.Time(i*50)).Add(sdk.Time(i*50), kv(i, i*37%200))
	}
	var want []string
	for v, sum := 100, 0; v < 200; v++ {
		sum += v
		want = append(want, fmt.Sprint(v, v+1, sum, 200-v))
	}
	sql.RegisterStream(session, "t", script.Stream(p))
	sdktest.Equal(table.ToFinal(sql.Query[string](p, session, `
		WITH numbers AS (SELECT `+"`value`"+` AS v FROM t)
		SELECT PRINTF('%d %d %d %d', v, LEAD(v, 1, 200) OVER (ORDER BY v), SUM(v) OVER (ORDER BY v), RANK() OVER (ORDER BY v DESC))
		FROM numbers WHERE v > (SELECT AVG(v) FROM numbers)`)), want...)
}
