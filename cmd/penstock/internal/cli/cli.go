// Package cli holds what the subcommands that run no pipeline have in common.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/internal/cli/plaintext"
)

// Run runs a command with the arguments that follow its name.
type Run func(ctx context.Context, c *cmdline.Command, stdin io.Reader, args []string) error

// Verb is a command, or a word that follows one.
type Verb struct {
	Name, Summary string
	Run           Run
}

// Dispatch returns what runs the verb that the first argument names.
func Dispatch(command string, verbs ...Verb) Run {
	usage := "Usage: " + command + " COMMAND [arguments]\n\nCommands:\n"
	for _, verb := range verbs {
		if verb.Summary != "" {
			usage += fmt.Sprintf("  %-10s%s\n", verb.Name, verb.Summary)
		}
	}
	usage += fmt.Sprintf("\n%q tells more.", command+" COMMAND --help")
	return func(ctx context.Context, c *cmdline.Command, stdin io.Reader, args []string) error {
		if len(args) == 0 {
			return cmdline.UsageError("a command is missing\n\n%s", usage)
		}
		if at := slices.IndexFunc(verbs, func(verb Verb) bool { return verb.Name == args[0] }); at >= 0 {
			return verbs[at].Run(ctx, c, stdin, args[1:])
		}
		if !slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]) {
			return cmdline.UsageError("there is no command %q\n\n%s", args[0], usage)
		}
		_, err := fmt.Fprintln(c.Stdout, usage)
		return err
	}
}

// UntilSignal makes Ctrl-C and SIGTERM end the context of run, which is then no failure. A second one ends the process.
func UntilSignal(run Run) Run {
	return func(ctx context.Context, c *cmdline.Command, stdin io.Reader, args []string) error {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop)
		err := run(ctx, c, stdin, args)
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
}

// Flags are those of one command.
type Flags struct {
	*flag.FlagSet
	usage  string
	broker *string
}

// NewFlags takes the text that --help prints first.
func NewFlags(usage string) *Flags {
	f := &Flags{FlagSet: flag.NewFlagSet("", flag.ContinueOnError), usage: "Usage: penstock " + usage}
	f.SetOutput(io.Discard)
	return f
}

// BrokerVariable gives the broker to a command that has no --broker.
const BrokerVariable = "PENSTOCK_BROKER"

// BrokerFlag defines --broker.
func BrokerFlag(flags *flag.FlagSet) *string {
	return flags.String("broker", "", "`URL` of the broker of shared streams (default: $"+BrokerVariable+")")
}

// BrokerOr returns the value of --broker, or its default.
func BrokerOr(given string) string { return cmp.Or(given, os.Getenv(BrokerVariable)) }

// Broker defines --broker, and makes Parse require a value for it.
func (f *Flags) Broker() *string {
	f.broker = BrokerFlag(f.FlagSet)
	return f.broker
}

// Parse returns the arguments that are no flags, of which there must be from least to most. Flags may follow them.
func (f *Flags) Parse(stdout io.Writer, args []string, least, most int) (others []string, err error) {
	for err = f.FlagSet.Parse(args); err == nil && f.NArg() > 0; err = f.FlagSet.Parse(f.Args()[1:]) {
		others = append(others, f.Arg(0))
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, _ = fmt.Fprintf(stdout, "%s\n\nFlags:\n", f.usage)
		f.SetOutput(stdout)
		f.PrintDefaults()
		return nil, err
	case err != nil:
		return nil, cmdline.UsageError("%w (--help lists the flags)", err)
	case len(others) < least:
		return nil, cmdline.UsageError("an argument is missing\n\n%s", f.usage)
	case len(others) > most:
		return nil, cmdline.UsageError("the argument %q is one too many\n\n%s", others[most], f.usage)
	case f.broker == nil:
		return others, nil
	}
	*f.broker = BrokerOr(*f.broker)
	if *f.broker == "" {
		return nil, cmdline.UsageError("--broker or $%s must give the URL of a broker", BrokerVariable)
	}
	return others, nil
}

// PrintColumns prints rows with their cells aligned.
func PrintColumns(out io.Writer, rows [][]string) error {
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plaintext.Line(cmp.Or(cell, "-"))
		}
		_, _ = fmt.Fprintln(aligned, strings.Join(cells, "\t")) // Flush returns the error.
	}
	return aligned.Flush()
}

// PrintJSON prints a value on one line.
func PrintJSON[T any](out io.Writer, value T) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = out.Write(append(plaintext.EscapeJSON(text, 0), '\n'))
	}
	return err
}
