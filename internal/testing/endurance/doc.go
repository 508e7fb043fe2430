// Package endurance tests and measures the direct runner as an operator meets it: as a process that is
// killed, stopped, upgraded, or short of memory.
package endurance
