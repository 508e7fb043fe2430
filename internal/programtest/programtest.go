// Package programtest tests a program as a command, with the test binary in its place.
package programtest

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const asProgram = "PENSTOCK_TEST_AS_PROGRAM"

// Main is a TestMain that calls the example's main in the processes that [Run] starts.
func Main(m *testing.M, main func()) {
	if os.Getenv(asProgram) == "" {
		os.Exit(m.Run())
	}
	main()
}

// Command returns the program as a process that has yet to start, and that ends with the test.
func Command(t testing.TB, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	return cmd
}

// Outcome is what a run has printed, and its exit status.
type Outcome struct {
	Stdout, Stderr string
	Status         int
}

// Run runs the example with a text for its standard input.
func Run(t *testing.T, stdin string, args ...string) Outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := Command(t, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output is [Run] for a run that must succeed. It returns the standard output.
func Output(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	got := Run(t, stdin, args...)
	if got.Status != 0 {
		t.Fatalf("%q exits with %d: %s", args, got.Status, got.Stderr)
	}
	return got.Stdout
}

// Fails is [Run] for a run that must fail with a message that has want in it.
func Fails(t *testing.T, want, stdin string, args ...string) {
	t.Helper()
	if got := Run(t, stdin, args...); got.Status == 0 || !strings.Contains(got.Stderr, want) {
		t.Errorf("%q on %q exits with %d and %q, want a failure with %q", args, stdin, got.Status, got.Stderr, want)
	}
}
