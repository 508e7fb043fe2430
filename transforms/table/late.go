package table

import (
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
)

// LateRows sends to an output the changes that come too late for an operator that finishes its results
// in time. For a table of T, the output is of [Change][T]. Such changes are counted in sdk.MetricLateRows in any case.
// A join takes those of its left table. It is the same option as window.LateRows and route.LateRows.
func LateRows[C any](output *sdk.Output[C]) sdk.Option {
	return op.LateRows{Output: (*op.Output)(output)}
}

// LateRightRows is [LateRows] for the right table of an interval join. It is the same option as route.LateRightRows.
func LateRightRows[C any](output *sdk.Output[C]) sdk.Option {
	return op.LateRightRows{Output: (*op.Output)(output)}
}
