package kafkaio

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	dialTimeout = 10 * time.Second
	// writeBytes is how much is written before the deadline starts anew.
	writeBytes = 64 << 10
)

// dialer returns the client's way to a broker. config is nil without TLS.
func dialer(config *tls.Config) func(ctx context.Context, network, addr string) (net.Conn, error) {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		plain := &net.Dialer{Timeout: dialTimeout}
		dial := plain.DialContext
		if config != nil {
			dial = (&tls.Dialer{NetDialer: plain, Config: config}).DialContext
		}
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return newPatientConn(conn), nil
	}
}

// patientConn starts a deadline anew whenever bytes have passed. The client sets one for a whole request or
// response, so on a slow link a large one would be cut off at every try.
type patientConn struct {
	net.Conn
	reading, writing deadline
}

func newPatientConn(conn net.Conn) *patientConn {
	return &patientConn{Conn: conn, reading: deadline{apply: conn.SetReadDeadline}, writing: deadline{apply: conn.SetWriteDeadline}}
}

func (c *patientConn) SetReadDeadline(t time.Time) error  { return c.reading.set(t) }
func (c *patientConn) SetWriteDeadline(t time.Time) error { return c.writing.set(t) }

func (c *patientConn) SetDeadline(t time.Time) error {
	return errors.Join(c.reading.set(t), c.writing.set(t))
}

func (c *patientConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if err == nil {
		c.reading.renew()
	}
	return n, err
}

func (c *patientConn) Write(data []byte) (written int, _ error) {
	for part := range slices.Chunk(data, writeBytes) {
		n, err := c.Conn.Write(part)
		written += n
		if err != nil {
			return written, err
		}
		c.writing.renew()
	}
	return written, nil
}

type deadline struct {
	apply func(time.Time) error

	mu sync.Mutex
	// length is not positive if there is no deadline, or one in the past, which is how the client cancels a call.
	length time.Duration
}

func (d *deadline) set(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.length = time.Until(t)
	return d.apply(t)
}

func (d *deadline) renew() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.length > 0 {
		_ = d.apply(time.Now().Add(d.length)) // It fails only on a closed connection, as the next call will.
	}
}
