package table_test

import (
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/route"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

// lateOptions are the options about late rows as one package gives them.
type lateOptions struct {
	lateness func(time.Duration) sdk.Option
	rows     func(*sdk.Output[pair]) sdk.Option
	changes  func(*sdk.Output[table.Change[pair]]) sdk.Option
}

var lateOptionsOf = map[string]lateOptions{
	"window": {window.AllowedLateness, window.LateRows[pair], window.LateRows[table.Change[pair]]},
	"table":  {table.AllowedLateness, table.LateRows[pair], table.LateRows[table.Change[pair]]},
	"route":  {route.AllowedLateness, route.LateRows[pair], route.LateRows[table.Change[pair]]},
}

// straggling has three rows of the first second, whose values are their times. One is on time, one is 2 s late and one 20 s.
func straggling(p *sdk.Pipeline) sdk.PCollection[pair] {
	var script sdktest.Script[pair]
	script.Add(1, pair{Value: 1}).Watermark(3000).Add(2, pair{Value: 2}).Watermark(21_000).Add(3, pair{Value: 3})
	return script.Stream(p)
}

func TestLateOptionsMeanTheSameFromEveryPackage(t *testing.T) {
	second, rowTime := window.Fixed(time.Second), func(row pair) time.Time { return at(row.Value) }
	for name, from := range lateOptionsOf {
		t.Run(name+" on a window", func(t *testing.T) {
			sdktest.Run(t, func(p *sdk.Pipeline) {
				late := sdk.NewOutput[pair]()
				sdktest.Equal(window.Into(straggling(p), second, from.lateness(5*time.Second), from.rows(late)), pair{Value: 1}, pair{Value: 2})
				sdktest.Equal(late.Collection(), pair{Value: 3})
			})
		})
		t.Run(name+" on a table", func(t *testing.T) {
			sdktest.Run(t, func(p *sdk.Pipeline) {
				late := sdk.NewOutput[table.Change[pair]]()
				table.AggregateWindows(table.FromStream(straggling(p)), key, rowTime, second, table.Count[pair](), table.Updating(), from.lateness(5*time.Second), from.changes(late))
				sdktest.Equal(late.Collection(), insert(pair{Value: 3}))
			})
		})
		t.Run(name+" on a join", func(t *testing.T) {
			sdktest.Run(t, func(p *sdk.Pipeline) {
				var partner sdktest.Script[pair]
				partner.Add(0, pair{})
				late := sdk.NewOutput[pair]()
				met := route.IntervalJoin(straggling(p), partner.Stream(p), -time.Second, 0, from.lateness(5*time.Second), from.rows(late))
				sdktest.Equal(transforms.Map(met, func(m sdk.KV[int, transforms.Joined[int, int]]) int { return m.Value.Left }), 1, 2)
				sdktest.Equal(late.Collection(), pair{Value: 3})
			})
		})
	}
}

func TestLateRowsOfAnotherTypeNameTheOneWanted(t *testing.T) {
	for want, build := range map[string]func(in sdk.PCollection[pair], wrong *sdk.Output[string]){
		"LateRows is of string, and this step needs sdk.NewOutput[sdk.KV[int,int]]()": func(in sdk.PCollection[pair], wrong *sdk.Output[string]) {
			window.Into(in, window.Sessions(time.Second), table.LateRows(wrong))
		},
		"LateRows is of string, and this step needs sdk.NewOutput[table.Change[sdk.KV[int,int]]]()": func(in sdk.PCollection[pair], wrong *sdk.Output[string]) {
			table.Over(table.FromStream(in), at, table.Running(), table.Count[int](), window.LateRows(wrong))
		},
		"LateRightRows is of string, and this step needs sdk.NewOutput[sdk.KV[int,int]]()": func(in sdk.PCollection[pair], wrong *sdk.Output[string]) {
			route.IntervalJoin(in, in, 0, 0, table.LateRightRows(wrong))
		},
	} {
		err := sdktest.RunError(t, func(p *sdk.Pipeline) {
			wrong := sdk.NewOutput[string]()
			build(straggling(p), wrong)
			wrong.Collection()
		})
		if !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "late_test.go:") {
			t.Errorf("got %v, want this file and %q", err, want)
		}
	}
}
