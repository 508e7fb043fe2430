package graph

import (
	"reflect"
	"slices"
)

// Option adjusts a step. An option that a step has no use for is a build error.
type Option interface {
	// OptionName names the option in errors.
	OptionName() string
}

// TakeOptions splits the options of one type from the rest. A transform takes its own and hands the
// rest to the primitive below it.
func TakeOptions[T Option](opts []Option) (taken []T, rest []Option) {
	for _, opt := range opts {
		if own, ok := opt.(T); ok {
			taken = append(taken, own)
		} else {
			rest = append(rest, opt)
		}
	}
	return taken, rest
}

// TakeOption is TakeOptions for a setting: it returns the last one given, or else fallback.
func TakeOption[T Option](opts []Option, fallback T) (T, []Option) {
	taken, rest := TakeOptions[T](opts)
	if len(taken) == 0 {
		return fallback, rest
	}
	return taken[len(taken)-1], rest
}

// RefuseOptions records a build error for each option that a transform has left over.
func (p *Pipeline) RefuseOptions(opts []Option) {
	for _, opt := range opts {
		if opt == nil {
			p.Errorf("an option is nil")
		} else {
			p.Errorf("the option %s does not apply here", opt.OptionName())
		}
	}
}

// The options that any step takes. Package sdk describes those that users can give.
type (
	// Named names a step or a scope.
	Named string
	// Kind is the word that an unnamed step is named by. The first one given counts.
	Kind string
	// Note is a remark for the printed plan.
	Note string
	// StateMeaning names a setting without which saved state would be misread.
	StateMeaning string
	// InLauncher sets [driver.Needs.Launcher].
	InLauncher struct{}
	// LocalFiles sets [driver.Needs.LocalFiles].
	LocalFiles struct{}
	// WithOrigins sets [driver.Needs.Origins], also on all steps upstream.
	WithOrigins struct{}
	// PassesThrough marks a Keyed step that emits what an element gives at once, and whose state a job can do without,
	// such as a filter of duplicates. A source may then be acknowledged without a checkpoint, though this step follows it.
	PassesThrough struct{}
	// LargeElements sets [driver.Needs.LargeElements].
	LargeElements struct{}
	// InWholeTicks makes a step, and all steps downstream, see the watermark only at the start of its tick.
	// The step may then make an element due at any time in the tick in which that was due.
	InWholeTicks struct{}
	// KeepsKeys promises that a ParDo gives one pair for each that it takes, with the same key and stamp. Late rows can
	// then be judged, before that step, by the sessions that are made after it.
	KeepsKeys struct{}
	// PassesWindows marks a ParDo or Keyed step that does not look at windows. They are neither assigned before
	// it nor kept apart by it, and its outputs have the windows of its input.
	PassesWindows struct{}
)

func (Named) OptionName() string         { return "Named" }
func (Kind) OptionName() string          { return "Kind" }
func (Note) OptionName() string          { return "Note" }
func (StateMeaning) OptionName() string  { return "StateMeaning" }
func (InLauncher) OptionName() string    { return "InLauncher" }
func (LocalFiles) OptionName() string    { return "LocalFiles" }
func (WithOrigins) OptionName() string   { return "WithOrigins" }
func (LargeElements) OptionName() string { return "LargeElements" }
func (PassesThrough) OptionName() string { return "PassesThrough" }
func (InWholeTicks) OptionName() string  { return "InWholeTicks" }
func (KeepsKeys) OptionName() string     { return "KeepsKeys" }
func (PassesWindows) OptionName() string { return "PassesWindows" }

// TakeFlag reports whether an option of one type is given, and returns the other options.
func TakeFlag[T Option](opts []Option) (given bool, rest []Option) {
	taken, rest := TakeOptions[T](opts)
	return len(taken) > 0, rest
}

// With returns opts and more, and leaves the caller's slice alone.
func With(opts []Option, more ...Option) []Option { return append(slices.Clip(opts), more...) }

// AsHandle returns opt as a *T, if it is one or is a typed form of one, as an *sdk.Output[int] is of an *op.Output.
// Finding that by conversion spares each typed form a method, which would be compiled for each of its types.
func AsHandle[T any](opt Option) (_ *T, ok bool) {
	value, want := reflect.ValueOf(opt), reflect.TypeFor[*T]()
	if value.Kind() != reflect.Pointer || value.IsNil() || !value.CanConvert(want) {
		return nil, false
	}
	return value.Convert(want).Interface().(*T), true
}

// TakeHandles is [TakeOptions] for the options that [AsHandle] accepts.
func TakeHandles[T any](opts []Option) (taken []*T, rest []Option) {
	for _, opt := range opts {
		if handle, ok := AsHandle[T](opt); ok {
			taken = append(taken, handle)
		} else {
			rest = append(rest, opt)
		}
	}
	return taken, rest
}
