package kafkaio

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestADeadlineCutsOffSilenceAndNotASlowTransfer(t *testing.T) {
	const limit, parts = 10 * time.Second, 5
	for _, writing := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			conn := newPatientConn(near)
			transfer, answer := func(data []byte) (int, error) { return io.ReadFull(conn, data) }, far.Write
			if writing {
				transfer, answer = conn.Write, far.Read
			}
			go func() {
				for range parts {
					<-time.After(limit - time.Second)
					_, _ = answer(make([]byte, writeBytes))
				}
			}()
			must(t, errors.Join(conn.SetReadDeadline(time.Now().Add(limit)), conn.SetWriteDeadline(time.Now().Add(limit))))
			n, err := transfer(make([]byte, (parts+1)*writeBytes))
			if n != parts*writeBytes || !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("writing %t: %d bytes have passed before %v, want %d and a timeout", writing, n, err, parts*writeBytes)
			}
		})
	}
}
