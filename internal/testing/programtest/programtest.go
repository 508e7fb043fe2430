// Package programtest tests a program as a command, with the test binary in its place.
package programtest

import (
	"bufio"
	"encoding/json"
	"errors"
	"net/http"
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

// Serve starts the program with --http on a free port. It returns the URL of the job's page, and a function that sends a
// signal, once standard error has a text, and waits for the end.
func Serve(t *testing.T, args ...string) (url string, end func(signal os.Signal, after string) Outcome) {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := Command(t, append(args, "--http=127.0.0.1:0")...)
	cmd.Stdout = &stdout
	pipe, err := cmd.StderrPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(pipe)
	for found := false; !found; {
		line, err := lines.ReadString('\n')
		stderr.WriteString(line)
		if err != nil {
			t.Fatalf("%q serves nothing: %s", args, &stderr)
		}
		_, url, found = strings.Cut(strings.TrimSpace(line), "the job's page is at ")
	}
	return url, func(signal os.Signal, after string) Outcome {
		for err := error(nil); err == nil && !strings.Contains(stderr.String(), after); {
			var line string
			line, err = lines.ReadString('\n')
			stderr.WriteString(line)
		}
		_ = cmd.Process.Signal(signal) // It may have ended.
		_, _ = lines.WriteTo(&stderr)
		_ = cmd.Wait()
		return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

// Get decodes an answer of JSON, and reports false while the job is starting.
func Get[T any](t *testing.T, url string) (value T, started bool) {
	response, err := http.Get(url)
	if err == nil {
		err = errors.Join(json.NewDecoder(response.Body).Decode(&value), response.Body.Close())
	}
	if err != nil || response.StatusCode != http.StatusOK && response.StatusCode != http.StatusServiceUnavailable {
		t.Fatalf("%s gives %+v: %v", url, response, err)
	}
	return value, response.StatusCode == http.StatusOK
}
