package agg

import (
	"runtime"
	"testing"
	"weak"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func TestACellLetsGoOfTheInputOfItsString(t *testing.T) {
	greatest, err := Bind(expr.Env{}, "MAX", false, []*expr.Expr{expr.Column(0, row.Of(row.VarChar))})
	if err != nil {
		t.Fatal(err)
	}
	cells, page := NewCells([]Call{{Function: greatest, Columns: []int{0}, Filter: NoFilter}}), make([]byte, 1<<16)
	page[0] = 'z'
	alive := weak.Make(&page[0])
	var in, out vector.Batch
	in.Reset(1, 1<<10)
	texts := in.Make(0, raw.Text).Texts
	texts[0] = mem.Borrow(page[:1])
	for range 2 * leastAdded / in.Len() {
		cells.Add(&in, make([]int32, in.Len()), 1)
		texts[0] = ""
	}
	runtime.GC()
	out.Reset(1, 1)
	cells.Results(&out, 0, 0)
	if got := out.Column(0).Texts[0]; got != "z" || alive.Value() != nil {
		t.Errorf("the result is %q; the input is alive: %t", got, alive.Value() != nil)
	}
}
