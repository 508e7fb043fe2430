//go:build unix

package endurance

import (
	"context"
	"flag"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

func TestMain(m *testing.M) {
	programtest.Main(m, func() {
		program := flag.String("program", "shop", "")
		rows, keys := flag.Int("rows", 0, ""), flag.Int("keys", 0, "")
		available := flag.Int("available", 1<<62, "")
		runners.Main(func(p *sdk.Pipeline) {
			switch *program {
			case "shop":
				numbers := counting{end: *rows, available: *available, announce: true}.stream(p, 2)
				shop(numbers, "out")
				sample(numbers)
			case "reports":
				reports(counting{end: 9000, available: *available, announce: true}.stream(p, 2))
			case "partitions":
				partitions(counting{end: *rows, available: *available}.stream(p, 2))
			case "group":
				group(p, *rows, *keys)
			case "state":
				state(p, *rows, *keys)
			default:
				hugeTick(p, *program, *rows)
			}
		})
	})
}

// counting is a source of the numbers before end, which its splits take in turn. A number is its own time.
type counting struct {
	// At available the source waits for ever.
	end, available int
	// announce prints "reading" and "waiting" when a reader starts to.
	announce bool
	// perSecond, if set, is the pace.
	perSecond int
}

func (c counting) source(splits int) sdk.Source[int, int, int] {
	return sdk.Source[int, int, int]{
		Splits: func(context.Context) ([]int, error) { return rand.Perm(splits), nil },
		Open: func(_ context.Context, split, from int) (sdk.Reader[int, int], error) {
			c.say("reading")
			return &countingReader{counting: c, next: max(from, split), step: splits, first: from, began: time.Now()}, nil
		},
	}
}

func (c counting) stream(p *sdk.Pipeline, splits int) sdk.PCollection[int] {
	source := c.source(splits)
	source.Unbounded, source.Finite = true, c.available >= c.end
	return sdk.Read(p, source, sdk.EventTime(func(n int) time.Time { return time.UnixMilli(int64(n)) }, 0), sdk.Named("Numbers"))
}

func (c counting) say(word string) {
	if c.announce {
		fmt.Println(word)
	}
}

type countingReader struct {
	counting
	next, step, first int
	began             time.Time
}

func (r *countingReader) Read(ctx context.Context, fetch *sdk.Fetch[int]) error {
	var due <-chan time.Time
	switch {
	case r.next >= r.end:
		return io.EOF
	case r.next >= r.available:
		r.say("waiting")
	case r.perSecond > 0:
		due = time.After(time.Until(r.began.Add(time.Duration(r.next-r.first) * (time.Second / time.Duration(r.perSecond)))))
	default:
		due = time.After(0)
	}
	select {
	case <-due:
	case <-ctx.Done():
		return ctx.Err()
	}
	for ; r.next < min(r.end, r.available) && !fetch.Full(); r.next += r.step {
		fetch.Add(r.next)
	}
	return nil
}

func (r *countingReader) Position() int { return r.next }
func (*countingReader) Close() error    { return nil }

// mix scatters numbers.
func mix(n int) int { return int(uint64(n) * 0x9e3779b97f4a7c15 >> 24) }

// shop counts orders in sliding windows, and joins the recent ones to their customers, who keep moving.
// The checkpoints in testdata are of this pipeline, so its names and types must stay.
func shop(numbers sdk.PCollection[int], folder string) {
	p, files := numbers.Pipeline(), fileio.Interval(time.Second)
	customerOf := func(n int) int { return mix(n) % 8 }
	counts := transforms.CountPerKey(window.Into(transforms.KeyBy(numbers, customerOf), window.Sliding(3*time.Second, time.Second)), sdk.Named("Counts"))
	units := sdk.NewView(sdk.Create(p, []string{"orders"}, sdk.Named("Units")), func(all []string) (string, error) { return all[0], nil })
	textio.Write(sdk.ParDo(counts, func(ctx *sdk.Context, count sdk.KV[int, int64], out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprint(count, units.Get(ctx)))
		return nil
	}, units, sdk.Named("Label")), folder+"/counts", files, sdk.Named("WriteCounts"))

	moves := transforms.Map(transforms.Filter(numbers, func(n int) bool { return n%301 == 0 }), func(n int) table.Upsert[int, int] {
		return table.Upsert[int, int]{Op: table.Update, Key: customerOf(n), Row: n, Version: int64(n)}
	})
	orders := table.Retain(table.FromStream(transforms.Filter(numbers, func(n int) bool { return n%9 == 0 })),
		func(n int) time.Time { return time.UnixMilli(int64(n)) }, 2*time.Second, sdk.Named("Recent"))
	joined := table.LeftJoin(table.KeyBy(orders, customerOf), table.FromUpserts(moves, table.Retention(time.Minute), sdk.Named("Customers")), sdk.Named("Join"))
	changes := table.ToRetractions(joined, sdk.Named("Changes"))
	textio.Write(transforms.Map(changes, func(c table.Change[sdk.KV[int, transforms.Joined[int, transforms.Optional[int]]]]) string {
		return fmt.Sprint(c)
	}), folder+"/joined", files, sdk.Named("WriteJoined"))
}

// sample writes long parts, so that a checkpoint has receipts of prepared output.
func sample(numbers sdk.PCollection[int]) {
	lines := transforms.Map(transforms.Filter(numbers, func(n int) bool { return n%100 == 0 }), strconv.Itoa)
	textio.Write(lines, "out/sample", fileio.Interval(4*time.Second), sdk.Named("WriteSample"))
}

// payload makes a row of 100 bytes with its key.
type payload [92]byte

// group prints how many keys and rows it has found after grouping them.
func group(p *sdk.Pipeline, rows, keys int) {
	pairs := transforms.Map(sdk.Read(p, counting{end: rows, available: rows}.source(4)), func(n int) (row sdk.KV[int, payload]) {
		for i := range row.Value {
			row.Value[i] = byte(mix(n + i))
		}
		row.Key = n * 7919 % keys
		return row
	})
	printTotals(sdk.Group(pairs, func(_ *sdk.Context, _ int, values iter.Seq[payload], out *sdk.Emitter[int]) error {
		n := 0
		for range values {
			n++
		}
		out.Emit(n)
		return nil
	}))
}

// state is group for a Keyed step with a timer for each key. With one key, the rows are entries of its sorted map.
func state(p *sdk.Pipeline, rows, keys int) {
	type key = sdk.Key[int, int]
	pairs := transforms.KeyBy(counting{end: rows, available: rows}.stream(p, 1), func(n int) int { return n * 7919 % keys })
	entries := sdk.NewSortedMap[int, payload](p, "entries")
	printTotals(sdk.Keyed(pairs, func(ctx *sdk.Context, k *key, n int, _ *sdk.Emitter[int]) error {
		if k.SetTimer(0, sdk.Time(rows)); keys == 1 {
			entries.Of(ctx).Put(n, payload{byte(n)})
		} else {
			*k.State()++
		}
		return nil
	}, func(ctx *sdk.Context, k *key, _ sdk.Timer, out *sdk.Emitter[int]) error {
		n := *k.State()
		for range entries.Of(ctx).All() {
			n++
		}
		k.Clear()
		out.Emit(n)
		return nil
	}, entries))
}

func printTotals(sizes sdk.PCollection[int]) {
	type key = sdk.Key[sdk.Slot, [2]int]
	sdk.Keyed(transforms.KeyBy(sizes, func(int) sdk.Slot { return 0 }), func(_ *sdk.Context, k *key, n int, _ *sdk.Emitter[int]) error {
		k.State()[0]++
		k.State()[1] += n
		k.SetTimer(0, sdk.MaxTime)
		return nil
	}, func(_ *sdk.Context, k *key, _ sdk.Timer, _ *sdk.Emitter[int]) error {
		_, err := fmt.Println(k.State()[0], "keys,", k.State()[1], "rows")
		return err
	}, sdk.Named("Totals"))
}
