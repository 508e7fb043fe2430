// Package natstest gives tests a broker of shared streams, in their own process.
package natstest

import (
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/io/streams/broker"
)

// Broker listens on loopback, and wants no password.
type Broker struct {
	URL     string
	options broker.Options
	running *broker.Broker
}

// Start runs a broker until the test ends.
func Start(t testing.TB) *Broker {
	b := &Broker{options: broker.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0"}}
	b.Restart(t)
	t.Cleanup(func() { b.Stop(t) })
	return b
}

// Stop ends the broker, if it runs.
func (b *Broker) Stop(t testing.TB) {
	if b.running != nil {
		if err := b.running.Close(); err != nil {
			t.Error(err)
		}
	}
	b.running = nil
}

// Restart starts the broker again, with its data and at its address.
func (b *Broker) Restart(t testing.TB) {
	t.Helper()
	b.Stop(t)
	var err error
	// A connection of another test may have the port for a moment.
	Eventually(t, "the broker to start", func() bool {
		if b.running, err = broker.Start(b.options); err != nil {
			t.Log(err)
		}
		return err == nil
	})
	b.URL = b.running.URL()
	b.options.Listen = strings.TrimPrefix(b.URL, "nats://")
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	const patience = 2 * time.Minute
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s after %v", what, patience)
		}
	}
}
