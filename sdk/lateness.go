package sdk

import (
	"github.com/penstock-go/penstock/internal/engine/op"
)

// Lateness is for authors of transforms. Pass it as an option to each step that can set a row aside as late, or whose result
// suffers if a row comes behind the watermark. The sources before such a step then keep the clock from moving their
// watermarks unless the user asks for that, and replayed files are read so that no row is late.
type Lateness op.Lateness

// NewLateness returns the option for the steps of one transform. expected says that the user has asked for late rows, by
// naming an output for them or by allowing a lateness.
func NewLateness(p *Pipeline, expected bool) *Lateness {
	return (*Lateness)(op.NewLateness(p.engine(), expected))
}

// OptionName implements Option.
func (*Lateness) OptionName() string { return "Lateness" }

// SetAside counts n rows in MetricLateRows. If the step's streams are all replayed files, and the program
// expects no late rows of them, it fails the run instead.
func (l *Lateness) SetAside(ctx *Context, n int64) { (*op.Lateness)(l).SetAside(ctx.engine(), n) }

// Missed is [Lateness.SetAside] for a row that is used, but has missed n windows or partners. It counts in MetricExpiredWindows.
func (l *Lateness) Missed(ctx *Context, n int64) { (*op.Lateness)(l).Missed(ctx.engine(), n) }

// DropLateRows gives replayed files the lateness of a live stream: a row that is further out of order than the declared disorder
// can be late, and is then counted and left out. LateRows and AllowedLateness on a later step have the same effect.
// It is for a source, or for a later step, and then holds for the sources before it that have neither this nor [LookAhead].
func DropLateRows() Option { return op.LookAhead(false) }

// LookAhead keeps the lookahead of replayed files although a later step has LateRows or AllowedLateness. Only the rows
// that would otherwise fail the run are then late. It goes where [DropLateRows] can.
func LookAhead() Option { return op.LookAhead(true) }
