package agg

import (
	"errors"
	"runtime/debug"
	"testing"

	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func TestAGroupThatCannotFitIsRefused(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(64e6))
	for _, name := range []string{"ARRAY_AGG", "LISTAGG", "COLLECT"} {
		f, err := Bind(expr.Env{}, name, false, []*expr.Expr{expr.Column(0, row.Of(row.VarChar))})
		if err == nil {
			err = fault.Protect(func() error {
				var c cell
				for range 1_000_000 {
					f.take(&c, row.TextValue("a value of some twenty bytes"), 1)
				}
				return nil
			})
		}
		if !errors.Is(err, raw.ErrTooLarge) {
			t.Errorf("the error of %s is %v", name, err)
		}
	}
}
