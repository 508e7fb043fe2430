package runnertest

import (
	"github.com/penstock-go/penstock/internal/testing/sqltest"
	"github.com/penstock-go/penstock/sdk"
)

func init() {
	cases = append(cases, testCase{name: "SQL joins a replay to a file and aggregates", prepare: sqltest.Install, build: func(p *sdk.Pipeline, dir string) {
		sqltest.Build(p, dir, "", "join_left_aggregate")
	}})
}
