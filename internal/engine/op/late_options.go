package op

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
)

// The options about late rows. Packages window, table and route all return these, so an operator takes them from any of the three.
type (
	// AllowedLateness is how long an operator keeps its state for rows that are behind the watermark.
	AllowedLateness time.Duration
	// LateRows is the output for the rows that an operator sets aside. For a join, it takes those of the left input.
	LateRows struct{ Output *Output }
	// LateRightRows is LateRows for the right input of a join.
	LateRightRows struct{ Output *Output }
)

func (AllowedLateness) OptionName() string { return "AllowedLateness" }
func (LateRows) OptionName() string        { return "LateRows" }
func (LateRightRows) OptionName() string   { return "LateRightRows" }

// TakeAllowedLateness returns the allowed lateness, which is 0 unless it is given, and the other options.
func TakeAllowedLateness(p *graph.Pipeline, opts []graph.Option) (d time.Duration, given bool, rest []graph.Option) {
	all, rest := graph.TakeOptions[AllowedLateness](opts)
	for _, lateness := range all {
		d = time.Duration(lateness)
		if d < 0 {
			p.Errorf("the allowed lateness is %v, and must not be negative", d)
		}
	}
	return max(d, 0), len(all) > 0, rest
}

// TakeLateRows returns the output of [LateRows], or nil, and the other options. It records a mistake unless the output is of the type elem.
func TakeLateRows(p *graph.Pipeline, elem reflect.Type, opts []graph.Option) (*Output, []graph.Option) {
	late, rest := graph.TakeOption(opts, LateRows{})
	checkLateOutput(p, late, late.Output, elem)
	return late.Output, rest
}

// TakeLateRightRows is [TakeLateRows] for [LateRightRows].
func TakeLateRightRows(p *graph.Pipeline, elem reflect.Type, opts []graph.Option) (*Output, []graph.Option) {
	late, rest := graph.TakeOption(opts, LateRightRows{})
	checkLateOutput(p, late, late.Output, elem)
	return late.Output, rest
}

func checkLateOutput(p *graph.Pipeline, option graph.Option, output *Output, want reflect.Type) {
	if output != nil && output.elem != nil && output.elem != want {
		p.Errorf("the output of %s is of %s, and this step needs sdk.NewOutput[%s]()", option.OptionName(), graph.TypeName(output.elem), graph.TypeName(want))
	}
}
