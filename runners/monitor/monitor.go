// Package monitor serves a job on the direct runner over HTTP: a live page, its exposed tables, Prometheus metrics, and routes
// for health and readiness. It changes nothing in the job. The flag --http of a pipeline serves it; a service can mount it itself.
package monitor

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk/secret"
)

// Options set up a [Monitor].
type Options struct {
	// Name is the job's, for the page.
	Name string
	// Token, if set, is required of every request but those for health and readiness: as a bearer token, or as the
	// password of basic authentication, for which a browser asks.
	Token secret.Value
	// Hosts are the names that clients may reach the server by, besides localhost and its own IP address. Any other is
	// refused, so that a foreign page cannot read the data by pointing its name at this machine.
	Hosts []string
	// Profiles serves Go's profiles under debug/pprof/.
	Profiles bool
}

// Monitor is an http.Handler. Its links are relative, so it can stand under a path that ends in a slash, behind http.StripPrefix.
type Monitor struct {
	name    string
	guard   guard
	routes  *http.ServeMux
	current atomic.Pointer[view]
}

//go:embed page
var page embed.FS

// New returns a monitor that shows no job yet, and is therefore not ready. It fails if the token cannot be resolved.
func New(opts Options) (*Monitor, error) {
	m := &Monitor{name: cmp.Or(opts.Name, "pipeline"), routes: http.NewServeMux()}
	var err error
	if m.guard, err = newGuard(opts); err != nil {
		return nil, err
	}
	files, err := fs.Sub(page, "page")
	m.routes.Handle("GET /", http.FileServerFS(files))
	m.routes.HandleFunc("GET "+healthPath, m.health)
	m.routes.HandleFunc("GET "+readyPath, m.ready)
	for pattern, serve := range map[string]func(*view, http.ResponseWriter, *http.Request){
		"/metrics":              (*view).serveMetrics,
		"/status":               (*view).serveStatus,
		"/sample":               (*view).serveSample,
		"/tables":               (*view).serveTables,
		"/tables/{name}":        (*view).serveTable,
		"/tables/{name}/events": (*view).serveEvents,
		"/snapshot":             (*view).serveSnapshot,
	} {
		m.routes.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			if v := m.current.Load(); v != nil {
				serve(v, w, r)
			} else {
				refuse(w, http.StatusServiceUnavailable, "the job is starting")
			}
		})
	}
	if opts.Profiles {
		m.routes.HandleFunc("GET /debug/pprof/{name...}", serveProfile)
	}
	return m, err
}

// Show makes a job the one that is served. The monitor looks at it once a second until it ends, and shows its last state from then on.
func (m *Monitor) Show(job *direct.Job) { m.current.Store(newView(m.name, job)) }

// ServeHTTP implements http.Handler.
func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if m.guard.admits(w, r) {
		m.routes.ServeHTTP(w, r)
	}
}

const healthPath, readyPath = "/healthz", "/readyz"

type stateAnswer struct {
	State string `json:"state"`
}

func (m *Monitor) state() string {
	if v := m.current.Load(); v != nil {
		state, _ := v.state(v.job.Status())
		return state
	}
	return starting
}

func (m *Monitor) health(w http.ResponseWriter, _ *http.Request) {
	state := m.state()
	answerState(w, state, state != failed)
}

func (m *Monitor) ready(w http.ResponseWriter, _ *http.Request) {
	state := m.state()
	answerState(w, state, state == running || state == finished)
}

func answerState(w http.ResponseWriter, state string, good bool) {
	if good {
		answer(w, http.StatusOK, stateAnswer{state})
	} else {
		answer(w, http.StatusServiceUnavailable, stateAnswer{state})
	}
}

func answer[T any](w http.ResponseWriter, status int, value T) {
	if text, err := json.Marshal(value); err != nil {
		refuse(w, http.StatusInternalServerError, "%v", err)
	} else {
		send(w, status, text)
	}
}

// send keeps data from steering the terminal of somebody who uses curl.
func send(w http.ResponseWriter, status int, text []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	text = append(plaintext.EscapeJSON(text, 0), '\n')
	if len(text) <= chunkBytes {
		_, _ = w.Write(text) // A client that has gone needs no answer.
		return
	}
	for chunk := range slices.Chunk(text, chunkBytes) {
		if writeInTime(w, chunk) != nil {
			return
		}
	}
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	answer(w, status, map[string]string{"error": secret.Redact(fmt.Sprintf(format, args...))})
}
