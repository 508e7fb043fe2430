package flink

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/twmb/murmur3"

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
	if configured == 0 && o.embedded() {
		return runtime.NumCPU(), err
	}
	return configured, err
}

// sizeStream settles the default number of key groups of a stream, and returns the maximum parallelism to ask Flink for, or 0.
func (o *Options) sizeStream(job *jobapi.Job) (maxParallelism int, _ error) {
	tasks, err := o.tasks()
	if err != nil {
		return 0, err
	}
	least := lower.DefaultKeyGroups(1)
	groups, flinkGroups := least, max(128, 1<<bits.Len(uint(max(tasks+tasks/2, 1)-1)))
	if o.Savepoint != "" {
		if saved := savedMaxParallelism(o.Savepoint, job); saved > 0 {
			flinkGroups = saved
		}
		if lower.IsDefaultKeyGroups(flinkGroups) {
			groups = flinkGroups
		}
	} else if wanted := lower.DefaultKeyGroups(tasks); o.KeyGroups == 0 && wanted > least {
		groups, flinkGroups, maxParallelism = wanted, wanted, wanted
	}
	job.SetStreamGroups(groups, flinkGroups)
	if groups = job.StreamGroups(); tasks > groups {
		_, _ = fmt.Fprintf(job.Options.Log, "The job has %d key groups, so at most %[1]d of its %d tasks work on each step. "+
			"For more, start it without a savepoint, and with a larger --key_groups or none.\n", groups, tasks)
	}
	return maxParallelism, nil
}

// savedMaxParallelism returns that of the job which took a savepoint, or 0 if this process cannot read it.
// Every version of the metadata has an operator's ID, which is the hash of its name, and then its parallelism and that maximum.
func savedMaxParallelism(savepoint string, job *jobapi.Job) int {
	path := filepath.FromSlash(strings.TrimPrefix(strings.TrimPrefix(savepoint, "file:"), "//"))
	if filepath.Base(path) != "_metadata" {
		path = filepath.Join(path, "_metadata")
	}
	metadata, err := os.ReadFile(path)
	if err != nil {
		return 0
	}
	for _, input := range job.SourceInputs() {
		low, high := murmur3.StringSum128(input + "/" + job.EnvironmentURN() + ":0")
		_, rest, found := bytes.Cut(metadata, binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, low), high))
		if found && len(rest) >= 8 {
			return int(binary.BigEndian.Uint32(rest[4:]))
		}
	}
	return 0
}
