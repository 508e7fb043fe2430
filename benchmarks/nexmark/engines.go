//go:build linux

package main

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/benchmarks/internal/measure"
	"github.com/penstock-go/penstock/internal/testing/nexmark"
)

const flinkVersion = "2.2.0"

//go:embed RunScripts.java
var runScripts []byte

// engine runs the scripts whose paths follow its command.
type engine struct {
	command []string
	startup measure.Cost
}

// newPenstock builds the command unless it is given one.
func newPenstock(dir, binary string) (_ *engine, err error) {
	binary, err = measure.Penstock(dir, binary)
	return &engine{command: []string{binary, "sql", "--batch_interval=2s", "--format=jsonl"}}, err
}

// onFlink returns Penstock with an embedded Flink for its runner, at the parallelism that Flink's own SQL has.
func (e *engine) onFlink() *engine {
	return &engine{command: slices.Concat(e.command, []string{"--runner=flink", "--parallelism=2"})}
}

func newFlink(dir, lib string) (_ *engine, err error) {
	if lib == "" {
		if lib, err = fetchFlink(); err != nil {
			return nil, err
		}
	}
	if lib, err = filepath.Abs(lib); err != nil {
		return nil, err
	}
	source, classpath := filepath.Join(dir, "RunScripts.java"), dir+":"+filepath.Join(lib, "*")
	if err := os.WriteFile(source, runScripts, 0o600); err != nil {
		return nil, err
	}
	_, _, err = measure.Execute(dir, nil, "javac", "-proc:none", "-cp", classpath, source)
	return &engine{command: []string{"java", "-Xmx8g", "-XX:+UseParallelGC", "-cp", classpath, "RunScripts"}}, err
}

func fetchFlink() (lib string, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "penstock", "flink-"+flinkVersion)
	lib = filepath.Join(prefix, "pyflink", "lib")
	if _, err = os.Stat(filepath.Join(lib, "flink-dist-"+flinkVersion+".jar")); err != nil {
		_, _, err = measure.Execute("", nil, "micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", "--no-deps", "apache-flink-libraries="+flinkVersion)
	}
	return lib, err
}

// saveScript writes a script that reads the files under dir, and returns its path.
func saveScript(dir, name string, edit func(string) string) (string, error) {
	script, err := nexmark.Script(name)
	if err != nil {
		return "", fmt.Errorf("there is no script %q", name)
	}
	path := filepath.Join(dir, name+".sql")
	return path, os.WriteFile(path, []byte(edit(strings.ReplaceAll(script, "'data/", "'"+dir+"/data/"))), 0o600)
}

func (e *engine) calibrate(dir string) (err error) {
	e.startup, err = e.time(dir, nexmark.Startup, 3)
	return err
}

// time returns the run with the median CPU time.
func (e *engine) time(dir, query string, runs int, env ...string) (measure.Cost, error) {
	path, err := saveScript(dir, query, func(script string) string { return script })
	if err != nil {
		return measure.Cost{}, err
	}
	_, median, err := measure.Median(runs, dir, env, append(e.command, path)...)
	return measure.Cost{CPU: median.CPU - e.startup.CPU, Clock: median.Clock - e.startup.Clock, Memory: median.Memory}, err
}
