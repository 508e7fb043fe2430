package lower

import (
	"slices"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Engine says what a runner can do. The zero value refuses all that is optional.
type Engine struct {
	// Past is what is known of the job whose state this one takes over.
	Past memo.Past
	Name string
	// Refuse, if set, returns why a step cannot run, or "".
	Refuse func(graph *driver.Graph, step *driver.Step) string
	// InLauncher says that the workers run in the launching process.
	InLauncher bool
	// ClockTimers lets the steps of a stream set processing-time timers.
	ClockTimers bool
	// Acknowledges says that once the engine resumes a source, it never goes back to an earlier position.
	Acknowledges bool
	// CheckpointFlags are those that make the engine keep a job's state, if it has any.
	CheckpointFlags string
	// NativeURNs name the transforms that the engine runs in place of a source that offers one.
	NativeURNs []string
	// NeverRestores, if set, reports that each key group stays in one worker, and that the job's state is never
	// read back. The engine is then not given it.
	NeverRestores func(graph *driver.Graph) bool
	Habits
}

// Habits are what the workers have to know about their engine.
type Habits struct {
	// StableInput says that the engine can hold a DoFn's input back until a checkpoint has it, without an exchange.
	StableInput bool
	// KeepsState says that the state which the engine has saved outlives a failure of the job or of its launcher.
	KeepsState bool
	// TimersFireAfter says that a timer fires only once the watermark is beyond it. If that is so and this
	// is not set, a step waits for one more move of the watermark.
	TimersFireAfter bool
	// CommitsBundles says that the engine commits each bundle by itself, up to a limited size, and repeats it if that fails.
	CommitsBundles bool
	// QueuesOutput says that the engine may read a bundle's output only after the bundle has ended.
	QueuesOutput bool
	// NeedsRests says that the engine passes on a step's watermark only when a bundle ends with no timer ripe, as
	// Beam's DoFnOperator on Flink does.
	NeedsRests bool
	// SharesStreams says that the engine keeps a watermark for each restriction of a splittable DoFn.
	SharesStreams bool
	// Resumes says that the job starts from the state of another, which may have lacked some of its steps.
	Resumes bool
	// MaxLogBytes, if positive, is the size of the largest bag that the engine can give back.
	MaxLogBytes int64
	// DropState tells a user how to make the engine let go of the state of a step that has been renamed.
	DropState string
}

// Dataflow returns the engine of Google Cloud Dataflow. Its own reader of Pub/Sub knows the age of the backlog.
func Dataflow() Engine {
	return Engine{
		Name: "Dataflow", ClockTimers: true, NativeURNs: []string{"beam:transform:pubsub_read:v1"},
		Habits: Habits{KeepsState: true, CommitsBundles: true, SharesStreams: true, DropState: `map its old name to "" in --transform_name_mapping`},
	}
}

func (e Engine) runsNatively(step *driver.Step) bool {
	return step.Native != nil && slices.Contains(e.NativeURNs, step.Native.URN)
}

func (e Engine) refusal(graph *driver.Graph, step *driver.Step) string {
	switch {
	case step.Needs.Launcher && !e.InLauncher:
		return "it uses the launching process, such as its standard input or output, and the workers run elsewhere"
	case e.runsNatively(step) && nativeRefusal(graph, step) != "":
		return nativeRefusal(graph, step)
	case step.Needs.Acknowledgement && !e.Acknowledges && !e.StableInput && !e.runsNatively(step):
		return "it acknowledges what it reads, and only the direct runner, and Flink with --checkpointing_interval, say when that is safe"
	case step.Needs.Acknowledgement && e.unsafeHolder(graph, step) != nil:
		return driver.EarlyAcknowledgement(e.unsafeHolder(graph, step), e.checkpointRemedy())
	case step.Needs.ClockTimers && !step.Bounded() && !e.ClockTimers:
		return "it sets processing-time timers"
	case viewRefusal(step) != "":
		return viewRefusal(step)
	case e.Refuse != nil:
		return e.Refuse(graph, step)
	}
	return ""
}
