//go:build linux

package measure

import "testing"

func TestTheCPUTimeOfAKilledOrphanCounts(t *testing.T) {
	if err := AdoptOrphans(); err != nil {
		t.Fatal(err)
	}
	// The shell exits at once, and Linux kills its child when that has used a second of CPU.
	_, spent, err := Execute("", nil, "/bin/sh", "-c", "(ulimit -t 1; while :; do :; done) >/dev/null 2>&1 &")
	if err != nil || spent.CPU < 0.5 {
		t.Errorf("the command has cost %.2f s of CPU, want about 1 s: %v", spent.CPU, err)
	}
}
