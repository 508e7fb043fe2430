package op

import (
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// EachElement returns the loop of sdk.ParDo for elements that are passed by pointer, and must not be changed.
func EachElement(process func(ctx *Context, v mem.Pointer, out *Outlet) error) BatchFunc {
	return func(ctx *Context, rows *batch.Batch, out *Outlet) error {
		values := rows.Values()
		for row := range values.Len() {
			ctx.Select(row)
			if err := process(ctx, values.At(row), out); err != nil {
				if err := ctx.RejectRow(rows, row, err); err != nil {
					return err
				}
			}
			if ctx.Stopping(row) {
				return ctx.Err()
			}
		}
		return nil
	}
}
