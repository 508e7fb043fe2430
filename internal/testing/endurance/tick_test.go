//go:build unix

package endurance

import (
	"cmp"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

// hugeTick gives an operator of tables all the rows in one tick and under one key, and prints how many have come through.
func hugeTick(p *sdk.Pipeline, operator string, rows int) {
	type row struct {
		Random, Number int
		Payload        payload
	}
	source := counting{end: rows, available: rows}.source(2)
	source.Unbounded, source.Finite = true, true
	numbers := sdk.Read(p, source, sdk.EventTime(func(int) time.Time { return time.UnixMilli(0) }, 0))
	all := table.FromStream(transforms.Map(numbers, func(n int) row { return row{Random: mix(n), Number: n} }))
	one := func(row) int { return 0 }
	var counts table.Table[int64]
	switch operator {
	case "sort":
		counts = countRows(table.FromStream(table.ToRetractions(all, table.InOrder())))
	case "distinct":
		counts = table.Total(all, table.CountDistinct(func(r row) row { return r }))
	case "join":
		few := table.FromStream(transforms.Create(p, sdk.KV[int, int]{}))
		counts = countRows(table.LeftJoin(table.KeyBy(all, one), few))
	case "top":
		counts = countRows(table.Top(table.KeyBy(all, one), rows, func(a, b row) int { return cmp.Compare(a.Random, b.Random) }))
	case "session":
		at := func(r row) time.Time { return time.UnixMilli(int64(r.Number)) }
		counts = table.Values(table.AggregateWindows(all, one, at, window.Sessions(time.Second), table.Count[row]()))
	}
	sdk.ParDo(table.ToFinal(counts), func(_ *sdk.Context, n int64, _ *sdk.Emitter[int]) error {
		_, err := fmt.Println("1 keys,", n, "rows")
		return err
	})
}

func countRows[T any](t table.Table[T]) table.Table[int64] { return table.Total(t, table.Count[T]()) }
