//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/penstock-go/penstock/benchmarks/internal/measure"
	"github.com/penstock-go/penstock/internal/testing/nexmark"
)

// decided has the columns to compare where rows can tie, since either side may keep any of those.
var decided = map[string][]string{"q18": {"auction", "bidder", "ts"}, "q19": {"auction", "price", "place"}}

var sinkColumns = regexp.MustCompile(`(?s)CREATE TABLE sink \((.*?)\n\) WITH`)

// asLines makes a script select each row of its result as one text.
func asLines(query, script string) string {
	columns := decided[query]
	for line := range strings.Lines(strings.TrimSpace(sinkColumns.FindStringSubmatch(script)[1])) {
		if decided[query] == nil {
			columns = append(columns, strings.Fields(line)[0])
		}
	}
	return strings.Replace(script, "INSERT INTO sink", "CREATE VIEW checked AS", 1) +
		"SELECT CONCAT_WS('|', CAST(" + strings.Join(columns, " AS STRING), CAST(") + " AS STRING)) AS line FROM checked;"
}

func check(flink, ours *engine, dir string, queries []string) error {
	log.Print("comparing the direct runner's results with those of Flink's SQL")
	var paths []string
	for _, query := range queries {
		path, err := saveScript(dir, query, func(script string) string { return asLines(query, script) })
		paths = append(paths, path)
		if err != nil {
			return err
		}
	}
	if _, _, err := measure.Execute(dir, nil, append(flink.command, paths...)...); err != nil {
		return err
	}
	for i, path := range paths {
		theirs, err := os.ReadFile(path + ".flink")
		if err != nil {
			return err
		}
		printed, _, err := measure.Execute(dir, nil, append(ours.command, path)...)
		if err != nil {
			return err
		}
		rows, err := compare(string(theirs), string(printed))
		if err != nil {
			return fmt.Errorf("%s: %w", queries[i], err)
		}
		log.Printf("%s: both give the same %d rows", queries[i], rows)
	}
	return nil
}

// compare takes Flink's lines, and ours as JSON.
func compare(theirs, printed string) (rows int, _ error) {
	var got []string
	for text := range strings.Lines(printed) {
		var row struct{ Line string }
		if err := json.Unmarshal([]byte(text), &row); err != nil {
			return 0, err
		}
		got = append(got, row.Line+"\n")
	}
	want := slices.Sorted(strings.Lines(theirs))
	slices.Sort(got)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return 0, fmt.Errorf("in order, Flink's row %d is %q, and ours is %q", i+1, want[i], got[i])
		}
	}
	if len(got) != len(want) || len(got) == 0 {
		return 0, fmt.Errorf("there are %d rows from Flink and %d of ours", len(want), len(got))
	}
	return len(got), nil
}

// checkRunners compares whole rows, since Penstock breaks ties in the same way on every runner.
// It goes on after a script that fails, so that one run tells of all.
func checkRunners(direct, onFlink *engine, dir string, queries []string) error {
	log.Print("comparing the Flink runner's results with the direct runner's")
	var failed []string
	for _, query := range queries {
		digest, err := compareRunners(direct, onFlink, dir, query)
		if err != nil {
			log.Printf("%s: %v", query, err)
			failed = append(failed, query)
			continue
		}
		log.Printf("%s: both give the same %d rows", query, digest.Rows)
	}
	if len(failed) > 0 {
		return fmt.Errorf("the Flink runner does not give the direct runner's rows for %s", strings.Join(failed, ", "))
	}
	return nil
}

// compareRunners runs both at once, since nothing is timed and a JVM that starts leaves a core idle.
func compareRunners(direct, onFlink *engine, dir, query string) (nexmark.Digest, error) {
	path, err := saveScript(dir, query, nexmark.AsQuery)
	if err != nil {
		return nexmark.Digest{}, err
	}
	var (
		want, got           lineDigest
		directErr, flinkErr error
		both                sync.WaitGroup
	)
	both.Go(func() { _, directErr = measure.Stream(&want, dir, nil, append(direct.command, path)...) })
	both.Go(func() { _, flinkErr = measure.Stream(&got, dir, nil, append(onFlink.command, path)...) })
	both.Wait()
	if err := errors.Join(directErr, flinkErr); err != nil {
		return nexmark.Digest{}, err
	}
	if got.Digest != want.Digest || want.Rows == 0 || len(got.partial) > 0 {
		return nexmark.Digest{}, fmt.Errorf("the direct runner gives %v, and the Flink runner %v", want.Digest, got.Digest)
	}
	return want.Digest, nil
}

// lineDigest takes each line that is written to it for a row.
type lineDigest struct {
	nexmark.Digest
	partial []byte
}

func (d *lineDigest) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		d.partial = append(d.partial, line...)
		if line[len(line)-1] == '\n' {
			d.Add(d.partial)
			d.partial = d.partial[:0]
		}
	}
	return len(text), nil
}
