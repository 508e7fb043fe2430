// Package cmdline is the command line of every pipeline. Programs reach it through runners.Main, and the
// command penstock, which runs several pipelines or none, through [Command].
package cmdline

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
)

// The exit statuses of Main.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// Main is runners.Main.
func Main(build func(*sdk.Pipeline), choices ...Choice) {
	ctx, stop := untilSignal(context.Background())
	c := command{flags: flag.CommandLine, stdout: os.Stdout, stderr: os.Stderr, name: filepath.Base(os.Args[0])}
	status, exit := c.main(ctx, os.Args[1:], build, choices)
	stop()
	if exit {
		os.Exit(status)
	}
}

// signalEcho is how long a signal may come again and be the same: timeout(1) sends one to the process and to its group.
const signalEcho = 200 * time.Millisecond

// untilSignal returns a context that ends at Ctrl-C or SIGTERM. A second signal ends the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(signalEcho, stop) })
	return ctx, stop
}

// command is Main without the process's globals.
type command struct {
	name           string
	flags          *flag.FlagSet
	stdout, stderr io.Writer

	// In a worker, args are the launcher's.
	mu       sync.Mutex
	reparsed bool
	args     []string
}

func (c *command) main(ctx context.Context, args []string, build func(*sdk.Pipeline), choices []Choice) (status int, exit bool) {
	rebuild := func(args []string) (func(*sdk.Pipeline), error) { return build, c.reparse(args) }
	for _, choice := range choices {
		if choice.Serve == nil {
			continue
		}
		if served, err := choice.Serve(ctx, args, rebuild); err != nil {
			return c.report(exitFailed, err), true
		} else if served {
			return 0, true
		}
	}
	line, err := c.parse(args, choices)
	if errors.Is(err, flag.ErrHelp) {
		return 0, true
	}
	if err != nil {
		return c.report(exitUsage, err), true
	}
	if line.plan != "" {
		err = c.printPlan(line, build)
	} else {
		err = c.run(ctx, line, build)
	}
	defer func() { c.stopServing(line.http, err) }()
	switch {
	case err == nil:
		return 0, line.plan != ""
	case isInterruption(ctx, err):
		err = interruption(ctx, err)
	}
	return c.report(exitFailed, err), true
}

func isInterruption(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)))
}

func interruption(ctx context.Context, err error) error {
	return exitError{errors.Join(errors.New("stopped; output that was not yet committed is discarded"), cleanupFailure(ctx, err)), exitInterrupted}
}

// cleanupFailure returns what a runner has joined to an interruption, such as files that it could not remove.
func cleanupFailure(ctx context.Context, err error) error {
	joined, ok := err.(interface{ Unwrap() []error }) // Only the outermost error is taken apart.
	if !ok {
		return nil
	}
	return errors.Join(slices.DeleteFunc(slices.Clone(joined.Unwrap()), func(err error) bool { return isInterruption(ctx, err) })...)
}

// report prints err, and returns its own exit status if it has one.
func (c *command) report(status int, err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		status = exit.status
	}
	_, _ = fmt.Fprintf(c.stderr, "%s: %s\n", c.name, plaintext.Lines(secret.Redact(err.Error())))
	return status
}

func (c *command) printPlan(line *commandLine, build func(*sdk.Pipeline)) error {
	graph, err := sdk.Build(build, line.Settings)
	if err != nil {
		return err
	}
	plan := PlanText(graph)
	if line.plan == "dot" {
		plan = planDOT(graph)
	}
	_, err = io.WriteString(c.stdout, plan)
	return err
}

func (c *command) run(ctx context.Context, line *commandLine, build func(*sdk.Pipeline)) error {
	runner, err := line.newRunner(line.Launch)
	if err != nil {
		return err
	}
	line.logs.apply(c.stderr)
	var result *sdk.Result
	if local, ok := runner.(*localRunner); ok {
		if err := c.serve(line.http); err != nil {
			return err
		}
		local.monitor = line.http.monitor
		result, err = c.runLocally(ctx, local, line, build)
	} else {
		if line.http.address != "" {
			c.pointToEngine(runner)
		}
		result, err = runner.Run(ctx, build)
	}
	if result != nil {
		c.printMetrics(result, line.metrics)
	}
	return err
}
