package lower

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

var pubsubRead = Dataflow().NativeURNs[0]

func nativeNumbers(p *sdk.Pipeline, opts ...sdk.Option) sdk.PCollection[sdk.KV[int, int]] {
	errUnused := errors.New("the engine reads the source")
	native := &source.Native{Native: driver.Native{URN: pubsubRead, Payload: []byte("all")}, Decode: func(record []byte, _ sdk.Time, fetch *source.Fetch) error {
		n, err := strconv.Atoi(string(record))
		if err != nil {
			return fetch.Reject(string(record), "numbers", err)
		}
		(*sdk.Fetch[sdk.KV[int, int]])(fetch).Add(sdk.KV[int, int]{Key: n})
		return nil
	}}
	return sdk.Read(p, sdk.Source[int, int, sdk.KV[int, int]]{
		Unbounded: true,
		Splits:    func(context.Context) ([]int, error) { return nil, errUnused },
		Open:      func(context.Context, int, int) (sdk.Reader[int, sdk.KV[int, int]], error) { return nil, errUnused },
		Commit:    func(context.Context, int, int) error { return errUnused },
	}, append(opts, native)...)
}

func TestANativeTransformFeedsTheStepsAfterItsSource(t *testing.T) {
	var seen journal
	m := newModel(t, 1, 0, Options{}, func(p *sdk.Pipeline) {
		dead := sdk.NewDeadLetters(p)
		note(nativeNumbers(p, dead), &seen, func(n sdk.KV[int, int]) string { return fmt.Sprint(n.Key) })
		note(dead.Collection(), &seen, func(letter sdk.DeadLetter) string { return "dead " + letter.Record })
	})
	if payload := m.external().Payload; payload.URN != pubsubRead || string(payload.Data) != "all" {
		t.Errorf("the engine is to run %+v, want the source's transform", payload)
	}
	m.publish(1, []byte("7"), []byte("x"))
	m.advance(5500)
	m.publish(2, []byte("9"), []byte("y"))
	seen.want(t, "7 at 1, due 1", "9 at 2, due 5000", "dead x at 1, due 1", "dead y at 2, due 5000")
}

func note[T any](in sdk.PCollection[T], seen *journal, text func(T) string) {
	sdk.ParDo(in, func(ctx *sdk.Context, v T, _ *sdk.Emitter[int]) error {
		seen.add(fmt.Sprintf("%s at %d, due %d", text(v), ctx.Time(), ctx.Due()))
		return nil
	})
}

func TestWhatANativeTransformCannotDoIsRefused(t *testing.T) {
	for why, build := range map[string]func(*sdk.Pipeline){
		"event time from a field": func(p *sdk.Pipeline) {
			nativeNumbers(p, sdk.EventTime(func(sdk.KV[int, int]) time.Time { return time.Time{} }, 0))
		},
		"processing-time timers of Alarm": func(p *sdk.Pipeline) {
			sdk.Keyed(nativeNumbers(p), func(*sdk.Context, *sdk.Key[int, int], int, *sdk.Emitter[int]) error { return nil }, nil, sdk.WithClockTimers(), sdk.Named("Alarm"))
		},
	} {
		if _, err := NewJob(build, Dataflow(), Options{}); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("the error is %v, want one about %s", err, why)
		}
	}
}
