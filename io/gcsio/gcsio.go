// Package gcsio lets the file connectors use Google Cloud Storage, with names such as gs://bucket/logs/*.csv.
package gcsio

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strconv"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"

	"github.com/penstock-go/penstock/internal/remote/gcsclient"
	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/sdk"
)

// Store returns the option with which a file connector, or sqlio.Connectors, takes gs:// names. Other names are
// not affected. Steps that are given the same value share one client, which is made when it is first needed.
//
// Without opts the client uses Application Default Credentials or, if STORAGE_EMULATOR_HOST is set, that server.
func Store(opts ...option.ClientOption) sdk.Option {
	return files.NewStore("gs://", func(ctx context.Context) (files.Client, error) {
		// Only the XML API lets the client ask for an object's stored bytes.
		c, err := gcsclient.New(ctx, append([]option.ClientOption{storage.WithXMLReads()}, opts...)...)
		if err != nil {
			return nil, err
		}
		// Each name has one writer, so any request can be repeated. Longer outages are left to the runner.
		c.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(files.Attempts), storage.WithBackoff(gax.Backoff{Initial: files.Pauses.First, Max: files.Pauses.Max}))
		return client{c}, nil
	})
}

type client struct{ *storage.Client }

func classify(err error) error {
	refusal, answered := errors.AsType[*googleapi.Error](err)
	switch {
	case errors.Is(err, storage.ErrBucketNotExist):
		return err
	case errors.Is(err, storage.ErrObjectNotExist) || answered && refusal.Code == http.StatusNotFound:
		return fs.ErrNotExist
	case storage.ShouldRetry(err) || answered && storage.ShouldRetry(refusal):
		return sdk.Transient(err)
	}
	return err
}

func describe(a *storage.ObjectAttrs) files.Object {
	object := files.Object{Key: a.Name, Version: strconv.FormatInt(a.Generation, 10), Bytes: a.Size, Modified: a.Created, Gzipped: a.ContentEncoding == "gzip"}
	if a.CRC32C != 0 { // An emulator may give none.
		object.Checksum = strconv.FormatUint(uint64(a.CRC32C), 16)
	}
	return object
}

func (c client) Stat(ctx context.Context, bucket, key string) (files.Object, error) {
	attrs, err := c.Bucket(bucket).Object(key).Attrs(ctx)
	if err != nil {
		return files.Object{}, classify(err)
	}
	return describe(attrs), nil
}

func (c client) List(ctx context.Context, bucket, prefix string, deep bool) (listed []files.Object, _ error) {
	query := &storage.Query{Prefix: prefix}
	if !deep {
		query.Delimiter = "/"
	}
	if err := query.SetAttrSelection([]string{"Name", "Generation", "Size", "Created", "CRC32C"}); err != nil {
		return nil, err
	}
	for objects := c.Bucket(bucket).Objects(ctx, query); ; {
		switch attrs, err := objects.Next(); {
		case errors.Is(err, iterator.Done):
			return listed, nil
		case err != nil:
			return nil, classify(err)
		case attrs.Prefix == "":
			listed = append(listed, describe(attrs))
		}
	}
}

func (c client) Read(ctx context.Context, bucket, key, version string, offset, length int64) (io.ReadCloser, error) {
	// If the service decompressed an object, it would ignore the range.
	object := c.Bucket(bucket).Object(key).ReadCompressed(true)
	if version != "" {
		generation, err := strconv.ParseInt(version, 10, 64)
		if err != nil {
			return nil, err
		}
		object = object.Generation(generation)
	}
	body, err := object.NewRangeReader(ctx, offset, length)
	if err != nil {
		return nil, classify(err)
	}
	return body, nil
}

func (c client) Write(ctx context.Context, bucket, key string, body io.Reader) error {
	head, err := io.ReadAll(io.LimitReader(body, files.PartBytes))
	if err != nil {
		return err
	}
	// Cancelling is how an upload is given up.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := c.Bucket(bucket).Object(key).NewWriter(ctx)
	// The writer allocates a whole chunk, and many small objects are written at once.
	w.ChunkSize = min(len(head)+1, files.PartBytes)
	if _, err = io.Copy(w, io.MultiReader(bytes.NewReader(head), body)); err == nil {
		err = w.Close()
	}
	if err = classify(err); errors.Is(err, fs.ErrNotExist) {
		return storage.ErrBucketNotExist
	}
	return err
}

func (c client) Copy(ctx context.Context, bucket, from, to string) error {
	b := c.Bucket(bucket)
	_, err := b.Object(to).CopierFrom(b.Object(from)).Run(stall.Slow(ctx))
	return classify(err)
}

func (c client) Delete(ctx context.Context, bucket, key string) error {
	return classify(c.Bucket(bucket).Object(key).Delete(ctx))
}
