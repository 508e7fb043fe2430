package stall

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

type slowKey struct{}

// slowPatience is how many times the Limit a server may work on a slow request in silence.
const slowPatience = 30

// Slow marks the HTTP requests under ctx as ones that a healthy server may take minutes to answer, such as a copy of a large object.
func Slow(ctx context.Context) context.Context { return context.WithValue(ctx, slowKey{}, true) }

// Transport gives up a request whose upload, answer or download makes no progress for the [Limit].
type Transport struct {
	send func(*http.Request) (*http.Response, error)
	// gaveUp is when a request was last given up.
	gaveUp atomic.Pointer[time.Time]
}

// NewTransport returns a transport that makes its requests with send, which is a RoundTrip or a client's Do.
func NewTransport(send func(*http.Request) (*http.Response, error)) *Transport {
	return &Transport{send: send}
}

// Client returns a copy of client whose requests go through a [Transport].
func Client(client *http.Client) *http.Client {
	guarded, base := *client, client.Transport
	if base == nil {
		base = http.DefaultTransport
	}
	guarded.Transport = NewTransport(base.RoundTrip)
	return &guarded
}

// Do is RoundTrip under the name that Amazon's client asks for.
func (t *Transport) Do(request *http.Request) (*http.Response, error) { return t.RoundTrip(request) }

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, patience, hasBody := request.Context(), 1, request.Body != nil && request.Body != http.NoBody
	// A client repeats a request several times, and a job that is stopping does not wait for each.
	if last := t.gaveUp.Load(); last != nil && Stopping(ctx) && time.Since(*last) < Limit(ctx) {
		if hasBody {
			_ = request.Body.Close() // It has not been read.
		}
		return nil, Silence(request.URL.Host, Limit(ctx))
	}
	if ctx.Value(slowKey{}) != nil {
		patience = slowPatience
	}
	ctx, watch := Guard(ctx, request.URL.Host, patience)
	request = request.WithContext(ctx)
	if hasBody {
		request.Body = upload{request.Body, watch}
	}
	watch.Enter()
	response, err := t.send(request)
	watch.Leave()
	if err != nil {
		err = t.explain(ctx, err)
		watch.Stop()
		return nil, err
	}
	response.Body = download{response.Body, watch, func(err error) error { return t.explain(ctx, err) }}
	return response, nil
}

// explain puts the silence in the place of the cancellation that it has caused.
func (t *Transport) explain(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	if !errors.As(cause, new(silence)) {
		return err
	}
	t.gaveUp.Store(new(time.Now()))
	return cause
}

// upload is read as the server takes what came before.
type upload struct {
	io.ReadCloser
	watch *Watch
}

func (u upload) Read(into []byte) (int, error) {
	defer u.watch.Progress()
	return u.ReadCloser.Read(into)
}

type download struct {
	body    io.ReadCloser
	watch   *Watch
	explain func(error) error
}

func (d download) Read(into []byte) (int, error) {
	d.watch.Enter()
	n, err := d.body.Read(into)
	d.watch.Leave()
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.explain(err)
	}
	return n, err
}

func (d download) Close() error {
	defer d.watch.Stop()
	return d.body.Close()
}
