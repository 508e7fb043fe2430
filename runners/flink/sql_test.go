package flink_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/sqltest"
	"github.com/penstock-go/penstock/runners/flink"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
)

func TestAStreamWithCheckpointsTakesAJoinOfBoundedTables(t *testing.T) {
	for streams, want := range map[bool]string{true: "first", false: "best"} {
		notes, err := flink.NotesOf(flink.Options{CheckpointInterval: time.Second, CheckpointDir: t.TempDir()}, func(p *sdk.Pipeline) {
			if streams {
				billing(t.TempDir()).Build(p)
			}
			sql.Query[int32](p, sql.NewSession(), "SELECT x FROM (VALUES 1, 2) a (x) JOIN (VALUES 2, 3) b (y) ON x = y")
		})
		if got := slices.Collect(maps.Values(notes)); err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("with a stream: %t; the plans are %v and the error is %v, want %s", streams, got, err, want)
		}
	}
}

func TestSQL(t *testing.T) { shared(t).SQL(t, sqltest.Spread(), 5) }
