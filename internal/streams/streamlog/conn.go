// Package streamlog keeps shared streams in NATS JetStream: each as a log of frames, with an entry in a catalog.
// It knows nothing of pipelines, or of what a record's value means. docs/stream-format.md has the layout.
package streamlog

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
)

const bucket = "penstock"

// Conn is a connection to a broker.
type Conn struct {
	NATS    *nats.Conn
	Catalog jetstream.KeyValue

	js       jetstream.JetStream
	replicas int
	shown    string
}

// Dial connects to a broker. The connection is not made again if it breaks, unless [Reconnect] is among the options.
func Dial(ctx context.Context, broker string, opts ...nats.Option) (*Conn, error) {
	c := &Conn{replicas: 1}
	servers, given, err := c.parse(broker)
	if err != nil {
		return nil, fmt.Errorf("the broker's URL: %w", err)
	}
	// No request is longer than a frame, so each has a plain deadline.
	limit := stall.Limit(ctx)
	given = append(given, nats.Name(Self()), nats.NoReconnect(), nats.Timeout(limit/2), nats.FlusherTimeout(limit),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if c.NATS, err = nats.Connect(servers, append(given, opts...)...); err != nil {
		return nil, c.Failure(err, "connecting")
	}
	if c.js, err = jetstream.New(c.NATS, jetstream.WithDefaultTimeout(limit)); err == nil {
		c.Catalog, err = c.js.KeyValue(ctx, bucket)
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		c.Catalog, err = c.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucket, Replicas: c.replicas})
	}
	if err != nil {
		c.Close()
		return nil, c.Failure(err, "opening the catalog, which needs JetStream")
	}
	return c, nil
}

// Reconnect keeps a connection through outages. Requests fail while there is one.
func Reconnect(o *nats.Options) error {
	o.AllowReconnect, o.MaxReconnect, o.ReconnectWait, o.ReconnectBufSize = true, -1, 250*time.Millisecond, -1
	return nil
}

// parse's errors repeat nothing of the URL, which may hold a password.
func (c *Conn) parse(broker string) (servers string, opts []nats.Option, err error) {
	if broker, err = secret.Expand(broker); err != nil {
		return "", nil, err
	}
	servers, query, _ := strings.Cut(broker, "?")
	for server := range strings.SplitSeq(servers, ",") {
		if !strings.ContainsAny(server, "/@") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || u.Scheme != "nats" && u.Scheme != "tls" {
			return "", nil, errors.New("it must be like nats://HOST:PORT or tls://USER:PASSWORD@HOST:PORT")
		}
		c.shown = cmp.Or(c.shown, u.Scheme+"://"+u.Host)
	}
	settings, err := url.ParseQuery(query)
	if err != nil {
		return "", nil, errors.New("its query is malformed")
	}
	for name := range settings {
		switch value := settings.Get(name); name {
		case "creds":
			opts = append(opts, nats.UserCredentials(value))
		case "ca":
			opts = append(opts, nats.RootCAs(value))
		case "cert":
			opts = append(opts, nats.ClientCert(value, settings.Get("key")))
		case "key":
		case "replicas":
			if c.replicas, err = strconv.Atoi(value); err != nil || c.replicas < 1 || c.replicas > 5 {
				return "", nil, errors.New("replicas must be from 1 to 5")
			}
		default:
			return "", nil, errors.New("its query may have only creds, ca, cert, key and replicas")
		}
	}
	return servers, opts, nil
}

// Close ends the connection.
func (c *Conn) Close() { c.NATS.Close() }

// Failure says what err has cut short, and marks it as transient unless trying again cannot help.
func (c *Conn) Failure(err error, doing string, args ...any) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("the broker at %s: %s: %w", c.shown, fmt.Sprintf(doing, args...), err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unreadable := errors.AsType[*os.PathError](err)
	refusal, answered := errors.AsType[*jetstream.APIError](err)
	if untrusted || unreadable || errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrMaxPayload) ||
		errors.Is(err, nats.ErrSecureConnWanted) || answered && refusal.Code == http.StatusBadRequest && !IsConflict(err) {
		return err
	}
	return sdk.Transient(err)
}

// IsConflict reports whether a write was refused because another had come first.
func IsConflict(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

// InstanceVariable holds the name of the task instance that a process is, if it is one.
const InstanceVariable = "PENSTOCK_INSTANCE"

// Self names this process for those who list publishers and subscribers.
func Self() string {
	name, host := filepath.Base(os.Args[0]), "?"
	if instance := os.Getenv(InstanceVariable); instance != "" {
		name = "task " + instance
	}
	if known, err := os.Hostname(); err == nil {
		host = known
	}
	return fmt.Sprintf("%s (process %d on %s)", name, os.Getpid(), host)
}

func presenceSubject(token string) string { return "penstock.alive." + token }

// Announce makes [Conn.Alive] true of a token for as long as this connection lasts.
func (c *Conn) Announce(token string) error {
	_, err := c.NATS.Subscribe(presenceSubject(token), func(ask *nats.Msg) { _ = ask.Respond(nil) })
	return c.Failure(err, "subscribing")
}

// Alive reports whether the process that announced a token answers. One that has died is known at once.
func (c *Conn) Alive(ctx context.Context, token string) (bool, error) {
	asking, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	_, err := c.NATS.RequestWithContext(asking, presenceSubject(token), nil)
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return false, nil
	}
	return err == nil, c.Failure(err, "asking for a sign of life")
}
