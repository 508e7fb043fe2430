package sdk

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

type named string

func (named) OptionName() string { return "Named" }

// Named names a step. Without it a step is named by its kind and a count, as in "Map#2", which
// shifts when steps are added before it. Metrics and saved state hang on names.
func Named(name string) Option { return named(name) }

type kindOption string

func (kindOption) OptionName() string { return "Kind" }

// Kind is for authors of transforms: it sets the word that an unnamed step is named by. The first one
// given counts, so append it to the caller's options.
func Kind(kind string) Option { return kindOption(kind) }

type note string

func (note) OptionName() string { return "Note" }

// Note adds a remark to a step in the printed plan.
func Note(text string) Option { return note(text) }

type stateMeaning string

func (stateMeaning) OptionName() string { return "StateMeaning" }

// StateMeaning names a setting without which the saved state of a step or transform would be misread, such
// as the unit of a sum. A program that gives another text refuses to resume from that state.
func StateMeaning(text string) Option { return stateMeaning(text) }

type inWholeTicks bool

func (inWholeTicks) OptionName() string { return "InWholeTicks" }

// InWholeTicks is for authors of transforms. It makes a step, and all steps downstream, see the watermark only at the
// start of its tick. The step may then make an element due at any time in the tick in which that was due.
func InWholeTicks() Option { return inWholeTicks(true) }

type inLauncher bool

func (inLauncher) OptionName() string { return "InLauncher" }

// InLauncher marks a step that uses the process that launched the pipeline, such as its standard
// input or its variables. A runner whose workers are other processes refuses it.
func InLauncher() Option { return inLauncher(true) }

type localFiles bool

func (localFiles) OptionName() string { return "LocalFiles" }

// LocalFiles marks a step that reads or writes files by local paths. A runner whose workers share no
// file system with the user refuses it.
func LocalFiles() Option { return localFiles(true) }

type passesThrough bool

func (passesThrough) OptionName() string { return "PassesThrough" }

// PassesThrough marks a Keyed step that emits what an element gives at once, and whose state a job can do without,
// such as a filter of duplicates. A source may then be acknowledged without a checkpoint, though this step follows it.
func PassesThrough() Option { return passesThrough(true) }

type acknowledgeEarly bool

func (acknowledgeEarly) OptionName() string { return "AcknowledgeEarly" }

// AcknowledgeEarly lets a job without checkpoints acknowledge a stream while its rows are still in the job, as in
// an open window. A crash or a stop then loses those rows. With checkpoints the option changes nothing.
func AcknowledgeEarly() Option { return acknowledgeEarly(true) }
