package sqltest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

func TestCases(t *testing.T) {
	dir, names := t.TempDir(), Names()
	Install(t, dir)
	if len(names) < 65 || slices.ContainsFunc(Spread(), func(name string) bool { return !slices.Contains(names, name) }) {
		t.Fatalf("cases are missing from %q", names)
	}
	for _, mode := range []string{"streaming", "batch"} {
		for _, parallelism := range []int{1, 2} {
			t.Run(fmt.Sprintf("%s, parallelism %d", mode, parallelism), func(t *testing.T) {
				for _, name := range names {
					t.Run(name, func(t *testing.T) {
						sdktest.Run(t, func(p *sdk.Pipeline) {
							Build(p, dir, "SET 'execution.runtime-mode' = '"+mode+"';", name)
						}, direct.Parallelism(parallelism))
					})
				}
			})
		}
	}
}
