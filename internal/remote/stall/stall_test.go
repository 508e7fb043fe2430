package stall

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// pauses is a server that takes each pause in turn before it takes a byte of the request, answers, or sends a byte.
type pauses struct {
	ctx  context.Context
	left []time.Duration
}

func (p *pauses) next() error {
	if len(p.left) == 0 {
		return io.EOF
	}
	pause := p.left[0]
	p.left = p.left[1:]
	select {
	case <-time.After(pause):
		return nil
	case <-p.ctx.Done():
		return p.ctx.Err()
	}
}

func (p *pauses) Read([]byte) (int, error) { return 1, p.next() }

func (p *pauses) serve(request *http.Request) (*http.Response, error) {
	p.ctx = request.Context()
	for more := true; more; {
		if err := p.next(); err != nil {
			return nil, err
		}
		n, _ := request.Body.Read(make([]byte, 1))
		more = n > 0
	}
	return &http.Response{Body: io.NopCloser(p)}, nil
}

func TestARequestIsGivenUpOnlyForSilence(t *testing.T) {
	const steps = 8
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for name, c := range map[string]struct {
		mark     func(context.Context) context.Context
		patience time.Duration
	}{
		"ordinary": {func(ctx context.Context) context.Context { return ctx }, defaultLimit},
		"slow":     {Slow, slowPatience * defaultLimit},
		"stopping": {func(ctx context.Context) context.Context { return WithStop(Slow(ctx), stopped) }, defaultLimit},
	} {
		// The server falls silent at each step in turn, and at last at none.
		for silentAt := range steps + 1 {
			synctest.Test(t, func(t *testing.T) {
				server, short := new(pauses), c.patience-time.Second
				for range steps {
					server.left = append(server.left, short)
				}
				want := steps * short
				if silentAt < steps {
					server.left[silentAt], want = time.Hour, time.Duration(silentAt)*short+c.patience
				}
				request, _ := http.NewRequestWithContext(c.mark(t.Context()), http.MethodPut, "http://store", strings.NewReader("abc"))
				began := time.Now()
				response, err := NewTransport(server.serve).RoundTrip(request)
				if err == nil {
					// A reader that is busy elsewhere is not waiting for the server.
					<-time.After(time.Hour)
					began = began.Add(time.Hour)
					_, err = io.ReadAll(response.Body)
					err = errors.Join(err, response.Body.Close())
				}
				if gaveUp := driver.IsTransient(err); gaveUp != (silentAt < steps) || time.Since(began) != want {
					t.Errorf("%s, silent at step %d: got %v after %v, want an end after %v", name, silentAt, err, time.Since(began), want)
				}
			})
		}
	}
}
