package buildcost

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var programs = flag.String("programs", "../../../examples/leaderboard,../../../examples/nexmark", "folders of programs to rebuild, with commas between them")

// sources returns the files of a program.
func sources(b *testing.B, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		b.Fatal(err)
	}
	files := map[string]string{}
	for _, entry := range entries {
		if entry.IsDir() || strings.HasSuffix(entry.Name(), "_test.go") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			b.Fatal(err)
		}
		files[entry.Name()] = string(text)
	}
	return files
}

// noPipeline links only the direct runner, so a program that links more pays for that too.
const noPipeline = `package main

import (
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/sdk"
)

func main() { runners.Main(func(*sdk.Pipeline) {}) }
`

// rebuild edits a program, builds it, and returns the CPU seconds of the go command with its compiler and linker.
func rebuild(b *testing.B, files map[string]string) float64 {
	files["edit.go"] = fmt.Sprintf("package main\n\nfunc init() { println(%q) }\n", rand.Text())
	_, state := goCommand(b, files, "build", "-o", filepath.Join(b.TempDir(), "program"))
	return (state.UserTime() + state.SystemTime()).Seconds()
}

func BenchmarkRebuild(b *testing.B) {
	for dir := range strings.SplitSeq(*programs, ",") {
		b.Run(filepath.Base(dir), func(b *testing.B) {
			files, none := sources(b, dir), map[string]string{"main.go": noPipeline}
			rebuild(b, files) // This compiles what the program imports.
			var ours, base float64
			for b.Loop() {
				ours, base = ours+rebuild(b, files), base+rebuild(b, none)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours/float64(b.N), "cpu-s")
			b.ReportMetric(base/float64(b.N), "no-pipeline-cpu-s")
			b.ReportMetric(ours/base, "cpu-ratio")
		})
	}
}
