package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Client speaks to an object store. Its errors wrap fs.ErrNotExist for a missing object, but not for a bucket
// that is known to be missing, and are sdk.Transient where a later try may work.
type Client interface {
	Stat(ctx context.Context, bucket, key string) (Object, error)
	// List returns the objects whose keys start with prefix and, unless deep is set, have no further slash.
	List(ctx context.Context, bucket, prefix string, deep bool) ([]Object, error)
	// Read returns the stored bytes of a range, which is not empty. If a version is given and is gone, it
	// returns [ErrReplaced] or fs.ErrNotExist.
	Read(ctx context.Context, bucket, key, version string, offset, length int64) (io.ReadCloser, error)
	// Write stores all of body or, if reading that fails, nothing.
	Write(ctx context.Context, bucket, key string, body io.Reader) error
	Copy(ctx context.Context, bucket, from, to string) error
	Delete(ctx context.Context, bucket, key string) error
}

// What the clients have in common.
const (
	// Attempts is how often a request is made before its error is returned.
	Attempts = 6
	// PartBytes is how much of an upload is held in memory, to be sent again if need be.
	PartBytes = 8 << 20
)

// Pauses lie between the attempts of a request.
var Pauses = backoff.Policy{First: 100 * time.Millisecond, Max: 30 * time.Second, Jitter: 1}

// Object describes an object, also as an [fs.FileInfo].
type Object struct {
	Key string
	// Version changes whenever the content does.
	Version string
	// Checksum is the same for objects with the same bytes. It is empty if that is so for Version.
	Checksum string
	Bytes    int64
	Modified time.Time
	// Gzipped says that the content encoding is gzip. Only Stat need set it.
	Gzipped bool
}

// Name returns the last part of the key.
func (o Object) Name() string { return path.Base(o.Key) }

// Size returns Bytes.
func (o Object) Size() int64 { return o.Bytes }

// ModTime returns Modified.
func (o Object) ModTime() time.Time { return o.Modified }

// Mode is that of a regular file.
func (Object) Mode() fs.FileMode { return 0 }

// IsDir is false.
func (Object) IsDir() bool { return false }

// Sys is nil.
func (Object) Sys() any { return nil }

// versionOf returns nothing for a local file.
func versionOf(info fs.FileInfo) string {
	object, _ := info.(Object)
	return object.Version
}

// Store is the option that lets a step use the names that start with a scheme.
type Store struct {
	scheme  string
	connect func(context.Context) (Client, error)

	mu sync.Mutex
	// client is a pointer so that a request can tell whether its client has been replaced since.
	client *Client
}

// NewStore returns a store that connects at its first use, and again after a refusal. scheme is as in "gs://".
func NewStore(scheme string, connect func(context.Context) (Client, error)) *Store {
	return &Store{scheme: scheme, connect: connect}
}

// OptionName implements sdk.Option.
func (*Store) OptionName() string { return "Store" }

// call runs one request, and names the object in its error.
func (s *Store) call(ctx context.Context, op, name string, request func(c Client, bucket, key string) error) error {
	client, err := s.connected(ctx)
	if err == nil {
		bucket, key := splitURL(name)
		err = request(*client, bucket, key)
		if ctx.Err() == nil && spoilsClient(err) {
			s.forget(client)
		}
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

// spoilsClient reports whether an error may come from what the client read when it was made, such as credentials
// that have expired since. A runner that retries in this process would otherwise meet it for ever.
func spoilsClient(err error) bool {
	return err != nil && !driver.IsTransient(err) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrReplaced)
}

// forget leaves the client open for the requests that are under way.
func (s *Store) forget(client *Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == client {
		s.client = nil
	}
}

func (s *Store) connected(ctx context.Context) (*Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		// The client renews its credentials long after this call.
		client, err := s.connect(context.WithoutCancel(ctx))
		if err != nil {
			// It is not wrapped, or a missing file of credentials would pass for a missing object.
			return nil, errors.New("connecting: " + err.Error())
		}
		s.client = &client
	}
	return s.client, nil
}

var urlScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+://`)

// IsURL tells the name of an object from a local path.
func IsURL(name string) bool { return urlScheme.MatchString(name) }

// splitURL takes the key as it is written, with no escapes.
func splitURL(name string) (bucket, key string) {
	_, rest, _ := strings.Cut(name, "://")
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key
}

// stores are those that a step was given.
type stores []*Store

var storePackages = map[string]string{"gs://": "gcsio", "s3://": "s3io"}

func (s stores) systemOf(name string) (fileSystem, error) {
	scheme := urlScheme.FindString(name)
	if scheme == "" {
		return local{}, nil
	}
	for _, store := range s {
		if store.scheme != scheme {
			continue
		}
		switch bucket, _ := splitURL(name); {
		case strings.ContainsAny(bucket, "@:"): // The name is left out, since it may hold a password.
			return nil, fmt.Errorf("a name that starts with %s takes only a bucket before its path, and no credentials or port", scheme)
		case bucket == "" || strings.ContainsAny(bucket, wildcards):
			return nil, fmt.Errorf("%q must name one bucket, as in %sbucket/path", name, scheme)
		}
		return objects{store}, nil
	}
	if pkg, known := storePackages[scheme]; known {
		return nil, fmt.Errorf("names that start with %s need a store: import github.com/penstock-go/penstock/io/%s, and give %[2]s.Store() to this step or, for SQL, to sqlio.Connectors", scheme, pkg)
	}
	return nil, fmt.Errorf("names that start with %s are not supported; give a local path, or one that starts with gs:// or s3://", scheme)
}

// CheckStore returns an error if a name needs a store that is not among opts.
func CheckStore(name string, opts []sdk.Option) error {
	given, _ := sdk.TakeOptions[*Store](opts)
	_, err := stores(given).systemOf(name)
	return err
}

func (s stores) stat(ctx context.Context, name string) (fs.FileInfo, error) {
	system, err := s.systemOf(name)
	if err != nil {
		return nil, err
	}
	return system.Stat(ctx, name)
}
