// Package s3io lets the file connectors use Amazon S3 and servers like it, with names such as s3://bucket/logs/*.csv.
package s3io

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/sdk"
)

// Store returns the option with which a file connector, or sqlio.Connectors, takes s3:// names. Other names are
// not affected. Steps that are given the same value share one client, which is made when it is first needed.
//
// The client finds its credentials, region and endpoint as the AWS command does: in AWS_ACCESS_KEY_ID, AWS_REGION,
// AWS_ENDPOINT_URL_S3 and the like, in ~/.aws, or in the machine's role. With an endpoint of its own it puts the bucket
// in the path, and not in the host name. adjust has the last word.
func Store(adjust ...func(*s3.Options)) sdk.Option {
	return files.NewStore("s3://", func(ctx context.Context) (files.Client, error) {
		// This client fetches credentials, which are short. It has the environment's certificate authorities too.
		loaded, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(stall.Limit(ctx))))
		if err != nil {
			return nil, err
		}
		loaded.HTTPClient = loaded.HTTPClient.(*awshttp.BuildableClient).WithTimeout(0)
		return client{s3.NewFromConfig(loaded, slices.Concat([]func(*s3.Options){setDefaults}, adjust, []func(*s3.Options){watchRequests})...)}, nil
	})
}

func setDefaults(o *s3.Options) {
	o.Region = cmp.Or(o.Region, "us-east-1")
	o.UsePathStyle = o.BaseEndpoint != nil
	// A range has no checksum, and the client would log that for each.
	o.DisableLogOutputChecksumValidationSkipped = true
	// Longer outages are left to the runner.
	o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.RateLimiter = files.Attempts, ratelimit.None
		r.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return files.Pauses.Pause(attempt - 1), nil })
	})
}

func watchRequests(o *s3.Options) { o.HTTPClient = stall.NewTransport(o.HTTPClient.Do) }

type client struct{ s3 *s3.Client }

func classify(err error) error {
	var status int
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		status = answer.HTTPStatusCode()
	}
	var code string
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code = refusal.ErrorCode()
	}
	switch {
	case err == nil:
		return nil
	case code == "NoSuchKey" || code == "NotFound":
		return fs.ErrNotExist
	case status == http.StatusPreconditionFailed:
		return files.ErrReplaced
	case status == http.StatusMovedPermanently:
		return fmt.Errorf("the bucket is in another region; set AWS_REGION: %w", err)
	case status == http.StatusTooManyRequests || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool():
		return sdk.Transient(err)
	}
	return err
}

func (c client) Stat(ctx context.Context, bucket, key string) (files.Object, error) {
	head, err := c.s3.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &bucket, Key: &key})
	if err != nil {
		return files.Object{}, classify(err)
	}
	return files.Object{
		Key: key, Version: aws.ToString(head.ETag), Bytes: aws.ToInt64(head.ContentLength), Modified: aws.ToTime(head.LastModified),
		Gzipped: aws.ToString(head.ContentEncoding) == "gzip",
	}, nil
}

func (c client) List(ctx context.Context, bucket, prefix string, deep bool) (listed []files.Object, _ error) {
	query := &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix}
	if !deep {
		query.Delimiter = new("/")
	}
	for pages := s3.NewListObjectsV2Paginator(c.s3, query); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		for _, o := range page.Contents {
			listed = append(listed, files.Object{Key: aws.ToString(o.Key), Version: aws.ToString(o.ETag), Bytes: aws.ToInt64(o.Size), Modified: aws.ToTime(o.LastModified)})
		}
	}
	return listed, nil
}

func (c client) Read(ctx context.Context, bucket, key, version string, offset, length int64) (io.ReadCloser, error) {
	request := &s3.GetObjectInput{Bucket: &bucket, Key: &key, Range: new(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))}
	if version != "" {
		request.IfMatch = &version
	}
	object, err := c.s3.GetObject(ctx, request)
	if err != nil {
		return nil, classify(err)
	}
	// Not every server heeds If-Match.
	if version != "" && aws.ToString(object.ETag) != version {
		return nil, errors.Join(files.ErrReplaced, object.Body.Close())
	}
	return object.Body, nil
}

func (c client) Delete(ctx context.Context, bucket, key string) error {
	_, err := c.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: &key})
	return classify(err)
}
