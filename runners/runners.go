// Package runners turns a build function into a command: it parses flags, picks a runner, and runs.
package runners

import (
	"context"
	"flag"
	"io"

	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/sdk"
)

// Main parses the command line, with the flags that the program has defined in package flag, and runs
// the pipeline. The program must not call flag.Parse, and reads its flags in build. The direct runner is
// the default, and choices adds others.
//
// Main returns when the run has succeeded. Otherwise it prints the error and exits: with 1 for a failure,
// 2 for a bad command line, and 130 after Ctrl-C or SIGTERM. With --checkpoint_dir those stop the job at a
// checkpoint, which for an endless job is a success. A second signal ends the process at once.
// In a worker process Main never returns, so code before it runs in every worker, and code after it does not.
func Main(build func(*sdk.Pipeline), choices ...Choice) {
	cmdline.Main(build, cmdline.Choices(choices...)...)
}

// Choice is a runner that --runner can name, such as flink.Runner.
type Choice struct {
	Name string
	// Flags defines the runner's flags, and returns what makes the runner once they are parsed.
	// Choices may share a flag's name with each other and with the program; the program and the chosen runner then get its value.
	Flags func(flags *flag.FlagSet) func(Launch) (sdk.Runner, error)
	// Serve, if set, is called first, with the process's arguments. If they say that an engine has started
	// the process as a worker, it serves until that is over and reports true.
	Serve func(ctx context.Context, args []string, rebuild Rebuild) (served bool, err error)
}

// Launch is what a runner learns from the command line beyond its own flags.
type Launch struct {
	Settings sdk.Settings
	// Args are the program's own flags, each as one "--name=value", then "--" and the other arguments if
	// there are any. A worker needs them to build the same pipeline.
	Args []string
	// Log takes lines for the person at the terminal.
	Log io.Writer
}

// Rebuild returns, in a worker, the build function of a launcher that had these [Launch.Args].
type Rebuild func(args []string) (func(*sdk.Pipeline), error)
