package pubsubio

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

// asTheService refuses the requests that Pub/Sub would, and the servers of tests might not.
func asTheService(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	publish := request.(*pb.PublishRequest)
	messages := publish.GetMessages()
	mixed := slices.ContainsFunc(messages, func(m *pb.PubsubMessage) bool { return m.GetOrderingKey() != messages[0].GetOrderingKey() })
	if size := proto.Size(publish); mixed || len(messages) == 0 || len(messages) > 1000 || size > 10_000_000 {
		return status.Errorf(codes.InvalidArgument, "%d messages of %d bytes; mixed ordering keys: %t", len(messages), size, mixed)
	}
	return invoke(ctx, method, request, reply, conn, opts...)
}

func TestARelayKeepsTheTraceAndDropsNotesOfDelivery(t *testing.T) {
	s := pubsubtest.Fake(t)
	in, out := s.Queue(t, false), s.Queue(t, false)
	want := map[string]string{"id": "x", "googclient_traceparent": "00-1-2-01", "googclient_tracestate": "a=b"}
	delivered := map[string]string{"googclient_deliveryattempt": "2", "googclient_schemaname": "projects/p/schemas/s", "googclient_schemaencoding": "JSON"}
	maps.Copy(delivered, want)
	in.Publish(t, &pb.PubsubMessage{Data: []byte("x"), Attributes: delivered})
	j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
		messages := ReadMessages(p, from(in), via(s.Addr))
		WriteMessages(messages, to(out), via(s.Addr, asTheService))
		return transforms.Map(messages, func(m Message) string { return fmt.Sprint(m.Attributes) })
	})
	wantSame(t, "what another step sees", j.results(1), []string{fmt.Sprint(delivered)})
	if got := out.Receive(t, 1)[0].GetAttributes(); !maps.Equal(got, want) {
		t.Errorf("got the attributes %v, want %v", got, want)
	}
}

func TestAClientThatHasFailedIsReplaced(t *testing.T) {
	s := pubsubtest.Fake(t)
	q := s.Queue(t, false)
	var first atomic.Pointer[grpc.ClientConn]
	revoked := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if first.CompareAndSwap(nil, conn); conn == first.Load() {
			return status.Error(codes.Unauthenticated, "the key has been revoked")
		}
		return invoke(ctx, method, request, reply, conn, opts...)
	}
	given, _ := takeClientOptions([]sdk.Option{via(s.Addr, revoked), ClientOptions(option.WithGRPCConnectionPool(1))})
	sink := publishingSink(to(q), given)
	attempt := func() error {
		w, err := sink.Open(t.Context(), "run", sdk.Part{})
		must(t, err)
		defer w.Abort()
		return w.Write(t.Context(), []Message{{Data: []byte("x")}})
	}
	wantError(t, attempt(), "revoked")
	must(t, attempt())
	wantSame(t, "published", textsOf(q.Receive(t, 1)), []string{"x"})
}

func write(t *testing.T, topic Topic, messages []Message, opts ...sdk.Option) error {
	_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) { WriteMessages(sdk.Create(p, messages), topic, opts...) }, direct.Parallelism(1))
	return err
}

func TestRequestsKeepToTheLimits(t *testing.T) {
	heavy := map[string]string{}
	for i := range 100 {
		heavy[fmt.Sprint(i)] = strings.Repeat("v", 1024)
	}
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		for name, messages := range map[string][]Message{
			"many":                       slices.Repeat([]Message{{Data: []byte("x")}}, 1024),
			"attributes push data over":  slices.Repeat([]Message{{Data: make([]byte, 990_000), Attributes: heavy}}, 10),
			"one of 8 MB":                {{Data: make([]byte, 8<<20)}},
			"attributes without content": {{Attributes: map[string]string{"k": ""}}},
		} {
			q := s.Queue(t, false)
			must(t, write(t, to(q), messages, via(s.Addr, asTheService)))
			var wrong atomic.Bool
			j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
				return transforms.Map(ReadMessages(p, from(q), via(s.Addr)), func(m Message) string {
					if !bytes.Equal(m.Data, messages[0].Data) || !maps.Equal(m.Attributes, messages[0].Attributes) || m.ID == "" || time.Since(m.Published) > time.Hour {
						wrong.Store(true)
					}
					return m.ID
				})
			})
			if got := j.results(len(messages)); len(got) != len(messages) || wrong.Load() {
				t.Errorf("%s: %d of %d messages came, changed: %t", name, len(got), len(messages), wrong.Load())
			}
			j.crash()
		}
	})
}

func TestMessagesBeyondTheLimits(t *testing.T) {
	s, tooMany := pubsubtest.Fake(t), map[string]string{}
	for _, name := range numbered(0, 101) {
		tooMany[name] = ""
	}
	with := func(key, value string) Message { return Message{Attributes: map[string]string{key: value}} }
	q, refused := s.Queue(t, false), map[string]Message{
		`the attribute "k" has 1200 bytes`: with("k", strings.Repeat("é", 600)),
		"has 257 bytes":                    with(strings.Repeat("k", 257), ""),
		"start with goog":                  with("google", ""),
		`"GoogX" must not be empty`:        with("GoogX", ""),
		`"k" is not UTF-8`:                 with("k", "\xff"),
		"101 attributes":                   {Attributes: tooMany},
		"neither data nor attributes":      {},
		"ordering key has 1025 bytes":      {Data: []byte("x"), OrderingKey: strings.Repeat("k", 1025)},
		"bytes with its attributes":        {Data: make([]byte, 9_999_000), Attributes: with("k", strings.Repeat("v", 1000)).Attributes},
	}
	for want, m := range refused {
		wantError(t, write(t, to(q), []Message{m}, via(s.Addr)), want)
	}
	result := sdktest.Run(t, func(p *sdk.Pipeline) {
		dead := sdk.NewDeadLetters(p)
		Write(sdk.Create(p, []string{"", "good"}), to(q), func(text string) ([]byte, error) { return []byte(text), nil }, via(s.Addr), dead)
		new(sdktest.Collector[sdk.DeadLetter]).Collect(dead.Collection())
	})
	if wantSame(t, "published", textsOf(q.Available(t)), []string{"good"}); result.Counter(sdk.MetricDeadLetters) != 1 {
		t.Error("the empty message is no dead letter")
	}
	wantError(t, write(t, Topic{pubsubtest.Project, "absent"}, []Message{with("k", "")}, via(s.Addr)), "topics/absent", "NotFound")
}

func TestOrderingKeysKeepOrderThroughFailedRequests(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		q, want := s.Queue(t, true), map[string][]string{}
		var messages []Message
		for i, text := range numbered(0, 40) {
			key := fmt.Sprint("key", i%4)
			messages, want[key] = append(messages, Message{Data: []byte(text), OrderingKey: key}), append(want[key], text)
		}
		var calls atomic.Int64
		flaky := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			if calls.Add(1) <= 2 {
				return status.Error(codes.Unavailable, "try again")
			}
			return invoke(ctx, method, request, reply, conn, opts...)
		}
		must(t, write(t, to(q), messages, via(s.Addr, asTheService, flaky)))
		j := start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
			return ReadFunc(p, from(q), func(m Message) (string, error) { return m.OrderingKey + " " + string(m.Data), nil }, via(s.Addr))
		}, direct.Checkpoints(t.TempDir(), 50*time.Millisecond))
		got := map[string][]string{}
		for _, result := range j.results(len(messages)) {
			key, text, _ := strings.Cut(result, " ")
			got[key] = append(got[key], text)
		}
		if !maps.EqualFunc(got, want, slices.Equal) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
