package jobapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	jobpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/jobmanagement_v1"
	"google.golang.org/grpc/status"
)

var (
	// workerGone matches how Beam's Java runners and Prism tell of a worker that has hung up.
	workerGone = regexp.MustCompile(`CANCELLED: (client|call already) cancelled|Process died|[Hh]anged up|client is closed|SDK worker disconnected`)
	// noProgram is in the stack trace of a failure whose root cause, the last message, does not name the program.
	noProgram = regexp.MustCompile(`Cannot run program ".*`)
	// javaClasses are the names of exceptions that wrap each other, before their message.
	javaClasses = regexp.MustCompile(`^(([a-z]\w*\.)+[A-Z][\w$]*: )+`)
)

// follow reads the job's messages to their end.
func (j *Job) follow(ctx context.Context, c *client, id string) ending {
	var (
		state      jobpb.JobState_Enum
		failure    error
		engineSays string
	)
	ctx, release := c.whileAnswering(ctx, id)
	defer release()
	stream, err := c.GetMessageStream(ctx, &jobpb.JobMessagesRequest{JobId: id})
	for err == nil {
		var response *jobpb.JobMessagesResponse
		response, err = stream.Recv()
		if event := response.GetStateResponse(); event != nil {
			state = event.GetState()
		}
		message := response.GetMessageResponse()
		failure = cmp.Or(j.Failure(message.GetMessageText()), failure)
		if cause := noProgram.FindString(message.GetMessageText()); cause != "" && failure == nil {
			failure = fmt.Errorf("%s cannot start a worker: %s", j.engine, firstLine(cause))
		}
		if message.GetImportance() == jobpb.JobMessage_JOB_MESSAGE_ERROR {
			engineSays = firstLine(message.GetMessageText())
		}
	}
	if errors.Is(err, io.EOF) && !isFinal(state) {
		state, err = c.state(ctx, id)
	}
	err = cmp.Or(context.Cause(ctx), err)
	switch {
	case state == jobpb.JobState_DONE:
		return ending{done: true}
	case state == jobpb.JobState_FAILED && failure != nil:
		return ending{stopped: true, err: failure}
	case state == jobpb.JobState_FAILED && workerGone.MatchString(engineSays):
		return ending{stopped: true, err: fmt.Errorf("%w, by a crash, a kill or a lack of memory; %s says: %s", errWorkerEnded, j.engine, engineSays)}
	case state == jobpb.JobState_FAILED:
		return ending{stopped: true, err: fmt.Errorf("the job failed on %s: %s", j.engine, cmp.Or(engineSays, "it gives no reason"))}
	case isFinal(state):
		// Whoever stopped it may have kept its state.
		return ending{err: fmt.Errorf("the job was %s on %s", strings.ToLower(state.String()), j.engine)}
	}
	return ending{err: fmt.Errorf("the job service at %s no longer tells of the job %s, which may still be running: %s",
		c.endpoint, j.Name(), cmp.Or(reason(err), "its messages have ended"))}
}

func isFinal(state jobpb.JobState_Enum) bool {
	switch state {
	case jobpb.JobState_DONE, jobpb.JobState_FAILED, jobpb.JobState_CANCELLED, jobpb.JobState_DRAINED, jobpb.JobState_UPDATED:
		return true
	default:
		return false
	}
}

// reason returns what a service has said in an error.
func reason(err error) string { return firstLine(status.Convert(err).Message()) }

// firstLine leaves out the stack trace that engines put under a message.
func firstLine(text string) string {
	const maxBytes = 1000
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	line = javaClasses.ReplaceAllString(line, "")
	return line[:min(len(line), maxBytes)]
}
