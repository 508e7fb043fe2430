package worker

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	fnpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/fnexecution_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/util/grpcx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Beam's Java runners read a bundle's output only once they have its response (SdkHarnessClient.ActiveBundle.close).
// Until then they queue 100 messages of any size (BeamFnDataInboundObserver), and then stop reading, so that the
// response never comes. Beam's Go harness sends a message for each timer and for each 4 MB. So the worker stands
// between the harness and its connections, and joins a bundle's messages into fewer than that.
const (
	queuedMessages = 100
	// The first evenMessages of a bundle have about messageBytes. Each later one is a tenth larger, up to maxMessageBytes.
	evenMessages    = 32
	messageBytes    = 2 << 20
	maxMessageBytes = 1 << 30
	// dataBufferBytes is how much one system call moves on a connection.
	dataBufferBytes = 512 << 10
)

var errTooMuchOutput = errors.New("one bundle has over 10 GB of output, which the engine would have to hold in memory; " +
	"raise --parallelism, or filter and aggregate the rows before they are exchanged")

// output holds what the bundles of one harness have emitted and not yet sent.
type output struct {
	// queued reports whether the engine has that habit. Messages do not grow otherwise.
	queued func() bool

	// mu also keeps a stream from being used by two goroutines.
	mu      sync.Mutex
	bundles map[string]*bundleOutput
}

type bundleOutput struct {
	stream   grpc.ClientStream
	held     fnpb.Elements
	bytes    int
	messages int
}

// add takes a message of the harness, which has one piece of one bundle, and whose memory the harness reuses.
func (o *output) add(stream grpc.ClientStream, message *fnpb.Elements) error {
	var id string
	var size int
	for _, data := range message.GetData() {
		id, size = data.GetInstructionId(), size+len(data.GetData())
	}
	for _, timers := range message.GetTimers() {
		id, size = timers.GetInstructionId(), size+len(timers.GetTimers())
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	b := o.bundles[id]
	if b == nil {
		b = &bundleOutput{stream: stream}
		o.bundles[id] = b
	}
	b.bytes += size
	full := b.bytes >= o.sizeOf(b.messages)
	b.hold(message, full)
	if !full {
		return nil
	}
	if o.queued() && b.messages >= queuedMessages-1 {
		return errTooMuchOutput
	}
	return b.send()
}

// sizeOf returns the size at which a bundle's next message is sent.
func (o *output) sizeOf(sent int) int {
	if sent < evenMessages || !o.queued() {
		return messageBytes
	}
	return int(min(messageBytes*math.Pow(1.1, float64(sent-evenMessages)), maxMessageBytes))
}

// hold copies a message's bytes, unless they are about to be sent.
func (b *bundleOutput) hold(message *fnpb.Elements, sending bool) {
	for _, data := range message.GetData() {
		if !sending {
			data.Data = slices.Clone(data.GetData())
		}
		b.held.Data = append(b.held.Data, data)
	}
	for _, timers := range message.GetTimers() {
		if n := len(b.held.Timers); n > 0 && sameFamily(b.held.Timers[n-1], timers) {
			b.held.Timers[n-1].Timers = append(b.held.Timers[n-1].Timers, timers.GetTimers()...)
			continue
		}
		timers.Timers = slices.Clone(timers.GetTimers())
		b.held.Timers = append(b.held.Timers, timers)
	}
}

// sameFamily reports whether the timers of b can go in a. The end of a family stays a piece of its own.
func sameFamily(a, b *fnpb.Elements_Timers) bool {
	return a.GetTransformId() == b.GetTransformId() && a.GetTimerFamilyId() == b.GetTimerFamilyId() && !a.GetIsLast() && !b.GetIsLast()
}

func (b *bundleOutput) send() error {
	message := &fnpb.Elements{Data: b.held.Data, Timers: b.held.Timers}
	b.held.Data, b.held.Timers, b.bytes = nil, nil, 0
	b.messages++
	return b.stream.SendMsg(message)
}

// finish sends the rest of a bundle's output.
func (o *output) finish(id string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	b := o.bundles[id]
	delete(o.bundles, id)
	if b == nil || len(b.held.Data)+len(b.held.Timers) == 0 {
		return nil
	}
	return b.send()
}

// joiningStream is any stream of a harness.
type joiningStream struct {
	grpc.ClientStream
	output *output
}

func (s joiningStream) SendMsg(message any) error {
	switch message := message.(type) {
	case *fnpb.Elements:
		return s.output.add(s.ClientStream, message)
	case *fnpb.InstructionResponse:
		if message.GetProcessBundle() == nil && message.GetError() == "" {
			break
		}
		if err := s.output.finish(message.GetInstructionId()); err != nil && message.GetError() == "" {
			message.Error, message.Response = "sending the bundle's output: "+err.Error(), nil
		}
	}
	return s.ClientStream.SendMsg(message)
}

type outputKey struct{}

// joinOutput returns the context for a harness whose messages are to be joined.
func joinOutput(ctx context.Context, queued func() bool) context.Context {
	wrapDial()
	return context.WithValue(ctx, outputKey{}, &output{queued: queued, bundles: map[string]*bundleOutput{}})
}

// wrapDial uses Beam's hook for how a harness connects. Any other use of it in the process stays as it was.
var wrapDial = sync.OnceFunc(func() {
	others := grpcx.Dial
	grpcx.Dial = func(ctx context.Context, endpoint string, timeout time.Duration) (*grpc.ClientConn, error) {
		o, ours := ctx.Value(outputKey{}).(*output)
		if !ours {
			return others(ctx, endpoint, timeout)
		}
		join := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			stream, err := open(ctx, desc, conn, method, opts...)
			return joiningStream{stream, o}, err
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		//nolint:staticcheck // The harness counts on a dial that waits for the engine, as Beam's own does.
		return grpc.DialContext(ctx, endpoint, grpc.WithBlock(), grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithStreamInterceptor(join), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
			grpc.WithReadBufferSize(dataBufferBytes), grpc.WithWriteBufferSize(dataBufferBytes))
	}
})
