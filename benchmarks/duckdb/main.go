//go:build linux

// Duckdb runs the same SQL over the same files on Penstock's direct runner and on DuckDB, and prints the CPU time of both.
// Penstock's time is that of its whole process, and DuckDB's that of the statement alone. It needs Python, and installs DuckDB
// in the user's cache.
//
//	go run ./benchmarks/duckdb [--parts nexmark,json,tpch] [--events 5000000] [--scale 1]
//
// The parts of a run are:
//
//	nexmark  twelve scripts over CSV, which Penstock runs as streams and DuckDB as one batch
//	json     the first of those over JSON Lines
//	tpch     the 22 queries of TPC-H over Parquet, whose answers must agree
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/benchmarks/internal/measure"
)

// benchmark is one run, whose files are in dir.
type benchmark struct {
	dir, penstock string
	peer          peer
	events        int64
	scale         float64
	runs          int
}

// comparison is the CPU seconds of one query.
type comparison struct {
	query        string
	ours, theirs float64
}

var parts = map[string]func(*benchmark) ([]comparison, error){"nexmark": (*benchmark).nexmark, "json": (*benchmark).json, "tpch": (*benchmark).tpch}

func main() {
	var b benchmark
	chosen := flag.String("parts", "nexmark,json,tpch", "what to compare")
	flag.Int64Var(&b.events, "events", 5_000_000, "number of Nexmark's events")
	flag.Float64Var(&b.scale, "scale", 1, "scale factor of TPC-H")
	flag.IntVar(&b.runs, "runs", 3, "number of runs to take the median of")
	flag.StringVar(&b.penstock, "penstock", "", "`file` with the command penstock (default: build it)")
	flag.Parse()
	log.SetFlags(0)
	names := strings.Split(*chosen, ",")
	if b.runs < 1 || slices.ContainsFunc(names, func(name string) bool { return parts[name] == nil }) {
		log.Fatal("--parts takes nexmark, json and tpch, and --runs must be at least 1")
	}
	var err error
	if b.dir, err = os.MkdirTemp("", "duckdb"); err == nil {
		err = errors.Join(b.run(names), os.RemoveAll(b.dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (b *benchmark) run(names []string) (err error) {
	if b.penstock, err = measure.Penstock(b.dir, b.penstock); err != nil {
		return err
	}
	if b.peer, err = installPeer(); err != nil {
		return err
	}
	for _, name := range names {
		results, err := parts[name](b)
		if err != nil {
			return err
		}
		report(name, results)
	}
	return nil
}

// sql runs a script on Penstock.
func (b *benchmark) sql(script string, flags ...string) ([]byte, measure.Cost, error) {
	return measure.Median(b.runs, b.dir, nil, append([]string{b.penstock, "sql", "--format=csv", "-e", script}, flags...)...)
}

func report(name string, results []comparison) {
	fmt.Printf("| %s | CPU, DuckDB | CPU, Penstock | Ratio |\n|---|---|---|---|\n", name)
	logs, worst := 0.0, 0.0
	for _, r := range results {
		ratio := r.ours / r.theirs
		logs, worst = logs+math.Log(ratio), max(worst, ratio)
		fmt.Printf("| %s | %.2f s | %.2f s | %.2f |\n", r.query, r.theirs, r.ours, ratio)
	}
	fmt.Printf("\nThe geometric mean of the ratios is %.2f, and the greatest is %.2f.\n\n", math.Exp(logs/float64(len(results))), worst)
}
