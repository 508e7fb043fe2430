// Package pubsubtest gives tests a Pub/Sub server on loopback: the fake of Google's client, or Google's emulator.
//
// Both forget their data when they restart, so an outage is made by cutting the way to them, with a [Proxy].
package pubsubtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	vkit "cloud.google.com/go/pubsub/v2/apiv1"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	// Project holds all topics and subscriptions.
	Project = "test-project"
	// HostVariable points Google's client at a server, and keeps it from looking for credentials.
	HostVariable = "PUBSUB_EMULATOR_HOST"
	jarVariable  = "PENSTOCK_TEST_PUBSUB_EMULATOR"
	// Patience is how long a test waits for something that should happen.
	Patience = 2 * time.Minute
)

// Server is a running server.
type Server struct {
	// Addr is a value for HostVariable.
	Addr          string
	conn          *grpc.ClientConn
	topics        *vkit.TopicAdminClient
	subscriptions *vkit.SubscriptionAdminClient
}

// Each runs a test in parallel on the fake and on the emulator.
func Each(t *testing.T, test func(t *testing.T, server *Server)) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *Server{"fake": Fake, "emulator": Emulator} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

// Fake starts a server in this process, until the test ends.
func Fake(t testing.TB) *Server {
	server, _ := FakeWith(t)
	return server
}

// FakeWith is [Fake] with a second address, whose gRPC server has these options.
func FakeWith(t testing.TB, opts ...grpc.ServerOption) (_ *Server, addr string) {
	fake := pstest.NewServerWithAddress("127.0.0.1:0")
	t.Cleanup(func() { _ = fake.Close() })
	register := func(server *grpc.Server) {
		pb.RegisterPublisherServer(server, &fake.GServer)
		pb.RegisterSubscriberServer(server, &fake.GServer)
	}
	// The fake's own server takes less than the service does.
	return connect(t, Serve(t, register, grpc.MaxRecvMsgSize(10_000_000))), Serve(t, register, opts...)
}

// Serve runs a gRPC server until the test ends, and returns its address.
func Serve(t testing.TB, register func(*grpc.Server), opts ...grpc.ServerOption) string {
	listener, err := listen()
	must(t, err)
	server := grpc.NewServer(opts...)
	register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

var emulator struct {
	sync.Once
	addr string
	err  error
	stop func()
}

// Emulator returns the emulator that the tests of this process share, or skips the test. TestMain must call [Main].
func Emulator(t testing.TB) *Server {
	jar := os.Getenv(jarVariable)
	if jar == "" {
		t.Skip("set " + jarVariable + " to the jar of Google's Pub/Sub emulator to run this test")
	}
	emulator.Do(func() { emulator.err = startEmulator(jar) })
	must(t, emulator.err)
	return connect(t, emulator.addr)
}

// Main runs the tests of a package. It points [HostVariable] at an empty fake, so that no client looks for
// credentials. A test names its own server with option.WithEndpoint.
// In a process that the tests start from their own binary it calls program instead.
func Main(m *testing.M, program func()) (status int) {
	const inherited = "PENSTOCK_TEST_PUBSUB_STARTED"
	if os.Getenv(inherited) != "" {
		program()
		os.Exit(0)
	}
	empty := pstest.NewServerWithAddress("127.0.0.1:0")
	defer empty.Close() //nolint:errcheck // It never fails.
	defer func() {
		if emulator.stop != nil {
			emulator.stop()
		}
	}()
	// The tests mostly wait for leases to end, so many can run at once.
	if err := errors.Join(os.Setenv(inherited, "1"), os.Setenv(HostVariable, empty.Addr), flag.Set("test.parallel", "32")); err != nil {
		panic(err)
	}
	return m.Run()
}

// watchdog runs a command until its own input ends, as that does when this process dies.
const watchdog = `"$@" </dev/null & child=$!; exec 3<&0; (read -r _ <&3; kill -9 $child) & wait $child`

func startEmulator(jar string) error {
	free, err := listen()
	if err != nil {
		return err
	}
	emulator.addr = free.Addr().String()
	port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	if err := free.Close(); err != nil {
		return err
	}
	cmd := exec.CommandContext(context.Background(), "sh", "-c", watchdog, "sh",
		"java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-jar", jar, "--host=127.0.0.1", "--port="+port)
	leash, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // it ends by a signal
	}()
	emulator.stop = func() {
		_ = leash.Close()
		<-ended
	}
	for timeout := time.After(Patience); ; {
		if conn, err := dial(emulator.addr); err == nil {
			return conn.Close()
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ended:
			return fmt.Errorf("java -jar %s has ended: %v", jar, cmd.ProcessState)
		case <-timeout:
			return errors.New("the emulator does not listen")
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t testing.TB, addr string) *Server {
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	s := &Server{Addr: addr, conn: conn}
	s.topics, err = vkit.NewTopicAdminClient(t.Context(), option.WithGRPCConn(conn), option.WithoutAuthentication())
	must(t, err)
	s.subscriptions, err = vkit.NewSubscriptionAdminClient(t.Context(), option.WithGRPCConn(conn), option.WithoutAuthentication())
	must(t, err)
	return s
}

// Queue is a topic and a subscription to it, both of one name.
type Queue struct {
	Name   string
	server *Server
}

var queues atomic.Int64

// Queue makes a queue that lasts until the test ends. An ordered one delivers each ordering key's messages in order.
func (s *Server) Queue(t testing.TB, ordered bool) Queue {
	t.Helper()
	q := Queue{fmt.Sprint("queue-", queues.Add(1)), s}
	_, err := s.topics.CreateTopic(t.Context(), &pb.Topic{Name: q.topic()})
	must(t, err)
	_, err = s.subscriptions.CreateSubscription(t.Context(), &pb.Subscription{
		Name: q.subscription(), Topic: q.topic(), AckDeadlineSeconds: 10, EnableMessageOrdering: ordered,
	})
	must(t, err)
	t.Cleanup(func() {
		must(t, s.subscriptions.DeleteSubscription(context.Background(), &pb.DeleteSubscriptionRequest{Subscription: q.subscription()}))
	})
	return q
}

func (q Queue) topic() string        { return "projects/" + Project + "/topics/" + q.Name }
func (q Queue) subscription() string { return "projects/" + Project + "/subscriptions/" + q.Name }

// Publish publishes messages that have the same ordering key, or none.
func (q Queue) Publish(t testing.TB, messages ...*pb.PubsubMessage) {
	t.Helper()
	for some := range slices.Chunk(messages, 1000) {
		_, err := q.server.topics.Publish(t.Context(), &pb.PublishRequest{Topic: q.topic(), Messages: some})
		must(t, err)
	}
}

// PublishText publishes a message for each text.
func (q Queue) PublishText(t testing.TB, texts ...string) {
	t.Helper()
	var messages []*pb.PubsubMessage
	for _, text := range texts {
		messages = append(messages, &pb.PubsubMessage{Data: []byte(text)})
	}
	q.Publish(t, messages...)
}

// Available takes and acknowledges the messages that are neither leased nor acknowledged.
func (q Queue) Available(t testing.TB) (messages []*pb.PubsubMessage) {
	t.Helper()
	for {
		// Only ReturnImmediately tells that there is no message.
		response, err := q.server.subscriptions.Pull(t.Context(), &pb.PullRequest{Subscription: q.subscription(), MaxMessages: 1000, ReturnImmediately: true})
		must(t, err)
		var ids []string
		for _, m := range response.GetReceivedMessages() {
			messages, ids = append(messages, m.GetMessage()), append(ids, m.GetAckId())
		}
		if ids == nil {
			return messages
		}
		must(t, q.server.subscriptions.Acknowledge(t.Context(), &pb.AcknowledgeRequest{Subscription: q.subscription(), AckIds: ids}))
	}
}

// Receive takes and acknowledges messages until it has at least n.
func (q Queue) Receive(t testing.TB, n int) (messages []*pb.PubsubMessage) {
	t.Helper()
	Eventually(t, fmt.Sprint(n, " messages"), func() bool {
		messages = append(messages, q.Available(t)...)
		return len(messages) >= n
	})
	return messages
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s after %v", what, Patience)
		}
	}
}
