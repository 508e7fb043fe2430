//go:build !unix

package cmdline

import "os"

// notifyOfSavepoints has no signal to listen for here.
func notifyOfSavepoints(chan<- os.Signal) {}
