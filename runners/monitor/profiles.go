package monitor

import (
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/internal/remote/backoff"
)

const maxProfileSeconds = 300

// serveProfile does without net/http/pprof, whose import would put the profiles on the default server of every program.
func serveProfile(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	if profile := pprof.Lookup(r.PathValue("name")); profile != nil {
		debug, _ := strconv.Atoi(r.FormValue("debug"))
		if debug > 0 {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		}
		_ = profile.WriteTo(w, debug) // It fails only if the client has gone.
		return
	}
	seconds, err := strconv.Atoi(r.FormValue("seconds"))
	if r.FormValue("seconds") == "" {
		seconds, err = 30, nil
	}
	switch {
	case r.PathValue("name") != "profile":
		refuse(w, http.StatusNotFound, "the profiles are profile, which is of the CPU, heap, allocs, goroutine, block, mutex and threadcreate")
	case err != nil || seconds < 1 || seconds > maxProfileSeconds:
		refuse(w, http.StatusBadRequest, "seconds must be from 1 to %d", maxProfileSeconds)
	case pprof.StartCPUProfile(w) != nil:
		refuse(w, http.StatusConflict, "the CPU is being profiled already")
	default:
		defer pprof.StopCPUProfile()
		_ = backoff.Sleep(r.Context(), time.Duration(seconds)*time.Second) // A client that leaves only ends the profile early.
	}
}
