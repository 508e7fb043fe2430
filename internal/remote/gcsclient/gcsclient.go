// Package gcsclient connects to Cloud Storage, for the connector and for Dataflow's launcher.
package gcsclient

import (
	"context"
	"os"
	"slices"

	"cloud.google.com/go/storage"
	"google.golang.org/api/option"
	"google.golang.org/api/option/internaloption"
	htransport "google.golang.org/api/transport/http"

	"github.com/penstock-go/penstock/internal/remote/stall"
)

// New is [storage.NewClient] with requests that are given up when they stall. That takes an HTTP client of our own,
// so this makes the one that the library would have.
func New(ctx context.Context, opts ...option.ClientOption) (*storage.Client, error) {
	defaults := []option.ClientOption{
		option.WithScopes(storage.ScopeFullControl, "https://www.googleapis.com/auth/cloud-platform"), internaloption.EnableNewAuthLibrary(),
	}
	if os.Getenv("STORAGE_EMULATOR_HOST") != "" {
		defaults = []option.ClientOption{option.WithoutAuthentication(), internaloption.SkipDialSettingsValidation()}
	}
	client, _, err := htransport.NewClient(ctx, slices.Concat(defaults, opts)...)
	if err != nil {
		return nil, err
	}
	// The options have been validated, and some would be refused beside a client that has already applied them.
	own := []option.ClientOption{option.WithHTTPClient(stall.Client(client)), internaloption.SkipDialSettingsValidation()}
	return storage.NewClient(ctx, slices.Concat(opts, own)...)
}
