package s3io

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/io/internal/files"
)

// maxCopyBytes is the most that S3 copies in one request.
const maxCopyBytes = 5 << 30

// abortTimeout is how long giving up an upload may delay the end of a run.
const abortTimeout = 10 * time.Second

func (c client) Write(ctx context.Context, bucket, key string, body io.Reader) error {
	var part bytes.Buffer
	if _, err := part.ReadFrom(io.LimitReader(body, files.PartBytes)); err != nil {
		return err
	}
	if part.Len() < files.PartBytes {
		_, err := c.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(part.Bytes())})
		return classify(err)
	}
	// S3 wants to be told beforehand of the checksum that the client adds to each part.
	var checksum types.ChecksumAlgorithm
	if c.s3.Options().RequestChecksumCalculation != aws.RequestChecksumCalculationWhenRequired {
		checksum = types.ChecksumAlgorithmCrc32
	}
	upload, err := c.s3.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &bucket, Key: &key, ChecksumAlgorithm: checksum})
	if err != nil {
		return classify(err)
	}
	if err = c.writeParts(ctx, s3.UploadPartInput{Bucket: &bucket, Key: &key, UploadId: upload.UploadId, ChecksumAlgorithm: checksum}, &part, body); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		// Parts that are left are no object, so no reader sees them.
		_, _ = c.s3.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &bucket, Key: &key, UploadId: upload.UploadId})
	}
	return classify(err)
}

// writeParts sends part and then the rest.
func (c client) writeParts(ctx context.Context, request s3.UploadPartInput, part *bytes.Buffer, rest io.Reader) error {
	var sent []types.CompletedPart
	for number := int32(1); part.Len() > 0; number++ {
		request.PartNumber, request.Body = new(number), bytes.NewReader(part.Bytes())
		receipt, err := c.s3.UploadPart(ctx, &request)
		if err != nil {
			return err
		}
		sent = append(sent, types.CompletedPart{PartNumber: request.PartNumber, ETag: receipt.ETag, ChecksumCRC32: receipt.ChecksumCRC32})
		part.Reset()
		// An object has at most 10,000 parts, so they grow.
		if _, err := part.ReadFrom(io.LimitReader(rest, files.PartBytes*int64(1+number/500))); err != nil {
			return err
		}
	}
	_, err := c.s3.CompleteMultipartUpload(stall.Slow(ctx), &s3.CompleteMultipartUploadInput{
		Bucket: request.Bucket, Key: request.Key, UploadId: request.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: sent},
	})
	return err
}

func (c client) Copy(ctx context.Context, bucket, from, to string) error {
	source, err := c.Stat(ctx, bucket, from)
	if err != nil {
		return err
	}
	if source.Bytes > maxCopyBytes {
		body, err := c.Read(ctx, bucket, from, source.Version, 0, source.Bytes)
		if err != nil {
			return err
		}
		defer body.Close() //nolint:errcheck // It was only read.
		return c.Write(ctx, bucket, to, body)
	}
	// S3 takes a plus for a space.
	escaped := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(bucket + "/" + from))
	_, err = c.s3.CopyObject(stall.Slow(ctx), &s3.CopyObjectInput{Bucket: &bucket, Key: &to, CopySource: &escaped})
	return classify(err)
}
