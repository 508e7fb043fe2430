package sdk

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
)

// Option adjusts a step. An option that a step has no use for is a build error. Any type with a method
// OptionName() string, which names it in errors, is an Option, so a transform can declare its own.
type Option = graph.Option

// TakeOptions splits the options of one type from the rest. A transform takes its own and hands the
// rest to the primitive below it.
func TakeOptions[T Option](opts []Option) (taken []T, rest []Option) {
	return graph.TakeOptions[T](opts)
}

// TakeOption is TakeOptions for a setting: it returns the last one given, or else fallback.
func TakeOption[T Option](opts []Option, fallback T) (T, []Option) {
	return graph.TakeOption(opts, fallback)
}

// Named names a step. Without it a step is named by its kind and a count, as in "Map#2", which
// shifts when steps are added before it. Metrics and saved state hang on names.
func Named(name string) Option { return graph.Named(name) }

// Kind is for authors of transforms: it sets the word that an unnamed step is named by. The first one
// given counts, so append it to the caller's options.
func Kind(kind string) Option { return graph.Kind(kind) }

// Note adds a remark to a step in the printed plan.
func Note(text string) Option { return graph.Note(text) }

// StateMeaning names a setting without which the saved state of a step or transform would be misread, such
// as the unit of a sum. A program that gives another text refuses to resume from that state.
func StateMeaning(text string) Option { return graph.StateMeaning(text) }

// InLauncher marks a step that uses the process that launched the pipeline, such as its standard
// input or its variables. A runner whose workers are other processes refuses it.
func InLauncher() Option { return graph.InLauncher{} }

// LocalFiles marks a step that reads or writes files by local paths. A runner whose workers share no
// file system with the user refuses it.
func LocalFiles() Option { return graph.LocalFiles{} }

// PassesThrough marks a Keyed step that emits what an element gives at once, and whose state a job can do without,
// such as a filter of duplicates. A source may then be acknowledged without a checkpoint, though this step follows it.
func PassesThrough() Option { return graph.PassesThrough{} }

// KeepsKeys promises that a ParDo gives one pair for each that it takes, with the same key and stamp. Late rows can
// then be judged, before that step, by the sessions that are made after it.
func KeepsKeys() Option { return graph.KeepsKeys{} }

// WithOrigins makes the sources upstream of a step give each record an [Origin], which the step finds in
// its elements' stamps. An element inherits the origin of the one that it is made from. [InDueOrder] implies it.
func WithOrigins() Option { return graph.WithOrigins{} }
