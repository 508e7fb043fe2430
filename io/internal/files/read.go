package files

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/io/internal/untyped"
	"github.com/penstock-go/penstock/sdk"
)

func newInput(p *sdk.Pipeline, format Format, opts []sdk.Option) (*input, []sdk.Option) {
	in := &input{Format: format, finder: finder{sinks: sdk.PerPipeline[sinks](p)}}
	in.binary, in.anyBytes = format.NewParser == nil, format.NewParser == nil && format.OpenRows == nil
	in.stores, opts = sdk.TakeOptions[*Store](opts)
	if !in.anyBytes {
		var names []FileName
		names, opts = sdk.TakeOptions[FileName](opts)
		for _, option := range names {
			if option.Elem == format.Elem {
				in.setName = option.Set
			} else {
				opts = append(opts, option) // The step refuses it.
			}
		}
	}
	in.ReadSettings, opts = readSettings(p, opts)
	in.wanted = in.Keeps
	if in.binary && (in.Encoding != nil || in.SkipLines > 0) {
		p.Errorf("Encoding and SkipLines are for files of text")
	}
	return in, opts
}

// Read returns the values in the files that match a pattern.
func Read(p *sdk.Pipeline, pattern string, format Format, opts []sdk.Option) graph.Collection {
	in, opts := newInput(p, format, opts)
	opts = append(opts, sdk.Kind(format.Kind))
	patterns := append([]string{pattern}, in.Also...)
	switch {
	case slices.Contains(patterns, ""):
		p.Errorf("the name of the input is empty; give a file, a folder, a pattern, or - for standard input")
	case slices.Contains(patterns, Standard) && (len(patterns) > 1 || in.Watch != nil):
		p.Errorf("standard input does not go with Also or Watch; Replay reads it as a stream")
	case pattern == Standard && in.binary:
		p.Errorf("this reader needs a file and not standard input")
	}
	for _, pattern := range patterns {
		if _, err := in.systemOf(pattern); err != nil {
			p.Errorf("%w", err)
		}
	}
	needs := needsOf(patterns)
	opts = append(opts, needs...)
	opts = append(opts, sdk.StateMeaning("the input "+strings.Join(patterns, ", ")))
	switch {
	case pattern == Standard:
		return untyped.Read(p, format.Elem, in.standardInput(), opts)
	case in.Watch != nil:
		return untyped.Read(p, format.Elem, in.watch(patterns), opts)
	case in.Replay:
		eventTime, _ := source.TakeEventTime((*graph.Pipeline)(p), format.Elem, opts)
		return untyped.Read(p, format.Elem, in.replay(patterns, eventTime != nil), opts)
	}
	opts, leave := p.Composite(format.Kind, opts)
	defer leave()
	splits := sdk.Read(p, sdk.Source[split, planned, split]{
		Splits: func(ctx context.Context) ([]split, error) { return in.wholeFiles(ctx, patterns) },
		Open:   in.planFile,
	}, append(needs, sdk.Named("Split"))...)
	return in.readSplits(splits, opts)
}

// needsOf returns the options that tell a runner where the patterns can be read.
func needsOf(patterns []string) (needs []sdk.Option) {
	if slices.ContainsFunc(patterns, isOfProcess) {
		needs = append(needs, sdk.InLauncher())
	}
	if slices.ContainsFunc(patterns, func(pattern string) bool { return !isOfProcess(pattern) && !IsURL(pattern) }) {
		needs = append(needs, sdk.LocalFiles())
	}
	return needs
}

// isOfProcess reports whether a pattern stands for something else in each process.
func isOfProcess(pattern string) bool {
	name := path.Clean(pattern)
	return pattern == Standard || name == "/dev/stdin" || strings.HasPrefix(name, "/dev/fd/") || strings.HasPrefix(name, "/proc/self/fd/")
}

// ReadEach returns the values in the files that match each of patterns.
func ReadEach(patterns sdk.PCollection[string], format Format, opts []sdk.Option) graph.Collection {
	p := patterns.Pipeline()
	opts, leave := p.Composite(format.Kind, opts)
	defer leave()
	in, opts := newInput(p, format, opts)
	if in.Replay || in.Watch != nil || in.Also != nil {
		p.Errorf("Also, Replay, ReplayAt and Watch are for Read, not for names from a collection")
	}
	// The patterns are not known yet, so a store is the only sign of where they lead.
	var needs []sdk.Option
	if len(in.stores) == 0 {
		needs = append(needs, sdk.LocalFiles())
	}
	splits := sdk.ReadEach(patterns, sdk.Source[string, planned, split]{Open: in.planPattern}, append(needs, sdk.Named("Split"))...)
	return in.readSplits(splits, append(opts, needs...))
}

func (in *input) readSplits(splits sdk.PCollection[split], opts []sdk.Option) graph.Collection {
	return untyped.ReadEach(splits, in.Elem, sdk.Source[split, position, untyped.Record]{Open: in.openSplit}, append(opts, sdk.Named("Read")))
}

func (in *input) wholeFiles(ctx context.Context, patterns []string) (splits []split, _ error) {
	files, err := in.matchAll(ctx, patterns, false)
	for i, file := range files {
		splits = append(splits, split{Name: file.name, End: endOfFile, Rank: int64(i)})
	}
	return splits, err
}

func (in *input) standardInput() sdk.Source[split, position, untyped.Record] {
	return sdk.Source[split, position, untyped.Record]{
		Unbounded: in.Replay, Finite: in.Replay, Pace: in.pace(),
		Splits: func(context.Context) ([]split, error) {
			return []split{{Name: "standard input", End: endOfFile, Stdin: true}}, nil
		},
		Open: in.openSplit,
	}
}
