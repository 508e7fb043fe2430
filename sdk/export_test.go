package sdk

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/sdk/driver"
)

// AppendRow adds a row to a batch, for tests that drive operators as a runner does.
func AppendRow[T any](to driver.Batch, v T, stamp Stamp) {
	row := batch.New(batch.Of(to).Type())
	// The engine composes some types of pairs itself, so v may have to be converted.
	elem := row.Type().Go()
	reflect.NewAt(elem, row.Push()).Elem().Set(reflect.ValueOf(&v).Elem().Convert(elem))
	if times := (driver.Times{Event: stamp.Time, Due: stamp.Due}); times != batch.Untimed {
		row.Stamps().Times = []driver.Times{times}
	}
	if frame := (driver.Frame{Window: stamp.Window, Pane: stamp.Pane}); frame != batch.Unframed {
		row.Stamps().Frames = []driver.Frame{frame}
	}
	to.Append(row)
}

// ValuesOf returns the values of a batch.
func ValuesOf[T any](b driver.Batch) []T { return *batch.Of(b).Typed().(*[]T) }
