package cmdline

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
)

// commandLine is the result of parsing.
type commandLine struct {
	Launch
	// subfolder keeps the checkpoints of a command's jobs apart.
	subfolder         string
	newRunner         func(Launch) (sdk.Runner, error)
	runner, plan      string
	progress, metrics bool
	// memoryLimit is 0 for the default.
	memoryLimit int64
	http        *httpFlags
	logs        logFlags
}

// sharedFlag hands a flag's value to those who defined a flag of that name: at once to the program and to
// Main, and to a runner only when it has been chosen.
type sharedFlag struct {
	isBool  bool
	general []flag.Value
	runners map[string]flag.Value
	given   []string
	record  func(value string)
	// refused is told why a value is invalid.
	refused func(value string, err error)
}

func (*sharedFlag) String() string     { return "" }
func (f *sharedFlag) IsBoolFlag() bool { return f.isBool }

func (f *sharedFlag) Set(text string) error {
	for _, value := range f.general {
		if err := value.Set(text); err != nil {
			f.refused(text, err)
			return err
		}
	}
	f.given = append(f.given, text)
	if f.record != nil {
		f.record(text)
	}
	return nil
}

// parser merges the flag sets of the program, of Main and of each runner.
type parser struct {
	merged *flag.FlagSet
	shared map[string]*sharedFlag
	help   strings.Builder
	// discreet stands in for an error of package flag that would repeat a secret.
	discreet error
}

func (p *parser) refused(name, value string, err error) {
	switch {
	case errors.Is(err, secret.ErrNotReference):
		p.discreet = fmt.Errorf("invalid value for flag -%s: %w", name, secret.ErrNotReference)
	case secret.RedactFlag(name, value) != value:
		// The flag's own error may quote any part of the value.
		p.discreet = fmt.Errorf("invalid value %q for flag -%s", secret.RedactFlag(name, value), name)
	}
}

func (p *parser) add(title, runner string, flags *flag.FlagSet) {
	empty := true
	shown := flag.NewFlagSet("", flag.ContinueOnError)
	flags.VisitAll(func(f *flag.Flag) {
		empty = false
		shown.Var(f.Value, f.Name, f.Usage)
		shown.Lookup(f.Name).DefValue = secret.RedactFlag(f.Name, f.DefValue)
		shared := p.shared[f.Name]
		if shared == nil {
			boolean, ok := f.Value.(interface{ IsBoolFlag() bool })
			shared = &sharedFlag{isBool: ok && boolean.IsBoolFlag(), runners: map[string]flag.Value{}}
			shared.refused = func(value string, err error) { p.refused(f.Name, value, err) }
			p.shared[f.Name] = shared
			p.merged.Var(shared, f.Name, "")
		}
		if runner == "" {
			shared.general = append(shared.general, f.Value)
		} else {
			shared.runners[runner] = f.Value
		}
	})
	if !empty {
		fmt.Fprintf(&p.help, "\n%s:\n", title)
		shown.SetOutput(&p.help)
		shown.PrintDefaults()
	}
}

func (c *command) parse(args []string, choices []Choice) (*commandLine, error) {
	line := &commandLine{Launch: Launch{Log: c.stderr}, http: new(httpFlags)}
	choices = append([]Choice{{Name: "direct", Flags: line.directFlags}}, choices...)
	var names []string
	for _, choice := range choices {
		names = append(names, choice.Name)
	}
	common := flag.NewFlagSet("", flag.ContinueOnError)
	runner := common.String("runner", "direct", "where to run: "+strings.Join(names, ", "))
	common.IntVar(&line.Settings.Parallelism, "parallelism", 0, "number of workers (default: every core, or what the engine chooses)")
	common.DurationVar(&line.Settings.BatchInterval, "batch_interval", 0, "the tick of a stream, such as 2s; windows must then be multiples of it")
	common.StringVar(&line.plan, "plan", "", "print the steps as `text` or dot, and do not run")
	common.BoolVar(&line.progress, "progress", true, "show progress while standard error is a terminal")
	common.BoolVar(&line.metrics, "metrics", false, "print the metrics to standard error at the end")

	line.http.define(common)
	line.logs.define(common)

	p := &parser{merged: flag.NewFlagSet(c.name, flag.ContinueOnError), shared: map[string]*sharedFlag{}}
	p.merged.SetOutput(io.Discard)
	p.add("Flags", "", c.flags)
	for name, shared := range p.shared {
		// Going through the program's own set lets its flag.Visit see what was given.
		shared.general[0] = throughSet{shared.general[0], c.flags, name}
		shared.record = func(value string) { line.Args = append(line.Args, "--"+name+"="+value) }
	}
	p.add("Flags of every pipeline", "", common)
	makers := map[string]func(Launch) (sdk.Runner, error){}
	for _, choice := range choices {
		own := flag.NewFlagSet("", flag.ContinueOnError)
		makers[choice.Name] = choice.Flags(own)
		p.add("Flags of --runner="+choice.Name, choice.Name, own)
	}

	if err := p.merged.Parse(args); errors.Is(err, flag.ErrHelp) {
		_, _ = fmt.Fprintf(c.stdout, "Usage: %s [flags]\n%s", c.name, &p.help)
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w (--help lists the flags)", cmp.Or(p.discreet, err))
	}
	chosen := canonicalRunner(*runner)
	line.runner, line.newRunner = chosen, makers[chosen]
	if line.newRunner == nil {
		return nil, fmt.Errorf("this program has no runner %q; it has %s, and others are added in its call of runners.Main", *runner, strings.Join(names, ", "))
	}
	if err := errors.Join(line.validate(), p.giveTo(chosen), checkPositional(args, p.merged.Args())); err != nil {
		return nil, err
	}
	positional := append([]string{"--"}, p.merged.Args()...)
	if len(positional) > 1 {
		line.Args = append(line.Args, positional...)
	}
	return line, c.flags.Parse(positional)
}

// canonicalRunner also takes Beam's spellings, such as FlinkRunner.
func canonicalRunner(name string) string { return strings.TrimSuffix(strings.ToLower(name), "runner") }

type throughSet struct {
	flag.Value
	flags *flag.FlagSet
	name  string
}

func (t throughSet) Set(value string) error { return t.flags.Set(t.name, value) }

func (line *commandLine) validate() error {
	switch {
	case line.Settings.Parallelism < 0:
		return fmt.Errorf("--parallelism is %d, and must not be negative", line.Settings.Parallelism)
	case line.Settings.BatchInterval < 0 || line.Settings.BatchInterval%time.Millisecond != 0:
		return fmt.Errorf("--batch_interval is %v, and must be a positive, whole number of milliseconds", line.Settings.BatchInterval)
	case line.plan != "" && line.plan != "text" && line.plan != "dot":
		return fmt.Errorf("--plan is %q, and must be text or dot", line.plan)
	}
	return line.http.validate()
}

// giveTo sets the chosen runner's flags, and refuses those that nobody would read.
func (p *parser) giveTo(runner string) error {
	var errs []error
	p.merged.Visit(func(f *flag.Flag) {
		shared := p.shared[f.Name]
		own := shared.runners[runner]
		if own == nil && len(shared.general) == 0 {
			owners := slices.Sorted(maps.Keys(shared.runners))
			errs = append(errs, fmt.Errorf("--%s is for --runner=%s, and the runner is %s", f.Name, strings.Join(owners, " or "), runner))
		}
		for i := 0; own != nil && i < len(shared.given); i++ {
			if err := own.Set(shared.given[i]); err != nil {
				p.discreet = nil
				shared.refused(shared.given[i], err)
				errs = append(errs, cmp.Or(p.discreet, fmt.Errorf("invalid value %q for flag -%s: %w", shared.given[i], f.Name, err)))
			}
		}
	})
	return errors.Join(errs...)
}

// checkPositional refuses flags that follow another argument, which package flag would leave unread.
// That is what comes of a pattern that the shell has expanded.
func checkPositional(args, positional []string) error {
	if start := len(args) - len(positional); start > 0 && args[start-1] == "--" {
		return nil
	}
	for _, arg := range positional {
		if len(arg) > 1 && arg[0] == '-' && (arg[1] < '0' || arg[1] > '9') {
			name, _, _ := strings.Cut(arg, "=")
			return fmt.Errorf("the flag %s comes after the argument %q and would be ignored; put flags first, and quote patterns such as '*.txt'", name, positional[0])
		}
	}
	return nil
}

// reparse gives the program's flags a launcher's values. A worker can serve one set of them.
func (c *command) reparse(args []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reparsed {
		if !slices.Equal(args, c.args) {
			return errors.New("this worker process serves a job that was launched with other arguments")
		}
		return nil
	}
	c.reparsed, c.args = true, args
	c.flags.Init(c.name, flag.ContinueOnError)
	return c.flags.Parse(args)
}
