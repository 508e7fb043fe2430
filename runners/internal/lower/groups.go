package lower

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// A stream pays several calls of the engine for each group in each bundle, so a small job has few. A bounded
	// step holds one group in memory at a time, so it has many.
	leastStreamGroups  = 16
	leastBoundedGroups = 256
	maxKeyGroups       = 1 << 16

	// KeyGroupsUsage is the help text of --key_groups.
	KeyGroupsUsage = "number of groups that a step's keys are shared into, which limits its parallelism (default: enough for the job's tasks)"
)

// DefaultKeyGroups returns the number of key groups for a stream that has that many tasks for each step.
// State cannot move to another number, so there are few sizes, each with room to scale.
func DefaultKeyGroups(tasks int) int {
	if tasks <= leastStreamGroups {
		return leastStreamGroups
	}
	at := slices.IndexFunc(largerGroups, func(groups int) bool { return groups >= 2*tasks })
	if at < 0 {
		at = len(largerGroups) - 1
	}
	return largerGroups[at]
}

// largerGroups are the other defaults. Savepoints on Flink are recognised by them, so none is ever removed or a power of two.
var largerGroups = []int{250, 2000, 16000}

// IsDefaultKeyGroups reports whether a number is the default for a job of over 16 tasks.
func IsDefaultKeyGroups(groups int) bool { return slices.Contains(largerGroups, groups) }

// SetStreamGroups sets the default number of key groups, and the job's maximum parallelism in Flink. It comes before [Job.Pipeline].
func (j *Job) SetStreamGroups(byDefault, inFlink int) {
	j.description.DefaultGroups, j.description.FlinkKeyGroups = byDefault, inFlink
}

// StreamGroups returns the number of key groups that the steps of a stream have.
func (j *Job) StreamGroups() int { return j.description.streamGroups() }

func (d *description) streamGroups() int {
	return cmp.Or(d.KeyGroups, d.DefaultGroups, leastStreamGroups)
}

// groups returns the number of key groups of a step.
func (d *description) groups(step *driver.Step) int {
	if step.Bounded() {
		return cmp.Or(d.KeyGroups, max(leastBoundedGroups, DefaultKeyGroups(d.Settings.Parallelism)))
	}
	return d.streamGroups()
}
