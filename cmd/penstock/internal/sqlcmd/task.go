package sqlcmd

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/internal/streams/tasks"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// TaskName is the word after "penstock" with which a node starts a SQL task. The script is on standard input.
const TaskName = "sql-task"

// RunTask runs all the statements of a task as one pipeline.
func RunTask(ctx context.Context, c *cmdline.Command, stdin io.Reader, args []string) error {
	c.Choices, c.Flags = nil, flag.NewFlagSet(TaskName, flag.ContinueOnError)
	allowed := c.Flags.String("allow", "", "the connectors that the node allows")
	if err := c.Parse(args); err != nil {
		return err
	}
	task, err := tasks.Current()
	if err != nil {
		return err
	}
	script, err := readScript("-", stdin)
	if err != nil {
		return err
	}
	session := sql.NewSession(confined(task.Broker, strings.Split(*allowed, ","))...)
	shapes, err := shapesOf(ctx, task)
	if err != nil {
		return err
	}
	for _, input := range task.Inputs {
		if _, err := session.Prepare(declare(task, input, shapes[input.Name])); err != nil {
			if mistake, ok := errors.AsType[*sql.Error](err); ok {
				err = mistake.Cause // Its place is in a statement that the user has not written.
			}
			return fmt.Errorf("the input %q, with the columns (%s): %w", input.Name, shapes[input.Name].Columns, err)
		}
	}
	jobs, err := session.Prepare(script.text)
	if err == nil {
		err = checkTask(task, jobs)
	}
	if err == nil {
		err = remember(task, shapes)
	}
	if err != nil {
		return err
	}
	return withoutGoPlace(c.Run(ctx, cmdline.Job{Build: func(p *sdk.Pipeline) {
		for _, job := range jobs {
			switch {
			case job.Kind() == sql.InsertJob:
				job.Build(p)
			case task.Output == "":
				printChanges(job.Changes(p, connector.Retract), job.Columns(), c.Stdout)
			default:
				publish(p, job, task)
			}
		}
	}}))
}

func checkTask(task tasks.Assignment, jobs []*sql.Job) error {
	for i, job := range jobs {
		if job.Kind() != sql.InsertJob && (job.Kind() != sql.QueryJob || i < len(jobs)-1) {
			return errors.New("a task may have one SELECT, after its INSERTs, and no EXPLAIN")
		}
	}
	switch {
	case len(jobs) == 0:
		return errors.New("the task has no SELECT and no INSERT")
	case task.Output != "" && jobs[len(jobs)-1].Kind() != sql.QueryJob:
		return fmt.Errorf("the task has the output %q, and no SELECT to give it", task.Output)
	}
	return nil
}

// confined returns connectors that reach the streams of one broker, and beyond that only what is allowed.
func confined(broker string, allowed []string) []connector.Connector {
	all := connectors(broker)
	for i, c := range all {
		check := func(t connector.Table) error {
			if _, elsewhere := t.Options.Lookup("broker"); c.Name != "stream" || elsewhere {
				return fmt.Errorf("a task reaches only the streams of its own broker, unless its node is started with --allow %s", c.Name)
			}
			return nil
		}
		if !slices.Contains(allowed, c.Name) {
			all[i].Source, all[i].Sink = guarded(c.Source, check), guarded(c.Sink, check)
		}
	}
	return all
}

func guarded[T any](open func(connector.Table) (T, error), check func(connector.Table) error) func(connector.Table) (T, error) {
	if open == nil {
		return nil
	}
	return func(t connector.Table) (none T, err error) {
		if err := check(t); err != nil {
			return none, err
		}
		return open(t)
	}
}

func changelogMode(appendOnly bool) string {
	if appendOnly {
		return "append"
	}
	return "retract"
}

// publish makes the result of a query the task's output: a stream if rows are only added, and otherwise a table.
func publish(p *sdk.Pipeline, job *sql.Job, task tasks.Assignment) {
	result, columns := job.Table(p), job.Columns()
	options := connector.NewOptions(map[string]string{"changelog-mode": changelogMode(result.AppendOnly())})
	sink, err := streams.Connectors(task.Broker)[0].Sink(connector.Table{Name: task.Output, Columns: columns, Options: options})
	if err := errors.Join(err, options.Err()); err != nil {
		p.Errorf("the output: %w", err)
		return
	}
	sink.Write(transforms.Map(table.ToRetractions(result, sdk.Named("Changes")), func(c table.Change[row.Row]) connector.Record {
		return connector.Record{Op: c.Op, Row: c.Row[:len(columns)]}
	}, sdk.Named("Output")), connector.Insert{})
}
