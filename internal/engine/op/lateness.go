package op

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Lateness is an option for each step that can set a row aside as late, as sdk.Lateness describes. Once the graph is
// complete, the sources before such steps are told of them, and then the steps learn whether they may lose a row.
type Lateness struct {
	rows, windows Metric
	expected      bool
	// fails has the steps that were given the option. It is true for those that must lose no row, once the graph is complete.
	fails map[*driver.Step]bool
}

// NewLateness returns the option for the steps of one transform. expected says that the user has asked for late rows, by
// naming an output for them or by allowing a lateness.
func NewLateness(p *graph.Pipeline, expected bool) *Lateness {
	return &Lateness{NewMetric(p, MetricLateRows, driver.Counter), NewMetric(p, MetricExpiredWindows, driver.Counter), expected, map[*driver.Step]bool{}}
}

// OptionName implements [graph.Option].
func (*Lateness) OptionName() string { return "Lateness" }

// SetAside counts n rows in MetricLateRows. If the step's streams are all replayed files, and the program
// expects no late rows of them, it fails the run instead.
func (l *Lateness) SetAside(ctx *Context, n int64) { l.count(ctx, &l.rows, n) }

// Missed is [Lateness.SetAside] for a row that is used, but has missed n windows or partners. It counts in MetricExpiredWindows.
func (l *Lateness) Missed(ctx *Context, n int64) { l.count(ctx, &l.windows, n) }

func (l *Lateness) count(ctx *Context, counter *Metric, n int64) {
	fails, given := l.fails[ctx.step]
	switch {
	case !given:
		panic(errors.New("a Lateness is used in a step that was not given it as an option"))
	case fails && n > 0:
		fault.Fail(fmt.Errorf("a row from %s is too far out of order: it comes when the watermark is at %v, and would be lost or leave a result wrong; sort "+
			"each file by time, give the source the event time that this step goes by, declare more disorder, or read the files as bounded "+
			"input (in SQL, SET 'execution.runtime-mode' = 'batch'); a job that "+
			"an earlier release began has one watermark for all its files, and has to be started anew; to go on without such rows, use LateRows or "+
			"sdk.DropLateRows (in SQL, SET 'table.exec.late-rows' = 'drop')", strings.Join(replaysBefore(ctx.step), " or "), ctx.Due()))
	}
	counter.Cell(ctx).Add(n)
}

// replaysBefore names the streams that a step's rows come from.
func replaysBefore(step *driver.Step) (names []string) {
	for _, in := range step.Inputs {
		graph.FromAny(in, func(source *driver.Step) bool {
			if !slices.Contains(names, source.Name) {
				names = append(names, source.Name)
			}
			return false // The walk is to reach every source.
		}, nil)
	}
	return names
}

// LookAhead is the option sdk.LookAhead if it is true, and sdk.DropLateRows if it is false.
type LookAhead bool

// OptionName implements [graph.Option].
func (LookAhead) OptionName() string { return "DropLateRows or LookAhead" }

// LateUse is what the steps after a source do about late rows.
type LateUse struct {
	// Judged says that a step can set rows aside, and Expected that the user has asked for late rows.
	Judged, Expected bool
	// looks and drops say that LookAhead and DropLateRows hold.
	looks, drops bool
}

func (u LateUse) or(other LateUse) LateUse {
	return LateUse{u.Judged || other.Judged, u.Expected || other.Expected, u.looks || other.looks, u.drops || other.drops}
}

// LooksAhead reports whether replayed files are read with a lookahead.
func (u LateUse) LooksAhead() bool { return u.looks || !u.drops && !u.Expected }

// lateSteps is what a pipeline needs to work out each source's LateUse.
type lateSteps struct {
	judges map[*driver.Step][]*Lateness
	looks  map[*driver.Step][]LookAhead
	// sources are told their LateUse, and report whether they promise that no row is lost.
	sources map[*driver.Step]func(LateUse) (lossless bool)
}

func lateStepsOf(p *graph.Pipeline) *lateSteps {
	l := graph.Shared[lateSteps](p)
	if l.judges == nil {
		*l = lateSteps{map[*driver.Step][]*Lateness{}, map[*driver.Step][]LookAhead{}, map[*driver.Step]func(LateUse) bool{}}
		p.WhenComplete(func() { l.settle(p.Graph().Steps) })
	}
	return l
}

// SettleSource registers settle, which is told what the steps after this source do about late rows once the graph is
// complete. It reports whether the source promises that no row is lost.
func (b *Builder) SettleSource(settle func(LateUse) (lossless bool)) {
	lateStepsOf(b.P).sources[b.Step] = settle
}

func (b *Builder) takeLateness() {
	l := lateStepsOf(b.P)
	l.judges[b.Step], b.Options = graph.TakeHandles[Lateness](b.Options)
	l.looks[b.Step], b.Options = graph.TakeOptions[LookAhead](b.Options)
}

// settle tells the sources of the steps after them, and then those steps of their sources.
func (l *lateSteps) settle(steps []*driver.Step) {
	uses := make([]LateUse, len(steps))
	for id := len(steps) - 1; id >= 0; id-- {
		for _, judge := range l.judges[steps[id]] {
			uses[id] = uses[id].or(LateUse{Judged: true, Expected: judge.expected})
		}
		for _, ahead := range l.looks[steps[id]] {
			uses[id].looks, uses[id].drops = bool(ahead), !bool(ahead)
		}
		for _, in := range steps[id].Inputs {
			uses[in.Producer.ID] = uses[in.Producer.ID].or(uses[id])
		}
	}
	live := make([]bool, len(steps))
	for id, step := range steps {
		if settle := l.sources[step]; settle != nil {
			live[id] = !settle(uses[id])
		}
		for _, in := range step.Inputs {
			live[id] = live[id] || live[in.Producer.ID]
		}
		for _, judge := range l.judges[step] {
			judge.fails[step] = !live[id] && !step.Bounded()
		}
	}
}
