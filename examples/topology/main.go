// Topology deals words to the tasks of seven steps, one for each of Storm's groupings, and prints what
// each task got.
//
//	topology --tasks 3
//	topology --input 'books/*.txt'
package main

import (
	"flag"
	"fmt"
	"strings"

	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/route"
)

const sample = "the rain fills the lake and the lake fills the long pipe"

func main() {
	input := flag.String("input", "", "files to read (default: a built-in text)")
	output := flag.String("output", "-", "prefix of the files to write, or - for standard output")
	tasks := flag.Int("tasks", 3, "tasks in each step")
	runners.Main(func(p *sdk.Pipeline) {
		if flag.NArg() > 0 {
			p.Errorf("the argument %q is not a flag; put a glob in quotes, so that the shell leaves it alone", flag.Arg(0))
		}
		textio.Write(topology(read(p, *input), *tasks), *output)
	})
}

func read(p *sdk.Pipeline, input string) sdk.PCollection[string] {
	if input == "" {
		return transforms.Create(p, sample)
	}
	return textio.Read(p, input)
}

func topology(lines sdk.PCollection[string], tasks int) sdk.PCollection[string] {
	words := transforms.FlatMap(lines, strings.Fields)
	byLength := transforms.KeyBy(words, func(word string) int { return len(word) % tasks })
	return transforms.Flatten(
		tally("shuffle", route.Shuffle(words), tasks),
		tally("fields", route.Fields(words, func(word string) string { return word }), tasks),
		tally("all", route.All(words), tasks),
		tally("global", route.Global(words), tasks),
		tally("none", route.None(words), tasks),
		tally("direct", route.Direct(byLength), tasks),
		tally("local-or-shuffle", route.LocalOrShuffle(words), tasks),
	)
}

// received is the state of one task.
type received struct {
	Words    int
	Distinct map[string]bool
}

func tally(name string, words route.Grouping[string], tasks int) sdk.PCollection[string] {
	count := func(_ *sdk.Context, task route.Task[received], word string, _ *sdk.Emitter[string]) error {
		state := task.State()
		state.Words++
		if state.Words == 1 {
			state.Distinct = map[string]bool{}
			task.SetTimer(0, sdk.MaxTime)
		}
		state.Distinct[word] = true
		return nil
	}
	report := func(_ *sdk.Context, task route.Task[received], _ sdk.Timer, out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprintf("%s task %d: %d words, %d distinct", name, task.Index(), task.State().Words, len(task.State().Distinct)))
		return nil
	}
	return route.Tasks(words, tasks, count, report, sdk.Named(name))
}
