package jobapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	jobpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/jobmanagement_v1"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/runners/internal/lower"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// patience is how many times stall.Limit a service may be silent while it takes a job in.
	patience = 6
	// silentRounds is how many times stall.Limit it may be silent about a running job.
	silentRounds = 30
	chunkBytes   = 1 << 20
)

// client is a connection to a job service.
type client struct {
	jobpb.JobServiceClient
	conn     *grpc.ClientConn
	endpoint string
}

func dial(endpoint string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
}

// connect returns once the service has answered a call.
func connect(ctx context.Context, endpoint string) (*client, error) {
	conn, err := dial(endpoint)
	if err != nil {
		return nil, fmt.Errorf("the job service's address %q: %w", endpoint, err)
	}
	c := &client{jobpb.NewJobServiceClient(conn), conn, endpoint}
	waiting, cancel := context.WithTimeout(ctx, stall.Limit(ctx))
	defer cancel()
	_, err = c.GetJobs(waiting, &jobpb.GetJobsRequest{})
	if code := status.Code(err); code == codes.Unavailable || waiting.Err() != nil {
		c.close()
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("no Beam job service answers at %s: %s", endpoint, reason(err)))
	}
	return c, nil
}

func (c *client) close() { _ = c.conn.Close() }

// submit starts a job, and returns its ID. binary is the one artifact that the job may have.
func (c *client) submit(ctx context.Context, name string, pipeline *pipepb.Pipeline, options map[string]any, binary string) (string, error) {
	fields := map[string]any{}
	for name, value := range options {
		fields["beam:option:"+name+":v1"] = value
	}
	encoded, err := structpb.NewStruct(fields)
	if err != nil {
		return "", fmt.Errorf("encoding the job's options: %w", err)
	}
	refused := func(err error) error {
		switch status.Code(err) {
		case codes.Unimplemented:
			return fmt.Errorf("the server at %s is no Beam job service, or one of too old a version: %s", c.endpoint, reason(err))
		case codes.DeadlineExceeded:
			// The text of the error depends on which side has noticed the deadline first.
			return cmp.Or(context.Cause(ctx), fmt.Errorf("the job service at %s has not answered for %v", c.endpoint, patience*stall.Limit(ctx)))
		}
		return cmp.Or(context.Cause(ctx), fmt.Errorf("the job service at %s has refused the job: %s", c.endpoint, reason(err)))
	}
	preparing, cancel := context.WithTimeout(ctx, patience*stall.Limit(ctx))
	defer cancel()
	prepared, err := c.Prepare(preparing, &jobpb.PrepareJobRequest{Pipeline: pipeline, PipelineOptions: encoded, JobName: name})
	if err != nil {
		return "", refused(err)
	}
	staging := cmp.Or(prepared.GetArtifactStagingEndpoint().GetUrl(), c.endpoint)
	if err := stage(ctx, staging, prepared.GetStagingSessionToken(), binary); err != nil {
		return "", cmp.Or(context.Cause(ctx), fmt.Errorf("staging the job's files at %s: %s", staging, reason(err)))
	}
	// Without the answer there would be a job that nobody can cancel.
	running, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience*stall.Limit(ctx))
	defer cancel()
	response, err := c.Run(running, &jobpb.RunJobRequest{PreparationId: prepared.GetPreparationId(), RetrievalToken: prepared.GetStagingSessionToken()})
	if err != nil {
		return "", refused(err)
	}
	return response.GetJobId(), nil
}

type stagingStream = jobpb.ArtifactStagingService_ReverseArtifactRetrievalServiceClient

// stage answers the service's requests for the job's files. Whatever it asks for, it gets only the binary.
func stage(ctx context.Context, endpoint, token, binary string) (err error) {
	conn, err := dial(endpoint)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ctx, watch := stall.Guard(ctx, "the staging service", patience)
	defer watch.Stop()
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
	}()
	watch.Enter()
	stream, err := jobpb.NewArtifactStagingServiceClient(conn).ReverseArtifactRetrievalService(ctx)
	if err != nil {
		return err
	}
	// After a Send that gives io.EOF, Recv gives the cause.
	for err = stream.Send(&jobpb.ArtifactResponseWrapper{StagingToken: token}); err == nil || errors.Is(err, io.EOF); {
		watch.Progress()
		var request *jobpb.ArtifactRequestWrapper
		request, err = stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case request.GetResolveArtifact() != nil:
			err = stream.Send(&jobpb.ArtifactResponseWrapper{Response: &jobpb.ArtifactResponseWrapper_ResolveArtifactResponse{
				ResolveArtifactResponse: &jobpb.ResolveArtifactsResponse{Replacements: request.GetResolveArtifact().GetArtifacts()},
			}})
		default:
			err = sendFile(stream, binary, watch)
		}
	}
	return err
}

func sendFile(stream stagingStream, path string, watch *stall.Watch) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for last := false; !last; {
		watch.Progress()
		chunk := make([]byte, chunkBytes)
		n, err := file.Read(chunk)
		last = errors.Is(err, io.EOF)
		if err != nil && !last {
			return err
		}
		err = stream.Send(&jobpb.ArtifactResponseWrapper{IsLast: last, Response: &jobpb.ArtifactResponseWrapper_GetArtifactResponse{
			GetArtifactResponse: &jobpb.GetArtifactResponse{Data: chunk[:n]},
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// cancel returns once the service says that the job has ended.
func (c *client) cancel(ctx context.Context, id string) error {
	const pollEvery = 20 * time.Millisecond
	ctx, release := context.WithTimeout(ctx, cancelTimeout)
	defer release()
	response, err := c.Cancel(ctx, &jobpb.CancelJobRequest{JobId: id})
	for state := response.GetState(); err == nil && !isFinal(state); {
		time.Sleep(pollEvery)
		state, err = c.state(ctx, id)
	}
	if err != nil {
		return errors.New(reason(err))
	}
	return nil
}

// state asks again while the service is silent, for as long as a job retries by default.
func (c *client) state(ctx context.Context, id string) (state jobpb.JobState_Enum, err error) {
	limit, policy := stall.Limit(ctx), driver.DefaultRetry()
	policy.For = silentRounds * limit
	err = policy.Do(ctx, "a call to the job service at "+c.endpoint, func() error {
		asking, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		event, err := c.GetState(asking, &jobpb.GetJobStateRequest{JobId: id})
		state = event.GetState()
		if status.Code(err) == codes.DeadlineExceeded {
			return stall.Silence("the service", limit)
		}
		return err
	})
	return state, err
}

// whileAnswering returns a context that ends if the service stops answering. The stream of a job's messages
// cannot show that, since it is silent while all is well.
func (c *client) whileAnswering(ctx context.Context, id string) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	watch := stall.Start(stall.Limit(ctx), func(int) bool {
		if _, err := c.state(ctx, id); driver.IsTransient(err) {
			cancel(err)
		}
		return ctx.Err() == nil
	})
	watch.Enter()
	return ctx, func() {
		watch.Stop()
		cancel(nil)
	}
}

func (c *client) metrics(ctx context.Context, id string) ([]sdk.Metric, error) {
	ctx, cancel := context.WithTimeout(ctx, patience*stall.Limit(ctx))
	defer cancel()
	response, err := c.GetJobMetrics(ctx, &jobpb.GetJobMetricsRequest{JobId: id})
	if status.Code(err) == codes.Unimplemented {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("fetching the job's metrics: %s", reason(err))
	}
	infos := response.GetMetrics().GetCommitted()
	if len(infos) == 0 {
		infos = response.GetMetrics().GetAttempted()
	}
	return lower.Metrics(infos)
}
