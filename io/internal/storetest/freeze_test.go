package storetest_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

func TestEachKindOfRequestIsRepeatedIfTheStoreFallsSilent(t *testing.T) {
	inStores(t, func(t *testing.T, p *place) {
		text := strings.Repeat("line\n", 1000)
		p.save("in/a.txt", text)
		var seen sync.Map
		p.meddle(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			kind := r.Method
			if downloads(r) {
				kind = "download"
			}
			// A copy is given minutes.
			copies := r.Header.Get("X-Amz-Copy-Source") != "" || strings.Contains(r.URL.Path, "/rewriteTo/")
			if _, again := seen.LoadOrStore(kind, true); again || copies {
				server.ServeHTTP(w, r)
				return
			}
			if downloads(r) {
				whole := httptest.NewRecorder()
				server.ServeHTTP(whole, r)
				for name, values := range whole.Header() {
					w.Header()[name] = values
				}
				w.WriteHeader(whole.Code)
				_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
				w.(http.Flusher).Flush()
			}
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
		_, err := direct.Run(stall.WithLimit(t.Context(), 300*time.Millisecond), func(pipeline *sdk.Pipeline) {
			textio.Write(textio.Read(pipeline, p.root+"in/*", p.store), p.root+"out/", p.store)
		})
		must(t, err)
		var written string
		for name, content := range p.contents() {
			if strings.HasPrefix(name, "out/part") {
				written += content
			}
		}
		if _, cut := seen.Load("download"); !cut || written != text {
			t.Errorf("%d bytes of %d were copied, and a download was frozen: %t", len(written), len(text), cut)
		}
	})
}
