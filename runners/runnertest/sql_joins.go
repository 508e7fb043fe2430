package runnertest

import (
	"fmt"
	"strings"

	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

func init() {
	cases = append(cases, testCase{name: "SQL orders joins by the sizes of their tables", build: func(p *sdk.Pipeline, _ string) {
		var script strings.Builder
		for i, rows := range []int{2000, 1000, 10} {
			fmt.Fprintf(&script, `CREATE TABLE t%d (n INT) WITH ('connector' = 'datagen',
				'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '%d');`, i, rows)
		}
		script.WriteString("SELECT SUM(t1.n) FROM t0, t1, t2 WHERE t0.n = t2.n AND t1.n = 2 * t2.n")
		sdktest.Equal(table.ToFinal(sql.Query[int32](p, sql.NewSession(sqlio.Datagen()), script.String())), 110)
	}})
}
