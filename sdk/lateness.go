package sdk

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Lateness is for authors of transforms. Pass it as an option to each step that can set a row aside as late, or whose result
// suffers if a row comes behind the watermark. The sources before such a step then keep the clock from moving their
// watermarks unless the user asks for that, and replayed files are read so that no row is late.
type Lateness struct {
	rows, windows Counter
	expected      bool
	// fails has the steps that were given the option. It is true for those that must lose no row, once the graph is complete.
	fails map[*driver.Step]bool
}

// NewLateness returns the option for the steps of one transform. expected says that the user has asked for late rows, by
// naming an output for them or by allowing a lateness.
func NewLateness(p *Pipeline, expected bool) *Lateness {
	return &Lateness{NewCounter(p, MetricLateRows), NewCounter(p, MetricExpiredWindows), expected, map[*driver.Step]bool{}}
}

// OptionName implements Option.
func (*Lateness) OptionName() string { return "Lateness" }

// SetAside counts n rows in MetricLateRows. If the step's streams are all replayed files, and the program
// expects no late rows of them, it fails the run instead.
func (l *Lateness) SetAside(ctx *Context, n int64) { l.count(ctx, l.rows, n) }

// Missed is [Lateness.SetAside] for a row that is used, but has missed n windows or partners. It counts in MetricExpiredWindows.
func (l *Lateness) Missed(ctx *Context, n int64) { l.count(ctx, l.windows, n) }

func (l *Lateness) count(ctx *Context, counter Counter, n int64) {
	fails, given := l.fails[ctx.step]
	switch {
	case !given:
		panic(errors.New("a Lateness is used in a step that was not given it as an option"))
	case fails && n > 0:
		Fail(fmt.Errorf("a row from %s is too far out of order: it comes when the watermark is at %v, and would be lost or leave a result wrong; sort "+
			"each file by time, give the source the event time that this step goes by, declare more disorder, or read the files as bounded "+
			"input (in SQL, SET 'execution.runtime-mode' = 'batch'); a job that "+
			"an earlier release began has one watermark for all its files, and has to be started anew; to go on without such rows, use LateRows or "+
			"sdk.DropLateRows (in SQL, SET 'table.exec.late-rows' = 'drop')", strings.Join(replaysBefore(ctx.step), " or "), ctx.Due()))
	}
	counter.Add(ctx, n)
}

// replaysBefore names the streams that a step's rows come from.
func replaysBefore(step *driver.Step) (names []string) {
	for _, in := range step.Inputs {
		fromAny(in, func(source *driver.Step) bool {
			if !slices.Contains(names, source.Name) {
				names = append(names, source.Name)
			}
			return false // The walk is to reach every source.
		}, nil)
	}
	return names
}

type lookAhead bool

func (lookAhead) OptionName() string { return "DropLateRows or LookAhead" }

// DropLateRows gives replayed files the lateness of a live stream: a row that is further out of order than the declared disorder
// can be late, and is then counted and left out. LateRows and AllowedLateness on a later step have the same effect.
// It is for a source, or for a later step, and then holds for the sources before it that have neither this nor [LookAhead].
func DropLateRows() Option { return lookAhead(false) }

// LookAhead keeps the lookahead of replayed files although a later step has LateRows or AllowedLateness. Only the rows
// that would otherwise fail the run are then late. It goes where [DropLateRows] can.
func LookAhead() Option { return lookAhead(true) }

// lateUse is what the steps after a source do about late rows.
type lateUse struct {
	judged, expected bool
	// looks and drops say that LookAhead and DropLateRows hold.
	looks, drops bool
}

func (u lateUse) or(other lateUse) lateUse {
	return lateUse{u.judged || other.judged, u.expected || other.expected, u.looks || other.looks, u.drops || other.drops}
}

// looksAhead reports whether replayed files are read with a lookahead.
func (u lateUse) looksAhead() bool { return u.looks || !u.drops && !u.expected }

// lateSteps is what a pipeline needs to work out each source's lateUse.
type lateSteps struct {
	judges map[*driver.Step][]*Lateness
	looks  map[*driver.Step][]lookAhead
	// sources are told their lateUse, and report whether they promise that no row is lost.
	sources map[*driver.Step]func(lateUse) (lossless bool)
}

func (b *stepBuilder) takeLateness() {
	b.p.late.judges[b.step], b.opts = TakeOptions[*Lateness](b.opts)
	b.p.late.looks[b.step], b.opts = TakeOptions[lookAhead](b.opts)
}

// settleLateness tells the sources of the steps after them, and then those steps of their sources.
func (p *Pipeline) settleLateness() {
	steps := p.graph.Steps
	uses := make([]lateUse, len(steps))
	for id := len(steps) - 1; id >= 0; id-- {
		for _, judge := range p.late.judges[steps[id]] {
			uses[id] = uses[id].or(lateUse{judged: true, expected: judge.expected})
		}
		for _, ahead := range p.late.looks[steps[id]] {
			uses[id].looks, uses[id].drops = bool(ahead), !bool(ahead)
		}
		for _, in := range steps[id].Inputs {
			uses[in.Producer.ID] = uses[in.Producer.ID].or(uses[id])
		}
	}
	live := make([]bool, len(steps))
	for id, step := range steps {
		if settle := p.late.sources[step]; settle != nil {
			live[id] = !settle(uses[id])
		}
		for _, in := range step.Inputs {
			live[id] = live[id] || live[in.Producer.ID]
		}
		for _, judge := range p.late.judges[step] {
			judge.fails[step] = !live[id] && !step.Bounded()
		}
	}
}
