//go:build unix

package endurance

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/io/csvio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

type (
	upFirst   struct{ Up, Down int }
	downFirst struct{ Down, Up int }
)

// latest inserts three rows, one a tick, then deletes them, and writes the changes of the greatest.
func latest[T any](available int, folder string, row func(up, down int) T, up func(T) int) func(*sdk.Pipeline) {
	return func(p *sdk.Pipeline) {
		numbers := transforms.Filter(counting{end: 6000, available: available}.stream(p, 1), func(n int) bool { return n%1000 == 0 })
		upserts := transforms.Map(numbers, func(n int) table.Upsert[int, T] {
			key := n / 1000 % 3
			return table.Upsert[int, T]{Op: []table.Op{table.Insert, table.Delete}[n/3000], Key: key, Row: row(key, -key), Version: int64(n)}
		})
		rows := table.Values(table.FromUpserts(upserts))
		// With no order of the caller's, the rows' own fields decide.
		tied := table.Top(table.KeyBy(rows, func(T) int { return 0 }), 3, func(T, T) int { return 0 })
		csvio.Write(transforms.Map(table.ToRetractions(table.Values(tied)), func(c table.Change[T]) T {
			return row(up(c.Row), 2*int(c.Op)+1)
		}), folder+"/out/changes")
	}
}

func TestReorderedFieldsKeepATableAndItsOpenFile(t *testing.T) {
	dir := t.TempDir()
	keep := direct.Checkpoints(dir+"/state", time.Hour)
	job, err := direct.New(keep).Start(t.Context(), latest(3500, dir, func(up, down int) upFirst { return upFirst{up, down} }, func(r upFirst) int { return r.Up }))
	must(t, err)
	for job.Watermark() < 3499 {
		must(t, job.Checkpoint(t.Context()))
	}
	end(job)
	_, err = direct.Run(t.Context(), latest(6000, dir, func(up, down int) downFirst { return downFirst{down, up} }, func(r downFirst) int { return r.Up }), keep)
	must(t, err)
	files, _ := output(t, dir)
	var got []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		got = append(got, fmt.Sprintf("%q", files[name]))
	}
	want := []string{`["-1,0\n" "-1,1\n" "-1,2\n" "Down,Up\n"]`, `["0,1\n" "1,1\n" "2,1\n" "Up,Down\n"]`}
	if !slices.Equal(got, want) {
		t.Errorf("the files (-want +got):\n%s", cmp.Diff(want, got))
	}
}
