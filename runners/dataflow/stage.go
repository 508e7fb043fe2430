package dataflow

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strings"

	"cloud.google.com/go/storage"

	"github.com/penstock-go/penstock/internal/remote/gcsclient"
	"github.com/penstock-go/penstock/runners/internal/worker"
)

const uploadAttempts = 6

// stage uploads the worker binary, the pipeline and, if one is asked for, the template.
func (l *launch) stage(ctx context.Context) (err error) {
	defer func() { err = withCause(ctx, err) }()
	client, err := gcsclient.New(ctx, l.ClientOptions...)
	if err != nil {
		return fmt.Errorf("connecting to Cloud Storage: %w", err)
	}
	defer func() { _ = client.Close() }()
	// A repeated upload writes the same bytes again, which is harmless.
	client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(uploadAttempts))

	if err := l.stageBinary(ctx, client); err != nil {
		return err
	}
	model, err := l.encodeModel()
	if err != nil {
		return err
	}
	if err := upload(ctx, client, l.model.url, bytes.NewReader(model)); err != nil || l.TemplateLocation == "" {
		return err
	}
	var template bytes.Buffer
	if err := writeJob(&template, l.job()); err != nil {
		return err
	}
	if err := upload(ctx, client, l.TemplateLocation, &template); err != nil {
		return err
	}
	l.logf("wrote the template %s", l.TemplateLocation)
	return nil
}

func (l *launch) stageBinary(ctx context.Context, client *storage.Client) error {
	path, remove, err := worker.LinuxBinary(ctx, l.Workers.Binary, l.Log)
	if err != nil {
		return err
	}
	defer remove()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	l.logf("staging %s as %s", path, l.binary.url)
	hash := sha256.New()
	if err := upload(ctx, client, l.binary.url, io.TeeReader(file, hash)); err != nil {
		return err
	}
	l.binary.sha256 = hex.EncodeToString(hash.Sum(nil))
	return nil
}

func upload(ctx context.Context, client *storage.Client, url string, contents io.Reader) error {
	// Ending the context abandons the upload, where closing the writer would keep a part of the file.
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	bucket, name := splitObject(url)
	writer := client.Bucket(bucket).Object(name).NewWriter(ctx)
	_, err := io.Copy(writer, contents)
	if err == nil {
		err = writer.Close()
	}
	if err != nil {
		return fmt.Errorf("staging %s: %w", url, err)
	}
	return nil
}

func splitObject(url string) (bucket, name string) {
	bucket, name, _ = strings.Cut(strings.TrimPrefix(url, "gs://"), "/")
	return bucket, name
}
