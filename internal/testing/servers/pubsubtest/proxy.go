package pubsubtest

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

func listen() (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
}

func dial(addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(context.Background(), "tcp", addr)
}

// Proxy is a way to a server that can be cut.
type Proxy struct {
	// Addr is a value for HostVariable.
	Addr string

	mu      sync.Mutex
	cut     bool
	refused int
	conns   []net.Conn
}

// Proxy starts a proxy, until the test ends.
func (s *Server) Proxy(t testing.TB) *Proxy {
	listener, err := listen()
	must(t, err)
	p := &Proxy{Addr: listener.Addr().String()}
	relay := Serve(t, func(*grpc.Server) {}, grpc.UnknownServiceHandler(s.relay))
	var group sync.WaitGroup
	group.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server := p.admit(client, relay); server != nil {
				group.Go(func() { pipe(client, server) })
				group.Go(func() { pipe(server, client) })
			}
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		group.Wait()
	})
	return p
}

// relay passes a call on, and closes it politely when the client is gone. The emulator would
// go on giving messages to a stream that is cancelled or has lost its connection.
func (s *Server) relay(_ any, client grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(client)
	server, err := s.conn.NewStream(context.WithoutCancel(client.Context()), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		_ = forward(server.SendMsg, client.RecvMsg) // the other way has the status
		_ = server.CloseSend()
	}()
	return forward(client.SendMsg, server.RecvMsg)
}

func forward(send, receive func(any) error) error {
	for {
		// An Empty keeps the fields that it does not know.
		m := new(emptypb.Empty)
		if err := receive(m); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := send(m); err != nil {
			return err
		}
	}
}

func (p *Proxy) admit(client net.Conn, addr string) net.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.cut {
		if server, err := dial(addr); err == nil {
			p.conns = append(p.conns, client, server)
			return server
		}
	}
	p.refused++
	_ = client.Close()
	return nil
}

func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

// Cut closes every connection, and each new one until Restore.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.cut, p.refused, p.conns = true, 0, nil
}

// Refused returns the number of connections that were tried since Cut.
func (p *Proxy) Refused() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.refused
}

// Restore lets connections through again.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
}
