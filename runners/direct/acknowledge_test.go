package direct_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

// trickle gives a row each tenth of a second, until it has given last.
type trickle struct{ read, last int64 }

func (r *trickle) Read(ctx context.Context, fetch *sdk.Fetch[string]) error {
	select {
	case <-time.After(100 * time.Millisecond):
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.read == r.last {
		return io.EOF
	}
	r.read++
	fetch.AddAt("row", sdk.Time(r.read))
	return nil
}

func (r *trickle) Position() int64 { return r.read }
func (*trickle) Close() error      { return nil }

func TestWithoutCheckpointsNothingIsAcknowledgedThatIsOnlyInState(t *testing.T) {
	for name, c := range map[string]struct {
		advisory, finite, held, early bool
		// refused, or acknowledged before the end
		refused, meanwhile bool
	}{
		"held":               {held: true, refused: true},
		"held and finite":    {held: true, finite: true},
		"held and advisory":  {held: true, advisory: true},
		"held and early":     {held: true, early: true, meanwhile: true},
		"passed on":          {meanwhile: true},
		"passed on advisory": {advisory: true, meanwhile: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const total = 30
				var written, acknowledged atomic.Int64
				source := newFlood().source()
				source.Advisory, source.Finite = c.advisory, c.finite
				source.Open = func(context.Context, int, int64) (sdk.Reader[int64, string], error) {
					return &trickle{last: total}, nil
				}
				meanwhile := false
				source.Commit = func(_ context.Context, _ int, position int64) error {
					if position > written.Load() && !c.early {
						t.Errorf("%d rows are acknowledged, and %d are written", position, written.Load())
					}
					acknowledged.Store(position)
					meanwhile = meanwhile || position < total
					return nil
				}
				_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) {
					var opts []sdk.Option
					if c.early {
						opts = append(opts, sdk.AcknowledgeEarly())
					}
					rows := sdk.Read(p, source, opts...)
					if !c.held {
						sdk.Write(rows, sdk.Sink[string, int64]{Open: func(context.Context, string, sdk.Part) (sdk.Writer[string, int64], error) {
							return &holder{written: &written}, nil
						}})
						return
					}
					sdk.WriteOrdered(rows, sdk.OrderedSink[string]{Commit: func(_ context.Context, _ sdk.Turn, rows []string) error {
						written.Add(int64(len(rows)))
						return nil
					}})
				})
				if c.refused {
					if !errors.As(err, new(*sdk.BuildError)) || !strings.Contains(err.Error(), "--checkpoint_dir") {
						t.Fatalf("got %v, want a refusal that names the flag", err)
					}
					return
				}
				mustSucceed(t, err)
				if acknowledged.Load() != total || meanwhile != c.meanwhile {
					t.Errorf("%d of %d rows are acknowledged, and some before the end: %t", acknowledged.Load(), total, meanwhile)
				}
			})
		})
	}
}
