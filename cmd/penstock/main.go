// Command penstock runs Flink SQL scripts on any of Penstock's runners, and manages shared streams and their tasks.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/penstock-go/penstock/cmd/penstock/internal/brokercmd"
	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/cmd/penstock/internal/node"
	"github.com/penstock-go/penstock/cmd/penstock/internal/sqlcmd"
	"github.com/penstock-go/penstock/cmd/penstock/internal/streamcmd"
	"github.com/penstock-go/penstock/cmd/penstock/internal/taskcmd"
	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/runners/dataflow"
	"github.com/penstock-go/penstock/runners/flink"
	"github.com/penstock-go/penstock/runners/portable"
)

var dispatch = cli.Dispatch("penstock",
	cli.Verb{Name: sqlcmd.Name, Summary: "run a SQL script, or open a shell", Run: sqlcmd.Run},
	cli.Verb{Name: "broker", Summary: "keep shared streams for several processes", Run: cli.UntilSignal(brokercmd.Run)},
	cli.Verb{Name: "stream", Summary: "list, describe, publish, tail or delete shared streams", Run: streamcmd.Run},
	cli.Verb{Name: "node", Summary: "run the task instances that name this node", Run: cli.UntilSignal(node.Run)},
	cli.Verb{Name: "task", Summary: "apply, list or stop tasks, or print their logs", Run: taskcmd.Run},
	cli.Verb{Name: sqlcmd.TaskName, Run: sqlcmd.RunTask},
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("penstock: ")
	os.Exit(run(os.Args[1:]))
}

func run(args []string) (status int) {
	c := &cmdline.Command{
		Name: "penstock", Stdout: os.Stdout, Stderr: os.Stderr,
		Choices: cmdline.Choices(portable.Prism, flink.Runner, dataflow.Runner, portable.Runner),
	}
	// An engine starts a worker with flags and no command.
	if len(args) > 0 && strings.HasPrefix(args[0], "-") {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if served, err := portable.Serve(ctx, args, sqlcmd.Rebuild); served || err != nil {
			return c.Report(err)
		}
	}
	return c.Report(dispatch(context.Background(), c, os.Stdin, args))
}
