// Package kafkatest gives tests a Kafka cluster on loopback: franz-go's fake, or a real broker in KRaft mode.
// Both keep their data across [Cluster.Stop] and [Cluster.Start].
package kafkatest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// Patience is how long a test waits for something that should happen.
const Patience = 2 * time.Minute

// Cluster is a running cluster.
type Cluster struct {
	// Brokers has the addresses of the brokers, with commas between them.
	Brokers string
	// Fake is nil for a real broker. Start replaces it.
	Fake *kfake.Cluster

	login []kgo.Opt
	start func() error
	stop  func()
}

// Each runs a test in parallel on a fake and on the [Shared] broker, which it must not stop.
func Each(t *testing.T, test func(*testing.T, *Cluster)) {
	each(t, test, func(t testing.TB) *Cluster { return Fake(t) }, Shared)
}

// EachAlone is [Each] with clusters that are the test's own.
func EachAlone(t *testing.T, test func(*testing.T, *Cluster)) {
	each(t, test, func(t testing.TB) *Cluster { return Fake(t, kfake.DataDir(t.TempDir())) }, Real)
}

// EachSecured is [Each] with brokers that want TLS, the [Identity] for a client's certificate, and the [User] by PLAIN or SCRAM.
func EachSecured(t *testing.T, test func(*testing.T, *Cluster)) {
	config := Identity().config()
	login := []kgo.Opt{kgo.DialTLSConfig(config), kgo.SASL(plain.Auth{User: User, Pass: Password}.AsMechanism())}
	each(t, test, func(t testing.TB) *Cluster {
		serving := config.Clone()
		serving.ClientAuth = tls.RequireAndVerifyClientCert
		c := Fake(t, kfake.TLS(serving), kfake.EnableSASL(), kfake.Superuser("PLAIN", User, Password),
			kfake.Superuser("SCRAM-SHA-256", User, Password), kfake.Superuser("SCRAM-SHA-512", User, Password))
		c.login = login
		return c
	}, func(t testing.TB) *Cluster { return &Cluster{Brokers: sharedBroker(t).secured, login: login} })
}

func each(t *testing.T, test func(*testing.T, *Cluster), fake, broker func(testing.TB) *Cluster) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *Cluster{"fake": fake, "real": broker} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

// Fake starts three brokers in this process, until the test ends. They need a kfake.DataDir to restart with their data.
func Fake(t testing.TB, opts ...kfake.Opt) *Cluster {
	t.Helper()
	c := new(Cluster)
	ports := make([]int, 3)
	c.start = func() (err error) {
		if c.Fake, err = kfake.NewCluster(append(opts, kfake.Ports(ports...))...); err == nil {
			c.Brokers, c.stop = strings.Join(c.Fake.ListenAddrs(), ","), c.Fake.Close
		}
		return err
	}
	// A port that was free a moment ago may be taken, by another test binary or by a child that has inherited the probe's socket.
	var err error = syscall.EADDRINUSE
	for try := 0; try < 10 && errors.Is(err, syscall.EADDRINUSE); try++ {
		for i := range ports {
			ports[i], err = freePort()
			must(t, err)
		}
		err = c.start()
	}
	must(t, err)
	t.Cleanup(c.Stop)
	return c
}

// Stop ends the brokers. A real one is killed.
func (c *Cluster) Stop() {
	if c.stop != nil {
		c.stop()
	}
	c.stop = nil
}

// Start brings stopped brokers back, at the same addresses.
func (c *Cluster) Start(t testing.TB) {
	t.Helper()
	must(t, c.start())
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

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const firstPort, portCount = 12_000, 20_000

var portsTried atomic.Int64

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// freePort picks below the ports that the system hands out, so that no connection takes one while its broker is down.
func freePort() (port int, err error) {
	for range 100 {
		var listener net.Listener
		port = firstPort + (os.Getpid()*997+int(portsTried.Add(1)))%portCount
		if listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}
