// Package sqlcmd is the command "penstock sql".
package sqlcmd

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
)

// Name is the word after "penstock".
const Name = "sql"

const usage = `Usage: penstock sql FILE [flags]     run a script; - is standard input
       penstock sql -e SQL [flags]   run statements, after those of FILE if there is one
       penstock sql [flags]          open a shell, or read a script from a pipe
`

// script is some statements, and the name that errors give them.
type script struct{ name, text string }

type interpreter struct {
	*cmdline.Command
	style
	broker string
	// expose says that --http serves the result of a SELECT.
	expose  bool
	session *sql.Session
	// history has every script that the session has been given, for workers to prepare again.
	history []string
}

// Run runs the command with the arguments that follow its name.
func Run(ctx context.Context, c *cmdline.Command, stdin io.Reader, args []string) error {
	in := &interpreter{Command: c}
	var inline []script
	c.Usage, c.Flags = usage, flag.NewFlagSet(Name, flag.ContinueOnError)
	c.Flags.Func("e", "`statements` to run; may be repeated", func(text string) error {
		inline = append(inline, script{text: text})
		return nil
	})
	in.defineFlags(c.Flags)
	broker := cli.BrokerFlag(c.Flags)
	c.Flags.BoolVar(&in.expose, "expose", true, "under --http, keep a SELECT's rows in memory and serve them as the table \"result\"")
	if err := c.Parse(args); err != nil {
		return err
	}
	if err := in.check(); err != nil {
		return err
	}
	defer c.LimitMemory()() // Planning computes constants, which may be large.
	in.broker, in.session = *broker, newSession(*broker)
	names := c.Flags.Args()
	if len(names)+len(inline) == 0 {
		if terminal, ok := terminalOf(stdin); ok {
			return in.shell(ctx, terminal)
		}
		names = []string{"-"}
	}
	var scripts []script
	for _, name := range names {
		s, err := readScript(name, stdin)
		if err != nil {
			return err
		}
		scripts = append(scripts, s)
	}
	return in.run(ctx, append(scripts, inline...)...)
}

func readScript(name string, stdin io.Reader) (script, error) {
	// This is more than the parser takes, so a script that is cut here is refused there.
	const most = 16 << 20
	from, s := stdin, script{}
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return s, err
		}
		defer file.Close() //nolint:errcheck // It was only read.
		from, s.name = file, name
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(encoding.Nop.NewDecoder())), most))
	s.text = string(text)
	return s, err
}

// run plans all the scripts before it runs any job, so that a mistake further down leaves nothing half done.
func (in *interpreter) run(ctx context.Context, scripts ...script) error {
	var steps []func() error
	for _, s := range scripts {
		in.history = append(in.history, s.text)
		jobs, err := in.session.Prepare(s.text)
		if err != nil && s.name != "" {
			return fmt.Errorf("%s: %w", s.name, err)
		} else if err != nil {
			return err
		}
		for i, job := range jobs {
			args := slices.Concat([]string{Name, strconv.Itoa(i), in.broker}, in.history)
			steps = append(steps, func() error { return in.runJob(ctx, job, args) })
		}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (in *interpreter) runJob(ctx context.Context, job *sql.Job, args []string) error {
	for _, notice := range job.Notices() {
		_, _ = fmt.Fprintf(in.Stderr, "%s: %s\n", in.Name, plaintext.Line(notice))
	}
	run := cmdline.Job{Args: args, Parallelism: job.Parallelism()}
	switch job.Kind() {
	case sql.TextJob:
		return writeLines(in.Stdout, job.Text())
	case sql.InsertJob:
		run.Build = job.Build
	default:
		exposes := in.expose && in.Serves()
		if exposes && job.Key() == nil {
			_, _ = fmt.Fprintf(in.Stderr, "%s: all rows of the result are kept in memory, to be served; for an endless one pass --expose=false\n", in.Name)
		}
		if exposes && in.Resumes() && in.changelog == "" {
			in.showExposed(job, in.Stdout, &run)
			break
		}
		defer in.show(job, in.Stdout, in.Stderr, &run)()
		if show := run.Build; exposes {
			run.Build = func(p *sdk.Pipeline) {
				show(p)
				job.Expose(p, resultName)
			}
		}
	}
	return withoutGoPlace(in.Run(ctx, run))
}

// withoutGoPlace leaves out the line of Go that added a step, which is no help to the author of a script.
func withoutGoPlace(err error) error {
	if failure, ok := errors.AsType[*sdk.StepError](err); ok {
		return errors.New(strings.ReplaceAll(err.Error(), " (added at "+failure.Place+")", ""))
	}
	if mistake, ok := errors.AsType[*sdk.BuildError](err); ok {
		return errors.New(strings.ReplaceAll(err.Error(), mistake.Place+": ", ""))
	}
	return err
}

// Rebuild makes an INSERT's pipeline again in a worker. Its arguments are [Name], the job's number in the
// last script, the value of --broker, and every script so far. A SELECT has no such workers, since it prints in the launcher.
func Rebuild(args []string) (func(*sdk.Pipeline), error) {
	if len(args) < 4 || args[0] != Name {
		return nil, fmt.Errorf("the arguments %q hold no script", args)
	}
	session, last := newSession(args[2]), len(args)-1
	for _, text := range args[3:last] {
		_, _ = session.Prepare(text) // In a shell it may have failed, and does so at the same statement.
	}
	jobs, err := session.Prepare(args[last])
	if err != nil {
		return nil, err
	}
	number, err := strconv.Atoi(args[1])
	if err != nil || number < 0 || number >= len(jobs) {
		return nil, fmt.Errorf("the script has no job %q", args[1])
	}
	return jobs[number].Build, nil
}
