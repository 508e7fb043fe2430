package portable

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"syscall"
)

// errUnconfined is nil, since Prism can be confined here.
var errUnconfined error

// confineToLoopback ties the listener on a port to the loopback device, and hangs up on whoever has come
// from elsewhere meanwhile. Prism listens on all interfaces, and runs the commands that a job names.
func confineToLoopback(port int) error {
	listeners, _, err := socketsOn(port)
	if err == nil && len(listeners) == 0 {
		err = errors.New("its socket is not to be found")
	}
	for _, fd := range listeners {
		err = errors.Join(err, syscall.BindToDevice(fd, "lo"))
	}
	if err != nil {
		for _, fd := range listeners {
			_ = syscall.Shutdown(fd, syscall.SHUT_RDWR)
		}
		return fmt.Errorf("keeping it to loopback, which needs Linux 5.7 and /proc: %w", err)
	}
	_, strangers, err := socketsOn(port)
	for _, fd := range strangers {
		_ = syscall.Shutdown(fd, syscall.SHUT_RDWR)
	}
	return err
}

// socketsOn returns this process's TCP sockets on a local port: those that listen, and those whose peer is not on loopback.
func socketsOn(port int) (listeners, strangers []int, err error) {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		kind, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE)
		if local, _ := syscall.Getsockname(fd); kind != syscall.SOCK_STREAM || int(addressOf(local).Port()) != port {
			continue
		}
		if listens, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN); listens == 1 {
			listeners = append(listeners, fd)
		} else if remote, err := syscall.Getpeername(fd); err == nil && !addressOf(remote).Addr().IsLoopback() {
			strangers = append(strangers, fd)
		}
	}
	return listeners, strangers, err
}

func addressOf(address syscall.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *syscall.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}
