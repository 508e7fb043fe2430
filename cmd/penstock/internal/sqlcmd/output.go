package sqlcmd

import (
	"cmp"
	"flag"
	"io"
	"slices"
	"sync"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

var changelogs = map[string]connector.Changelog{"append": connector.Append, "retract": connector.Retract, "upsert": connector.Upsert}

// style says how the result of a SELECT is printed.
type style struct{ format, changelog string }

func (s *style) defineFlags(flags *flag.FlagSet) {
	flags.StringVar(&s.format, "format", "", "print a SELECT's final result as `table`, jsonl or csv (default: a table, which is live on a terminal)")
	flags.StringVar(&s.changelog, "changelog", "", "print a SELECT's changes as they happen, in jsonl: `retract`, upsert or append")
}

func (s *style) check() error {
	switch _, known := changelogs[s.changelog]; {
	case !slices.Contains([]string{"", "table", "jsonl", "csv"}, s.format):
		return cmdline.UsageError("--format is %q, and must be table, jsonl or csv", s.format)
	case s.changelog == "":
	case !known:
		return cmdline.UsageError("--changelog is %q, and must be retract, upsert or append", s.changelog)
	case cmp.Or(s.format, "jsonl") != "jsonl":
		return cmdline.UsageError("--changelog prints jsonl, and --format is %s", s.format)
	}
	return nil
}

// show makes run print a query's result. It returns what to call when the run is over, however it ends.
func (s *style) show(job *sql.Job, stdout, stderr io.Writer, run *cmdline.Job) (stop func()) {
	if s.changelog != "" {
		run.Build = func(p *sdk.Pipeline) { printChanges(job.Changes(p, changelogs[s.changelog]), job.Columns(), stdout) }
		return func() {}
	}
	run.FromStart = true
	if terminal, ok := terminalOf(stdout); ok && s.format == "" && canRedraw() {
		live := newLiveTable(job, stdout, stderr, sizeOf(terminal))
		run.Build, run.Finish, run.Stderr = live.build, live.finish, live
		return live.start()
	}
	final := newFinalTable(job, s.format, stdout)
	run.Build, run.Finish = final.build, final.finish
	return final.stop
}

// resultName is that of a SELECT's table under --http.
const resultName = "result"

// showExposed prints a query's final result from its exposed table, which checkpoints hold.
func (s *style) showExposed(job *sql.Job, stdout io.Writer, run *cmdline.Job) {
	var result *sdk.Exposed[row.Key, row.Row]
	run.Build = func(p *sdk.Pipeline) { result = job.Expose(p, resultName) }
	run.Finish = func() error {
		final := newFinalTable(job, s.format, stdout)
		for _, r := range result.Read().All() {
			final.held = append(final.held, r)
		}
		return final.finish()
	}
}

// receive hands each batch of in to take, in the launching process and one at a time.
func receive[T any](in sdk.PCollection[T], mu *sync.Mutex, take func(ctx *sdk.Context, batch []T) error) {
	sdk.ParDoWith(in, func(*sdk.Context) (sdk.DoFn[T, struct{}], error) {
		return sdk.DoFn[T, struct{}]{ProcessBatch: func(ctx *sdk.Context, batch []T, _ *sdk.Emitter[struct{}]) error {
			mu.Lock()
			defer mu.Unlock()
			return take(ctx, batch)
		}}, nil
	}, sdk.Named("Show"), sdk.InLauncher())
}

func printChanges(changes sdk.PCollection[connector.Record], columns []row.Column, out io.Writer) {
	var text []byte
	receive(changes, new(sync.Mutex), func(ctx *sdk.Context, batch []connector.Record) error {
		text = text[:0]
		for i, change := range batch {
			ctx.Select(i)
			text = append(append(append(text, `{"op":"`...), change.Op.String()...), `","at":`...)
			text = append(cli.AppendTick(text, ctx.Time()), `,"row":`...)
			text = append(appendJSON(text, columns, change.Row), "}\n"...)
		}
		_, err := out.Write(text)
		return err
	})
}

// orderOf is the query's ORDER BY, and then that of its columns.
func orderOf(job *sql.Job) func(a, b row.Row) int {
	ordered := job.Compare()
	if ordered == nil {
		return row.Row.Compare
	}
	return func(a, b row.Row) int {
		if order := ordered(a, b); order != 0 {
			return order
		}
		return a.Compare(b)
	}
}
