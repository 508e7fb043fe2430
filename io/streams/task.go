package streams

import (
	"slices"

	"github.com/penstock-go/penstock/internal/streams/tasks"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/table"
)

// Input is [Subscribe] in a program that a node runs as a task. name is that of an input in the task's definition,
// and the node gives the broker, the stream, the start, the filter and the output interval.
func Input[T any](p *sdk.Pipeline, name string, opts ...sdk.Option) sdk.PCollection[T] {
	broker, stream, opts, ok := taskInput(p, name, opts)
	if !ok {
		return sdk.Empty[T](p)
	}
	return Subscribe[T](p, broker, stream, opts...)
}

// InputTable is [Input] for [SubscribeTable].
func InputTable[T any](p *sdk.Pipeline, name string, opts ...sdk.Option) table.Table[T] {
	broker, stream, opts, ok := taskInput(p, name, opts)
	if !ok {
		return table.FromStream(sdk.Empty[T](p))
	}
	return SubscribeTable[T](p, broker, stream, opts...)
}

func taskInput(p *sdk.Pipeline, name string, opts []sdk.Option) (broker, stream string, _ []sdk.Option, ok bool) {
	task, err := tasks.Current()
	at := slices.IndexFunc(task.Inputs, func(in tasks.Input) bool { return in.Name == name })
	if err != nil {
		p.Errorf("%w", err)
		return "", "", nil, false
	} else if at < 0 {
		p.Errorf("the task's definition has no input %q", name)
		return "", "", nil, false
	}
	in, given := task.Inputs[at], []sdk.Option{sdk.Named("Input " + name)}
	if in.Filter != "" {
		given = append(given, Where(in.Filter))
	}
	if in.From != "" {
		given = append(given, From(map[string]Start{"beginning": Beginning(), "now": Now()}[in.From]))
	}
	if task.Records > 0 || task.Interval > 0 {
		given = append(given, OutputEvery(task.Records, task.Interval))
	}
	return task.Broker, in.Stream, append(given, opts...), true
}

// Output is [Publish] to the output of the task that a node runs this program as.
func Output[T any](in sdk.PCollection[T], opts ...sdk.Option) {
	if task, ok := taskOutput(in.Pipeline()); ok {
		Publish(in, task.Broker, task.Output, append([]sdk.Option{sdk.Named("Output")}, opts...)...)
	}
}

// OutputTable is [Output] for [PublishTable].
func OutputTable[T any](t table.Table[T], opts ...sdk.Option) {
	if task, ok := taskOutput(t.Pipeline()); ok {
		PublishTable(t, task.Broker, task.Output, append([]sdk.Option{sdk.Named("Output")}, opts...)...)
	}
}

func taskOutput(p *sdk.Pipeline) (tasks.Assignment, bool) {
	task, err := tasks.Current()
	if err != nil {
		p.Errorf("%w", err)
	} else if task.Output == "" {
		p.Errorf("the task's definition has no output")
	}
	return task, task.Output != ""
}
