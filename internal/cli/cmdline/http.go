package cmdline

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/runners/monitor"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
)

// httpFlags say how a job is served.
type httpFlags struct {
	address string
	options monitor.Options
	linger  time.Duration

	// These are set from the first job on.
	monitor *monitor.Monitor
	server  *http.Server
}

func (h *httpFlags) define(flags *flag.FlagSet) {
	flags.StringVar(&h.address, "http", "", "`HOST:PORT` to serve a live page, exposed tables and metrics on; beyond loopback it needs --http_token")
	flags.Var(&h.options.Token, "http_token", "token that requests must have, as `env:NAME` or file:PATH")
	flags.Func("http_host", "another `name` that requests may have for their host; may be repeated", func(name string) error {
		h.options.Hosts = append(h.options.Hosts, name)
		return nil
	})
	flags.BoolVar(&h.options.Profiles, "http_pprof", false, "also serve Go's profiles, under /debug/pprof/")
	flags.DurationVar(&h.linger, "http_linger", 0, "how long to go on serving after the job has ended by itself")
}

func (h *httpFlags) validate() error {
	if h.address == "" {
		if !h.options.Token.IsZero() || h.options.Hosts != nil || h.options.Profiles || h.linger != 0 {
			return errors.New("the flags that start with --http_ need --http")
		}
		return nil
	}
	host, port, err := net.SplitHostPort(h.address)
	if err != nil {
		return fmt.Errorf("--http is %q, and must be HOST:PORT, or :PORT for loopback", h.address)
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !net.ParseIP(host).IsLoopback() && h.options.Token.IsZero() {
		return fmt.Errorf("--http=%s is not a loopback address, and would show the job's data to whoever reaches it; give --http_token", h.address)
	}
	h.address, h.options.Hosts = net.JoinHostPort(host, port), append(h.options.Hosts, host)
	return nil
}

// serve listens before the first job starts, so that a port that is taken costs no work.
func (c *command) serve(h *httpFlags) error {
	if h.address == "" || h.server != nil {
		return nil
	}
	h.options.Name = c.name
	m, err := monitor.New(h.options)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", h.address)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	h.monitor, h.server = m, &http.Server{
		Handler: m, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		// A profile may take five minutes. Long answers set deadlines of their own.
		WriteTimeout: 6 * time.Minute, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	go func() { _ = h.server.Serve(listener) }() // It ends when it is shut down.
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	_, _ = fmt.Fprintf(c.stderr, "%s: the job's page is at http://%s/\n", c.name, &address)
	return nil
}

// stopServing is called after the last job, with its error. One that has an exit status of its own comes from a signal.
func (c *command) stopServing(h *httpFlags, err error) {
	if h.server == nil {
		return
	}
	if _, signalled := errors.AsType[exitError](err); h.linger > 0 && !signalled {
		ctx, stop := untilSignal(context.Background())
		defer stop()
		_, _ = fmt.Fprintf(c.stderr, "%s: the job has ended, and is served for another %v, or until Ctrl-C\n", c.name, h.linger)
		select {
		case <-time.After(h.linger):
		case <-ctx.Done():
		}
	}
	// Watchers get a moment to take the last tick.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if h.server.Shutdown(ctx) != nil {
		_ = h.server.Close()
	}
}

// pointToEngine is what --http does on another runner.
func (c *command) pointToEngine(runner sdk.Runner) {
	const none = "this engine has no page of its own"
	where := ""
	if engine, ok := runner.(interface{ Page() string }); ok && engine.Page() != "" {
		where = "the engine's own page is at " + plaintext.Lines(secret.Redact(engine.Page()))
	}
	_, _ = fmt.Fprintf(c.stderr, "%s: --http is for the direct runner; %s\n", c.name, cmp.Or(where, none))
}
