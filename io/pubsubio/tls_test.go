package pubsubio

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/oauth2"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

func TestTLSAndCredentials(t *testing.T) {
	// Every client here is given a token, so none looks for credentials.
	t.Setenv(pubsubtest.HostVariable, "")
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	s, addr := pubsubtest.FakeWith(t, grpc.Creds(credentials.NewServerTLSFromCert(&lender.TLS.Certificates[0])),
		grpc.InTapHandle(func(ctx context.Context, _ *tap.Info) (context.Context, error) {
			if !slices.Contains(metadata.ValueFromIncomingContext(ctx, "authorization"), "Bearer sesame") {
				return nil, status.Error(codes.Unauthenticated, "who is there?")
			}
			return ctx, nil
		}))
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	trust := ClientOptions(option.WithGRPCDialOption(grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots}))))
	as := func(token string) sdk.Option {
		return ClientOptions(option.WithEndpoint(addr), option.WithTokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})))
	}
	q := s.Queue(t, false)
	must(t, write(t, to(q), []Message{{Data: []byte("a")}}, trust, as("sesame")))
	j := start(t, readText(q, trust, as("sesame")))
	wantSame(t, "read", j.results(1), []string{"a"})
	j.crash()

	_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) { readText(q, trust, as("barley"))(p) })
	if wantError(t, err, "Unauthenticated"); strings.Contains(err.Error(), "barley") {
		t.Errorf("the error shows the token: %v", err)
	}
	_, err = direct.Run(t.Context(), func(p *sdk.Pipeline) { readText(q, as("sesame"))(p) }, direct.RetryFor(0))
	wantError(t, err, "certificate")
}
