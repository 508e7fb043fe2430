package worker

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"testing"

	fnpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/fnexecution_v1"
	"google.golang.org/grpc"
)

// engine notes what it is sent, with a checksum for each bundle and endpoint.
type engine struct {
	grpc.ClientStream
	messages, largest int
	sums              map[string]uint32
	ended             []string
}

func (e *engine) note(endpoint string, data []byte, last bool) int {
	e.sums[endpoint] = crc32.Update(e.sums[endpoint], crc32.IEEETable, data)
	if last {
		e.ended = append(e.ended, endpoint)
	}
	return len(data)
}

func (e *engine) SendMsg(message any) error {
	if response, ok := message.(*fnpb.InstructionResponse); ok {
		e.ended = append(e.ended, response.GetInstructionId())
		return nil
	}
	size := 0
	for _, data := range message.(*fnpb.Elements).GetData() {
		size += e.note(data.GetInstructionId()+" data", data.GetData(), data.GetIsLast())
	}
	for _, timers := range message.(*fnpb.Elements).GetTimers() {
		size += e.note(timers.GetInstructionId()+" timers", timers.GetTimers(), timers.GetIsLast())
	}
	e.messages, e.largest = e.messages+1, max(e.largest, size)
	return nil
}

func newStream(queued bool) (joiningStream, *engine) {
	e := &engine{sums: map[string]uint32{}}
	return joiningStream{e, &output{queued: func() bool { return queued }, bundles: map[string]*bundleOutput{}}}, e
}

func data(bundle string, bytes []byte, last bool) *fnpb.Elements {
	return &fnpb.Elements{Data: []*fnpb.Elements_Data{{InstructionId: bundle, Data: bytes, IsLast: last}}}
}

func timers(bundle string, bytes []byte, last bool) *fnpb.Elements {
	return &fnpb.Elements{Timers: []*fnpb.Elements_Timers{{InstructionId: bundle, Timers: bytes, IsLast: last}}}
}

func TestABundlesOutputFitsTheEnginesQueue(t *testing.T) {
	for _, queued := range []bool{true, false} {
		stream, got := newStream(queued)
		_, want := newStream(false)
		send := func(message any) {
			if err := errors.Join(want.SendMsg(message), stream.SendMsg(message)); err != nil {
				t.Fatal(err)
			}
		}
		// The harness writes each message into the memory of the one before.
		reused := make([]byte, 1<<20)
		for i := range 500 {
			copy(reused, bytes.Repeat([]byte{byte(i)}, 8))
			send(data("large", reused, false))
			for range 20 {
				send(timers("large", reused[:8], false))
			}
			send(data("small", reused[:8], false))
		}
		for _, bundle := range []string{"small", "large"} {
			send(data(bundle, nil, true))
			send(timers(bundle, nil, true))
			send(&fnpb.InstructionResponse{InstructionId: bundle, Response: &fnpb.InstructionResponse_ProcessBundle{ProcessBundle: new(fnpb.ProcessBundleResponse)}})
		}
		if fmt.Sprint(got.sums, got.ended) != fmt.Sprint(want.sums, want.ended) {
			t.Errorf("the engine has got %v and the ends %q, want %v and %q", got.sums, got.ended, want.sums, want.ended)
		}
		if queued && got.messages > queuedMessages || !queued && got.largest > 2*messageBytes {
			t.Errorf("with queued %v there are %d messages of up to %d bytes", queued, got.messages, got.largest)
		}
	}
}

func TestOutputThatWouldFillTheQueueFailsTheBundle(t *testing.T) {
	stream, _ := newStream(true)
	stream.output.bundles["huge"] = &bundleOutput{stream: stream.ClientStream, messages: queuedMessages - 1, bytes: maxMessageBytes}
	if err := stream.SendMsg(data("huge", []byte{1}, false)); !errors.Is(err, errTooMuchOutput) {
		t.Errorf("the error is %v", err)
	}
}
