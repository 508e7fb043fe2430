package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const jarsVariable = "PENSTOCK_TEST_KAFKA"

// Real starts a broker that lasts until the test ends, or skips the test.
func Real(t testing.TB) *Cluster {
	t.Helper()
	b := &broker{jars: jars(t), dir: t.TempDir()}
	must(t, b.format())
	c := &Cluster{Brokers: b.plain}
	c.start = func() (err error) {
		c.stop, err = b.run()
		return err
	}
	t.Cleanup(c.Stop)
	c.Start(t)
	return c
}

var shared struct {
	sync.Once
	broker
	stop func()
	err  error
}

// Shared returns the broker that the tests of this process share, or skips the test. TestMain must call [StopShared].
func Shared(t testing.TB) *Cluster { return &Cluster{Brokers: sharedBroker(t).plain} }

func sharedBroker(t testing.TB) *broker {
	t.Helper()
	jars := jars(t)
	shared.Do(func() {
		shared.jars = jars
		if shared.dir, shared.err = os.MkdirTemp("", "kafkatest"); shared.err != nil {
			return
		}
		shared.err = shared.format()
		if shared.err == nil {
			shared.stop, shared.err = shared.run()
		}
	})
	must(t, shared.err)
	return &shared.broker
}

// StopShared ends the shared broker, if it has been started.
func StopShared() {
	if shared.stop != nil {
		shared.stop()
	}
	_ = os.RemoveAll(shared.dir) // It is a temporary folder.
}

func jars(t testing.TB) string {
	t.Helper()
	folder := os.Getenv(jarsVariable)
	if folder == "" {
		t.Skip("set " + jarsVariable + " to the folder of a Kafka broker's jars to run this test")
	}
	return filepath.Join(folder, "*")
}

type broker struct {
	jars, dir      string
	plain, secured string
}

const properties = `process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,SASL_SSL://%[2]s,CONTROLLER://%[3]s
advertised.listeners=PLAINTEXT://%[1]s,SASL_SSL://%[2]s
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
controller.quorum.voters=1@%[3]s
log.dirs=%[4]s/data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
log.cleaner.dedupe.buffer.size=4194304
log.index.size.max.bytes=262144
log.retention.ms=-1
ssl.keystore.type=PEM
ssl.keystore.location=%[4]s/key.pem
ssl.truststore.type=PEM
ssl.truststore.location=%[4]s/ca.pem
listener.name.sasl_ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%[5]s="%[6]s";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`

func (b *broker) path(name string) string { return filepath.Join(b.dir, name) }

func (b *broker) java(args ...string) []string {
	return append([]string{"java", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + b.dir, "-cp", b.jars}, args...)
}

func (b *broker) format() error {
	var addrs [3]string
	for i := range addrs {
		port, err := freePort()
		if err != nil {
			return err
		}
		addrs[i] = loopback(port)
	}
	b.plain, b.secured = addrs[0], addrs[1]
	for name, text := range map[string]string{
		"server.properties": fmt.Sprintf(properties, b.plain, b.secured, addrs[2], b.dir, User, Password),
		"key.pem":           Identity().Key + Identity().Certificate, "ca.pem": Identity().Certificate,
	} {
		if err := os.WriteFile(b.path(name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	login := fmt.Sprintf("=[name=%s,password=%s]", User, Password)
	args := b.java("kafka.tools.StorageTool", "format", "--cluster-id", "cGVuc3RvY2stdGVzdGluZw", "--config", b.path("server.properties"),
		"--add-scram", "SCRAM-SHA-256"+login, "--add-scram", "SCRAM-SHA-512"+login)
	if printed, err := exec.CommandContext(context.Background(), args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("formatting the broker's storage: %w: %s", err, printed)
	}
	return nil
}

// watchdog runs a command until its own input ends, as that does when this process dies.
const watchdog = `"$@" </dev/null & child=$!; exec 3<&0; (read -r _ <&3; kill -9 $child) & wait $child`

func (b *broker) run() (kill func(), err error) {
	log, err := os.Create(b.path("log"))
	if err != nil {
		return nil, err
	}
	defer log.Close() //nolint:errcheck // The broker writes through its own copy.
	cmd := exec.CommandContext(context.Background(), "sh", append([]string{"-c", watchdog, "sh"}, b.java("kafka.Kafka", b.path("server.properties"))...)...)
	cmd.Stdout, cmd.Stderr = log, log
	leash, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	alive, died := context.WithCancelCause(context.Background())
	go func() { died(errors.Join(errors.New("the broker has ended"), cmd.Wait())) }()
	kill = func() {
		_ = leash.Close()
		<-alive.Done()
	}
	if err := b.await(alive); err != nil {
		kill()
		printed, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%w: %s", err, printed)
	}
	return kill, nil
}

func (b *broker) await(alive context.Context) error {
	ctx, cancel := context.WithTimeout(alive, Patience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.plain), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		if brokers, err := kadm.NewClient(client).ListBrokers(ctx); err == nil && len(brokers) > 0 {
			return nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
