// Package fleet keeps tasks and nodes in the broker's catalog.
package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/internal/streams/tasks"
	"github.com/penstock-go/penstock/sdk/secret"
	"github.com/penstock-go/penstock/transforms/sql"
)

// Plan is all that should run. The catalog has it as one value, so that a change is checked against the whole.
type Plan struct {
	Tasks     map[string]Task
	Instances map[string]Instance
}

// Task is a definition. It has either SQL or a Program.
type Task struct {
	Inputs       map[string]Input
	SQL, Program string
	Args         map[string]string
	// Output ends in ".*" if each instance has its own.
	Output string
}

// Input is a stream or a pattern that a task reads.
type Input struct {
	Stream, From string
	// Time names the column that has the event time in SQL.
	Time string
	// Columns, if set, declares them as in CREATE TABLE, in place of the stream's own.
	Columns string
}

// Instance is a task on a node.
type Instance struct {
	Task, Node string
	// Filters has a SQL condition for some of the inputs.
	Filters map[string]string
	Every   Every

	Stopped bool `yaml:"-"`
	// Generation is new whenever the instance is to start without its checkpoints.
	Generation string `yaml:"-"`
}

// Every is a forced output interval.
type Every struct {
	Records  int
	Interval time.Duration
}

// Order is what a node needs to run an instance.
type Order struct {
	Name       string
	Definition Task
	Instance
}

// Order returns that of an instance.
func (p *Plan) Order(name string) Order {
	return Order{name, p.Tasks[p.Instances[name].Task], p.Instances[name]}
}

// Digest changes with any part of the order.
func (o Order) Digest() string {
	text, _ := json.Marshal(o) // Nothing in it can fail.
	return fmt.Sprintf("%x", sha256.Sum256(text))[:16]
}

// Output returns the stream that the instance publishes, or "".
func (o Order) Output() string { return strings.Replace(o.Definition.Output, "*", o.Name, 1) }

// Assignment returns what the instance's process is told.
func (o Order) Assignment(broker string) tasks.Assignment {
	a := tasks.Assignment{Broker: broker, Output: o.Output(), Records: o.Every.Records, Interval: o.Every.Interval}
	for _, name := range sorted(o.Definition.Inputs) {
		in := o.Definition.Inputs[name]
		a.Inputs = append(a.Inputs, tasks.Input{Name: name, Stream: in.Stream, Filter: o.Filters[name], From: in.From, Time: in.Time, Columns: in.Columns})
	}
	return a
}

// Flags returns the task's arguments as flags.
func (t Task) Flags() (flags []string) {
	for _, name := range sorted(t.Args) {
		flags = append(flags, "--"+name+"="+t.Args[name])
	}
	return flags
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// Check returns every mistake in the plan.
func (p *Plan) Check() error {
	var mistakes []error
	for _, name := range sorted(p.Tasks) {
		if err := errors.Join(streamlog.CheckName(name), p.Tasks[name].check()); err != nil {
			mistakes = append(mistakes, fmt.Errorf("the task %q: %w", name, err))
		}
	}
	publishers := map[string]string{}
	for _, name := range sorted(p.Instances) {
		order := p.Order(name)
		err := p.checkInstance(name)
		if other, taken := publishers[order.Output()]; err == nil && taken && !order.Stopped {
			err = fmt.Errorf("%q publishes %q already; end the task's output in .* to give each instance its own", other, order.Output())
		} else if order.Output() != "" && !order.Stopped {
			publishers[order.Output()] = name
		}
		if err == nil && p.feeds(order, order, map[string]bool{}) {
			err = fmt.Errorf("its output %q comes back to its own input, so its watermark would wait for itself", order.Output())
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("the instance %q: %w", name, err))
		}
	}
	return errors.Join(mistakes...)
}

func matches(pattern, stream string) bool {
	matched, _ := path.Match(pattern, stream) // A malformed pattern is reported elsewhere.
	return matched
}

// feeds reports whether the output of an instance reaches another, directly or through those not yet seen.
func (p *Plan) feeds(from, to Order, seen map[string]bool) bool {
	if from.Output() == "" || from.Stopped || seen[from.Name] {
		return false
	}
	seen[from.Name] = true
	for name := range p.Instances {
		for _, in := range p.Tasks[p.Instances[name].Task].Inputs {
			if matches(in.Stream, from.Output()) && (name == to.Name || p.feeds(p.Order(name), to, seen)) {
				return true
			}
		}
	}
	return false
}

// CheckOrder returns a mistake in an instance or its task. A node asks again, since anyone who reaches the broker can
// write to the catalog.
func (p *Plan) CheckOrder(name string) error {
	o := p.Order(name)
	return cmp.Or(p.checkInstance(name), o.Definition.check(), streamlog.CheckName(o.Generation))
}

func (p *Plan) checkInstance(name string) error {
	o := p.Order(name)
	switch _, defined := p.Tasks[o.Task]; {
	case !defined:
		return fmt.Errorf("there is no task %q", o.Task)
	case o.Node == "":
		return errors.New("it names no node")
	case o.Every.Records < 0 || o.Every.Interval < 0 || o.Every.Interval%time.Millisecond != 0:
		return errors.New("its output interval must be a positive number of records, or of milliseconds")
	}
	for _, input := range sorted(o.Filters) {
		if _, known := o.Definition.Inputs[input]; !known {
			return fmt.Errorf("it has a filter for %q, and the inputs of its task are %q", input, sorted(o.Definition.Inputs))
		} else if _, err := sql.ParseCondition(o.Filters[input]); err != nil {
			return fmt.Errorf("the filter for %q: %w", input, err)
		}
	}
	names := []string{name, o.Node}
	if o.Output() != "" && !streamlog.IsPattern(o.Output()) {
		names = append(names, o.Output())
	}
	for _, name := range names {
		if err := streamlog.CheckName(name); err != nil {
			return err
		}
	}
	return nil
}

var (
	flagName    = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)
	programName = regexp.MustCompile(`^\w[\w.-]*$`)
	// nodeFlags would take a task off its node or its checkpoints, or make its program run or serve something else.
	nodeFlags = regexp.MustCompile(`^(runner|plan|help|h|drain|stop_status|checkpoint_dir|temp_dir|savepoint_.*|worker|worker_pool|http|http_.*|allow)$`)
)

func (t Task) check() error {
	switch {
	case (strings.TrimSpace(t.SQL) == "") == (t.Program == ""):
		return errors.New("it must have either sql or a program")
	case t.Program != "" && !programName.MatchString(t.Program):
		return fmt.Errorf("the program %q must be the plain name of a file in the node's folder of programs", t.Program)
	}
	for _, name := range sorted(t.Args) {
		if !flagName.MatchString(name) {
			return fmt.Errorf("the argument %q is not the name of a flag, without dashes", name)
		} else if nodeFlags.MatchString(name) {
			return fmt.Errorf("the argument %q is for the node to give", name)
		}
	}
	for _, name := range sorted(t.Inputs) {
		in := t.Inputs[name]
		if err := streamlog.CheckPattern(in.Stream); err != nil {
			return fmt.Errorf("the stream of the input %q: %w", name, err)
		} else if in.Columns != "" && in.Time != "" {
			return fmt.Errorf("the input %q has columns and a time; put a WATERMARK among the columns instead", name)
		} else if !slices.Contains([]string{"", "beginning", "now"}, in.From) {
			return fmt.Errorf("the input %q is from %q, and must be from beginning or now", name, in.From)
		}
	}
	if err := streamlog.CheckName(strings.TrimSuffix(t.Output, ".*")); t.Output != "" && err != nil {
		return fmt.Errorf("the output: %w", err)
	}
	if secret.Redact(t.SQL) != t.SQL {
		return errors.New("its SQL holds a password, which every client of the broker could read; give a reference such as 'env:NAME'")
	}
	return secret.CheckArgs(t.Flags())
}
