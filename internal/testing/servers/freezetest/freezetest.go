// Package freezetest stands between a client and its servers on loopback, and can fall silent without hanging up.
package freezetest

import (
	"context"
	"net"
	"sync"
	"testing"
)

// Network has a proxy for each server. They freeze together.
type Network struct {
	t     testing.TB
	group sync.WaitGroup

	mu    sync.Mutex
	addrs map[string]string
	// Connections are numbered from 0. Those below frozen pass nothing, and all is set while new ones do not either.
	opened, frozen int
	all            bool
}

// New returns a network that lasts until the test ends.
func New(t testing.TB) *Network {
	n := &Network{t: t, addrs: map[string]string{}}
	t.Cleanup(n.group.Wait)
	return n
}

// To returns the address of the proxy for a server's address.
func (n *Network) To(server string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if addr, ok := n.addrs[server]; ok {
		return addr
	}
	ctx := n.t.Context()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		n.t.Error(err)
		return ""
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	n.group.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			n.serve(ctx, client, server)
		}
	})
	n.addrs[server] = listener.Addr().String()
	return n.addrs[server]
}

// Opened returns the number of connections that there have been.
func (n *Network) Opened() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.opened
}

// FreezeOpen silences the connections that are open, for good.
func (n *Network) FreezeOpen() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.frozen = n.opened
}

// Freeze also silences those that are opened before Thaw.
func (n *Network) Freeze() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.all = true
}

// Thaw lets new connections work.
func (n *Network) Thaw() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.frozen, n.all = n.opened, false
}

func (n *Network) isFrozen(number int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.all || number < n.frozen
}

func (n *Network) serve(ctx context.Context, client net.Conn, addr string) {
	server, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		_ = client.Close()
		return
	}
	n.mu.Lock()
	number := n.opened
	n.opened++
	n.mu.Unlock()
	hangUp := func() { _, _ = client.Close(), server.Close() }
	context.AfterFunc(ctx, hangUp)
	pass := func(to, from net.Conn) {
		for buffer := make([]byte, 32<<10); ; {
			size, err := from.Read(buffer)
			if n.isFrozen(number) {
				return
			}
			if _, failed := to.Write(buffer[:size]); err != nil || failed != nil {
				hangUp()
				return
			}
		}
	}
	n.group.Go(func() { pass(client, server) })
	n.group.Go(func() { pass(server, client) })
}
