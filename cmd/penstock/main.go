// Command penstock runs Flink SQL scripts on any of Penstock's runners.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/penstock-go/penstock/cmd/penstock/internal/sqlcmd"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/runners/dataflow"
	"github.com/penstock-go/penstock/runners/flink"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
)

type subcommand struct {
	name, summary string
	run           func(ctx context.Context, c *runners.Command, stdin io.Reader, args []string) error
	// rebuild gets the Args of one of its jobs. They start with its name.
	rebuild runners.Rebuild
}

var subcommands = []subcommand{
	{sqlcmd.Name, "run a SQL script, or open a shell", sqlcmd.Run, sqlcmd.Rebuild},
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("penstock: ")
	os.Exit(run(os.Args[1:]))
}

func run(args []string) (status int) {
	c := &runners.Command{
		Name: "penstock", Stdout: os.Stdout, Stderr: os.Stderr,
		Choices: []runners.Choice{portable.Prism, flink.Runner, dataflow.Runner, portable.Runner},
	}
	if sub, ok := find(args); ok {
		return c.Report(sub.run(context.Background(), c, os.Stdin, args[1:]))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if served, err := portable.Serve(ctx, args, rebuild); served || err != nil {
		return c.Report(err)
	}
	switch {
	case len(args) == 0:
		return c.Report(runners.UsageError("a command is missing\n\n%s", usage()))
	case !slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]):
		return c.Report(runners.UsageError("there is no command %q\n\n%s", args[0], usage()))
	}
	_, err := fmt.Println(usage())
	return c.Report(err)
}

func find(args []string) (subcommand, bool) {
	for _, sub := range subcommands {
		if len(args) > 0 && sub.name == args[0] {
			return sub, true
		}
	}
	return subcommand{}, false
}

func rebuild(args []string) (func(*sdk.Pipeline), error) {
	sub, ok := find(args)
	if !ok {
		return nil, fmt.Errorf("the job was launched by a command that this program lacks: %.40q", args)
	}
	return sub.rebuild(args)
}

func usage() string {
	text := "Usage: penstock COMMAND [arguments]\n\nCommands:\n"
	for _, sub := range subcommands {
		text += fmt.Sprintf("  %-8s%s\n", sub.name, sub.summary)
	}
	return text + "\n\"penstock COMMAND --help\" tells more."
}
