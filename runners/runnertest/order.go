package runnertest

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

func init() {
	cases = append(cases,
		testCase{name: "ties go in the order of the source", build: buildTies},
		testCase{name: "rows keep their times through tables", build: buildOwnTimes})
}

const tieKeys, tieRows = 3, 600

// tiedRow has values in no order, so that sorting by value cannot pass for the order of the source.
func tiedRow(i int) intPair { return kv(i%tieKeys, i*7919%1009) }

type listReader struct {
	rows []intPair
	next int
}

func (r *listReader) Read(_ context.Context, fetch *sdk.Fetch[intPair]) error {
	for ; r.next < len(r.rows); r.next++ {
		if fetch.Full() {
			return nil
		}
		fetch.Add(r.rows[r.next])
	}
	return io.EOF
}

func (r *listReader) Position() int { return r.next }
func (r *listReader) Close() error  { return nil }

// buildTies reads rows of one time, from a list, and from two splits that are bounded or a stream.
func buildTies(p *sdk.Pipeline, _ string) {
	var rows []intPair
	splits := []*sdktest.Script[intPair]{{}, {}}
	for i := range tieRows {
		rows = append(rows, tiedRow(i))
		splits[2*i/tieRows].Add(1500, tiedRow(i))
	}
	halves := sdk.Read(p, sdk.Source[int, int, intPair]{
		Splits: func(context.Context) ([]int, error) { return []int{0, tieRows / 2}, nil },
		Open: func(_ context.Context, start, from int) (sdk.Reader[int, intPair], error) {
			return &listReader{rows[start:][:tieRows/2], from}, nil
		},
	})
	var twos []intPair
	for i := range tieRows {
		if i/tieKeys%2 == 1 {
			twos = append(twos, kv(rows[i].Key, rows[i-tieKeys].Value+rows[i].Value))
		}
	}
	for _, in := range []sdk.PCollection[intPair]{sdk.Create(p, rows), halves, sdktest.Streams(p, splits)} {
		in = transforms.Reshuffle(in)
		t, tied := table.FromStream(in), func(int, int) int { return 0 }
		sdktest.Equal(table.ToFinal(table.Last(t, tied)), rows[tieRows-tieKeys:]...)
		sdktest.Equal(table.ToAppend(table.Take(t, 2, nil)), rows[:2*tieKeys]...)
		sdktest.Equal(transforms.SumPerKey(window.Into(in, window.Count(2))), twos...)
		numbered := sdk.Keyed(in, func(_ *sdk.Context, key *sdk.Key[int, int], v int, out *sdk.Emitter[intPair]) error {
			out.Emit(kv(*key.State()*tieKeys+key.Key(), v))
			*key.State()++
			return nil
		}, nil, sdk.InDueOrder())
		var want []intPair
		for i, row := range rows {
			want = append(want, kv(i, row.Value))
		}
		sdktest.Equal(numbered, want...)
	}
}

// buildOwnTimes counts, after a join, in windows much shorter than a tick, while the watermark moves in small steps.
func buildOwnTimes(p *sdk.Pipeline, _ string) {
	const rows, apart, size = 120, 37, 100
	var script sdktest.Script[intPair]
	counts := map[int]int{}
	for i := range rows {
		script.Watermark(sdk.Time(i*apart)).Add(sdk.Time(i*apart), kv(i%2, i))
		counts[i*apart/size*size]++
	}
	names := table.FromStream(sdk.Create(p, []intPair{kv(0, 0), kv(1, 1)}))
	joined := table.ToAppend(table.MapValues(table.Join(table.FromStream(script.Stream(p)), names), func(j transforms.Joined[int, int]) int { return j.Left }))
	windowed := window.Into(transforms.Map(joined, func(row intPair) intPair { return kv(0, row.Value) }), window.Fixed(size*time.Millisecond))
	got := sdk.ParDo(transforms.CountPerKey(windowed), func(ctx *sdk.Context, count sdk.KV[int, int64], out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprint(int64(ctx.Window().Start), count.Value))
		return nil
	})
	var want []string
	for start, count := range counts {
		want = append(want, fmt.Sprint(start, count))
	}
	sdktest.Equal(got, want...)
}
