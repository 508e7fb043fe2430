package jobserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // the one digest that every Maven repository publishes
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/penstock-go/penstock/internal/remote/stall"
)

const (
	mavenCentral     = "https://repo.maven.apache.org/maven2"
	maxChecksumBytes = 1 << 10
	maxJarBytes      = 2 << 30
)

// download saves a published, self-contained jar in dir and checks it against the published checksum.
func download(ctx context.Context, client *http.Client, repository, artifact, dir string) error {
	base, err := url.Parse(repository)
	if err != nil || base.Scheme != "https" {
		return errors.New("the Maven repository must be an https URL")
	}
	name := artifact + "-" + BeamVersion + ".jar"
	folder := base.JoinPath("org/apache/beam", artifact, BeamVersion)
	jarURL, checksumURL := folder.JoinPath(name), folder.JoinPath(name+".sha1")

	var checksum bytes.Buffer
	if err := get(ctx, client, checksumURL, &checksum, maxChecksumBytes); err != nil {
		return err
	}
	// Some repositories put the file's name after the digest.
	digest, _, _ := bytes.Cut(bytes.TrimSpace(checksum.Bytes()), []byte(" "))
	want, err := hex.DecodeString(string(digest))
	if err != nil || len(want) != sha1.Size {
		return fmt.Errorf("%s is not a SHA-1 checksum", checksumURL.Redacted())
	}

	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	hash := sha1.New() //nolint:gosec // see the import
	if err := cmp.Or(get(ctx, client, jarURL, io.MultiWriter(file, hash), maxJarBytes), file.Close()); err != nil {
		return err
	}
	if got := hash.Sum(nil); !bytes.Equal(got, want) {
		return fmt.Errorf("%s has checksum %x, but the repository publishes %x", jarURL.Redacted(), got, want)
	}
	return nil
}

func get(ctx context.Context, client *http.Client, from *url.URL, to io.Writer, limit int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return err
	}
	response, err := stall.Client(client).Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.Request.URL.Scheme != "https" {
		return fmt.Errorf("%s redirects to a URL that is not https", from.Redacted())
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", from.Redacted(), response.Status)
	}
	n, err := io.Copy(to, io.LimitReader(response.Body, limit+1))
	if err != nil {
		return fmt.Errorf("%s: %w", from.Redacted(), err)
	}
	if n > limit {
		return fmt.Errorf("%s is larger than %d bytes", from.Redacted(), limit)
	}
	return nil
}
