//go:build !linux

package portable

import "errors"

// errUnconfined keeps Prism from being started at all.
var errUnconfined = errors.New("--runner=prism needs Linux: elsewhere Prism cannot be kept to loopback, and would run the commands " +
	"of anybody who can reach this machine; use --runner=direct or --runner=flink, or run the program in a Linux container")

func confineToLoopback(int) error { return errUnconfined }
