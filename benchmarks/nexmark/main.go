//go:build linux

// Nexmark runs twelve SQL scripts on Penstock and on Apache Flink, over the same files, and prints the CPU time and memory of both.
// Penstock runs them on its direct runner and on its Flink runner. It first checks that all give the same results.
// It needs a JDK, and micromamba unless it is told where Flink is.
//
//	go run ./benchmarks/nexmark [--events 5000000] [--queries q4,q5] [--parts flink_rows,flink_time] [--chart docs/nexmark.svg]
//
// The parts of a run are:
//
//	direct_rows  the direct runner's rows against those of Flink's SQL, for --checked_events
//	flink_rows   the Flink runner's rows against the direct runner's, for --events
//	direct_time  the direct runner's cost against that of Flink's SQL, and how it scales
//	flink_time   the Flink runner's cost against that of Flink's SQL
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/benchmarks/internal/measure"
	"github.com/penstock-go/penstock/internal/testing/nexmark"
)

const directRows, flinkRows, directTime, flinkTime = "direct_rows", "flink_rows", "direct_time", "flink_time"

var allParts = []string{directRows, flinkRows, directTime, flinkTime}

type options struct {
	events, checked           int64
	queries, parts            []string
	penstock, flinkLib, chart string
}

func (o *options) has(part string) bool { return slices.Contains(o.parts, part) }

func (o *options) check() error {
	for _, part := range o.parts {
		if !slices.Contains(allParts, part) {
			return fmt.Errorf("--parts has %q, and takes %s", part, strings.Join(allParts, ", "))
		}
	}
	for _, query := range o.queries {
		if !slices.Contains(nexmark.Queries, query) {
			return fmt.Errorf("--queries has %q, and takes %s", query, strings.Join(nexmark.Queries, ", "))
		}
	}
	if o.chart != "" && !o.has(directTime) {
		return errors.New("--chart needs the part " + directTime)
	}
	return nil
}

func main() {
	var o options
	flag.Int64Var(&o.events, "events", 5_000_000, "number of events to time, and to compare the two runners on")
	flag.Int64Var(&o.checked, "checked_events", 500_000, "number of events whose results are compared with those of Flink's SQL")
	queries := flag.String("queries", strings.Join(nexmark.Queries, ","), "the scripts to run")
	parts := flag.String("parts", strings.Join(allParts, ","), "what to compare: the rows and the time of each of Penstock's runners")
	flag.StringVar(&o.penstock, "penstock", "", "`file` with the command penstock (default: build it)")
	flag.StringVar(&o.flinkLib, "flink_lib", "", "`folder` with the jars of Flink "+flinkVersion+" (default: fetch them to the user's cache)")
	flag.StringVar(&o.chart, "chart", "", "`file` to draw the result in, as SVG")
	flag.Parse()
	o.queries, o.parts = strings.Split(*queries, ","), strings.Split(*parts, ",")
	log.SetFlags(0)
	if err := errors.Join(o.check(), measure.AdoptOrphans()); err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "nexmark")
	if err == nil {
		err = errors.Join(run(o, dir), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// result is what one script has cost, less what starting does.
type result struct {
	query                string
	flink, ours, onFlink measure.Cost
	oneCore, ofTenth     measure.Cost
}

// benchmark is one run. flink is Flink's own SQL, ours the direct runner and onFlink the Flink runner.
type benchmark struct {
	options
	flink, ours, onFlink *engine
	// whole and tenth are the folders with all the events and a tenth of them.
	whole, tenth string
}

func run(o options, dir string) (err error) {
	log.Print("building both sides")
	b := &benchmark{options: o, whole: filepath.Join(dir, "whole"), tenth: filepath.Join(dir, "tenth")}
	timed := o.has(directTime) || o.has(flinkTime)
	if timed || o.has(directRows) {
		if b.flink, err = newFlink(dir, o.flinkLib); err != nil {
			return err
		}
	}
	if b.ours, err = newPenstock(dir, o.penstock); err != nil {
		return err
	}
	b.onFlink = b.ours.onFlink()
	if o.has(directRows) {
		checked := filepath.Join(dir, "checked")
		if err := nexmark.WriteCSV(filepath.Join(checked, "data"), o.checked); err != nil {
			return err
		}
		if err := check(b.flink, b.ours, checked, o.queries); err != nil {
			return err
		}
	}
	if timed || o.has(flinkRows) {
		if err := nexmark.WriteCSV(filepath.Join(b.whole, "data"), o.events); err != nil {
			return err
		}
	}
	if o.has(flinkRows) {
		if err := checkRunners(b.ours, b.onFlink, b.whole, o.queries); err != nil {
			return err
		}
	}
	if !timed {
		return nil
	}
	return b.measure()
}

// measure runs one command at a time, and Flink's SQL once for both runners.
func (b *benchmark) measure() error {
	if err := b.prepare(); err != nil {
		return err
	}
	var results []result
	for _, query := range b.queries {
		r, err := b.time(query)
		if err != nil {
			return err
		}
		results = append(results, r)
	}
	if b.has(directTime) {
		fmt.Printf("\nStarting takes Flink %.1f s of CPU and Penstock %.2f s, which is taken off.\n\n", b.flink.startup.CPU, b.ours.startup.CPU)
		fmt.Print(table(results))
	}
	if b.has(flinkTime) {
		fmt.Printf("\nStarting takes Flink's SQL %.1f s of CPU and Penstock on Flink %.1f s, which is taken off.\n\n", b.flink.startup.CPU, b.onFlink.startup.CPU)
		fmt.Print(onFlinkTable(results))
	}
	if b.chart == "" {
		return nil
	}
	return os.WriteFile(b.chart, []byte(chart(results)), 0o644)
}

func (b *benchmark) prepare() error {
	log.Print("timing the start")
	err := errors.Join(measure.ForgetPeakMemory(), b.flink.calibrate(b.whole))
	if b.has(directTime) {
		err = errors.Join(err, nexmark.WriteCSV(filepath.Join(b.tenth, "data"), b.events/10), b.ours.calibrate(b.whole))
	}
	if b.has(flinkTime) {
		err = errors.Join(err, b.onFlink.calibrate(b.whole))
	}
	return err
}

// time logs its figures at once, so that a later failure does not lose them.
func (b *benchmark) time(query string) (result, error) {
	r, errs := result{query: query}, make([]error, 5)
	r.flink, errs[0] = b.flink.time(b.whole, query, 1)
	figures := fmt.Sprintf("%.1f s of CPU in Flink's SQL", r.flink.CPU)
	if b.has(directTime) {
		r.ours, errs[1] = b.ours.time(b.whole, query, 1)
		r.oneCore, errs[2] = b.ours.time(b.whole, query, 1, "GOMAXPROCS=1")
		r.ofTenth, errs[3] = b.ours.time(b.tenth, query, 3)
		figures += fmt.Sprintf(", %.2f s on the direct runner", r.ours.CPU)
	}
	if b.has(flinkTime) {
		r.onFlink, errs[4] = b.onFlink.time(b.whole, query, 1)
		figures += fmt.Sprintf(", %.1f s on the Flink runner", r.onFlink.CPU)
	}
	if err := errors.Join(errs...); err != nil {
		return r, err
	}
	log.Printf("%s: %s", query, figures)
	return r, nil
}
