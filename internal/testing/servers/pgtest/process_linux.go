package pgtest

import (
	"os"
	"syscall"
)

const (
	// nobody runs the server for root, as whom Postgres refuses to run.
	nobody            = 65534
	immediateShutdown = syscall.SIGQUIT
)

// unprivileged also ends the server if the tests die.
func unprivileged() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: immediateShutdown}
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}

// handOver gives a file to the user who runs the server.
func handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}
