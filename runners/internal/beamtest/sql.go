package beamtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/sqltest"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
)

func init() {
	programs["sql"] = func(p *sdk.Pipeline, arg string) {
		names, dir, _ := strings.Cut(arg, " ")
		sqltest.Build(p, dir, "", strings.Split(names, ",")...)
	}
}

// SQL runs cases of package sqltest, several to a job.
func (e Engine) SQL(t *testing.T, names []string, perJob int) {
	dir := t.TempDir()
	sqltest.Install(t, dir)
	for some := range slices.Chunk(names, perJob) {
		t.Run("from "+some[0], func(t *testing.T) {
			job := program("sql", strings.Join(some, ",")+" "+dir)
			_, err := check(t, e.Runner(portable.Process, job), job)
			must(t, err)
		})
	}
}
