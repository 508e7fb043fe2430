package debezium_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/jsonio"
	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

// Dropping the state of the step that follows the log leaves what a checkpoint from before that step has.
func TestATruncationNeedsEveryRow(t *testing.T) {
	inSQL := func(key string) func(*sdk.Pipeline, string, func()) {
		return func(p *sdk.Pipeline, dir string, changed func()) {
			script := strings.Replace(declare("t", key+"n INT", "debezium-json", dir), "WITH (", "WITH ('source.monitor-interval' = '10 ms', ", 1)
			jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(script + "SELECT * FROM t")
			if err != nil {
				t.Fatal(err)
			}
			onChange(jobs[len(jobs)-1].Table(p), changed)
		}
	}
	for name, read := range map[string]func(*sdk.Pipeline, string, func()){
		"with a key": inSQL(keyed), "without a key": inSQL("id INT, "),
		"in Go": func(p *sdk.Pipeline, dir string, changed func()) {
			events := jsonio.Read[table.Debezium[everything]](p, dir, fileio.Watch(10*time.Millisecond))
			onChange(table.FromDebezium(events, func(r everything) int { return int(r.ID) }), changed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, keep, lsn := t.TempDir(), direct.Checkpoints(t.TempDir(), time.Hour), 0
			// run adds an event, and stops the job once that has changed the table.
			run := func(op string, opts ...direct.Option) error {
				lsn++
				text := fmt.Sprintf(`{"op":%q,"after":{"id":%d},"source":{"lsn":%[2]d}}`+"\n", op, lsn)
				if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(lsn, ".json")), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
				ctx, changed := context.WithCancel(t.Context())
				job, err := direct.New(append(opts, keep)...).Start(t.Context(), func(p *sdk.Pipeline) { read(p, dir, changed) })
				if err != nil {
					t.Fatal(err)
				}
				defer context.AfterFunc(ctx, job.Stop)()
				_, err = job.Wait()
				return err
			}
			for _, op := range []string{"c", "t", "c"} {
				if err := run(op); err != nil {
					t.Fatal(op, err)
				}
			}
			graph, err := sdk.Build(func(p *sdk.Pipeline) { read(p, dir, nil) }, sdk.Settings{})
			if err != nil {
				t.Fatal(err)
			}
			for _, step := range graph.Steps {
				if !strings.HasSuffix(step.Name, "/Log") {
					continue
				}
				if err := run("c", direct.DropState(step.Name)); err != nil {
					t.Fatal(err)
				}
			}
			if err := run("t"); !strings.Contains(fmt.Sprint(err), "without its checkpoint") {
				t.Error(err)
			}
		})
	}
}

func onChange[T any](t table.Table[T], changed func()) {
	sdk.ParDo(table.ToRetractions(t), func(*sdk.Context, table.Change[T], *sdk.Emitter[struct{}]) error {
		changed()
		return nil
	})
}
