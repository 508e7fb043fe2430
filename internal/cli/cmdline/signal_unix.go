//go:build unix

package cmdline

import (
	"os"
	"os/signal"
	"syscall"
)

func notifyOfSavepoints(to chan<- os.Signal) { signal.Notify(to, syscall.SIGUSR1) }
