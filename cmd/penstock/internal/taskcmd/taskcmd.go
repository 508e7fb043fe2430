// Package taskcmd is the command "penstock task".
package taskcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/cmd/penstock/internal/fleet"
	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/internal/streams/streamlog"
)

// Run runs the command with the arguments that follow its name.
var Run = cli.Dispatch("penstock task",
	cli.Verb{Name: "apply", Summary: "add or change the tasks and instances of a file", Run: apply},
	cli.Verb{Name: "list", Summary: "show the instances and the nodes", Run: list},
	cli.Verb{Name: "stop", Summary: "stop an instance, or all those of a task", Run: stop},
	cli.Verb{Name: "logs", Summary: "print the end of an instance's log", Run: logs},
)

// connect parses a command line with so many arguments, and calls do.
func connect(ctx context.Context, c *cmdline.Command, flags *cli.Flags, args []string, count int, do func(fleet.Catalog, []string) error) error {
	broker := flags.Broker()
	args, err := flags.Parse(c.Stdout, args, count, count)
	if err != nil {
		return err
	}
	conn, err := streamlog.Dial(ctx, *broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	return do(fleet.Catalog{Conn: conn}, args)
}

func apply(ctx context.Context, c *cmdline.Command, stdin io.Reader, args []string) error {
	flags := cli.NewFlags("task apply FILE [flags]\n\nAdds the tasks and instances of a YAML file, or of standard input for -. Nodes restart those that have changed.")
	anew := flags.Bool("anew", false, "start the file's instances without their checkpoints")
	return connect(ctx, c, flags, args, 1, func(catalog fleet.Catalog, args []string) error {
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close() //nolint:errcheck // It was only read.
			stdin = file
		}
		given, err := fleet.ReadPlan(stdin)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		err = catalog.ChangePlan(ctx, func(plan *fleet.Plan) error {
			plan.Apply(given, *anew)
			return nil
		})
		if err != nil {
			return err
		}
		status, err := catalog.Status(ctx)
		status.Instances = slices.DeleteFunc(status.Instances, func(s fleet.InstanceStatus) bool {
			_, isGiven := given.Instances[s.Name]
			_, ofGiven := given.Tasks[s.Task]
			return !isGiven && !ofGiven
		})
		status.Unused = slices.DeleteFunc(status.Unused, func(task string) bool {
			_, isGiven := given.Tasks[task]
			return !isGiven
		})
		if err != nil {
			return err
		}
		return cli.PrintColumns(c.Stdout, instanceRows(status))
	})
}

func instanceRows(status fleet.Status) [][]string {
	rows := [][]string{{"INSTANCE", "TASK", "NODE", "OUTPUT", "STATE", "RESTARTS", "NOTE"}}
	for _, s := range status.Instances {
		rows = append(rows, []string{s.Name, s.Task, s.Node, s.Output, s.State, fmt.Sprint(s.Restarts), s.Note})
	}
	for _, task := range status.Unused {
		rows = append(rows, []string{"", task, "", "", "", "", "it has no instance"})
	}
	return rows
}

func list(ctx context.Context, c *cmdline.Command, _ io.Reader, args []string) error {
	flags := cli.NewFlags("task list [flags]")
	asJSON := flags.Bool("json", false, "print JSON")
	return connect(ctx, c, flags, args, 0, func(catalog fleet.Catalog, _ []string) error {
		status, err := catalog.Status(ctx)
		if err != nil {
			return err
		} else if *asJSON {
			return cli.PrintJSON(c.Stdout, status)
		}
		if err := cli.PrintColumns(c.Stdout, append(instanceRows(status), nil)); err != nil {
			return err
		}
		rows := [][]string{{"NODE", "ADDRESS", "STATE"}}
		for _, node := range status.Nodes {
			rows = append(rows, []string{node.Name, node.Address, node.State})
		}
		return cli.PrintColumns(c.Stdout, rows)
	})
}

func logs(ctx context.Context, c *cmdline.Command, _ io.Reader, args []string) error {
	flags := cli.NewFlags("task logs INSTANCE [flags]\n\nPrints what an instance has written to standard output and error, as its node has it.")
	most := flags.Uint("lines", 200, "number of lines to print, of the last 512 kB")
	return connect(ctx, c, flags, args, 1, func(catalog fleet.Catalog, args []string) error {
		name := args[0]
		if err := streamlog.CheckName(name); err != nil {
			return err
		}
		run, err := catalog.Run(ctx, name)
		if err != nil {
			return err
		} else if run.NodeID == "" {
			return fmt.Errorf("no node has started an instance %q", name)
		}
		node, alive, err := catalog.Living(ctx, run.NodeID)
		if err != nil {
			return err
		} else if !alive {
			return fmt.Errorf("the log is in %s on the node %q, which is dead", run.Folder, run.Node)
		}
		answer, err := catalog.NATS.Request(fleet.LogSubject(node), []byte(name), patience)
		if err != nil {
			return catalog.Failure(err, "asking the node %q for the log", run.Node)
		}
		lines := slices.Collect(strings.Lines(string(answer.Data)))
		_, err = io.WriteString(c.Stdout, plaintext.Lines(strings.Join(lines[len(lines)-int(min(*most, uint(len(lines)))):], "")))
		return err
	})
}
