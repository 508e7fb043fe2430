//go:build !linux

package pgtest

import "syscall"

const immediateShutdown = syscall.SIGQUIT

func unprivileged() *syscall.SysProcAttr { return nil }

func handOver(string) error { return nil }
