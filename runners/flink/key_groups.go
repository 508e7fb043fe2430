package flink

import (
	"fmt"
	"math/bits"
	"runtime"

	"github.com/penstock-go/penstock/runners/flink/internal/jobserver"
	"github.com/penstock-go/penstock/runners/internal/jobapi"
	"github.com/penstock-go/penstock/runners/internal/lower"
)

// A stream must keep its number of key groups for life. A job that takes more than the least number by default
// makes that its maximum parallelism in Flink, which every savepoint records. Flink's own default is a power of
// two, and those numbers never are, so a savepoint says which default its job had.

// tasks returns the parallelism that the job will have, or 0 if only the job server knows.
func (o *Options) tasks() (int, error) {
	if o.Settings.Parallelism > 0 {
		return o.Settings.Parallelism, nil
	}
	configured, err := jobserver.DefaultParallelism(o.ConfDir)
	switch {
	case configured > 0 || o.Endpoint != "":
		return configured, err
	case o.embedded():
		return runtime.NumCPU(), err
	}
	return 1, err
}

// sizeStream settles what follows from a stream's parallelism, now and when its savepoint was taken.
func (o *launch) sizeStream(job *jobapi.Job) error {
	tasks, err := o.tasks()
	if err != nil {
		return err
	}
	saved, err := o.readMetadata()
	if err != nil {
		return err
	}
	if err := o.checkDroppedState(job, tasks, saved); err != nil {
		return err
	}
	least := lower.DefaultKeyGroups(1)
	groups, flinkGroups := least, max(128, 1<<bits.Len(uint(max(tasks+tasks/2, 1)-1)))
	if o.Savepoint != "" {
		if most := saved.maxParallelism(job, job.EnvironmentURN()); most > 0 {
			flinkGroups = most
		}
		if lower.IsDefaultKeyGroups(flinkGroups) {
			groups = flinkGroups
		}
	} else if wanted := lower.DefaultKeyGroups(tasks); o.KeyGroups == 0 && wanted > least {
		groups, flinkGroups, o.maxParallelism = wanted, wanted, wanted
	}
	job.SetStreamGroups(groups, flinkGroups)
	groups = job.StreamGroups()
	if tasks > groups {
		_, _ = fmt.Fprintf(job.Options.Log, "The job has %d key groups, so at most %[1]d of its %d tasks work on each step. "+
			"For more, start it without a savepoint, and with a larger --key_groups or none.\n", groups, tasks)
	}
	return o.chooseChaining(job, tasks, saved)
}
