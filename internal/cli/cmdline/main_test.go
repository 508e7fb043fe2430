package cmdline

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

// program has one step, which calls fn on each of two numbers.
func program(fn func(*sdk.Context) error, opts ...sdk.Option) func(*sdk.Pipeline) {
	return func(p *sdk.Pipeline) {
		sdk.ParDo(sdk.Create(p, []int{1, 2}), func(ctx *sdk.Context, _ int, _ *sdk.Emitter[int]) error { return fn(ctx) }, opts...)
	}
}

func succeed(*sdk.Context) error { return nil }

func invoke(ctx context.Context, args string, build func(*sdk.Pipeline), choices ...Choice) (status int, stdout, stderr string) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.String("input", "", "files to read")
	flags.Bool("loud", false, "")
	var out, errs strings.Builder
	c := command{name: "job", flags: flags, stdout: &out, stderr: &errs}
	status, _ = c.main(ctx, strings.Fields(args), build, choices)
	return status, out.String(), errs.String()
}

func remote(launched *Launch) Choice {
	return Choice{Name: "remote", Flags: func(flags *flag.FlagSet) func(Launch) (sdk.Runner, error) {
		flags.String("endpoint", "", "")
		return func(launch Launch) (sdk.Runner, error) {
			*launched = launch
			return direct.New(), nil
		}
	}}
}

func TestExitStatusesAndMessages(t *testing.T) {
	setsAside := func(p *sdk.Pipeline) {
		late := sdk.NewCounter(p, sdk.MetricLateRows)
		program(func(ctx *sdk.Context) error { late.Add(ctx, 1); return nil })(p)
	}
	for _, c := range []struct {
		args   string
		build  func(*sdk.Pipeline)
		status int
		want   string
	}{
		{"--help", nil, 0, "Flags of --runner=remote:\n  -endpoint"},
		{"--metrics", program(succeed), 0, "Create penstock_emitted: 2\n"},
		{"--runner=DirectRunner", setsAside, 0, "job: step ParDo: rows too late for their windows: 2\n"},
		{"", program(func(*sdk.Context) error { return errors.New("bad\x1b[2J") }), 1, "): bad\\x1b[2J\n"},
		{"--plan=text", program(succeed, nil), 1, "an option is nil"},
		{"--nope", nil, 2, "-nope (--help lists the flags)"},
		{"--runner=flink", nil, 2, "it has direct, remote"},
		{"--endpoint=x", nil, 2, "--endpoint is for --runner=remote"},
		{"--plan=svg", nil, 2, "text or dot"},
		{"--parallelism=-1", nil, 2, "must not be negative"},
		{"--batch_interval=1500us", nil, 2, "whole number of milliseconds"},
		{"--input a.txt b.txt --loud", nil, 2, "quote patterns"},
	} {
		status, stdout, stderr := invoke(t.Context(), c.args, c.build, remote(new(Launch)))
		if status != c.status || !strings.Contains(stdout+stderr, c.want) || stdout != "" && c.args != "--help" {
			t.Errorf("%s: want status %d and %q, got %d:\n%s%s", c.args, c.status, c.want, status, stdout, stderr)
		}
	}
}

func TestRunnerGetsSettingsAndTheProgramsOwnArguments(t *testing.T) {
	var launch Launch
	status, _, stderr := invoke(t.Context(), "--runner remote --endpoint=x --input a --parallelism=3 --batch_interval=2s --loud -- -rest", program(succeed), remote(&launch))
	if status != 0 || launch.Settings != (sdk.Settings{Parallelism: 3, BatchInterval: 2 * time.Second}) ||
		!slices.Equal(launch.Args, []string{"--input=a", "--loud=true", "--", "-rest"}) {
		t.Errorf("status %d, %+v, %s", status, launch, stderr)
	}
}

func TestOnlyTheChosenRunnerReadsASharedFlag(t *testing.T) {
	strict := Choice{Name: "strict", Flags: func(flags *flag.FlagSet) func(Launch) (sdk.Runner, error) {
		flags.Int("input", 0, "")
		return func(Launch) (sdk.Runner, error) { return nil, errors.New("made") }
	}}
	if status, _, stderr := invoke(t.Context(), "--input=text", program(succeed), strict); status != 0 {
		t.Errorf("on the direct runner: status %d, %s", status, stderr)
	}
	if status, _, stderr := invoke(t.Context(), "--input=text --runner=strict", nil, strict); status != 2 || !strings.Contains(stderr, `invalid value "text"`) {
		t.Errorf("on the other: status %d, %s", status, stderr)
	}
}

func TestPlansArePrintedAndNotRun(t *testing.T) {
	build := program(func(*sdk.Context) error { panic("ran") }, sdk.Named(`say "hi"`), sdk.Note(`a\b`))
	for format, want := range map[string]string{
		"text": `Create (Source, PLACE)
  gives int
say "hi" (ParDo, PLACE)
  reads Create
  gives int
  note: a\b
`,
		"dot": `digraph pipeline {
  node [shape=box, style=rounded];
  s0 [label="Create\nSource, PLACE"];
  s1 [label="say \"hi\"\nParDo, PLACE\na\\b"];
  s0 -> s1 [label="int"];
}
`,
	} {
		status, stdout, stderr := invoke(t.Context(), "--plan="+format, build)
		if got := regexp.MustCompile(`main_test.go:\d+`).ReplaceAllString(stdout, "PLACE"); status != 0 || got != want {
			t.Errorf("status %d, got:\n%s%swant:\n%s", status, got, stderr, want)
		}
	}
}

func TestProgressIsShownAndErased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := program(func(*sdk.Context) error { time.Sleep(600 * time.Millisecond); return nil }, sdk.InLauncher())
		for stdoutIsTerminal, want := range map[bool]string{false: clearLine + "1s  2 read, 4/s" + clearLine + "1s  2 read, 2/s" + clearLine, true: ""} {
			var terminal strings.Builder
			job, err := direct.New().Start(t.Context(), slow)
			if err != nil {
				t.Fatal(err)
			}
			showProgress(job, &terminal, stdoutIsTerminal)
			if _, err := job.Wait(); err != nil || terminal.String() != want {
				t.Errorf("got %q, %v, want %q", &terminal, err, want)
			}
		}
	})
}

const childVariable = "PENSTOCK_TEST_INTERRUPTED_CHILD"

func waitsForInterrupt(p *sdk.Pipeline) {
	sdk.Write(sdk.Create(p, []int{1}), sdk.Sink[int, int]{
		Open: func(ctx context.Context, _ string, _ sdk.Part) (sdk.Writer[int, int], error) {
			fmt.Println("running")
			<-ctx.Done()
			return nil, ctx.Err()
		},
		Discard: func(context.Context, string) error { return errors.New("cannot remove the draft") },
	})
}

func TestInterruptCleansUpAndExitsWith130(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		Main(waitsForInterrupt)
		return
	}
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot send another an interrupt on Windows")
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	var stderr strings.Builder
	child.Env, child.Stderr = append(os.Environ(), childVariable+"=1"), &stderr
	stdout, err := child.StdoutPipe()
	if err := errors.Join(err, child.Start()); err != nil {
		t.Fatal(err)
	}
	bufio.NewScanner(stdout).Scan()
	err = errors.Join(child.Process.Signal(os.Interrupt), child.Wait())
	if got := stderr.String(); child.ProcessState.ExitCode() != 130 || !strings.Contains(got, ": stopped; output") || !strings.Contains(got, "cannot remove the draft") {
		t.Errorf("%v:\n%s", err, got)
	}
}
