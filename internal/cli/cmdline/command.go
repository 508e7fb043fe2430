package cmdline

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/sdk"
)

// Command is [Main] in steps, for a program that runs several pipelines or none. The program serves as a
// worker by itself, with the Serve of its choices.
type Command struct {
	Name string
	// Usage is printed by --help, above the flags.
	Usage string
	// Flags are the program's own. After Parse, their Args are the other arguments.
	Flags          *flag.FlagSet
	Choices        []Choice
	Stdout, Stderr io.Writer

	line *commandLine
	// given are the flags of the command line, each with its value.
	given []string
	// jobs counts the calls of Run.
	jobs int
}

// Job is one pipeline of a [Command].
type Job struct {
	Build func(*sdk.Pipeline)
	// Args are what a worker in another process needs to make Build again.
	Args []string
	// Parallelism counts unless the command line gives one.
	Parallelism int
	// Stderr, if set, takes the place of the command's during the run.
	Stderr io.Writer
	// FromStart says that the job gathers its result in this process, where no checkpoint reaches. It then
	// runs without the flags that save and restore state, and says so.
	FromStart bool
	// Finish, if set, is called once the pipeline has run and succeeded.
	Finish func() error
}

// exitError is an error that has an exit status of its own.
type exitError struct {
	error
	status int
}

// UsageError returns an error that [Command.Report] takes for a bad command line.
func UsageError(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}

func (c *Command) with(stdout, stderr io.Writer) *command {
	return &command{name: c.Name, flags: c.Flags, stdout: stdout, stderr: stderr}
}

// Parse reads the program's flags and those of every pipeline, which may stand before or after the other arguments.
func (c *Command) Parse(args []string) (err error) {
	var help strings.Builder
	c.given, args = c.takeFlags(args)
	c.line, err = c.with(&help, c.Stderr).parse(slices.Concat(c.given, args), c.Choices)
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, flags, _ := strings.Cut(help.String(), "\n")
		_, _ = io.WriteString(c.Stdout, c.Usage+flags)
		return err
	case err != nil:
		return exitError{err, exitUsage}
	}
	return nil
}

// takeFlags returns each flag as one argument, and the other arguments after a "--".
func (c *Command) takeFlags(args []string) (flags, others []string) {
	others = []string{"--"}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			others, i = append(others, args[i+1:]...), len(args)
		case len(arg) < 2 || arg[0] != '-':
			others = append(others, arg)
		case !c.takesNext(arg):
			flags = append(flags, arg)
		case i+1 == len(args):
			return []string{arg}, nil // Parsing it says that its value is missing.
		default:
			flags, i = append(flags, arg+"="+args[i+1]), i+1
		}
	}
	return flags, others
}

// takesNext reports whether a flag's value is the next argument. Package flag has no other way to tell.
func (c *Command) takesNext(arg string) bool {
	if strings.Contains(arg, "=") {
		return false
	}
	_, err := c.with(io.Discard, io.Discard).parse([]string{arg}, c.Choices)
	return err != nil && strings.Contains(err.Error(), "flag needs an argument")
}

// Serves reports, after Parse, whether jobs run in this process under --http.
func (c *Command) Serves() bool { return c.line.http.address != "" && c.line.runner == "direct" }

// Resumes reports, after Parse, whether the command line has a folder for checkpoints.
func (c *Command) Resumes() bool {
	return slices.ContainsFunc(c.given, func(arg string) bool { return strings.HasPrefix(strings.TrimLeft(arg, "-"), "checkpoint_dir=") })
}

// Run runs a job as the command line says, or prints its plan. Ctrl-C and SIGTERM stop it, and a second one
// ends the process. The nth job has its checkpoints in the folder job-n under --checkpoint_dir.
func (c *Command) Run(ctx context.Context, job Job) error {
	c.jobs++
	c.line.subfolder = fmt.Sprint("job-", c.jobs)
	line, steps := *c.line, c.with(c.Stdout, cmp.Or(job.Stderr, c.Stderr))
	if job.FromStart {
		if err := c.leaveOutState(&line, steps.stderr); err != nil {
			return err
		}
	}
	line.Args, line.Log = job.Args, steps.stderr
	line.Settings.Parallelism = cmp.Or(line.Settings.Parallelism, job.Parallelism)
	if line.plan != "" {
		return steps.printPlan(&line, job.Build)
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	switch err := steps.run(ctx, &line, job.Build); {
	case isInterruption(ctx, err):
		return interruption(ctx, err)
	case err != nil:
		return err
	}
	signalled := ctx.Err() != nil
	stop()
	if job.Finish != nil {
		if err := job.Finish(); err != nil {
			return err
		}
	}
	if signalled {
		// The job has ended in good order, and no further one should start.
		return exitError{errors.New("stopped"), 0}
	}
	return nil
}

var stateFlags = []string{"checkpoint_dir", "checkpoint_interval", "savepoint_dir", "savepoint_path", "drop_state", "move_state"}

// leaveOutState gives line the runner that it would have without stateFlags.
func (c *Command) leaveOutState(line *commandLine, log io.Writer) error {
	var kept, dropped []string
	for _, arg := range c.given {
		switch name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "="); {
		case slices.Contains(stateFlags, name):
			dropped = append(dropped, "--"+name)
		case c.Flags.Lookup(name) == nil:
			kept = append(kept, arg)
		}
	}
	if dropped == nil {
		return nil
	}
	_, _ = fmt.Fprintf(log, "%s: this job runs from its start, without %s, since its result is gathered in this process\n", c.Name, strings.Join(dropped, " and "))
	plain, err := (&command{flags: flag.NewFlagSet("", flag.ContinueOnError)}).parse(kept, c.Choices)
	if err == nil {
		line.newRunner = plain.newRunner
	}
	return err
}

// Report prints err, if it is a failure, and returns the exit status that [Main] has for it. It ends what --http has begun.
func (c *Command) Report(err error) (status int) {
	if c.line != nil {
		defer c.with(c.Stdout, c.Stderr).stopServing(c.line.http, err)
	}
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	return c.with(c.Stdout, c.Stderr).report(exitFailed, err)
}
