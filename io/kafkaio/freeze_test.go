package kafkaio

import (
	"context"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/internal/testing/servers/freezetest"
	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

func TestACopyOutlastsFrozenBrokersAndCanBeStopped(t *testing.T) {
	for name, guarantee := range map[string][]sdk.Option{"at least once": nil, "exactly once": {ExactlyOnce("copier")}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, reading, writing := kafkatest.Fake(t), freezetest.New(t), freezetest.New(t)
			in, out := c.Topic(t, 1), c.Topic(t, 1)
			through := func(network *freezetest.Network) []kgo.Opt {
				return []kgo.Opt{kgo.RequestTimeoutOverhead(time.Second), kgo.Dialer(func(ctx context.Context, _, addr string) (net.Conn, error) {
					return new(net.Dialer).DialContext(ctx, "tcp", network.To(addr))
				})}
			}
			ctx, cancel := context.WithTimeout(stall.WithLimit(t.Context(), 300*time.Millisecond), kafkatest.Patience)
			runner := direct.New(direct.Checkpoints(t.TempDir(), 20*time.Millisecond), direct.BatchInterval(10*time.Millisecond))
			started, err := runner.Start(ctx, func(p *sdk.Pipeline) {
				texts := Read(p, at(c, in), asText, readOption{"Test", func(s *readSettings) { s.client = through(reading) }})
				Write(texts, at(c, out), asData, append(guarantee, writeOption{"Test", func(s *writeSettings) { s.client = through(writing) }})...)
			})
			must(t, err)
			j := &job{Job: started, t: t, cancel: cancel}
			t.Cleanup(j.crash)
			in.ProduceText(t, 0, "first")
			out.Await(t, 1)
			for text, network := range map[string]*freezetest.Network{"read": reading, "written": writing} {
				frozen := time.Now()
				network.Freeze()
				in.ProduceText(t, 0, text)
				j.until("a retry", func() bool {
					return slices.ContainsFunc(j.Status().Retries, func(r direct.Retry) bool { return r.At.After(frozen) })
				})
				network.Thaw()
				j.until(text, func() bool { return slices.Contains(out.Texts(t), text) })
			}
			reading.Freeze()
			writing.Freeze()
			j.Stop()
			_, _ = j.Wait() // It may have been in a call.
			must(t, ctx.Err())
		})
	}
}
