package runners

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
	switch c.line, err = c.with(&help, c.Stderr).parse(c.flagsFirst(args), c.Choices); {
	case errors.Is(err, flag.ErrHelp):
		_, flags, _ := strings.Cut(help.String(), "\n")
		_, _ = io.WriteString(c.Stdout, c.Usage+flags)
		return err
	case err != nil:
		return exitError{err, exitUsage}
	}
	return nil
}

func (c *Command) flagsFirst(args []string) []string {
	var flags, others []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			others, i = append(others, args[i+1:]...), len(args)
		case len(arg) < 2 || arg[0] != '-':
			others = append(others, arg)
		case !c.takesNext(arg):
			flags = append(flags, arg)
		case i+1 == len(args):
			return []string{arg} // Parsing it says that its value is missing.
		default:
			flags, i = append(flags, arg, args[i+1]), i+1
		}
	}
	return slices.Concat(flags, []string{"--"}, others)
}

// takesNext reports whether a flag's value is the next argument. Package flag has no other way to tell.
func (c *Command) takesNext(arg string) bool {
	if strings.Contains(arg, "=") {
		return false
	}
	_, err := c.with(io.Discard, io.Discard).parse([]string{arg}, c.Choices)
	return err != nil && strings.Contains(err.Error(), "flag needs an argument")
}

// Run runs a job as the command line says, or prints its plan. Ctrl-C and SIGTERM stop it, and a second one
// ends the process. The nth job has its checkpoints in the folder job-n under --checkpoint_dir.
func (c *Command) Run(ctx context.Context, job Job) error {
	line, steps := *c.line, c.with(c.Stdout, cmp.Or(job.Stderr, c.Stderr))
	c.jobs++
	line.Args, line.Log, line.subfolder = job.Args, steps.stderr, fmt.Sprint("job-", c.jobs)
	line.Settings.Parallelism = cmp.Or(line.Settings.Parallelism, job.Parallelism)
	if line.plan != "" {
		return steps.printPlan(&line, job.Build)
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	switch err := steps.run(ctx, &line, job.Build); {
	case isInterruption(ctx, err):
		return interruption(ctx, err)
	case err != nil || job.Finish == nil:
		return err
	}
	stop()
	return job.Finish()
}

// Report prints err, if it is a failure, and returns the exit status that [Main] has for it.
func (c *Command) Report(err error) (status int) {
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	return c.with(c.Stdout, c.Stderr).report(exitFailed, err)
}
