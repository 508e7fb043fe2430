package gcsclient

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/oauth2"
	"google.golang.org/api/option"
)

func TestTheOptionsReachTheRequests(t *testing.T) {
	t.Setenv("STORAGE_EMULATOR_HOST", "")
	headers := make(chan http.Header, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { headers <- r.Header }))
	defer server.Close()
	client, err := New(t.Context(), option.WithEndpoint(server.URL), option.WithQuotaProject("payer"),
		option.WithTokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "token"})))
	if err == nil {
		err = client.Bucket("bucket").Object("name").Delete(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	if got := <-headers; got.Get("Authorization") != "Bearer token" || got.Get("X-Goog-User-Project") != "payer" {
		t.Errorf("the request has the headers %v", got)
	}
}
